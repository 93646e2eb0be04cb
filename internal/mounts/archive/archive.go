// Package archive shows a tar, tar.gz or zip file as a read-only filesystem.
//
// The archive is indexed at first use. Members that are stored as they are, are read in place.
// Compressed ones are unpacked once into a nameless file, so that any part can then be read.
package archive

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// Options are the settings of an archive.
type Options struct {
	// SpoolDir is where compressed members are unpacked. It is required, and made at first use.
	SpoolDir string
	// MaxUnpacked bounds the bytes unpacked there. The default is 8 GiB.
	MaxUnpacked int64
	// Warn, if set, is told why the archive cannot be read.
	Warn func(error)
}

// Open returns the filesystem of the archive at a path, whose kind it tells by the content.
// The result is an io.Closer.
func Open(path string, opts Options) (afero.Fs, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New(path + " is not a file: name a tar, tar.gz or zip file")
	}
	var fsys afero.Fs
	if err == nil {
		s := &store{file: file, opened: info, scratch: &scratch{dir: opts.SpoolDir, room: cmp.Or(opts.MaxUnpacked, 8<<30)}}
		s.index = sync.OnceValues(s.readIndex)
		fsys, err = remote.New(s, remote.Options{Label: path, RemoteOptions: backend.RemoteOptions{SpoolDir: opts.SpoolDir, Warn: opts.Warn}})
	}
	if err != nil {
		file.Close()
	}
	return fsys, err
}

type store struct {
	file    *os.File
	opened  os.FileInfo
	scratch *scratch
	index   func() (*index, error)
}

var _ remote.LinkReader = (*store)(nil)

func (s *store) readIndex() (*index, error) {
	magic := make([]byte, 4)
	_, _ = s.file.ReadAt(magic, 0) // the readers below report a file that is too short
	x, whole := newIndex(s.opened.ModTime()), io.NewSectionReader(s.file, 0, s.opened.Size())
	var err error
	switch {
	case whole.Size() == 0:
		err = errors.New("it is empty")
	case string(magic) == "PK\x03\x04" || string(magic) == "PK\x05\x06":
		err = x.readZip(whole, s.scratch)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		err = x.readTarGzip(whole, s.scratch)
	default:
		err = x.readTar(whole, whole, s.scratch)
	}
	return x, s.unreadable(err)
}

func (s *store) unreadable(err error) error {
	if _, isFailure := errors.AsType[*remote.Failure](err); isFailure || err == nil {
		return err
	}
	return remote.Failf(syscall.EIO, "cannot read %s: %v: mount a whole tar, tar.gz or zip file", s.file.Name(), err)
}

func (s *store) find(name string) (*member, error) {
	x, err := s.index()
	if err != nil {
		return nil, err
	}
	if m := x.members[name]; m != nil {
		return m, nil
	}
	return nil, syscall.ENOENT
}

func (s *store) Stat(name string) (remote.Entry, error) {
	m, err := s.find(name)
	if err != nil {
		return remote.Entry{}, err
	}
	return m.Entry, nil
}

func (s *store) List(dir string) (map[string]remote.Entry, error) {
	m, err := s.find(dir)
	if err != nil {
		return nil, err
	}
	return m.children, nil
}

func (s *store) Readlink(name string) (string, error) {
	m, err := s.find(name)
	if err != nil {
		return "", err
	}
	target := make([]byte, m.Size)
	err = s.ReadAt(name, m.Entry, target, 0)
	return string(target), err
}

func (s *store) ReadAt(name string, _ remote.Entry, p []byte, offset int64) error {
	m, err := s.find(name)
	if err != nil {
		return err
	}
	// With the old index, a rewritten archive could give a hidden member's bytes for a visible one.
	now, err := s.file.Stat()
	if err != nil || now.Size() != s.opened.Size() || !now.ModTime().Equal(s.opened.ModTime()) {
		return remote.Failf(syscall.ESTALE, "%s has changed since it was mounted: mount it again", s.file.Name())
	}
	if n, err := m.content.ReadAt(p, offset); n < len(p) {
		return s.unreadable(err)
	}
	return nil
}

func (s *store) Close() error { return errors.Join(s.file.Close(), s.scratch.close()) }
