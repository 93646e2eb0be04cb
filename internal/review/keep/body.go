package keep

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// A Stamp tells a file's content without a look at it. Files that were written together often share a size and a time.
type Stamp struct {
	size, mtime int64
	// inode is zero if it is not known.
	inode uint64
}

func (s Stamp) matches(other Stamp) bool {
	return s.size == other.size && s.mtime == other.mtime && (s.inode == other.inode || s.inode == 0 || other.inode == 0)
}

func (s Stamp) fits(f *merge.File) bool {
	return f.IsRegular() && s.matches(Stamp{f.Size, f.Mtime.UnixNano(), f.Ino})
}

// A body is some content, as far as the log knows it.
type body struct {
	number uint32
	Stamp
	// loose is set while not even the size and time are known.
	loose bool
	// A kept body starts as its blob, as its parent, or as what start has, and then takes its edits.
	inBlob, inLog bool
	parent        *body
	start         extent
	edits         []placed
	// names are those that it has had, the latest last.
	names []string
}

func (b *body) isKept() bool { return b.inBlob || b.inLog }

func (b *body) addName(name string) {
	b.names = append(slices.DeleteFunc(b.names, func(other string) bool { return other == name }), name)
}

func (l *Log) bodyOf(number uint32) *body {
	if l.bodies[number] == nil {
		l.bodies[number] = &body{number: number, Stamp: Stamp{size: -1}, loose: true}
	}
	return l.bodies[number]
}

func (l *Log) playOnBody(r placed) {
	b := l.bodyOf(r.body)
	anew := body{number: b.number, names: b.names, Stamp: Stamp{mtime: b.mtime, inode: b.inode}}
	switch r.kind { //nolint:exhaustive // the caller has the others
	case kindStamp:
		if b.mtime, b.inode, b.loose = r.y, r.inode, false; !b.isKept() {
			b.size = r.x
		}
	case kindData:
		*b = anew
		b.inLog, b.start, b.size = true, r.extent, r.length
	case kindBlob:
		*b = anew
		b.inBlob, b.size = true, r.x
	case kindDerive:
		if parent := l.bodyOf(uint32(r.x)); parent.isKept() && parent.number < b.number {
			b.inLog, b.parent, b.size, b.loose = true, parent, parent.size, false
		}
	case kindWrite:
		if r.x == atEnd {
			r.x = b.size
		}
		b.edit(r, max(b.size, r.x+r.length))
	case kindTruncate:
		b.edit(r, r.x)
	case kindLoose:
		*b = body{number: b.number, names: b.names, Stamp: Stamp{size: -1}, loose: true}
	}
}

func (b *body) edit(r placed, size int64) {
	if b.isKept() && r.x >= 0 && size <= merge.MaxText {
		b.edits, b.size, b.mtime = append(b.edits, r), size, 0
	} else {
		*b = body{number: b.number, names: b.names, Stamp: Stamp{size: -1}, loose: true}
	}
}

func (l *Log) open(b *body) (io.ReadCloser, error) {
	switch {
	case !b.isKept():
		return l.openInPlace(b)
	case b.inBlob && len(b.edits) == 0:
		return l.openBlob(b)
	}
	content, err := l.assemble(b)
	return io.NopCloser(bytes.NewReader(content)), err
}

func (l *Log) openBlob(b *body) (io.ReadCloser, error) {
	file, err := openBlob(blobPath(l.dir, b.number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, merge.ErrUnknown
	} else if err != nil {
		return nil, err
	}
	return file, nil
}

// assemble replays a body's edits, and those of all that it derives from.
func (l *Log) assemble(b *body) (content []byte, err error) {
	var line []*body
	for ; b != nil; b = b.parent {
		line = append(line, b)
	}
	first := line[len(line)-1]
	if content, err = l.startOf(first); err != nil {
		return nil, err
	}
	for _, b := range slices.Backward(line) {
		for _, ed := range b.edits {
			if end := int(ed.x + ed.length); end > len(content) {
				content = append(content, make([]byte, end-len(content))...)
			} else if ed.kind == kindTruncate {
				content = content[:end]
			}
			if _, err := l.file.ReadAt(content[ed.x:ed.x+ed.length], ed.offset); err != nil {
				return nil, err
			}
		}
	}
	return content, nil
}

func (l *Log) startOf(b *body) ([]byte, error) {
	if !b.isKept() {
		return nil, merge.ErrUnknown
	}
	if !b.inBlob {
		content := make([]byte, b.start.length)
		_, err := l.file.ReadAt(content, b.start.offset)
		return content, err
	}
	blob, err := l.openBlob(b)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(blob)
}

// inPlace returns the host's file that still is a body, or nil.
func (l *Log) inPlace(b *body) *merge.File {
	for _, name := range slices.Backward(b.names) {
		if now, _ := l.present(name); b.fits(now) { // one that cannot be looked at is not it
			return now
		}
	}
	return nil
}

func (l *Log) isInPlace(b *body, f *merge.File) bool {
	if !b.fits(f) {
		return false
	}
	now := l.inPlace(b)
	return now != nil && now.SameFile(f.Attr)
}

// openInPlace finds content that was never destroyed from inside.
func (l *Log) openInPlace(b *body) (io.ReadCloser, error) {
	if b.loose {
		return nil, merge.ErrUnknown
	}
	if now := l.inPlace(b); now != nil {
		return now.Open()
	}
	for _, name := range slices.Backward(b.names) {
		if l.Elsewhere == nil {
			break
		}
		if content, err := l.Elsewhere(name, b.Stamp); !errors.Is(err, merge.ErrUnknown) {
			return content, err
		}
	}
	return nil, merge.ErrUnknown
}

// Recall opens the version of a path that the run met with a stamp.
func (l *Log) Recall(name string, like Stamp) (io.ReadCloser, error) {
	for _, s := range l.steps[name] {
		if s.kind == kindFound && s.body != 0 && l.bodyOf(s.body).matches(like) {
			return l.open(l.bodyOf(s.body))
		}
	}
	return nil, merge.ErrUnknown
}
