package api

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A fileBody holds the arguments of any file call.
type fileBody struct {
	Path string `json:"path"`
	// Target is the new name of a rename, or the text of a symbolic link.
	Target string `json:"target"`
	// Name is that of an extended attribute.
	Name     string    `json:"name"`
	Data     []byte    `json:"data"`
	Offset   int64     `json:"offset"`
	Length   *int64    `json:"length"`
	Parents  bool      `json:"parents"`
	Mode     *uint32   `json:"mode"`
	Modified time.Time `json:"mtime"`
}

// missing returns the first of path and the needed arguments that the body lacks.
func (b fileBody) missing(needed []string) string {
	given := map[string]bool{"path": b.Path != "", "target": b.Target != "", "name": b.Name != "", "data": b.Data != nil, "length": b.Length != nil}
	for _, name := range append([]string{"path"}, needed...) {
		if !given[name] {
			return name
		}
	}
	return ""
}

// A fileReply holds the result of any file call.
type fileReply struct {
	Data   []byte    `json:"data,omitzero"`
	Names  []string  `json:"names,omitzero"`
	Target string    `json:"target,omitzero"`
	Result *bool     `json:"result,omitzero"`
	Stat   *fileStat `json:"stat,omitzero"`
}

type fileStat struct {
	Type     string    `json:"type"`
	Size     int64     `json:"size"`
	Mode     uint32    `json:"mode"`
	Modified time.Time `json:"mtime"`
}

type fileCall struct {
	fileBody
	view    *dispatcher.View
	maxRead int64
	reserve func(size int64) error
	reply   fileReply
}

type fileCallKind struct {
	writes bool
	needs  []string
	run    func(*fileCall) error
}

var fileCalls = sync.OnceValue(func() map[string]fileCallKind {
	type kind = func(*fileCall) error
	reading := func(run kind, needs ...string) fileCallKind { return fileCallKind{false, needs, run} }
	writing := func(run kind, needs ...string) fileCallKind { return fileCallKind{true, needs, run} }
	anyMode := func(fs.FileMode) bool { return true }
	return map[string]fileCallKind{
		"read":       reading((*fileCall).read),
		"stat":       reading((*fileCall).stat),
		"readdir":    reading(func(f *fileCall) error { return f.list(anyMode) }),
		"list_files": reading(func(f *fileCall) error { return f.list(fs.FileMode.IsRegular) }),
		"exists":     reading(func(f *fileCall) error { return f.test(anyMode) }),
		"is_dir":     reading(func(f *fileCall) error { return f.test(fs.FileMode.IsDir) }),
		"is_file":    reading(func(f *fileCall) error { return f.test(fs.FileMode.IsRegular) }),
		"readlink":   reading((*fileCall).readlink),
		"getxattr":   reading((*fileCall).getXattr, "name"),
		"listxattr":  reading((*fileCall).listXattr),

		"write":       writing(func(f *fileCall) error { return f.view.WriteFile(f.Path, f.Data, f.mode(0o644)) }, "data"),
		"append":      writing(func(f *fileCall) error { return f.put(os.O_APPEND) }, "data"),
		"pwrite":      writing(func(f *fileCall) error { return f.put(0) }, "data"),
		"create":      writing((*fileCall).create),
		"truncate":    writing(func(f *fileCall) error { return f.view.Truncate(f.Path, *f.Length) }, "length"),
		"mkdir":       writing((*fileCall).mkdir),
		"rmdir":       writing(func(f *fileCall) error { return f.view.Rmdir(f.Path) }),
		"unlink":      writing(func(f *fileCall) error { return f.view.Unlink(f.Path) }),
		"rename":      writing(func(f *fileCall) error { return f.view.Rename(f.Path, f.Target) }, "target"),
		"symlink":     writing(func(f *fileCall) error { return f.view.Symlink(f.Target, f.Path) }, "target"),
		"setattr":     writing((*fileCall).setAttr),
		"setxattr":    writing(func(f *fileCall) error { return f.view.SetXattr(f.Path, f.Name, f.Data, 0) }, "name", "data"),
		"removexattr": writing(func(f *fileCall) error { return f.view.RemoveXattr(f.Path, f.Name) }, "name"),
	}
})

func (f *fileCall) mode(otherwise fs.FileMode) fs.FileMode {
	if f.Mode == nil {
		return otherwise
	}
	return fs.FileMode(*f.Mode).Perm()
}

func (f *fileCall) read() error {
	length := f.maxRead + 1
	if f.Length != nil {
		length = min(length, *f.Length)
	}
	if f.Offset < 0 || length < 0 {
		return failure(http.StatusUnprocessableEntity, "offset and length cannot be negative")
	}
	file, err := f.view.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = f.reserve(min(length, info.Size()-f.Offset))
	}
	if err != nil {
		return err
	}
	f.reply.Data, err = io.ReadAll(io.NewSectionReader(file, f.Offset, length))
	if int64(len(f.reply.Data)) > f.maxRead {
		return failure(http.StatusRequestEntityTooLarge, "a read returns %d bytes at most: give an offset and a length, or use /file", f.maxRead)
	}
	return err
}

func (f *fileCall) stat() error {
	info, err := f.view.Stat(f.Path)
	if err != nil {
		return err
	}
	f.reply.Stat = &fileStat{"other", info.Size(), uint32(info.Mode().Perm()), info.ModTime()}
	if info.IsDir() {
		f.reply.Stat.Type = "directory"
	} else if info.Mode().IsRegular() {
		f.reply.Stat.Type = "file"
	}
	return nil
}

func (f *fileCall) list(wanted func(fs.FileMode) bool) error {
	entries, err := f.view.ReadDir(f.Path)
	f.reply.Names = []string{}
	for _, entry := range entries {
		if wanted(entry.Attr.Mode) {
			f.reply.Names = append(f.reply.Names, entry.Name)
		}
	}
	return err
}

func (f *fileCall) test(wanted func(fs.FileMode) bool) error {
	info, err := f.view.Stat(f.Path)
	f.reply.Result = new(err == nil && wanted(info.Mode()))
	if errno := mounts.Errno(err); errno == syscall.ENOENT || errno == syscall.ENOTDIR {
		return nil
	}
	return err
}

func (f *fileCall) readlink() (err error) {
	f.reply.Target, err = f.view.Readlink(f.Path)
	return err
}

func (f *fileCall) getXattr() error {
	value, err := f.view.GetXattr(f.Path, f.Name)
	f.reply.Data = append([]byte{}, value...)
	return err
}

func (f *fileCall) listXattr() error {
	names, err := f.view.ListXattr(f.Path)
	f.reply.Names = append([]string{}, names...)
	return err
}

// put writes at the offset, or with os.O_APPEND at the end.
func (f *fileCall) put(flag int) error {
	file, err := f.view.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|flag, f.mode(0o644))
	if err != nil {
		return err
	}
	if flag == os.O_APPEND {
		_, err = file.Write(f.Data)
	} else {
		_, err = file.WriteAt(f.Data, f.Offset)
	}
	return cmp.Or(err, file.Close())
}

func (f *fileCall) create() error {
	file, err := f.view.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode(0o644))
	if err != nil {
		return err
	}
	return file.Close()
}

func (f *fileCall) mkdir() error {
	if f.Parents {
		return f.view.MkdirAll(f.Path, f.mode(0o755))
	}
	return f.view.Mkdir(f.Path, f.mode(0o755))
}

func (f *fileCall) setAttr() (err error) {
	if f.Mode == nil && f.Modified.IsZero() {
		return unprocessable(errors.New(`setattr needs "mode" or "mtime"`))
	}
	if f.Mode != nil {
		err = f.view.Chmod(f.Path, f.mode(0))
	}
	if err == nil && !f.Modified.IsZero() {
		err = f.view.Chtimes(f.Path, time.Time{}, f.Modified)
	}
	return err
}
