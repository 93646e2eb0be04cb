package disk

import (
	"cmp"
	"crypto/rand"
	"errors"
	"math"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// Package managers link a project's files to a cache that every project shares. So a file that has a
// name outside the tree is never changed: a copy first takes its names here, its open files and its
// inode number.

const (
	wholeFile  = math.MaxInt64
	copyPrefix = ".mirage-copy-"
)

// copies is what it takes to put a copy in a file's place.
type copies struct {
	// making is held while one is made. It is taken before mu, and before any file's swapping.
	making sync.Mutex

	mu   sync.RWMutex
	open map[posix.FileID][]*file
	// numbers has the inode numbers that are shown in place of the host's. A file and its copy trade theirs.
	numbers map[posix.FileID]uint64
}

func (c *copies) numberOf(id posix.FileID) uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return cmp.Or(c.numbers[id], id.Ino)
}

func (c *copies) renumber(id posix.FileID, number uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.numbers[id] = number
}

func (c *copies) track(f *file, id posix.FileID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.id, c.open[id] = id, append(c.open[id], f)
}

func (c *copies) untrack(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[f.id] = slices.DeleteFunc(c.open[f.id], func(other *file) bool { return other == f })
	if len(c.open[f.id]) == 0 {
		delete(c.open, f.id)
	}
}

// handOver returns the files that are open on one file, and tracks them as another's.
func (c *copies) handOver(from, to posix.FileID) []*file {
	c.mu.Lock()
	defer c.mu.Unlock()
	files := c.open[from]
	delete(c.open, from)
	for _, f := range files {
		f.id, c.open[to] = to, append(c.open[to], f)
	}
	return files
}

// unshareName precedes a change to the file at name, after which keep bytes of its content matter.
func (f *FS) unshareName(name string, keep int64) error {
	var st unix.Stat_t
	if err := f.lstat(name, &st); err != nil || !isLinked(&st) {
		return nil //nolint:nilerr // the change itself reports it
	}
	if names, err := f.linkedFile(&st).Names(); err != nil || len(names) >= int(st.Nlink) {
		return err
	}
	opened, err := f.openFile(name, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer opened.Close()
	return opened.unshare(keep)
}

// unshare is unshareName for an open file, which may have lost its name here.
func (f *file) unshare(keep int64) error {
	var st unix.Stat_t
	stat := func(fd int) error { return unix.Fstat(fd, &st) }
	if err := f.use(stat); err != nil {
		return err
	}
	if !isLinked(&st) && !f.wasLinked.Load() {
		return nil
	}
	f.fs.copies.making.Lock()
	defer f.fs.copies.making.Unlock()
	if err := f.use(stat); err != nil {
		return err
	}
	names, err := f.fs.linkedFile(&st).Names()
	if err != nil {
		return err
	}
	if len(names) == 0 && f.fs.leadsTo(f.name, idOf(&st)) { // in a directory that cannot be listed
		names = []string{backend.Clean(f.name)}
	}
	if len(names) >= int(st.Nlink) {
		f.wasLinked.Store(st.Nlink > 1)
		return nil
	}
	return f.use(func(fd int) error { return f.fs.replaceWithCopy(fd, &st, names, keep) })
}

func (f *FS) leadsTo(name string, id posix.FileID) bool {
	var st unix.Stat_t
	err := f.lstat(name, &st)
	return err == nil && idOf(&st) == id
}

// Preconditions: copies.making is held.
func (f *FS) replaceWithCopy(fd int, st *unix.Stat_t, names []string, keep int64) error {
	dir := "/"
	if len(names) > 0 {
		dir = path.Dir(names[0])
	}
	temporary := path.Join(dir, copyPrefix+rand.Text())
	copyFD, err := f.resolve(temporary, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	copied := os.NewFile(uintptr(copyFD), temporary)
	defer copied.Close()
	defer f.Remove(temporary) //nolint:errcheck // nothing more can be done about it
	var made unix.Stat_t
	if err := unix.Fstat(copyFD, &made); err != nil {
		return err
	}
	if err := fillCopy(copied, fd, st, keep); err != nil {
		return err
	}

	old, id := idOf(st), idOf(&made)
	ownNumber := f.copies.numberOf(id)
	f.copies.renumber(id, f.copies.numberOf(old))
	for i, name := range names {
		if err := f.linkOver(temporary, name); err != nil {
			if i == 0 {
				f.copies.renumber(id, ownNumber)
			}
			return err
		}
	}
	f.links.replace(old, id, names)
	for _, open := range f.copies.handOver(old, id) {
		err = errors.Join(err, open.switchTo(copyFD))
	}
	f.copies.renumber(old, ownNumber)
	return err
}

func fillCopy(copied *os.File, fd int, st *unix.Stat_t, keep int64) error {
	sourceFD, err := reopen(fd, unix.O_RDONLY)
	if err != nil {
		return err
	}
	source := os.NewFile(uintptr(sourceFD), "")
	defer source.Close()
	if err := backend.CopySparse(copied, source, min(keep, st.Size)); err != nil {
		return err
	}
	copyFD := int(copied.Fd())
	copyXattrs(copyFD, sourceFD)
	_ = unix.Fchown(copyFD, int(st.Uid), int(st.Gid))                           // only root can keep another's file theirs
	if err := unix.Fchmod(copyFD, uint32(st.Mode)&permissionBits); err != nil { //nolint:unconvert // the type differs between systems
		return err
	}
	times, err := timespecs(time.Unix(st.Atim.Unix()), time.Unix(st.Mtim.Unix()))
	if err != nil {
		return err
	}
	return setTimesOf(copyFD, &times)
}

// linkOver makes name lead to the file at source, in one step.
func (f *FS) linkOver(source, name string) error {
	temporary := path.Join(path.Dir(name), copyPrefix+rand.Text())
	if err := f.atBoth("link", source, temporary, linkAt); err != nil {
		return err
	}
	if err := f.atBoth("rename", temporary, name, unix.Renameat); err != nil {
		return errors.Join(err, f.Remove(temporary))
	}
	return nil
}

// switchTo makes f an open file of the copy, at the same offset. If that fails it is closed, so that
// it cannot change the original.
func (f *file) switchTo(copyFD int) error {
	f.swapping.Lock()
	defer f.swapping.Unlock()
	flags := f.flags
	if f.yielded {
		flags = unix.O_RDONLY
	}
	err := f.reopenAs(func(int) (int, error) { return reopenAsOwner(copyFD, flags) })
	if errors.Is(err, os.ErrClosed) {
		return nil
	} else if err != nil {
		return errors.Join(err, f.close())
	}
	f.wasLinked.Store(false)
	return nil
}
