// Package merge joins two sides' changes to files, for an apply and for a rollback alike. Ours is always
// what the host has now, and theirs what is to arrive. Text merges by lines, and git's own files by what they mean.
package merge

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// ErrUnknown is the error for content that nobody has kept.
var ErrUnknown = errors.New("its content was not kept")

// A File is one version of a path. Nil is no file.
type File struct {
	mounts.Attr
	// Open gives a regular file's bytes or a link's target, or fails with [ErrUnknown].
	Open func() (io.ReadCloser, error)
	// Is, if set, reports whether another file is known to have this content without a look at it.
	Is func(other *File) bool
}

// At returns the file that a backend has at a path.
func At(fsys afero.Fs, name string) (*File, error) {
	info, err := fsys.Stat(name)
	if errno := mounts.Errno(err); errno == syscall.ENOENT || errno == syscall.ENOTDIR || errno == syscall.ELOOP {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return Of(fsys, name, new(mounts.AttrOf(info))), nil
}

// Of is [At] for a caller that has looked already.
func Of(fsys afero.Fs, name string, attr *mounts.Attr) *File {
	if attr == nil {
		return nil
	}
	return &File{Attr: *attr, Open: func() (io.ReadCloser, error) {
		if attr.Mode.IsRegular() {
			return fsys.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // faster, for a file known to be regular
		}
		var target string
		var err error
		if links, ok := fsys.(afero.LinkReader); ok && attr.Mode.Type() == fs.ModeSymlink {
			target, err = links.ReadlinkIfPossible(name)
		}
		return io.NopCloser(bytes.NewBufferString(target)), err
	}}
}

// New returns a file like attr with other content.
func New(attr mounts.Attr, content []byte) *File {
	attr.Size, attr.Ino, attr.Nlink = int64(len(content)), 0, 1
	return &File{Attr: attr, Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }}
}

func newText(content string) *File { return New(mounts.NewAttr(0o644, time.Now()), []byte(content)) }

// Attributes is nil for no file.
func (f *File) Attributes() *mounts.Attr {
	if f == nil {
		return nil
	}
	return &f.Attr
}

// IsKnown reports whether the content can be had.
func (f *File) IsKnown() bool {
	if !f.hasContent() {
		return true
	}
	content, err := f.Open()
	if err == nil {
		content.Close()
	}
	return !errors.Is(err, ErrUnknown)
}

// IsDir is false for no file.
func (f *File) IsDir() bool { return f != nil && f.Mode.IsDir() }

// IsRegular is false for no file.
func (f *File) IsRegular() bool { return f != nil && f.Mode.IsRegular() }

func (f *File) hasContent() bool {
	return f.IsRegular() || f != nil && f.Mode.Type() == fs.ModeSymlink
}

// Bytes reads all the content. What is no file or link has none.
func (f *File) Bytes() ([]byte, error) {
	if !f.hasContent() {
		return nil, nil
	}
	content, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := bytes.NewBuffer(make([]byte, 0, max(f.Size, 0)+bytes.MinRead))
	_, err = data.ReadFrom(content)
	return data.Bytes(), err
}

// Same reports whether two files are known to have one type, mode and content.
func Same(a, b *File) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Mode == b.Mode && SameContent(a, b)
}

// SameContent is [Same] whatever the permissions.
func SameContent(a, b *File) bool {
	switch {
	case a == b || a == nil || b == nil:
		return a == b
	case a.Mode.Type() != b.Mode.Type():
		return false
	case !a.hasContent():
		return true
	case a.Size != b.Size:
		return false
	case a.Size == 0 || a.Is != nil && a.Is(b) || b.Is != nil && b.Is(a):
		return true
	}
	first, err := a.Open()
	if err != nil {
		return isUnreadableTwin(a, b)
	}
	defer first.Close()
	second, err := b.Open()
	if err != nil {
		return isUnreadableTwin(a, b)
	}
	defer second.Close()
	return sameBytes(first, second, a.Size)
}

// isUnreadableTwin goes by the time alone, where a file's mode keeps us out.
func isUnreadableTwin(a, b *File) bool {
	isShut := a.Mode&0o400 == 0 || b.Mode&0o400 == 0
	return isShut && a.Mtime.Equal(b.Mtime)
}

func sameBytes(a, b io.Reader, size int64) bool {
	length := min(max(size, 0)+1, 128<<10)
	first, second := make([]byte, length), make([]byte, length)
	for {
		n, err := io.ReadFull(a, first)
		m, otherErr := io.ReadFull(b, second)
		if !bytes.Equal(first[:n], second[:m]) {
			return false
		}
		if err != nil || otherErr != nil {
			return isEnd(err) && isEnd(otherErr)
		}
	}
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }
