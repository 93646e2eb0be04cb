package mounts

import (
	"fmt"
	"strings"
)

// Mode is what a mount permits. Each mode includes those before it.
type Mode uint8

// The modes. The zero Mode means that none was given.
const (
	Read Mode = iota + 1
	Write
	Exec
)

// ParseMode reads read, write and exec, or r, rw and rwx, in either case.
func ParseMode(text string) (Mode, error) {
	switch strings.ToLower(text) {
	case "read", "r":
		return Read, nil
	case "write", "rw":
		return Write, nil
	case "exec", "rwx":
		return Exec, nil
	}
	return 0, fmt.Errorf("unknown mode %q: use read, write or exec", text)
}

func (m Mode) String() string {
	switch m {
	case Read:
		return "read"
	case Write:
		return "write"
	case Exec:
		return "exec"
	}
	return ""
}
