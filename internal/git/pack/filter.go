package pack

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// An Extra is a blob to put into a pack, under an ID that need not be its hash.
type Extra struct {
	ID      object.ID
	Content []byte
}

// Filter writes a pack of the extras, uncompressed and first, and of the objects of p that are to be
// kept. No byte of any other is in it: a delta against one is written whole. It returns the new
// pack's index and checksum.
func Filter(to io.Writer, p *Pack, keep func(object.ID) bool, extras []Extra) (index []byte, checksum object.ID, err error) {
	sources, count := make([]source, p.Len()), len(extras)
	for i := range sources {
		id := object.ID(p.ID(i))
		if sources[i] = (source{id: id, offset: p.Offset(i), kept: keep(id)}); sources[i].kept {
			count++
		}
	}
	slices.SortFunc(sources, func(a, b source) int { return cmp.Compare(a.offset, b.offset) })

	sum := p.format.New()
	f := &filter{pack: p, sources: sources, out: bufio.NewWriterSize(io.MultiWriter(to, sum), 256<<10), size: headerSize}
	_, _ = f.out.Write(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))) // Flush tells.
	for _, extra := range extras {
		f.add(extra.ID, entryHeader(byte(object.Blob), int64(len(extra.Content))), object.Stored(extra.Content))
	}
	for i := range sources {
		if err := f.copy(i); err != nil {
			return nil, "", err
		}
	}
	if err := f.out.Flush(); err != nil {
		return nil, "", err
	}
	trailer := sum.Sum(nil)
	_, err = to.Write(trailer)
	return EncodeIndex(f.listed, trailer, p.format), object.ID(trailer), err
}

type source struct {
	id                object.ID
	offset, newOffset int64
	kept              bool
}

type filter struct {
	pack *Pack
	// sources is in the pack's order.
	sources []source
	reader  Reader
	deflate *zlib.Writer

	out    *bufio.Writer
	size   int64
	listed []Listed
}

func (f *filter) copy(i int) error {
	s, end := &f.sources[i], int64(len(f.pack.body))
	if !s.kept {
		return nil
	}
	if i+1 < len(f.sources) {
		end = min(end, f.sources[i+1].offset)
	}
	e, err := f.pack.locatedAt(s.offset)
	if err != nil || e.stream > end {
		return cmp.Or(err, ErrDamaged)
	}
	s.newOffset = f.size
	header, stream := f.pack.body[s.offset:e.stream], f.pack.body[e.stream:end]
	if e.kind == 0 {
		at, found := slices.BinarySearchFunc(f.sources, e.base, func(s source, offset int64) int { return cmp.Compare(s.offset, offset) })
		if !found || !f.sources[at].kept {
			return f.addWhole(s)
		}
		if e.baseID == "" {
			header = object.AppendVarint(entryHeader(offsetDelta, e.size), s.newOffset-f.sources[at].newOffset)
		}
	}
	f.add(s.id, header, stream)
	return nil
}

func (f *filter) addWhole(s *source) error {
	kind, content, err := f.reader.Read(f.pack, s.offset)
	if err != nil {
		return err
	}
	var stream bytes.Buffer
	if f.deflate == nil {
		f.deflate = zlib.NewWriter(nil)
	}
	f.deflate.Reset(&stream)
	if _, err := f.deflate.Write(content); err != nil {
		return err
	}
	if err := f.deflate.Close(); err != nil {
		return err
	}
	f.add(s.id, entryHeader(byte(kind), int64(len(content))), stream.Bytes())
	return nil
}

func (f *filter) add(id object.ID, header, stream []byte) {
	f.listed = append(f.listed, Listed{id, f.size, crc32.Update(crc32.ChecksumIEEE(header), crc32.IEEETable, stream)})
	f.size += int64(len(header) + len(stream))
	_, _ = f.out.Write(header) // Flush tells.
	_, _ = f.out.Write(stream)
}

func entryHeader(kind byte, size int64) []byte {
	first := kind<<4 | byte(size&15)
	if size < 16 {
		return []byte{first}
	}
	return binary.AppendUvarint([]byte{first | 0x80}, uint64(size>>4))
}
