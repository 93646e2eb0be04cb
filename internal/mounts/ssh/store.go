package ssh

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pkg/sftp"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// uploadPrefix starts the name of a file that is being uploaded. Such names are never shown:
// the rules on the real name would not cover them.
const uploadPrefix = ".mirage-upload-"

type store struct {
	opts  Options
	label string

	mu      sync.Mutex
	current *session
	// refusal is why the attempt that ended at attempted gave no session.
	refusal   error
	attempted time.Time
	closed    bool
}

var (
	_ remote.Writer     = (*store)(nil)
	_ remote.AttrWriter = (*store)(nil)
	_ remote.LinkReader = (*store)(nil)
)

func (s *store) path(name string) string { return path.Join(s.opts.Root, name) }

// change runs a call once, since after a lost connection its outcome is unknown.
func (s *store) change(call func(*session) error) error {
	c, _, err := s.session()
	if err != nil {
		return err
	}
	return s.explain(c, call(c))
}

// read runs a call, and again if an old connection proves to be dead.
func (s *store) read(call func(*session) error) error {
	c, reused, err := s.session()
	if err != nil {
		return err
	}
	err = s.explain(c, call(c))
	if err != nil && reused && !c.isLive() {
		return s.change(call)
	}
	return err
}

// explain turns an error into an errno or a Failure, and ends a session that is broken.
func (s *store) explain(c *session, err error) error {
	if _, isOurs := err.(syscall.Errno); isOurs || err == nil { //nolint:errorlint // a wrapped one is the socket's
		return err
	}
	status, answered := errors.AsType[*sftp.StatusError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return syscall.ENOENT
	case errors.Is(err, fs.ErrPermission):
		return syscall.EACCES
	case answered && status.FxCode() == sftp.ErrSSHFxOpUnsupported:
		return syscall.ENOTSUP
	case answered:
		return remote.Failf(syscall.EIO, "%s refused (%v): check the room on its disk", s.label, status.FxCode())
	}
	c.end()
	return remote.Failf(syscall.EIO, "the connection to %s was lost or timed out: check the server, and try again", s.label)
}

func describe(info fs.FileInfo) remote.Entry {
	entry := remote.Entry{Mode: info.Mode(), Size: info.Size(), Mtime: info.ModTime()}
	if info.Mode().IsRegular() {
		entry.Version = fmt.Sprint(info.Size(), " ", info.ModTime().Unix())
	}
	return entry
}

func (c *session) describe(name string) (remote.Entry, error) {
	info, err := c.Lstat(name)
	if err != nil {
		return remote.Entry{}, err
	}
	return describe(info), nil
}

func (s *store) Stat(name string) (entry remote.Entry, err error) {
	if strings.HasPrefix(path.Base(name), uploadPrefix) {
		return entry, syscall.EACCES
	}
	err = s.read(func(c *session) (err error) {
		entry, err = c.describe(s.path(name))
		return err
	})
	return entry, err
}

func (s *store) List(dir string) (entries map[string]remote.Entry, err error) {
	err = s.read(func(c *session) error {
		infos, err := c.ReadDir(s.path(dir))
		entries = make(map[string]remote.Entry, len(infos))
		for _, info := range infos {
			if !strings.HasPrefix(info.Name(), uploadPrefix) {
				entries[info.Name()] = describe(info)
			}
		}
		return err
	})
	return entries, err
}

func (s *store) Readlink(name string) (target string, err error) {
	err = s.read(func(c *session) (err error) {
		target, err = c.ReadLink(s.path(name))
		return err
	})
	return target, err
}

func (s *store) ReadAt(name string, file remote.Entry, p []byte, offset int64) error {
	return s.read(func(c *session) error {
		f, err := c.Open(s.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			return syscall.ESTALE
		} else if err != nil {
			return err
		}
		defer f.Close()
		n, readErr := f.ReadAt(p, offset)
		switch info, err := f.Stat(); {
		case err != nil:
			return err
		case describe(info).Version != file.Version:
			return syscall.ESTALE
		case n < len(p):
			return readErr
		}
		return nil
	})
}

func (s *store) Put(name string, file remote.Entry, content io.ReaderAt) (entry remote.Entry, err error) {
	target := s.path(name)
	temporary := path.Join(path.Dir(target), uploadPrefix+rand.Text())
	err = s.change(func(c *session) (err error) {
		if entry, err = c.upload(temporary, file, content); err == nil {
			err = c.install(temporary, target, file.Version)
		}
		if err != nil {
			_ = c.Remove(temporary) // the first error is the one to report
		}
		return err
	})
	return entry, err
}

func (c *session) upload(name string, file remote.Entry, content io.ReaderAt) (remote.Entry, error) {
	f, err := c.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return file, err
	}
	err = fill(f, file, content)
	if _, syncs := c.HasExtension("fsync@openssh.com"); syncs && err == nil {
		err = f.Sync()
	}
	if err := cmp.Or(err, f.Close()); err != nil {
		return file, err
	}
	if err := c.Chtimes(name, time.Now(), file.Mtime); err != nil {
		return file, err
	}
	entry, err := c.describe(name)
	if err == nil && entry.Size != file.Size {
		err = io.ErrShortWrite
	}
	return entry, err
}

// fill sets the mode first, so that private content is never there under a wider one.
func fill(f *sftp.File, file remote.Entry, content io.ReaderAt) error {
	if err := f.Chmod(file.Mode & backend.Permissions); err != nil {
		return err
	}
	_, err := f.ReadFrom(io.NewSectionReader(content, 0, file.Size))
	return err
}

// install renames an upload into place if the target still has that version. SFTP cannot make
// one step of the two, except that its plain rename refuses a name that is taken. So mounts take
// turns at replacing a file.
func (c *session) install(temporary, target, version string) error {
	if version != "" {
		unlock, err := c.lock(target, version)
		if err != nil {
			return err
		}
		defer unlock()
	}
	now, err := c.describe(target)
	switch isFree := errors.Is(err, fs.ErrNotExist); {
	case err != nil && !isFree:
		return err
	case isFree != (version == "") || now.Version != version:
		return syscall.ESTALE
	case !isFree:
		return c.replace(temporary, target)
	}
	err = c.Rename(temporary, target)
	return refine(err, syscall.ESTALE, c.exists, target)
}

// refine gives a failure the errno that a look at name explains it by. SFTP has one code for most.
func refine(err error, errno syscall.Errno, explains func(name string) bool, name string) error {
	if err == nil {
		return nil
	}
	if explains(name) {
		return errno
	}
	return err
}

func (c *session) replace(oldname, newname string) error {
	if _, ok := c.HasExtension("posix-rename@openssh.com"); ok {
		return c.PosixRename(oldname, newname)
	}
	return c.Rename(oldname, newname)
}

// SFTP has one status for most failures. exists and hasEntries help to tell them apart.

func (c *session) exists(name string) bool {
	_, err := c.Lstat(name)
	return err == nil
}

func (c *session) hasEntries(dir string) bool {
	infos, _ := c.ReadDir(dir)
	return len(infos) > 0
}

func (s *store) Mkdir(name string, perm fs.FileMode) (remote.Entry, error) {
	err := s.change(func(c *session) error {
		err := c.Mkdir(s.path(name))
		return refine(err, syscall.EEXIST, c.exists, s.path(name))
	})
	if err != nil {
		return remote.Entry{}, err
	}
	return s.SetAttr(name, perm, time.Time{})
}

func (s *store) Remove(name string, entry remote.Entry) error {
	return s.change(func(c *session) error {
		if !entry.Mode.IsDir() {
			return c.Remove(s.path(name))
		}
		err := c.RemoveDirectory(s.path(name))
		return refine(err, syscall.ENOTEMPTY, c.hasEntries, s.path(name))
	})
}

func (s *store) Rename(oldname, newname string, entry remote.Entry) (moved remote.Entry, err error) {
	err = s.change(func(c *session) error {
		err := c.replace(s.path(oldname), s.path(newname))
		if err == nil {
			moved, err = c.describe(s.path(newname))
		} else if entry.Mode.IsDir() {
			return refine(err, syscall.ENOTEMPTY, c.hasEntries, s.path(newname))
		}
		return err
	})
	return moved, err
}

func (s *store) SetAttr(name string, mode fs.FileMode, mtime time.Time) (entry remote.Entry, err error) {
	err = s.change(func(c *session) (err error) {
		if mtime.IsZero() {
			err = c.Chmod(s.path(name), mode)
		} else {
			err = c.Chtimes(s.path(name), time.Now(), mtime)
		}
		if err == nil {
			entry, err = c.describe(s.path(name))
		}
		return err
	})
	return entry, err
}
