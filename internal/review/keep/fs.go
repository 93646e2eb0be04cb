package keep

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// FS is a directory of the host whose changes are recorded, but for those to owners and extended attributes.
type FS struct {
	*disk.FS
	k      *Keeper
	layout merge.Layout
	// cannotLink is set if the blobs lie on another filesystem. It is guarded by k.mu.
	cannotLink bool
}

// Over returns a directory that records its changes. It stays the caller's to close.
func (k *Keeper) Over(dir *disk.FS) *FS {
	return &FS{FS: dir, k: k, layout: merge.LayoutOf(dir.Root())}
}

func (f *FS) host(inner string) string {
	if f.Root() == "/" {
		return inner
	}
	return strings.TrimSuffix(f.Root()+inner, "/")
}

// isApplying is true within the directory through which a person's apply swaps files. That is not the run's doing.
func isApplying(name string) bool {
	rest, reserved := strings.CutPrefix(name, stage.Reserved)
	return reserved && strings.Contains(rest, "/")
}

// begin reports whether a change is to be recorded, and then the caller unlocks.
func (f *FS) begin(names ...string) bool {
	for _, name := range names {
		if isApplying(name) {
			return false
		}
	}
	if !f.k.lock() {
		return false
	}
	for _, name := range names {
		// Only the packed list says where a branch was, if it has no file of its own.
		if dir, rest := f.layout.Locate(name); merge.IsRef(rest) {
			f.secure(dir+"/"+merge.PackedRefs, false)
		}
	}
	return true
}

// make records a call that fails if the name is taken.
func (f *FS) make(name string, mode fs.FileMode, target string, do func() error) error {
	if !f.begin(name) {
		return do()
	}
	defer f.k.mu.Unlock()
	if f.find(name) != nil {
		return do()
	}
	return f.makeLocked(name, mode, target, do, func() (fs.FileInfo, error) { return f.Stat(name) })
}

func (f *FS) makeLocked(name string, mode fs.FileMode, target string, do func() error, stat func() (fs.FileInfo, error)) error {
	k, host := f.k, f.host(name)
	e := &entry{attr: mounts.NewAttr(mode, time.Time{}), made: k.epoch, kept: true}
	if mode.IsRegular() || mode.Type() == fs.ModeSymlink {
		e.body = k.newBody()
		k.intend(record{kind: kindData, body: e.body}, target)
	}
	k.intend(e.record(kindSet), host)
	recorded, err := k.carryOut(host, do)
	if !recorded {
		return err
	}
	info, statErr := stat()
	if k.refresh(e, info, statErr); e.attr.Mode != mode { // as where a directory passes on its group
		k.fact(e.record(kindSet), host)
	}
	k.name(host, e)
	return nil
}

// Mkdir makes a directory.
func (f *FS) Mkdir(name string, perm fs.FileMode) error {
	if strings.HasPrefix(name, stage.Reserved) {
		return f.FS.Mkdir(name, perm)
	}
	return f.make(name, fs.ModeDir|perm&backend.Permissions, "", func() error { return f.FS.Mkdir(name, perm) })
}

// MkdirAll makes a directory and its missing parents.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error { return backend.MkdirAll(f, name, perm) }

// SymlinkIfPossible makes a symbolic link to target.
func (f *FS) SymlinkIfPossible(target, name string) error {
	return f.make(name, fs.ModeSymlink|fs.ModePerm, target, func() error { return f.FS.SymlinkIfPossible(target, name) })
}

// Mknod implements [mounts.NodeMaker].
func (f *FS) Mknod(name string, mode fs.FileMode) error {
	maker, ok := afero.Fs(f.FS).(mounts.NodeMaker)
	if !ok {
		return backend.PathError("mknod", name, syscall.EPERM)
	}
	return f.make(name, mode, "", func() error { return maker.Mknod(name, mode) })
}

// Link implements [mounts.HardLinker].
func (f *FS) Link(oldname, newname string) error {
	do := func() error { return f.FS.Link(oldname, newname) }
	if !f.begin(oldname, newname) {
		return do()
	}
	k, host := f.k, f.host(newname)
	defer k.mu.Unlock()
	e := f.find(oldname)
	if e == nil || f.find(newname) != nil {
		return do()
	}
	linked := *e
	linked.attr.Nlink++
	k.intend(linked.record(kindSet), host)
	recorded, err := k.carryOut(host, do)
	if recorded {
		k.name(host, e)
	}
	return err
}

// Remove removes a file or an empty directory.
func (f *FS) Remove(name string) error {
	do := func() error { return f.FS.Remove(name) }
	if strings.HasPrefix(name, stage.Reserved) && !f.k.knows(f.host(name)) || !f.begin(name) {
		return do()
	}
	k, host := f.k, f.host(name)
	defer k.mu.Unlock()
	settle := f.moveAway(name, f.secure(name, true))
	k.intend(record{kind: kindSet}, host)
	recorded, err := k.carryOut(host, do)
	if settle(recorded); recorded {
		k.name(host, nil)
	}
	return err
}

func (k *Keeper) knows(name string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.paths[name] != nil
}

// RemoveAll removes a tree.
func (f *FS) RemoveAll(name string) error { return backend.RemoveAll(f, name) }

// Chmod sets the permission bits.
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.setAttr(name, &mode, func() error { return f.FS.Chmod(name, mode) })
}

// Chown sets the owner and group.
func (f *FS) Chown(name string, uid, gid int) error {
	return f.setAttr(name, nil, func() error { return f.FS.Chown(name, uid, gid) })
}

// Chtimes sets the access and modification times.
func (f *FS) Chtimes(name string, atime, mtime time.Time) error {
	do := func() error { return f.FS.Chtimes(name, atime, mtime) }
	if !f.k.knows(f.host(name)) {
		return do()
	}
	return f.setAttr(name, nil, do)
}

func (f *FS) setAttr(name string, mode *fs.FileMode, do func() error) error {
	if !f.begin(name) {
		return do()
	}
	defer f.k.mu.Unlock()
	e := f.find(name)
	if shuts := mode != nil && *mode&0o400 == 0; shuts {
		e = f.secure(name, false)
	}
	return f.setAttrOf(e, mode, do, func() (fs.FileInfo, error) { return f.Stat(name) })
}

// setAttrOf records a change of the mode, or with none follows a change of the stamp.
func (f *FS) setAttrOf(e *entry, mode *fs.FileMode, do func() error, stat func() (fs.FileInfo, error)) error {
	if e == nil || len(e.names) == 0 {
		return do()
	}
	k := f.k
	f.meetOtherNames(e)
	wanted := *e
	if mode != nil {
		wanted.attr.Mode = e.attr.Mode.Type() | *mode&backend.Permissions
	}
	if wanted.attr.Mode != e.attr.Mode {
		for _, name := range e.names {
			k.intend(wanted.record(kindSet), name)
		}
	}
	recorded, err := k.carryOut(e.names[0], do)
	if !recorded {
		return err
	}
	info, statErr := stat()
	if k.refresh(e, info, statErr); e.attr.Mode != wanted.attr.Mode { // as when a new owner ends set-user-ID
		for _, name := range e.names {
			k.fact(e.record(kindSet), name)
		}
	}
	return nil
}

// Create makes or empties a file and opens it for reading and writing.
func (f *FS) Create(name string) (afero.File, error) {
	return f.OpenFile(name, backend.CreateFlags, 0o644)
}

// OpenFile opens a file or directory.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	var opened afero.File
	do := func() (err error) {
		opened, err = f.FS.OpenFile(name, flag, perm)
		return err
	}
	stat := func() (fs.FileInfo, error) { return opened.Stat() }
	var err error
	if empties := flag&os.O_TRUNC != 0 && backend.Writable(flag); (empties || flag&os.O_CREATE != 0) && f.begin(name) {
		err = f.openLocked(name, flag, perm, do, stat)
		f.k.mu.Unlock()
	} else {
		err = do()
	}
	if err != nil || isApplying(name) {
		return opened, err
	}
	return &file{diskFile: opened.(diskFile), fs: f, name: name, flag: flag}, nil
}

func (f *FS) openLocked(name string, flag int, perm fs.FileMode, do func() error, stat func() (fs.FileInfo, error)) error {
	e := f.find(name)
	empties := flag&(os.O_TRUNC|os.O_EXCL) == os.O_TRUNC && backend.Writable(flag)
	if e != nil && empties {
		e = f.secure(name, false)
	}
	switch {
	case e == nil && flag&os.O_CREATE != 0:
		return f.makeLocked(name, perm&backend.Permissions, "", do, stat)
	case e != nil && empties && e.attr.Mode.IsRegular():
		return f.edit(e, edit{record: record{kind: kindTruncate}}, do, stat)
	}
	return do()
}

// Foresee logs that a path is about to get a file, or lose it, by other means than this value. What is
// there now is kept.
func (f *FS) Foresee(name string, next *merge.File) error {
	if !f.begin(name) {
		return os.ErrClosed
	}
	k := f.k
	defer k.mu.Unlock()
	settle := f.moveAway(name, f.secure(name, true))
	_, rest := f.layout.Locate(name)
	e, err := k.entryAhead(next, rest == "index")
	if err != nil {
		return err
	}
	k.intend(e.record(kindSet), f.host(name))
	_, err = k.flush()
	if settle(err == nil); err != nil {
		k.lose(f.host(name))
	}
	return nil
}
