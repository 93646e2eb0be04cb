package gitview

import (
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A move is a rename. An end is nil if its path is ordinary.
type move struct {
	oldname, newname string
	from, to         *spot
	flags            mounts.RenameFlags
}

// isApplying reports whether a name is in the directory through which a stage swaps files.
func isApplying(name string) bool { return strings.HasPrefix(name, stage.Reserved) }

func (at *spot) inStore() bool { return at != nil && at.store != nil }

// translated reports whether the host's file may differ from what the inside reads or writes there.
func (at *spot) translated() bool {
	if at == nil || at.file == nil {
		return false
	}
	if at.file.applies() {
		return true
	}
	shown, err := at.file.show()
	return shown != nil || err != nil
}

// Rename moves a file or directory.
func (f *FS) Rename(oldname, newname string) error { return f.RenameWith(oldname, newname, 0) }

// RenameWith implements [mounts.FlagRenamer]. What the view shows differently leaves its place only
// as a copy, so that fails with EXDEV.
func (f *FS) RenameWith(oldname, newname string, flags mounts.RenameFlags) error {
	err := f.move(move{oldname, newname, f.locate(oldname), f.locate(newname), flags})
	if inner, ok := err.(*os.LinkError); ok { //nolint:errorlint // only the outermost is replaced
		err = inner.Err
	}
	return backend.LinkError("rename", oldname, newname, err)
}

func (f *FS) move(m move) error {
	if err := f.admitMove(m); err != nil {
		return err
	}
	if isApplying(m.oldname) {
		f.set.files.durable.Store(true)
	}
	if m.flags == mounts.Exchange {
		if m.from.inStore() || m.to.inStore() || m.from.translated() || m.to.translated() {
			return syscall.EINVAL
		}
		if err := f.admitMove(move{m.newname, m.oldname, m.to, m.from, m.flags}); err != nil {
			return err
		}
		return f.renameOnDisk(m)
	}
	if m.flags == mounts.NoReplace && (m.to.inStore() || m.to.translated() && !isApplying(m.oldname)) {
		if _, err := f.Stat(m.newname); err == nil {
			return syscall.EEXIST
		}
	}
	switch {
	case m.from.inStore() && m.to.inStore() && m.from.store == m.to.store:
		return m.from.store.rename(m.from.item, m.to.item)
	case m.from.inStore() || m.from.translated():
		return f.moveOut(m)
	case m.to.inStore():
		return m.to.store.receive(path.Join(f.root, m.oldname), m.to.item, isApplying(m.oldname))
	case m.to.translated():
		return f.set.replace(path.Join(f.root, m.oldname), m.to)
	}
	return f.renameOnDisk(m)
}

func (f *FS) renameOnDisk(m move) error {
	if m.flags == 0 {
		return f.disk.Rename(m.oldname, m.newname)
	}
	renamer, ok := afero.Fs(f.disk).(mounts.FlagRenamer)
	if !ok {
		return syscall.EINVAL
	}
	return renamer.RenameWith(m.oldname, m.newname, m.flags)
}

func (f *FS) admitMove(m move) error {
	if !isApplying(m.oldname) && !isApplying(m.newname) {
		if err := f.keepMasked(m.oldname, m.newname); err != nil {
			return err
		}
	}
	if err := f.admitAlternates(m); err != nil {
		return err
	}
	if isApplying(m.oldname) && !isApplying(m.newname) && !m.to.inStore() {
		if err := f.admitStaged(m); err != nil {
			return err
		}
	}
	if m.from.inStore() && m.from.store.kind.isShared(m.from.item) && !isApplying(m.newname) && !m.from.store.isAllAdded() {
		return f.set.refuse("%s holds objects from outside, so it can only be moved there", m.from.path)
	}
	if m.from != nil && m.from.worktree != nil {
		if err := m.from.worktree.admitDeparture(m.from.inner, isApplying(m.newname)); err != nil {
			return err
		}
	}
	if m.to == nil {
		return nil
	}
	return m.to.worktree.admitOpen(m.to.inner, true)
}

// admitAlternates keeps a list of alternates from coming into force unjudged, by the move of its directory.
func (f *FS) admitAlternates(m move) error {
	var list string
	switch {
	case path.Base(m.newname) == "objects":
		list = path.Join(m.oldname, "info/alternates")
	case strings.HasSuffix(m.newname, "/objects/info"):
		list = path.Join(m.oldname, "alternates")
	default:
		return nil
	}
	if _, err := f.disk.Stat(list); err == nil {
		return syscall.EXDEV
	}
	return nil
}

// admitStaged looks into a file that a stage has linked into place, since no write has shown it to us.
func (f *FS) admitStaged(m move) error {
	if f.set.ledger.isEmpty() {
		return nil
	}
	file, err := f.disk.Open(m.oldname)
	if err != nil {
		return nil //nolint:nilerr // it is no regular file, or not one that git wrote
	}
	defer file.Close()
	start := make([]byte, markerReach)
	if n, _ := io.ReadFull(file, start); hasMarker(start[:n]) {
		return f.refuseStandIn(m.newname)
	}
	return nil
}

// moveOut serves a stage, which sets aside what it replaces.
func (f *FS) moveOut(m move) error {
	if !isApplying(m.newname) {
		return syscall.EXDEV
	}
	if m.from.file != nil {
		if _, err := f.Stat(m.oldname); err != nil { // It also notes what the index held.
			return err
		}
		if f.set.files.exists(m.from.path) {
			return f.renameOnDisk(m)
		}
	}
	file, err := f.Open(m.oldname)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = f.disk.Mkdir(m.newname, info.Mode().Perm())
	} else {
		err = copyFile(file, f.disk, m.newname)
	}
	if err != nil {
		return err
	}
	if err := f.Remove(m.oldname); err != nil {
		return errors.Join(err, f.disk.Remove(m.newname))
	}
	return nil
}

// Link implements [mounts.HardLinker]. A second name would go around the view, so across its
// edge this fails with EXDEV, and git copies.
func (f *FS) Link(oldname, newname string) error {
	if err := f.keepMasked(oldname); err != nil {
		return backend.LinkError("link", oldname, newname, err)
	}
	from, to := f.locate(oldname), f.locate(newname)
	if from == nil && to == nil {
		return f.disk.Link(oldname, newname)
	}
	if from.inStore() && to.inStore() && from.store == to.store {
		return backend.LinkError("link", oldname, newname, from.store.link(from.item, to.item))
	}
	for _, at := range []*spot{from, to} {
		if at.inStore() || at.translated() {
			return backend.LinkError("link", oldname, newname, syscall.EXDEV)
		}
		if at == nil {
			continue
		}
		if err := errors.Join(at.worktree.admitOpen(at.inner, false), at.worktree.admitOpen(at.inner, true)); err != nil {
			return backend.LinkError("link", oldname, newname, err)
		}
	}
	return f.disk.Link(oldname, newname)
}
