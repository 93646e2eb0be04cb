package keep

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// A body is some content, as far as the log knows it.
type body struct {
	number      uint32
	size, mtime int64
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
		l.bodies[number] = &body{number: number, size: -1, loose: true}
	}
	return l.bodies[number]
}

func (l *Log) playOnBody(r placed) {
	b := l.bodyOf(r.body)
	anew := body{number: b.number, names: b.names, mtime: b.mtime}
	switch r.kind { //nolint:exhaustive // the caller has the others
	case kindStamp:
		if b.mtime, b.loose = r.y, false; !b.isKept() {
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
		*b = body{number: b.number, names: b.names, size: -1, loose: true}
	}
}

func (b *body) edit(r placed, size int64) {
	if b.isKept() && r.x >= 0 && size <= merge.MaxText {
		b.edits, b.size, b.mtime = append(b.edits, r), size, 0
	} else {
		*b = body{number: b.number, names: b.names, size: -1, loose: true}
	}
}

func (l *Log) open(number uint32, like *merge.File) (io.ReadCloser, error) {
	b := l.bodies[number]
	switch {
	case !b.isKept():
		return l.openInPlace(b, like)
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

func hasStamp(f, like *merge.File) bool {
	return f.IsRegular() && f.Size == like.Size && f.Mtime.Equal(like.Mtime)
}

// openInPlace finds content that was never destroyed from inside.
func (l *Log) openInPlace(b *body, like *merge.File) (io.ReadCloser, error) {
	if b.loose {
		return nil, merge.ErrUnknown
	}
	for _, name := range slices.Backward(b.names) {
		if now, _ := l.present(name); hasStamp(now, like) { // one that cannot be looked at is not it
			return now.Open()
		}
	}
	for _, name := range slices.Backward(b.names) {
		if l.Elsewhere == nil {
			break
		}
		if content, err := l.Elsewhere(name, like); !errors.Is(err, merge.ErrUnknown) {
			return content, err
		}
	}
	return nil, merge.ErrUnknown
}

// Recall opens the version of a path that the run met with the size and time of like.
func (l *Log) Recall(name string, like *merge.File) (io.ReadCloser, error) {
	for _, s := range l.steps[name] {
		if f := l.fileOf(s.record); s.kind == kindFound && hasStamp(f, like) {
			return f.Open()
		}
	}
	return nil, merge.ErrUnknown
}
