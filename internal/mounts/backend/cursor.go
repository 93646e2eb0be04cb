package backend

import (
	"errors"
	"io"
	"io/fs"
	"sync"
	"syscall"
)

// Positional is an open file that has no position of its own.
type Positional interface {
	io.ReaderAt
	io.WriterAt
	Name() string
	Stat() (fs.FileInfo, error)
}

// A Cursor gives a Positional file Read, Write, WriteString and Seek. Embed it.
type Cursor struct {
	File Positional
	// Append is set if File.WriteAt writes at the end, whatever the offset.
	Append bool
	// Listing is rewound by a seek to the start.
	Listing Listing

	mu     sync.Mutex
	offset int64
}

// Read reads at the position.
func (c *Cursor) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.File.ReadAt(p, c.offset)
	c.offset += int64(n)
	if n > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// Write writes at the position.
func (c *Cursor) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.File.WriteAt(p, c.offset)
	c.offset += int64(n)
	if c.Append && err == nil {
		c.offset, err = c.size()
	}
	return n, err
}

// WriteString writes at the position.
func (c *Cursor) WriteString(s string) (int, error) { return c.Write([]byte(s)) }

// Seek moves the position.
func (c *Cursor) Seek(offset int64, whence int) (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size, err := c.size()
	if err != nil {
		return 0, err
	}
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += c.offset
	case io.SeekEnd:
		offset += size
	default:
		offset = -1
	}
	if offset < 0 {
		return 0, PathError("seek", c.File.Name(), syscall.EINVAL)
	}
	if offset == 0 {
		c.Listing.Rewind()
	}
	c.offset = offset
	return offset, nil
}

func (c *Cursor) size() (int64, error) {
	info, err := c.File.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
