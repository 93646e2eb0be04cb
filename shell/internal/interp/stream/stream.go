// Package stream is what stands behind the shell's descriptors: pipes, here-documents,
// open files and the streams of the caller.
package stream

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

type (
	source interface {
		ReadContext(ctx context.Context, p []byte) (int, error)
	}
	sink interface {
		writeContext(ctx context.Context, p []byte) (int, error)
	}
)

// A Stream is an open file in the kernel's sense: descriptors share it, and it closes
// with the last of them. It is safe for concurrent use.
type Stream struct {
	// Terminal is set if the stream is a terminal.
	Terminal bool

	source  source // nil if it cannot be read
	sink    sink   // nil if it cannot be written
	file    command.File
	kind    fs.FileMode
	onClose func() error
	// shares counts the holders beyond the first.
	shares atomic.Int32

	mu sync.Mutex
	// ahead holds bytes that were read from source but not yet used.
	ahead []byte
}

// Share adds a holder, who must call Close.
func (s *Stream) Share() *Stream {
	s.shares.Add(1)
	return s
}

// Close drops a holder.
func (s *Stream) Close() error {
	if s.shares.Add(-1) == -1 && s.onClose != nil {
		return s.onClose()
	}
	return nil
}

// ReadContext reads, unless ctx ends first.
func (s *Stream) ReadContext(ctx context.Context, p []byte) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	s.mu.Lock()
	n := copy(p, s.ahead)
	s.ahead = s.ahead[n:]
	s.mu.Unlock()
	switch {
	case n > 0 || len(p) == 0:
		return n, nil
	case s.source == nil:
		return 0, syscall.EBADF
	}
	return s.source.ReadContext(ctx, p)
}

// Unread puts a copy of p in front of what is still to be read.
func (s *Stream) Unread(p []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ahead = slices.Concat(p, s.ahead)
}

// ReadUntil returns the next bytes up to and including delimiter, but no more than limit,
// and no more than are at hand. What it reads beyond them is kept for the next reader.
func (s *Stream) ReadUntil(ctx context.Context, delimiter byte, limit int) ([]byte, error) {
	const chunk = 16 << 10
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.ahead) == 0 {
		s.mu.Unlock()
		buf := make([]byte, s.available(chunk))
		n, err := s.ReadContext(ctx, buf)
		s.mu.Lock()
		if n == 0 && err != nil {
			return nil, err
		}
		s.ahead = append(buf[:n], s.ahead...)
	}
	data := s.ahead[:min(limit, len(s.ahead))]
	if i := bytes.IndexByte(data, delimiter); i >= 0 {
		data = data[:i+1]
	}
	s.ahead = s.ahead[len(data):]
	return data, nil
}

// available returns a size for the next read that wastes little memory.
func (s *Stream) available(most int) int {
	const least = 256
	if p, ok := s.source.(*pipe); ok {
		size, _ := p.pending()
		return min(max(size, least), most)
	}
	return most
}

// Ready reports whether a read would return at once.
func (s *Stream) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p, ok := s.source.(*pipe); ok && len(s.ahead) == 0 {
		size, ended := p.pending()
		return size > 0 || ended
	}
	return len(s.ahead) > 0 || !s.Terminal
}

// WriteContext writes all of p, unless ctx ends first.
func (s *Stream) WriteContext(ctx context.Context, p []byte) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if s.sink == nil {
		return 0, syscall.EBADF
	}
	s.GiveBack()
	return s.sink.writeContext(ctx, p)
}

// GiveBack returns what was read ahead to a file or a [command.Lender].
func (s *Stream) GiveBack() {
	lender, lends := s.source.(command.Lender)
	if s.file == nil && !lends {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ahead) == 0 {
		return
	}
	if lends {
		lender.Unread(s.ahead)
	} else if _, err := s.file.Seek(-int64(len(s.ahead)), io.SeekCurrent); err != nil {
		return
	}
	s.ahead = nil
}
