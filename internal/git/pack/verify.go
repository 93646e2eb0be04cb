package pack

import (
	"bytes"
	"crypto"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"hash/crc32"
	"io"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// StartSize is how much of an object's content [Verify] shows.
const StartSize = 64

// Verify hashes every object in a pack that a stranger made, and returns it with an index of our
// own, in both forms. It calls visit with each object and the start of its content.
func Verify(data []byte, format crypto.Hash, visit func(id object.ID, kind object.Kind, start []byte)) (*Pack, []byte, error) {
	p, err := unindexed(data, format)
	if err != nil {
		return nil, nil, err
	}
	sum := format.New()
	sum.Write(p.body)
	checksum := data[len(p.body):]
	if !bytes.Equal(sum.Sum(nil), checksum) {
		return nil, nil, ErrDamaged
	}
	v := &verifier{
		pack: p, visit: visit, buffer: make([]byte, 32<<10),
		offsets: map[object.ID]int64{}, onOffset: map[int64][]int{}, onID: map[object.ID][]int{},
	}
	p.locate = func(id object.ID) (int64, bool) {
		offset, ok := v.offsets[id]
		return offset, ok
	}
	if err := v.readEntries(); err != nil {
		return nil, nil, err
	}
	if err := v.resolveDeltas(); err != nil {
		return nil, nil, err
	}
	encoded := EncodeIndex(v.listed, checksum, format)
	p.Index, err = ParseIndex(encoded, format)
	return p, encoded, err
}

type verifier struct {
	pack   *Pack
	reader Reader
	visit  func(object.ID, object.Kind, []byte)
	buffer []byte

	listed  []Listed
	offsets map[object.ID]int64
	// These hold the deltas that wait for a base, and ready the objects that they may be waiting for,
	// as positions in listed.
	onOffset map[int64][]int
	onID     map[object.ID][]int
	ready    []int
}

func (v *verifier) readEntries() error {
	offset := int64(headerSize)
	for i := range int(binary.BigEndian.Uint32(v.pack.body[8:])) {
		e, err := v.pack.entryAt(offset)
		if err != nil {
			return err
		}
		content := object.NewHash(v.pack.format, e.kind, e.size)
		start, end, err := v.readStream(e, content)
		if err != nil {
			return err
		}
		v.listed = append(v.listed, Listed{Offset: offset, CRC: crc32.ChecksumIEEE(v.pack.body[offset:end])})
		switch {
		case e.kind != 0:
			v.identify(i, object.ID(content.Sum(nil)), e.kind, start)
		case e.baseID != "":
			v.onID[e.baseID] = append(v.onID[e.baseID], i)
		default:
			v.onOffset[e.base] = append(v.onOffset[e.base], i)
		}
		offset = end
	}
	if offset != int64(len(v.pack.body)) {
		return ErrDamaged
	}
	return nil
}

// readStream inflates an entry into content, and returns where it ends.
func (v *verifier) readStream(e entry, content io.Writer) (start []byte, end int64, err error) {
	stream, err := v.reader.open(v.pack, e)
	if err != nil {
		return nil, 0, err
	}
	start = make([]byte, min(e.size, StartSize))
	if _, err := io.ReadFull(stream, start); err != nil {
		return nil, 0, errors.Join(ErrDamaged, err)
	}
	check := adler32.New()
	whole := io.LimitReader(io.MultiReader(bytes.NewBuffer(start), struct{ io.Reader }{stream}), e.size+1)
	size, err := io.CopyBuffer(io.MultiWriter(content, check), whole, v.buffer)
	trailer := v.pack.body[len(v.pack.body)-v.reader.source.Len():]
	if err != nil || size != e.size || !bytes.HasPrefix(trailer, check.Sum(nil)) || !isZlibHeader(v.pack.body[e.stream:]) {
		return nil, 0, errors.Join(ErrDamaged, err)
	}
	return start, int64(len(v.pack.body) - len(trailer) + zlibTrailerSize), nil
}

// isZlibHeader wants deflate, no dictionary, and a right check value.
func isZlibHeader(b []byte) bool {
	return b[0]&0x8f == 8 && b[1]&0x20 == 0 && binary.BigEndian.Uint16(b)%31 == 0
}

func (v *verifier) identify(i int, id object.ID, kind object.Kind, content []byte) {
	v.listed[i].ID, v.ready = id, append(v.ready, i)
	if _, seen := v.offsets[id]; !seen {
		v.offsets[id] = v.listed[i].Offset
		v.visit(id, kind, content[:min(len(content), StartSize)])
	}
}

func (v *verifier) resolveDeltas() error {
	for len(v.ready) > 0 {
		base := v.listed[v.ready[len(v.ready)-1]]
		v.ready = v.ready[:len(v.ready)-1]
		for _, i := range append(v.onOffset[base.Offset], v.onID[base.ID]...) {
			kind, content, err := v.reader.Read(v.pack, v.listed[i].Offset)
			if err != nil {
				return err
			}
			v.identify(i, object.Sum(v.pack.format, kind, content), kind, content)
		}
		delete(v.onOffset, base.Offset)
		delete(v.onID, base.ID)
	}
	switch {
	case len(v.onID) > 0:
		return ErrThin
	case len(v.onOffset) > 0:
		return ErrDamaged
	}
	return nil
}
