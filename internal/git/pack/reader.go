package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

const (
	zlibHeaderSize, zlibTrailerSize = 2, 4
	// generationSize is half of what a reader may keep of the objects that it has read.
	generationSize = 24 << 20
	cacheOverhead  = 100
)

// A Reader reads objects from packs, for one goroutine. Its zero value is ready.
type Reader struct {
	source   bytes.Reader
	inflater io.ReadCloser
	// young and old hold recent objects, since the next is often a delta against one of them.
	young, old map[place]whole
	youngSize  int
}

type place struct {
	pack   *Pack
	offset int64
}

type whole struct {
	kind    object.Kind
	content []byte
}

// Read returns the object at an offset. The content must not be changed.
func (r *Reader) Read(p *Pack, offset int64) (object.Kind, []byte, error) {
	type step struct {
		offset int64
		entry
	}
	var chain []step
	result, found := r.recall(place{p, offset})
	for !found {
		e, err := p.locatedAt(offset)
		if err != nil {
			return 0, nil, err
		}
		if chain = append(chain, step{offset, e}); len(chain) > maxChain {
			return 0, nil, ErrDamaged
		}
		if e.kind != 0 {
			break
		}
		offset = e.base
		result, found = r.recall(place{p, offset})
	}
	for _, s := range slices.Backward(chain) {
		data, err := r.inflate(p, s.entry)
		if err != nil {
			return 0, nil, err
		}
		if s.kind != 0 {
			result = whole{s.kind, data}
		} else if result.content, err = applyDelta(result.content, data); err != nil {
			return 0, nil, err
		}
		if result.kind != object.Commit || len(chain) > 1 {
			r.keep(place{p, s.offset}, result)
		}
	}
	return result.kind, result.content, nil
}

func (r *Reader) recall(at place) (whole, bool) {
	w, ok := r.young[at]
	if !ok {
		if w, ok = r.old[at]; ok {
			r.keep(at, w)
		}
	}
	return w, ok
}

func (r *Reader) keep(at place, w whole) {
	if r.young == nil || r.youngSize > generationSize {
		r.old, r.young, r.youngSize = r.young, make(map[place]whole, len(r.young)), 0
	}
	r.young[at] = w
	r.youngSize += len(w.content) + cacheOverhead
}

// open starts on the stream of an entry.
func (r *Reader) open(p *Pack, e entry) (io.Reader, error) {
	if e.stream+zlibHeaderSize > int64(len(p.body)) {
		return nil, ErrDamaged
	}
	r.source.Reset(p.body[e.stream+zlibHeaderSize:])
	if resetter, ok := r.inflater.(flate.Resetter); ok {
		return r.inflater, resetter.Reset(&r.source, nil)
	}
	r.inflater = flate.NewReader(&r.source)
	return r.inflater, nil
}

func (r *Reader) inflate(p *Pack, e entry) ([]byte, error) {
	if e.size > object.MaxSize {
		return nil, object.ErrTooLarge
	}
	stream, err := r.open(p, e)
	if err != nil {
		return nil, err
	}
	data := make([]byte, e.size)
	if _, err := io.ReadFull(stream, data); err != nil {
		return nil, errors.Join(ErrDamaged, err)
	}
	return data, nil
}

func applyDelta(base, delta []byte) ([]byte, error) {
	baseSize, width := binary.Uvarint(delta)
	if width <= 0 || baseSize != uint64(len(base)) {
		return nil, ErrDamaged
	}
	size, sizeWidth := binary.Uvarint(delta[width:])
	if sizeWidth <= 0 {
		return nil, ErrDamaged
	}
	if size > object.MaxSize {
		return nil, object.ErrTooLarge
	}
	result := make([]byte, 0, size)
	for delta = delta[width+sizeWidth:]; len(delta) > 0; {
		var piece []byte
		piece, delta = nextPiece(base, delta)
		if len(piece) == 0 || len(piece) > cap(result)-len(result) {
			return nil, ErrDamaged
		}
		result = append(result, piece...)
	}
	if len(result) != cap(result) {
		return nil, ErrDamaged
	}
	return result, nil
}

// nextPiece carries out one instruction of a delta. The piece is empty if that is not valid.
func nextPiece(base, delta []byte) (piece, rest []byte) {
	op, rest := delta[0], delta[1:]
	if op&0x80 == 0 {
		if int(op) > len(rest) {
			return nil, nil
		}
		return rest[:op], rest[op:]
	}
	// Each bit says that a byte follows: four for the offset, then three for the size.
	var fields uint64
	for bit := range 7 {
		if op&(1<<bit) == 0 {
			continue
		}
		if len(rest) == 0 {
			return nil, nil
		}
		fields, rest = fields|uint64(rest[0])<<(8*bit), rest[1:]
	}
	offset, size := fields&0xffffffff, fields>>32
	if size == 0 {
		size = 0x10000
	}
	if offset+size > uint64(len(base)) {
		return nil, nil
	}
	return base[offset : offset+size], rest
}
