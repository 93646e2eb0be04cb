package stream

import (
	"context"
	"io"
	"io/fs"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A Handle is a stream as a command holds it: its calls end with the command's context.
type Handle struct {
	ctx    context.Context
	stream *Stream
}

// A FileHandle is a [Handle] that is also a [command.File].
type FileHandle struct {
	Handle
	// owns is set until Close has dropped this handle's share, if it has one.
	owns atomic.Bool
}

var (
	_ command.Lender = (*Handle)(nil)
	_ command.File   = (*FileHandle)(nil)
)

// Closed returns a stream that fails as a closed descriptor does.
func Closed() *Stream { return &Stream{} }

// Lend returns the stream for use as one of a command's three. The result is a
// [command.File] only if the stream is one.
func (s *Stream) Lend(ctx context.Context) io.ReadWriter {
	if s.file == nil {
		return &Handle{ctx, s}
	}
	s.GiveBack()
	return &FileHandle{Handle: Handle{ctx, s}}
}

// Open returns the stream as a file that takes over one share of it.
func (s *Stream) Open(ctx context.Context) command.File {
	s.GiveBack()
	h := &FileHandle{Handle: Handle{ctx, s}}
	h.owns.Store(true)
	return h
}

// Attr describes the stream.
func (s *Stream) Attr() (mounts.Attr, error) {
	if s.file != nil {
		return s.file.Attr()
	}
	now := time.Now()
	attr := mounts.Attr{Mode: s.kind | 0o600, Nlink: 1, Atime: now, Mtime: now, Ctime: now}
	if s.Terminal || s.kind&fs.ModeDevice != 0 {
		attr.Mode = fs.ModeDevice | fs.ModeCharDevice | 0o666
	}
	return attr, nil
}

func (h *Handle) Read(p []byte) (int, error)  { return h.stream.ReadContext(h.ctx, p) }
func (h *Handle) Write(p []byte) (int, error) { return h.stream.WriteContext(h.ctx, p) }

// ReadContext implements [command.Lender].
func (h *Handle) ReadContext(ctx context.Context, p []byte) (int, error) {
	return h.stream.ReadContext(ctx, p)
}

// Unread implements [command.Lender].
func (h *Handle) Unread(p []byte) { h.stream.Unread(p) }

// Close drops the handle's share, if it has one.
func (h *FileHandle) Close() error {
	if h.owns.Swap(false) {
		return h.stream.Close()
	}
	return nil
}

// Seek fails with ESPIPE on a pipe, and does nothing on a device.
func (h *FileHandle) Seek(offset int64, whence int) (int64, error) {
	switch {
	case h.stream.file != nil:
		h.stream.GiveBack()
		return h.stream.file.Seek(offset, whence)
	case h.stream.kind&fs.ModeDevice != 0:
		return 0, nil
	}
	return 0, syscall.ESPIPE
}

// ReadAt fails with ESPIPE on a pipe.
func (h *FileHandle) ReadAt(p []byte, offset int64) (int, error) {
	switch {
	case h.stream.file != nil:
		return h.stream.file.ReadAt(p, offset)
	case h.stream.kind&fs.ModeDevice != 0:
		return h.Read(p)
	}
	return 0, syscall.ESPIPE
}

// Attr describes the stream.
func (h *FileHandle) Attr() (mounts.Attr, error) { return h.stream.Attr() }

// Truncate fails with EINVAL on all but a file.
func (h *FileHandle) Truncate(size int64) error {
	if h.stream.file == nil {
		return syscall.EINVAL
	}
	return h.stream.file.Truncate(size)
}
