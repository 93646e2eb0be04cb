package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// A Usage is one directory and the space that it takes.
type Usage struct {
	// What is "home", "transcripts" or "caches".
	What string `json:"what"`
	// Kind is that of the runs which use a HOME.
	Kind  string `json:"kind,omitempty"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// kinds lists the HOMEs that exist, and always the main one first.
func (p Places) kinds() []string {
	kinds := []string{MainKind}
	entries, _ := os.ReadDir(p.homes()) // it is made by the first run
	for _, entry := range entries {
		if entry.Name() != MainKind {
			kinds = append(kinds, entry.Name())
		}
	}
	return kinds
}

// Usage measures the HOMEs, the transcripts and the caches.
func (p Places) Usage() []Usage {
	var list []Usage
	for _, kind := range p.kinds() {
		list = append(list, Usage{What: "home", Kind: kind, Path: filepath.Join(p.homes(), kind, "files")})
	}
	list = append(list, Usage{What: "transcripts", Path: filepath.Join(p.kept(), "files")}, Usage{What: "caches", Path: p.Cache()})
	for i := range list {
		list[i].Bytes = sizeOf(list[i].Path)
	}
	return list
}

func sizeOf(dir string) (size int64) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // What cannot be read is not counted.
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

// ErrInUse says that a live workspace has a HOME open.
var ErrInUse = errors.New(`a live workspace is using this HOME or its caches: end it first; "mirage-mount status" lists them`)

// Drop removes the HOMEs, the caches and the logins that were made inside. Transcripts and memory stay.
func (p Places) Drop() error {
	done, err := p.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	isLive := func(kind string) bool { return inUse(filepath.Join(p.homes(), kind)) }
	if inUse(p.users()) || slices.ContainsFunc(p.kinds(), isLive) {
		return ErrInUse
	}
	return errors.Join(
		state.RemoveAll(p.homes()), state.RemoveAll(p.logins()), state.RemoveAll(p.Cache()),
		state.RemoveAll(filepath.Join(p.Workspace, "cache")),
	)
}

// Discard removes the HOMEs of staged runs and of profiles, but for those in use.
func (p Places) Discard() error {
	done, err := p.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	for _, kind := range p.kinds()[1:] {
		if dir := filepath.Join(p.homes(), kind); !inUse(dir) {
			err = errors.Join(err, state.RemoveAll(dir))
		}
	}
	return err
}

// inUse holds for as long as it is our turn, since a HOME is only opened in one.
func inUse(dir string) bool {
	lock, err := filelock.Open(dir, filelock.Exclusive|filelock.NoWait)
	if err == nil {
		_ = filelock.Release(lock) // it was only read
	}
	return errors.Is(err, filelock.ErrHeld)
}
