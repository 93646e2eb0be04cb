package aside

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// An open file is of one of two sorts. A plain one is the base's, and was not guarded when it was opened
// for writing. A follower goes by a name: it is opened anew whenever another file may have come to be there,
// and writes in a turn. A plain file becomes a follower when its file is copied.

// openingFlags act only when a file is first opened.
const openingFlags = os.O_CREATE | os.O_EXCL | os.O_TRUNC

// Create makes or empties a file and opens it for reading and writing.
func (f *FS) Create(name string) (afero.File, error) {
	return f.OpenFile(name, backend.CreateFlags, 0o644)
}

// Open opens a file or directory for reading.
func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile opens a file or directory. A guarded file is copied at its first change.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	h := &file{fs: f, name: name, path: backend.Clean(name), flag: flag}
	if err := h.open(perm); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *file) open(perm fs.FileMode) error {
	f := h.fs
	if !backend.Writable(h.flag) && h.flag&os.O_CREATE == 0 {
		side := f.holderNow(h.path)
		return h.start(side, h.flag, perm, side != f.base)
	}
	done, err := f.direct(h.path, Files, func() error { return h.startPlain(perm) })
	if done && !errors.Is(err, errLinked) {
		return err
	}
	return f.inTurn(func() error {
		attr, _ := f.look(h.path)
		if h.flag&openingFlags == 0 && f.keeps(h.path) == stage.KeepsNothing && !isDir(attr) {
			return h.start(f.base, readOnly(h.flag), perm, true)
		}
		side, err := f.sideFor(h.path, Files)
		if err != nil {
			return err
		}
		if side == f.base {
			return h.start(side, h.flag, perm, false)
		}
		var inner afero.File
		err = f.inStage(h.path, func() (err error) {
			inner, err = side.OpenFile(h.name, h.flag, perm)
			return err
		})
		if err != nil {
			return err
		}
		h.changed = h.flag&openingFlags != 0
		return h.adopt(inner, side, f.epoch.Load(), true)
	})
}

// errLinked says that a file has another name, which is guarded.
var errLinked = errors.New("linked to a guarded file")

func (h *file) startPlain(perm fs.FileMode) error {
	f := h.fs
	if h.flag&(os.O_TRUNC|os.O_EXCL) == os.O_TRUNC && f.isLinkedAt(h.path) {
		return errLinked
	}
	err := h.start(f.base, h.flag, perm, false)
	if err != nil || !f.isLinked(h.links) {
		return err
	}
	return errors.Join(errLinked, h.inner.Close())
}

func readOnly(flag int) int { return flag &^ (os.O_WRONLY | os.O_RDWR | os.O_APPEND | openingFlags) }

func (h *file) start(side afero.Fs, flag int, perm fs.FileMode, follows bool) error {
	epoch := h.fs.epoch.Load()
	inner, err := side.OpenFile(h.name, flag, perm)
	if err != nil {
		return err
	}
	return h.adopt(inner, side, epoch, follows)
}

func (h *file) adopt(inner afero.File, side afero.Fs, epoch uint64, follows bool) error {
	f := h.fs
	info, err := inner.Stat()
	if err != nil {
		inner.Close()
		return err
	}
	attr := mounts.AttrOf(info)
	h.inner, h.staged, h.number, h.isDir = inner, side != f.base, f.numbers.of(attr.ID()), info.IsDir()
	h.links = attr.Links
	h.epoch.Store(epoch)
	if follows {
		h.follow(h.path)
	}
	return nil
}

// Preconditions: h.mu is held, or h is not yet known to anyone.
func (h *file) follow(name string) {
	h.follows.Store(true)
	h.fs.notes.Lock()
	defer h.fs.notes.Unlock()
	h.fs.followers[h] = name
}

// unfollow returns the name that the file went by.
func (h *file) unfollow() (name string) {
	if !h.follows.Swap(false) {
		return ""
	}
	h.fs.notes.Lock()
	defer h.fs.notes.Unlock()
	name = h.fs.followers[h]
	delete(h.fs.followers, h)
	return name
}

// home returns the name that the file is thought to have, or "".
func (h *file) home() string {
	h.fs.notes.Lock()
	defer h.fs.notes.Unlock()
	if h.follows.Load() {
		return h.fs.followers[h]
	}
	return h.fs.homes[h.number]
}

// isAt reports whether name leads to this file or its successor.
func (h *file) isAt(name string) bool {
	attr, _ := h.fs.look(name) // then it does not
	return attr != nil && h.fs.numbers.of(attr.ID()) == h.number
}

// isCurrent reports whether a plain file is the very one at name.
func (h *file) isCurrent(name string) bool {
	mine, _ := attrOf(h.inner.Stat())
	there, _ := h.fs.look(name)
	return mine != nil && there != nil && mine.ID() == there.ID() && h.fs.keeps(name) == stage.KeepsNothing
}

// catchUp opens the file anew if it may have been copied. If that fails, it stays what it was.
func (h *file) catchUp() {
	f := h.fs
	epoch := f.epoch.Load()
	if h.epoch.Load() == epoch {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.epoch.Store(epoch)
	name := h.home()
	if name == "" || h.isDir || h.closed {
		return
	}
	if !h.follows.Load() {
		if !h.isAt(name) || h.isCurrent(name) {
			return
		}
		h.follow(name)
	}
	if side := f.holder(name, f.keeps(name)); side == f.base {
		_ = h.reopen(side, name, readOnly(h.flag))
	} else {
		_ = h.reopen(side, name, h.flag)
	}
}

// Preconditions: h.mu is held.
func (h *file) reopen(side afero.Fs, name string, flag int) error {
	inner, err := side.OpenFile(name, flag&^openingFlags, 0)
	if err != nil {
		return err
	}
	if offset, _ := h.inner.Seek(0, io.SeekCurrent); offset != 0 {
		_, _ = inner.Seek(offset, io.SeekStart) // it is a regular file
	}
	h.inner.Close()
	h.inner, h.staged = inner, side != h.fs.base
	return nil
}

// orphan precedes the removal or replacement of the file at name. Its followers keep it.
func (f *FS) orphan(name string) {
	for _, h := range f.followersOf(name) {
		h.catchUp()
	}
	f.loseName(name)
}

// detach gives a file of the base that has lost its name a copy to change, which has none either.
//
// Preconditions: the caller has the turn, and holds h.mu.
func (h *file) detach() error {
	s, err := h.fs.staged()
	if err != nil {
		return err
	}
	attr, err := attrOf(h.inner.Stat())
	if attr == nil || isDir(attr) {
		return cmp.Or(err, backend.PathError("write", h.name, syscall.ESTALE))
	}
	name := "/" + rand.Text()
	if err := s.Put(name, *attr, io.NewSectionReader(h.inner, 0, attr.Size)); err != nil {
		return err
	}
	return errors.Join(h.reopen(s, name, h.flag), s.Remove(name))
}

func (f *FS) loseName(name string) {
	f.notes.Lock()
	defer f.notes.Unlock()
	for h, home := range f.followers {
		if home == name {
			f.followers[h] = ""
		}
	}
}

func (f *FS) followersOf(name string) (files []*file) {
	f.notes.Lock()
	defer f.notes.Unlock()
	for h, home := range f.followers {
		if home == name {
			files = append(files, h)
		}
	}
	return files
}

// takeAlong renames the followers at and beneath from.
func (f *FS) takeAlong(from, to string, exchanged bool) {
	f.notes.Lock()
	defer f.notes.Unlock()
	for h, home := range f.followers {
		now := home
		if rest, ok := posix.Within(from, cmp.Or(home, "/")); ok {
			now = path.Join(to, rest)
		} else if rest, ok := posix.Within(to, cmp.Or(home, "/")); ok && exchanged {
			now = path.Join(from, rest)
		}
		if now != home {
			f.followers[h] = now
			f.epoch.Add(1)
		}
	}
}
