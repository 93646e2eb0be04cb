package stage

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

func (f *file) Readdir(count int) ([]fs.FileInfo, error) {
	l := &lister{file: f}
	defer l.close()
	return f.Listing.Infos(l, count)
}

func (f *file) Readdirnames(count int) ([]string, error) {
	return f.Listing.Names(&lister{file: f}, count)
}

// A lister is the [backend.Directory] of one call. It keeps the base's directory open, since an
// entry is found faster from there than by its path.
type lister struct {
	*file
	origin text
	base   afero.File // nil if origin cannot be opened
}

func (l *lister) close() {
	if l.base != nil {
		l.base.Close()
	}
	l.base = nil
}

func (l *lister) List() (names []string, err error) {
	err = l.inspect("readdir", func(n *node) (err error) {
		if !n.isDir() {
			return syscall.ENOTDIR
		}
		names, err = l.fs.names(n)
		return err
	})
	return names, err
}

func (l *lister) Lookup(name string) (info fs.FileInfo, err error) {
	err = l.inspect("readdir", func(n *node) error {
		child, err := l.child(n, name)
		if child == nil {
			return cmp.Or(err, error(syscall.ENOENT))
		}
		attr, err := l.fs.attr(child)
		info = attr.Info(name)
		return err
	})
	return info, err
}

func (l *lister) child(dir *node, name string) (*node, error) {
	if _, staged := dir.children[name]; staged || dir.Origin == "" || !l.fs.baseIsHost() || l.fs.isForeignSide(dir, name) {
		return l.fs.child(dir, name)
	}
	if l.origin != dir.Origin {
		l.close()
		l.origin = dir.Origin
		l.base, _ = l.fs.base.OpenFile(string(l.origin), os.O_RDONLY|syscall.O_DIRECTORY, 0) // the path then says why
	}
	if base, ok := l.base.(backend.Directory); ok {
		if info, err := base.Lookup(name); err == nil {
			return l.fs.baseNode(path.Join(string(l.origin), name), mounts.AttrOf(info)), nil
		}
	}
	return l.fs.child(dir, name)
}
