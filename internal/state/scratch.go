package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
)

// A Scratch is a directory that lasts as long as its owner. The owner holds a lock on it,
// so whoever makes the next one can tell which were left by a crash, and removes those.
type Scratch struct {
	// Dir is for the owner to use as it likes.
	Dir   string
	lock  *os.File
	swept chan struct{}
}

// NewScratch makes an empty scratch directory.
func (d Dirs) NewScratch() (*Scratch, error) {
	parent, err := d.MakeState("scratch")
	if err != nil {
		return nil, err
	}
	lock, err := makeLocked(parent)
	if err != nil {
		return nil, fmt.Errorf("cannot make a scratch directory: %w: set XDG_STATE_HOME to a directory that you can write to", err)
	}
	// One level down, so that no change of its mode keeps a sweep from taking the lock.
	s := &Scratch{Dir: filepath.Join(lock.Name(), "tmp"), lock: lock, swept: make(chan struct{})}
	go func() {
		defer close(s.swept)
		sweep(parent)
	}()
	if err := os.Mkdir(s.Dir, 0o700); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close removes the directory.
func (s *Scratch) Close() error {
	<-s.swept
	return errors.Join(RemoveAll(s.lock.Name()), s.lock.Close())
}

// makeLocked makes a directory and locks it. A sweep may remove it in between; then it
// tries again.
func makeLocked(parent string) (*os.File, error) {
	for {
		dir, err := os.MkdirTemp(parent, "")
		if err != nil {
			return nil, err
		}
		lock, err := tryLock(dir)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, filelock.ErrHeld) {
			return lock, err
		}
	}
}

func tryLock(dir string) (*os.File, error) {
	lock, err := filelock.Open(dir, filelock.Exclusive|filelock.NoWait)
	if err != nil {
		return nil, err
	}
	if !stillAt(lock, dir) {
		lock.Close()
		return nil, fs.ErrNotExist
	}
	return lock, nil
}

// sweep removes the directories that have no owner. What it cannot remove is left for the next.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if lock, err := tryLock(filepath.Join(parent, entry.Name())); err == nil {
			_ = RemoveAll(lock.Name())
			lock.Close()
		}
	}
}

// RemoveAll also removes read-only directories, as Go's module cache has.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return root.Chmod(name, 0o700)
	})
	return errors.Join(err, os.RemoveAll(dir))
}
