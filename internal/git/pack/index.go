package pack

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

const (
	indexMagic  = "\xfftOc\x00\x00\x00\x02"
	fanoutSize  = 256 * 4
	largeOffset = 1 << 31
)

// An Index lists the objects of a pack by ID.
type Index struct {
	fanout, ids, offsets, large []byte
	packChecksum                []byte
	count, idSize               int
	// Version 1 interleaves the offsets with the IDs.
	idStride, offsetStride int
}

// ParseIndex reads an index of version 1 or 2, and keeps pointing into data.
func ParseIndex(data []byte, format crypto.Hash) (*Index, error) {
	data, isVersion2 := bytes.CutPrefix(data, []byte(indexMagic))
	size := format.Size()
	if len(data) < fanoutSize+2*size {
		return nil, ErrDamaged
	}
	x := &Index{fanout: data[:fanoutSize], idSize: size, packChecksum: data[len(data)-2*size:][:size]}
	for first := range 255 {
		if x.upTo(first) > x.upTo(first+1) {
			return nil, ErrDamaged
		}
	}
	x.count = x.upTo(255)
	switch tables := data[fanoutSize : len(data)-2*size]; {
	case isVersion2 && len(tables) >= x.count*(size+8):
		x.ids, x.offsets, x.large = tables, tables[x.count*(size+4):], tables[x.count*(size+8):]
		x.idStride, x.offsetStride = size, 4
	case !isVersion2 && len(tables) == x.count*(size+4):
		x.ids, x.offsets = data[fanoutSize+4:], tables
		x.idStride, x.offsetStride = size+4, size+4
	default:
		return nil, ErrDamaged
	}
	return x, nil
}

// upTo counts the IDs whose first byte is at most first.
func (x *Index) upTo(first int) int {
	if first < 0 {
		return 0
	}
	return int(binary.BigEndian.Uint32(x.fanout[first*4:]))
}

// Describes reports whether this is the index of the pack in data.
func (x *Index) Describes(data []byte) bool { return bytes.HasSuffix(data, x.packChecksum) }

// Len returns the number of objects.
func (x *Index) Len() int { return x.count }

// ID returns the i-th ID, in place.
func (x *Index) ID(i int) []byte { return x.ids[i*x.idStride:][:x.idSize] }

// Offset returns where the i-th object starts in the pack.
func (x *Index) Offset(i int) int64 {
	offset := int64(binary.BigEndian.Uint32(x.offsets[i*x.offsetStride:]))
	if at := (offset - largeOffset) * 8; at >= 0 && at+8 <= int64(len(x.large)) {
		return int64(binary.BigEndian.Uint64(x.large[at:]))
	}
	return offset
}

// Find returns where an object starts in the pack.
func (x *Index) Find(id object.ID) (offset int64, ok bool) {
	if len(id) != x.idSize {
		return 0, false
	}
	from, to := x.upTo(int(id[0])-1), x.upTo(int(id[0]))
	i := from + sort.Search(to-from, func(i int) bool { return string(x.ID(from+i)) >= string(id) })
	if i == to || string(x.ID(i)) != string(id) {
		return 0, false
	}
	return x.Offset(i), true
}

// A Listed is one line of an index.
type Listed struct {
	ID     object.ID
	Offset int64
	CRC    uint32
}

// EncodeIndex returns an index of version 2 for the pack that ends in checksum.
func EncodeIndex(objects []Listed, checksum []byte, format crypto.Hash) []byte {
	objects = slices.Clone(objects)
	slices.SortFunc(objects, func(a, b Listed) int { return cmp.Compare(a.ID, b.ID) })
	data := []byte(indexMagic)
	for first := range 256 {
		count := sort.Search(len(objects), func(i int) bool { return int(objects[i].ID[0]) > first })
		data = binary.BigEndian.AppendUint32(data, uint32(count))
	}
	for _, o := range objects {
		data = append(data, o.ID...)
	}
	for _, o := range objects {
		data = binary.BigEndian.AppendUint32(data, o.CRC)
	}
	var large []byte
	for _, o := range objects {
		offset := uint32(o.Offset)
		if o.Offset >= largeOffset {
			offset, large = largeOffset|uint32(len(large)/8), binary.BigEndian.AppendUint64(large, uint64(o.Offset))
		}
		data = binary.BigEndian.AppendUint32(data, offset)
	}
	data = append(append(data, large...), checksum...)
	sum := format.New()
	sum.Write(data)
	return sum.Sum(data)
}

// Checksum returns the hash that the pack ends in.
func (x *Index) Checksum() object.ID { return object.ID(x.packChecksum) }
