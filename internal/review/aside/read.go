package aside

import (
	"io/fs"
	"path"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

func isAbsent(err error) bool {
	errno := mounts.Errno(err)
	return errno == syscall.ENOENT || errno == syscall.ENOTDIR || errno == syscall.ELOOP
}

func isDir(attr *mounts.Attr) bool { return attr != nil && attr.Mode.IsDir() }

func lstat(fsys afero.Fs, name string) (fs.FileInfo, error) {
	if lstater, ok := fsys.(afero.Lstater); ok && name != "/" {
		info, _, err := lstater.LstatIfPossible(name)
		return info, err
	}
	return fsys.Stat(name)
}

// attrOf takes a path that leads nowhere for no error.
func attrOf(info fs.FileInfo, err error) (*mounts.Attr, error) {
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	attr := mounts.AttrOf(info)
	return &attr, nil
}

// look describes what the layer has at name, by its real number, or returns nil.
func (f *FS) look(name string) (*mounts.Attr, error) { return attrOf(f.stat(name, f.keeps(name))) }

func (f *FS) stat(name string, kept stage.Keeping) (fs.FileInfo, error) {
	if kept == stage.KeepsItself {
		return f.stage.Load().Stat(name)
	}
	info, err := lstat(f.base, name)
	switch {
	case kept == stage.KeepsBeneath && (err != nil || !info.IsDir()):
		return f.stage.Load().Stat(name)
	case kept == stage.KeepsBeneath:
		return f.withStagedTime(name, info), nil
	case err != nil && mounts.Errno(err) != syscall.ENOENT && f.keeps("/") != stage.KeepsNothing:
		return f.stage.Load().Stat(name) // it may have a directory where the base has something else
	}
	return info, err
}

// withStagedTime lets a directory's time show that an entry has come or gone in the stage.
func (f *FS) withStagedTime(name string, info fs.FileInfo) fs.FileInfo {
	attr := mounts.AttrOf(info)
	if staged, _ := attrOf(f.stage.Load().Stat(name)); staged != nil {
		attr.Mtime, attr.Ctime = staged.Mtime, staged.Ctime
	}
	return attr.Info(info.Name())
}

// Stat describes a file, or a symbolic link itself.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	name = backend.Clean(name)
	info, err := f.stat(name, f.keepsNow(name))
	if err != nil {
		return nil, err
	}
	return f.numbers.show(info), nil
}

// LstatIfPossible is Stat.
func (f *FS) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := f.Stat(name)
	return info, true, err
}

// holder returns the side that has the file at name.
func (f *FS) holder(name string, kept stage.Keeping) afero.Fs {
	switch kept {
	case stage.KeepsNothing:
		return f.base
	case stage.KeepsBeneath:
		if attr, _ := attrOf(lstat(f.base, name)); isDir(attr) {
			return f.base
		}
	case stage.KeepsItself:
	}
	return f.stage.Load()
}

func (f *FS) holderNow(name string) afero.Fs {
	name = backend.Clean(name)
	return f.holder(name, f.keepsNow(name))
}

// ReadlinkIfPossible returns the target of a symbolic link.
func (f *FS) ReadlinkIfPossible(name string) (string, error) {
	return readlink(f.holderNow(name), name)
}

func readlink(fsys afero.Fs, name string) (string, error) {
	if links, ok := fsys.(afero.LinkReader); ok {
		return links.ReadlinkIfPossible(name)
	}
	return "", backend.PathError("readlink", name, afero.ErrNoReadlink)
}

// GetXattr implements [mounts.Xattrer].
func (f *FS) GetXattr(name, attr string) ([]byte, error) {
	if side, ok := f.holderNow(name).(mounts.Xattrer); ok {
		return side.GetXattr(name, attr)
	}
	return nil, backend.PathError("getxattr", name, syscall.ENOTSUP)
}

// ListXattr implements [mounts.Xattrer].
func (f *FS) ListXattr(name string) ([]string, error) {
	if side, ok := f.holderNow(name).(mounts.Xattrer); ok {
		return side.ListXattr(name)
	}
	return nil, backend.PathError("listxattr", name, syscall.ENOTSUP)
}

// Statfs implements [capability.Statfser].
func (f *FS) Statfs() (capability.Usage, error) {
	if base, ok := f.base.(capability.Statfser); ok {
		return base.Statfs()
	}
	return capability.Plenty, nil
}

// MayIgnoreCase implements [capability.CaseIgnorer].
func (f *FS) MayIgnoreCase(dir string) bool {
	base, ok := f.base.(capability.CaseIgnorer)
	return ok && base.MayIgnoreCase(dir)
}

// Forget implements [capability.Forgetter].
func (f *FS) Forget(name string) {
	if base, ok := f.base.(capability.Forgetter); ok {
		base.Forget(name)
	}
}

// A mergedDir is a directory in which the stage keeps something.
type mergedDir struct {
	fs   *FS
	name string
}

func (d mergedDir) List() ([]string, error) { return backend.Names(d.fs.stage.Load(), d.name) }

func (d mergedDir) Lookup(entry string) (fs.FileInfo, error) {
	name := path.Join(d.name, entry)
	return d.fs.stat(name, d.fs.keeps(name))
}

// names lists a directory of the layer.
func (f *FS) names(dir string) ([]string, error) {
	if f.keeps(dir) == stage.KeepsNothing {
		return backend.Names(f.base, dir)
	}
	return mergedDir{f, dir}.List()
}
