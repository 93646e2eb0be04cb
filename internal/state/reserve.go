package state

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// reserveSize is room for what it takes to drop a stage, on a disk that the stage has filled.
const reserveSize = 1 << 20

func (d Dirs) reservePath() string { return filepath.Join(d.State, "reserve") }

// Reserve sets that room aside, if it can.
func (d Dirs) Reserve() {
	if _, err := os.Lstat(d.reservePath()); err == nil {
		return
	}
	filling := make([]byte, reserveSize)
	rand.Read(filling) // which no filesystem compresses
	_ = ReplaceFile(d.reservePath(), filling, 0o600)
}

// FreeReserve gives it up, and reports whether there was any.
func (d Dirs) FreeReserve() bool { return os.Remove(d.reservePath()) == nil }
