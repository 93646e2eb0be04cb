// Package pack reads and writes git's packs and their indexes, as gitformat-pack(5) describes them.
package pack

import (
	"crypto"
	"errors"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// ErrDamaged is the error for a pack or index that git would not read either.
var ErrDamaged = errors.New("the pack is damaged")

// ErrThin is the error for a delta whose base is not in the same pack.
var ErrThin = errors.New("the pack has a delta against an object outside it")

const (
	headerSize = 12
	// The types of entry beyond the kinds of object.
	offsetDelta = 6
	idDelta     = 7
	// maxChain is more than the 4095 deltas that git will put in a row.
	maxChain = 10000
)

// A Pack is the bytes of a pack, with its index.
type Pack struct {
	*Index
	// body lacks the checksum.
	body   []byte
	format crypto.Hash
	// locate finds the base of a delta.
	locate func(object.ID) (offset int64, ok bool)
}

// New returns the pack in data, and keeps pointing into that.
func New(data []byte, index *Index, format crypto.Hash) (*Pack, error) {
	p, err := unindexed(data, format)
	if err != nil {
		return nil, err
	}
	if !index.Describes(data) {
		return nil, ErrDamaged
	}
	p.Index, p.locate = index, index.Find
	return p, nil
}

func unindexed(data []byte, format crypto.Hash) (*Pack, error) {
	if len(data) < headerSize+format.Size() {
		return nil, ErrDamaged
	}
	if magic := string(data[:8]); magic != "PACK\x00\x00\x00\x02" && magic != "PACK\x00\x00\x00\x03" {
		return nil, ErrDamaged
	}
	return &Pack{body: data[:len(data)-format.Size()], format: format}, nil
}

// An entry is the header of one object in a pack.
type entry struct {
	// kind is 0 for a delta.
	kind object.Kind
	// size is that of the inflated stream, which starts at the offset stream.
	size, stream int64
	// A delta has one of these.
	base   int64
	baseID object.ID
}

func (p *Pack) entryAt(offset int64) (entry, error) {
	if offset < headerSize || offset >= int64(len(p.body)) {
		return entry{}, ErrDamaged
	}
	rest := p.body[offset:]
	kind, e := rest[0]>>4&7, entry{size: int64(rest[0] & 15)}
	for shift := 4; rest[0]&0x80 != 0; shift += 7 {
		if rest = rest[1:]; len(rest) == 0 || shift > 53 {
			return entry{}, ErrDamaged
		}
		e.size |= int64(rest[0]&0x7f) << shift
	}
	switch rest = rest[1:]; {
	case kind == offsetDelta:
		distance, width := object.Varint(rest)
		if distance == 0 {
			return entry{}, ErrDamaged
		}
		e.base, rest = offset-distance, rest[width:]
	case kind == idDelta && len(rest) >= p.format.Size():
		e.baseID, rest = object.ID(rest[:p.format.Size()]), rest[p.format.Size():]
	case kind >= byte(object.Commit) && kind <= byte(object.Tag):
		e.kind = object.Kind(kind)
	default:
		return entry{}, ErrDamaged
	}
	e.stream = int64(len(p.body) - len(rest))
	return e, nil
}

// locatedAt is entryAt, but gives every delta the offset of its base.
func (p *Pack) locatedAt(offset int64) (entry, error) {
	e, err := p.entryAt(offset)
	if err != nil || e.baseID == "" {
		return e, err
	}
	var found bool
	if e.base, found = p.locate(e.baseID); !found {
		return e, ErrThin
	}
	return e, nil
}

// KindAt returns the kind of the object at an offset, and inflates nothing.
func (p *Pack) KindAt(offset int64) (object.Kind, error) {
	for range maxChain {
		e, err := p.locatedAt(offset)
		if err != nil || e.kind != 0 {
			return e.kind, err
		}
		offset = e.base
	}
	return 0, ErrDamaged
}

// IsPlainCommit reports whether the object at an offset is a commit and no delta. It reads one byte.
func (p *Pack) IsPlainCommit(offset int64) bool {
	return offset >= 0 && offset < int64(len(p.body)) && object.Kind(p.body[offset]>>4&7) == object.Commit
}
