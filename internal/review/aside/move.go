package aside

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// Rename moves a file or directory, replacing what rename(2) would.
func (f *FS) Rename(oldname, newname string) error { return f.RenameWith(oldname, newname, 0) }

// RenameWith implements [mounts.FlagRenamer]. Across the border a directory moves file by file, and an
// exchange fails with EINVAL.
func (f *FS) RenameWith(oldname, newname string, flags mounts.RenameFlags) error {
	from, to := backend.Clean(oldname), backend.Clean(newname)
	free := func() bool { return f.movesFreely(from, to) && (flags != mounts.Exchange || f.movesFreely(to, from)) }
	done, err := f.directPair(from, to, free, func() error { return f.renameInBase(from, to, flags) })
	if !done {
		err = backend.LinkError("rename", oldname, newname, f.inTurn(func() error { return f.moveChecked(from, to, flags) }))
	}
	if err == nil {
		f.border.Passed(from)
		f.passed(to)
	}
	return err
}

// directPair is [FS.direct] for a call on two names.
func (f *FS) directPair(from, to string, free func() bool, change func() error) (done bool, err error) {
	if isReserved(from) || isReserved(to) {
		return true, backend.LinkError("change", from, to, syscall.EPERM)
	}
	f.keepsNow(from)
	f.changes.RLock()
	defer f.changes.RUnlock()
	if !free() {
		return false, nil
	}
	err = change()
	return !isAbsent(err) || f.keeps(path.Dir(to)) == stage.KeepsNothing, err
}

// movesFreely reports whether a move takes nothing across the border.
func (f *FS) movesFreely(from, to string) bool {
	if f.keeps(from) != stage.KeepsNothing || f.keeps(to) != stage.KeepsNothing {
		return false
	}
	attr, err := f.look(from)
	if attr == nil {
		return err == nil && f.border.Guards(from)|f.border.Guards(to) == 0
	}
	kind := KindOf(attr.Mode)
	if f.guards(from, kind) || f.guards(to, kind) {
		return false
	}
	if !isDir(attr) || f.border.Alike(from, to) {
		return true
	}
	names, err := f.names(from)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		return !f.movesFreely(path.Join(from, name), path.Join(to, name))
	})
}

func (f *FS) renameInBase(from, to string, flags mounts.RenameFlags) (err error) {
	renamer, takesFlags := f.base.(mounts.FlagRenamer)
	switch {
	case takesFlags && flags != 0:
		err = renamer.RenameWith(from, to, flags)
	case flags == mounts.Exchange:
		err = backend.LinkError("rename", from, to, syscall.EINVAL)
	default:
		err = f.base.Rename(from, to)
	}
	if err != nil || from == to {
		return err
	}
	if flags != mounts.Exchange {
		f.loseName(to)
	}
	f.takeAlong(from, to, flags == mounts.Exchange)
	return nil
}

// The rest of this file, but for Link, needs the turn.

// ends describes the two names of a rename or a link.
func (f *FS) ends(from, to string) (source, replaced *mounts.Attr, err error) {
	for _, dir := range []string{path.Dir(from), path.Dir(to)} {
		info, err := f.stat(dir, f.keeps(dir))
		if err != nil {
			return nil, nil, mounts.Errno(err)
		}
		if info.Mode().Type() == fs.ModeSymlink {
			return nil, nil, syscall.ELOOP
		}
		if !info.IsDir() {
			return nil, nil, syscall.ENOTDIR
		}
	}
	if source, err = f.look(from); err != nil {
		return nil, nil, err
	}
	replaced, err = f.look(to)
	return source, replaced, err
}

func (f *FS) moveChecked(from, to string, flags mounts.RenameFlags) error {
	source, replaced, err := f.ends(from, to)
	if err != nil {
		return err
	}
	err = backend.CheckRename(
		backend.RenameEnd{Path: from, Exists: source != nil, Dir: isDir(source)},
		backend.RenameEnd{Path: to, Exists: replaced != nil, Dir: isDir(replaced)}, flags)
	switch {
	case err != nil || from == to:
		return err
	case flags == mounts.Exchange:
		return syscall.EINVAL
	case isDir(source) && f.wouldRiskLoss(from, to):
		return syscall.EACCES
	}
	if isDir(replaced) {
		if err := f.remove(to); err != nil {
			return err
		}
	}
	return f.move(from, to)
}

func (f *FS) wouldRiskLoss(from, to string) bool {
	attr, err := f.look(from)
	switch {
	case attr == nil:
		return err != nil
	case !isDir(attr):
		return f.border.Keeps(from, f.guards(to, KindOf(attr.Mode)))
	case f.movesFreely(from, to):
		return false
	}
	names, err := f.names(from)
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		return f.wouldRiskLoss(path.Join(from, name), path.Join(to, name))
	})
}

func (f *FS) move(from, to string) error {
	attr, err := f.look(from)
	if attr == nil {
		return err
	}
	if f.movesFreely(from, to) {
		made, err := f.makeWay(path.Dir(to))
		if err != nil {
			return err
		}
		if made {
			return f.renameInBase(from, to, 0)
		}
	}
	if isDir(attr) {
		err = f.moveEntries(from, to, *attr)
	} else {
		err = f.copy(from, to, *attr)
	}
	if err != nil {
		return err
	}
	f.takeAlong(from, to, false)
	f.succeed(attr.ID(), to)
	return f.remove(from)
}

// firstEntries, last to first, go ahead of a directory's others. The base may refuse to move a repository's objects, and
// should say so before anything has moved. The others make a directory what it is to git, and so decide how the rest is judged.
var firstEntries = []string{"HEAD", ".git", "objects"}

func (f *FS) moveEntries(from, to string, attr mounts.Attr) error {
	names, err := f.names(from)
	if err != nil {
		return err
	}
	side, err := f.sideFor(to, Dirs)
	if err != nil {
		return err
	}
	if err := f.mkdir(side, to, attr.Mode.Perm()|0o700); err != nil {
		return err
	}
	if side != f.base {
		f.settleSoon()
		f.settle(to)
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(slices.Index(firstEntries, b), slices.Index(firstEntries, a)), cmp.Compare(a, b))
	})
	for _, name := range names {
		if err := f.move(path.Join(from, name), path.Join(to, name)); err != nil {
			_ = f.remove(to) // it goes only if nothing has moved
			return err
		}
	}
	return nil
}

// copy puts a file that is no directory at another name.
func (f *FS) copy(from, to string, attr mounts.Attr) error {
	source := f.holder(from, f.keeps(from))
	f.orphan(to)
	if f.keeps(to) == stage.KeepsNothing && f.guards(to, KindOf(attr.Mode)) {
		before, err := f.look(to)
		if err != nil {
			return err
		}
		verdict, err := f.deliver(f.changeOf(to, before, &attr, source, from))
		if verdict.Lands || err != nil {
			return err
		}
	}
	side, err := f.sideFor(to, KindOf(attr.Mode))
	if err != nil {
		return err
	}
	content, err := merge.Of(source, from, &attr).Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return f.putIn(side, to, attr, content)
}

func (f *FS) putIn(side afero.Fs, name string, attr mounts.Attr, content io.Reader) error {
	s, isStage := side.(*stage.FS)
	if !isStage || side == f.base {
		return f.put(name, attr, content)
	}
	if err := s.Put(name, attr, content); err != nil {
		return err
	}
	f.settleSoon()
	f.settle(name)
	return nil
}

// Link implements [mounts.HardLinker]. Where either name is guarded, the new one gets a copy.
func (f *FS) Link(oldname, newname string) error {
	from, to := backend.Clean(oldname), backend.Clean(newname)
	linker, ok := f.base.(mounts.HardLinker)
	if !ok {
		return backend.LinkError("link", oldname, newname, syscall.EPERM)
	}
	link := func() error { return linker.Link(from, to) }
	if done, err := f.directPair(from, to, func() bool { return f.movesFreely(from, to) }, link); done {
		return err
	}
	return backend.LinkError("link", oldname, newname, f.inTurn(func() error {
		if _, err := f.stat(from, f.keeps(from)); err != nil {
			return err
		}
		source, replaced, err := f.ends(from, to)
		switch {
		case err != nil:
			return err
		case source == nil:
			return syscall.ENOENT
		case replaced != nil:
			return syscall.EEXIST
		case isDir(source):
			return syscall.EPERM
		}
		return f.copy(from, to, *source)
	}))
}
