// Package filelock takes advisory locks on files and directories. A lock ends with its process, so
// it also tells whether the one who left a file is still alive.
package filelock

import (
	"errors"
	"os"
	"syscall"
)

// A Mode is Shared or Exclusive, with NoWait or without.
type Mode int

// The modes.
const (
	Shared    Mode = syscall.LOCK_SH
	Exclusive Mode = syscall.LOCK_EX
	// NoWait fails with [ErrHeld] in place of waiting.
	NoWait Mode = syscall.LOCK_NB
)

// ErrHeld says that another open file holds the lock, in this process or another.
var ErrHeld error = syscall.EWOULDBLOCK

// Lock locks an open file, or changes the mode of its lock.
func Lock(file *os.File, mode Mode) error {
	for {
		err := syscall.Flock(int(file.Fd()), int(mode))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &os.PathError{Op: "lock", Path: file.Name(), Err: err}
		}
	}
}

// Open opens a file or directory that exists, and locks it.
func Open(path string, mode Mode) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := Lock(file, mode); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Release unlocks the file and closes it. Closing alone would leave the lock with any child that is
// between fork and exec.
func Release(file *os.File) error {
	_ = Lock(file, syscall.LOCK_UN) // then closing does it
	return file.Close()
}

// IsHeld says whether someone has an exclusive lock on a file or directory.
func IsHeld(path string) bool {
	lock, err := Open(path, Shared|NoWait)
	if err == nil {
		_ = Release(lock) // nothing was written to it
	}
	return errors.Is(err, ErrHeld)
}
