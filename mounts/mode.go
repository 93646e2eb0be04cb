package mounts

import (
	"fmt"
	"io/fs"
	"strings"
	"syscall"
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

var modeBits = [...]struct {
	file       fs.FileMode
	unix, mask uint32
}{
	{fs.ModeDir, syscall.S_IFDIR, syscall.S_IFMT},
	{fs.ModeSymlink, syscall.S_IFLNK, syscall.S_IFMT},
	{fs.ModeNamedPipe, syscall.S_IFIFO, syscall.S_IFMT},
	{fs.ModeSocket, syscall.S_IFSOCK, syscall.S_IFMT},
	{fs.ModeDevice, syscall.S_IFBLK, syscall.S_IFMT},
	{fs.ModeDevice | fs.ModeCharDevice, syscall.S_IFCHR, syscall.S_IFMT},
	{fs.ModeSetuid, syscall.S_ISUID, syscall.S_ISUID},
	{fs.ModeSetgid, syscall.S_ISGID, syscall.S_ISGID},
	{fs.ModeSticky, syscall.S_ISVTX, syscall.S_ISVTX},
}

// FileMode converts a st_mode.
func FileMode(unix uint32) fs.FileMode {
	mode := fs.FileMode(unix & 0o777)
	for _, b := range modeBits {
		if unix&b.mask == b.unix {
			mode |= b.file
		}
	}
	return mode
}

// UnixMode converts to a st_mode.
func UnixMode(mode fs.FileMode) uint32 {
	unix := syscall.S_IFREG | uint32(mode.Perm())
	for _, b := range modeBits {
		if mode&b.file == b.file {
			unix = unix&^b.mask | b.unix
		}
	}
	return unix
}
