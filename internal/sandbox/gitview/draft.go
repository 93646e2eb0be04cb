package gitview

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A draft is a translated file that is being written in place. It is private, and lands after each change,
// since a mount may never hear that the writer is done. It lasts while it is open.
type draft struct {
	set   *Set
	at    *spot
	files afero.Fs
	name  string
	// It passes for the file that was opened, if there was one. pin keeps any other from getting that number.
	opened mounts.Attr
	pin    afero.File
	// users is guarded by Set.mu.
	users int

	mu sync.Mutex
	// hostStamp is that of the host's file when it last agreed with the draft.
	hostStamp stamp
}

// draftAt returns nil if there is none, or if the host has changed the file since.
func (s *Set) draftAt(name string) *draft {
	s.mu.Lock()
	d := s.drafts[name]
	s.mu.Unlock()
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hostStamp != s.files.stamp(name) {
		s.dropOwn(name)
		return nil
	}
	return d
}

func (d *draft) rendering() (*rendering, error) {
	attr, err := attrOf(d.files.Stat(d.name))
	if err != nil {
		return nil, err
	}
	data, err := gitindex.ReadFile(d.files, d.name, gitindex.MaxIndexSize)
	return &rendering{d.describe(attr), data}, err
}

func (d *draft) describe(attr mounts.Attr) mounts.Attr {
	if d.opened.Ino != 0 {
		attr.Dev, attr.Ino = d.opened.Dev, d.opened.Ino
	}
	return attr
}

func (s *Set) openDraft(at *spot, current *rendering, flag int, perm fs.FileMode) (afero.File, error) {
	attr, err := s.files.attr(at.path)
	switch exists := current != nil || err == nil; {
	case exists && flag&(os.O_CREATE|os.O_EXCL) == os.O_CREATE|os.O_EXCL:
		return nil, syscall.EEXIST
	case !exists && (flag&os.O_CREATE == 0 || !s.files.exists(parentOf(at.path))):
		return nil, err
	case !exists:
		current = &rendering{}
		current.attr.Mode = perm
	case current == nil:
		current = &rendering{attr: attr}
		if current.data, err = gitindex.ReadFile(&s.files, at.path, gitindex.MaxIndexSize); err != nil {
			return nil, err
		}
	}
	d, err := s.joinDraft(at, current, stampOf(attr))
	if err != nil {
		return nil, err
	}
	file, err := d.files.OpenFile(d.name, flag&^(os.O_CREATE|os.O_EXCL), 0)
	if err != nil {
		return nil, errors.Join(err, d.leave())
	}
	return &draftFile{File: file, draft: d}, nil
}

func (s *Set) joinDraft(at *spot, current *rendering, hostStamp stamp) (*draft, error) {
	files, err := s.private()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.drafts[at.path]
	if d == nil {
		d = &draft{set: s, at: at, files: files, name: "/" + rand.Text(), hostStamp: hostStamp, opened: current.attr}
		if err := afero.WriteFile(files, d.name, current.data, current.attr.Mode.Perm()|0o600); err != nil {
			return nil, err
		}
		d.pin, _ = s.files.Open(at.path) // The host may have none.
		s.drafts[at.path] = d
	}
	d.users++
	return d, nil
}

func (d *draft) land() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	current, err := d.rendering()
	if err != nil {
		return err
	}
	landed, err := d.at.file.land(current.data)
	if errors.Is(err, errUnfinished) || err == nil && landed == nil {
		return nil
	} else if err != nil {
		return err
	}
	err = d.set.files.put(d.at.path, current.attr.Mode.Perm(), with(landed))
	d.hostStamp = d.set.files.stamp(d.at.path)
	return err
}

func (d *draft) leave() error {
	s := d.set
	s.mu.Lock()
	d.users--
	last := d.users == 0
	if last && s.drafts[d.at.path] == d {
		delete(s.drafts, d.at.path)
	}
	s.mu.Unlock()
	if !last {
		return nil
	}
	if d.pin != nil {
		d.pin.Close()
	}
	s.announce(d.at.path)
	return d.files.Remove(d.name)
}

// A draftFile has only the methods of every file, so that no write goes unnoticed.
type draftFile struct {
	afero.File
	draft *draft
	left  sync.Once
}

func (f *draftFile) written(n int, err error) (int, error) {
	if err == nil {
		err = f.draft.land()
	}
	return n, err
}

func (f *draftFile) Write(p []byte) (int, error)       { return f.written(f.File.Write(p)) }
func (f *draftFile) WriteString(s string) (int, error) { return f.Write([]byte(s)) }
func (f *draftFile) WriteAt(p []byte, offset int64) (int, error) {
	return f.written(f.File.WriteAt(p, offset))
}

func (f *draftFile) Stat() (fs.FileInfo, error) {
	attr, err := attrOf(f.File.Stat())
	return f.draft.describe(attr).Info(path.Base(f.draft.at.path)), err
}

func (f *draftFile) Truncate(size int64) error {
	_, err := f.written(0, f.File.Truncate(size))
	return err
}

func (f *draftFile) Close() error {
	err := f.File.Close()
	f.left.Do(func() { err = errors.Join(err, f.draft.leave()) })
	return err
}
