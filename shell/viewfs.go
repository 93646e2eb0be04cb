package shell

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A viewFS is a session's files in the form that commands want.
type viewFS struct {
	view *dispatcher.View
	dir  string
}

var _ command.FS = viewFS{}

// abs drops each "./", which changes no meaning and keeps the dispatcher on its fast path.
func (v viewFS) abs(name string) string {
	name = absolute(v.dir, name)
	for {
		before, after, found := strings.Cut(name, "/./")
		if !found || strings.Trim(after, "/") == "" {
			return name
		}
		name = before + "/" + after
	}
}

func (v viewFS) open(name string, flag int, perm fs.FileMode) (*dispatcher.File, error) {
	return v.view.OpenHandle(v.abs(name), flag, perm)
}

func (v viewFS) OpenFile(name string, flag int, perm fs.FileMode) (command.File, error) {
	file, err := v.open(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (v viewFS) ReadFiles(names []string, opts command.ReadOptions) []command.Content {
	contents := make([]command.Content, len(names))
	buffer := make([]byte, min(opts.Limit, batchSize)+1)
	for i, name := range names {
		contents[i] = v.readFile(name, opts.Listed, buffer)
		contents[i].Data = bytes.Clone(contents[i].Data)
	}
	return contents
}

// readFile reads a regular file into buffer, if it is smaller than that.
func (v viewFS) readFile(name string, listed bool, buffer []byte) command.Content {
	flag := os.O_RDONLY
	if listed {
		flag |= syscall.O_NONBLOCK
	}
	file, err := v.open(name, flag, 0)
	if mounts.Errno(err) == syscall.ENXIO {
		return command.Content{Skipped: true}
	} else if err != nil {
		return command.Content{Err: err}
	}
	defer file.Close()
	attr, err := file.Attr()
	if err != nil || !attr.Mode.IsRegular() || attr.Size >= int64(len(buffer)) {
		return command.Content{Skipped: err == nil, Err: err}
	}
	// One byte more shows, in the same read, whether the file has grown.
	data := buffer[:attr.Size+1]
	n, err := io.ReadAtLeast(file, data, max(1, int(attr.Size)))
	switch {
	case n == len(data):
		return command.Content{Skipped: true}
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return command.Content{Err: err}
	}
	return command.Content{Data: data[:n]}
}

func (v viewFS) Stat(name string) (mounts.Attr, error) {
	info, err := v.view.Stat(v.abs(name))
	if err != nil {
		return mounts.Attr{}, err
	}
	return mounts.AttrOf(info), nil
}

func (v viewFS) Lstat(name string) (mounts.Attr, error) {
	entry, err := v.view.Lookup(v.abs(name))
	return entry.Attr, err
}

func (v viewFS) ReadDir(name string) ([]command.Entry, error) {
	listed, err := v.view.ReadDir(v.abs(name))
	entries := make([]command.Entry, len(listed))
	for i, e := range listed {
		entries[i] = command.Entry{Name: e.Name, Attr: e.Attr}
	}
	return entries, err
}

func (v viewFS) Readlink(name string) (string, error) { return v.view.Readlink(v.abs(name)) }
func (v viewFS) Realpath(name string) (string, error) { return v.view.Realpath(v.abs(name)) }
func (v viewFS) Unlink(name string) error             { return v.view.Unlink(v.abs(name)) }
func (v viewFS) Rmdir(name string) error              { return v.view.Rmdir(v.abs(name)) }
func (v viewFS) Symlink(text, name string) error      { return v.view.Symlink(text, v.abs(name)) }

func (v viewFS) Access(name string, use command.Use) error {
	return v.view.Access(v.abs(name), uint32(use))
}

func (v viewFS) Statfs(name string) (capability.Usage, string, error) {
	return v.view.Statfs(v.abs(name))
}

func (v viewFS) Mkdir(name string, perm fs.FileMode) error {
	return v.view.Mkdir(v.abs(name), perm)
}

func (v viewFS) Link(oldname, newname string) error {
	return v.view.Link(v.abs(oldname), v.abs(newname))
}

func (v viewFS) Rename(oldname, newname string, flags mounts.RenameFlags) error {
	return v.view.RenameWith(v.abs(oldname), v.abs(newname), flags)
}

func (v viewFS) CheckRename(oldname, newname string) error {
	return v.view.CheckRename(v.abs(oldname), v.abs(newname))
}

func (v viewFS) Chmod(name string, mode fs.FileMode) error {
	return v.view.Chmod(v.abs(name), mode)
}

func (v viewFS) Chtimes(name string, atime, mtime time.Time) error {
	return v.view.Chtimes(v.abs(name), atime, mtime)
}

func (v viewFS) Lchtimes(name string, atime, mtime time.Time) error {
	return v.view.Lchtimes(v.abs(name), atime, mtime)
}
