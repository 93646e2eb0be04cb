// Package stage is a copy-on-write overlay on any backend: it shows the backend, its base,
// with changes that are kept in a directory of the host. It never changes the base.
//
// What has changed is a tree of nodes in memory, rebuilt at [Open] from a log. The log is
// written before the tree changes, one line a call, so a killed process loses nothing that
// it acknowledged. Whatever has no node is read from the base each time. A staged directory
// refers to the base directory that it shows, so moving one copies nothing; any other file
// is copied whole at its first change.
//
// The directory has log, which is the line "mirage-mount stage 1" and then JSON records; blobs/, with the content; and snapshots/NAME,
// each a log of one record. A log that has passed 8 MB and grown fourfold is rewritten as one record.
//
// Permission bits are kept but not enforced. Names that are hard links in the base appear
// as separate files.
//
// Every exported method of [FS] may be called concurrently, and takes its own locks: a read shares
// FS.mu, and a change shares FS.gate and holds FS.mu. Its names must be clean and absolute.
// Locks are taken in the order FS.gate, FS.mu, node.appending.
package stage

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// ErrBusy is the error of [Open] for a stage that is open already.
var ErrBusy = errors.New("another process has the stage open")

// Reserved starts the paths at the top of the base that a stage neither shows nor lets
// anyone make. Whoever applies the changes can work there.
const Reserved = "/.mirage-apply-"

// FS is a stage.
type FS struct {
	base       afero.Fs
	baseTraits mounts.Traits
	dev        uint64
	dir        string
	partial    bool
	lock       *os.File
	blobs      *disk.FS
	numbered   numberings

	// gate is shared by every change, and held alone by Freeze.
	gate sync.RWMutex
	// mu guards the rest, and the nodes.
	mu sync.RWMutex
	*tree
	log     *os.File
	logSize int64
	// compactedSize is what logSize was when the log was loaded or last rewritten.
	compactedSize int64
	watchers      map[*watcher]struct{}
	ahead         ahead
	onTouch       func(name string, then mounts.Attr)
}

var _ interface {
	afero.Fs
	afero.Symlinker
	mounts.Describer
	mounts.HardLinker
	mounts.FlagRenamer
	mounts.NodeMaker
	mounts.Xattrer
	capability.Statfser
	mounts.Watchable
} = (*FS)(nil)

// Open resumes the stage kept in dir, or starts one there. Its cost follows what is staged,
// not the size of the base, which stays the caller's to close.
func Open(base afero.Fs, dir string) (*FS, error) { return open(base, dir, false) }

func open(base afero.Fs, dir string, partial bool) (*FS, error) {
	s := &FS{base: base, baseTraits: (&mounts.Mount{FS: base}).Traits(), dir: dir, partial: partial, watchers: map[*watcher]struct{}{}}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *FS) open() (err error) {
	for _, name := range []string{blobDir, snapshotDir} {
		if err := os.MkdirAll(filepath.Join(s.dir, name), 0o700); err != nil {
			return err
		}
	}
	if !s.partial {
		s.lock, err = filelock.Open(s.dir, filelock.Exclusive|filelock.NoWait)
	}
	if errors.Is(err, filelock.ErrHeld) {
		return ErrBusy
	} else if err != nil {
		return err
	}
	if s.blobs, err = disk.Open(filepath.Join(s.dir, blobDir)); err != nil {
		return err
	}
	top, err := s.base.Stat("/")
	if err != nil {
		return err
	}
	s.dev = mounts.AttrOf(top).Dev
	return s.resume()
}

// Close lets another process open the stage.
func (s *FS) Close() error {
	s.gate.Lock()
	defer s.gate.Unlock()
	var errs []error
	if s.blobs != nil {
		errs = append(errs, s.blobs.Close())
	}
	if s.log != nil {
		errs = append(errs, s.log.Close())
	}
	if s.lock != nil {
		errs = append(errs, filelock.Release(s.lock))
	}
	return errors.Join(errs...)
}

// Name returns "stage".
func (*FS) Name() string { return "stage" }

// Traits implements [mounts.Describer].
func (s *FS) Traits() mounts.Traits {
	return mounts.Traits{NoFollow: true, TTL: s.baseTraits.TTL, HostDir: s.baseTraits.HostDir}
}

// Statfs reports on the disk that holds the changes.
func (s *FS) Statfs() (capability.Usage, error) { return s.blobs.Statfs() }

// changing runs a call that changes the tree.
func (s *FS) changing(call func() error) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	return s.restarting(call)
}

// inspect calls read on the node at name, and change calls write on it.
func (s *FS) inspect(op, name string, read func(*node) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.visit(op, name, read)
}

func (s *FS) change(op, name string, write func(*node) error) error {
	return s.changing(func() error { return s.visit(op, name, write) })
}

func (s *FS) visit(op, name string, do func(*node) error) error {
	n, err := s.find(name)
	if err == nil {
		err = do(n)
	}
	return backend.PathError(op, name, err)
}

// Stat describes a file, or a symbolic link itself.
func (s *FS) Stat(name string) (info fs.FileInfo, err error) {
	err = s.inspect("lstat", name, func(n *node) error {
		attr, err := s.attr(n)
		if err == nil {
			info = attr.Info(path.Base(name))
		}
		return err
	})
	return info, err
}

// LstatIfPossible is Stat.
func (s *FS) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := s.Stat(name)
	return info, true, err
}

// ReadlinkIfPossible returns the target of a symbolic link.
func (s *FS) ReadlinkIfPossible(name string) (target string, err error) {
	err = s.inspect("readlink", name, func(n *node) (err error) {
		target, err = s.target(n)
		return err
	})
	return target, err
}

func (s *FS) target(n *node) (string, error) {
	switch {
	case n.Mode.Type() != fs.ModeSymlink:
		return "", syscall.EINVAL
	case n.Own:
		return string(n.Target), nil
	}
	return s.baseTarget(string(n.Origin))
}
