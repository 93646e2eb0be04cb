package archive

import (
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// A scratch is one nameless file that holds unpacked members end to end.
type scratch struct {
	dir string

	mu         sync.Mutex
	file       *os.File
	used, room int64
}

// keep copies so many bytes, and returns a reader of the copy.
func (s *scratch) keep(data io.Reader, size int64) (io.ReaderAt, error) {
	file, start, err := s.reserve(size)
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.NewOffsetWriter(file, start), data, size); err != nil {
		return nil, err
	}
	return io.NewSectionReader(file, start, size), nil
}

func (s *scratch) reserve(size int64) (file *os.File, start int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size > s.room-s.used {
		return nil, 0, remote.Failf(syscall.EFBIG, "the archive unpacks to more than %d bytes: raise the mount's max_unpacked", s.room)
	}
	if s.file == nil {
		if s.file, err = remote.NewSpool(s.dir); err != nil {
			return nil, 0, err
		}
		os.Remove(s.file.Name())
	}
	start, s.used = s.used, s.used+size
	return s.file, start, nil
}

func (s *scratch) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
