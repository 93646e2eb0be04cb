package gitindex

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" // the hashes that name git's objects
	_ "crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Index is the list of tracked files.
type Index struct {
	Hash crypto.Hash
	// Entries is sorted by path, then by stage.
	Entries []Entry
}

// An Entry is one tracked file.
type Entry struct {
	// Path is relative to the working tree.
	Path string
	// Mode is a st_mode, and ID the hash of the blob.
	Mode uint32
	ID   []byte
	// Stage is 0 unless the file is in conflict.
	Stage        int
	SkipWorktree bool
}

// ErrSplit is the error for an index that keeps some of its entries in a second file.
var ErrSplit = errors.New(`the index is split: join it with "git update-index --no-split-index"`)

var errDamaged = errors.New("the index is damaged")

// The layout, from gitformat-index(5).
const (
	headerSize   = 12
	statSize     = 40
	modeOffset   = 24
	flagExtended = 0x4000
	flagSkip     = 0x4000 // among the extended flags
	stageShift   = 12
	maxPathSize  = 4096
	// maxGrowth bounds the paths of an index of version 4, as a multiple of its size.
	maxGrowth = 8
)

// Parse reads an index of version 2, 3 or 4. The entries keep pointing into data.
func Parse(data []byte, hash crypto.Hash) (*Index, error) {
	if len(data) < headerSize+hash.Size() || string(data[:4]) != "DIRC" {
		return nil, errDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return nil, fmt.Errorf("the index has version %d, and only 2 to 4 can be read", version)
	}
	r := entryReader{rest: data[headerSize : len(data)-hash.Size()], idSize: hash.Size(), compressed: version == 4}
	index := &Index{Hash: hash, Entries: make([]Entry, 0, min(int(count), len(data)/statSize))}
	room := maxGrowth * len(data)
	for range count {
		entry, ok := r.next()
		if room -= len(entry.Path); !ok || room < 0 {
			return nil, errDamaged
		}
		index.Entries = append(index.Entries, entry)
	}
	if err := checkExtensions(r.rest); err != nil {
		return nil, err
	}
	return index, nil
}

type entryReader struct {
	rest       []byte
	idSize     int
	compressed bool
	lastPath   string
}

func (r *entryReader) next() (e Entry, ok bool) {
	size := statSize + r.idSize + 2
	if len(r.rest) < size+2 {
		return e, false
	}
	flags := binary.BigEndian.Uint16(r.rest[size-2:])
	e.Mode, e.ID = binary.BigEndian.Uint32(r.rest[modeOffset:]), r.rest[statSize:statSize+r.idSize]
	e.Stage = int(flags >> stageShift & 3)
	if flags&flagExtended != 0 {
		e.SkipWorktree = binary.BigEndian.Uint16(r.rest[size:])&flagSkip != 0
		size += 2
	}

	kept := ""
	if r.compressed {
		dropped, width := varint(r.rest[size:])
		if width == 0 || dropped > len(r.lastPath) {
			return e, false
		}
		kept, size = r.lastPath[:len(r.lastPath)-dropped], size+width
	}
	name, _, found := bytes.Cut(r.rest[size:], []byte{0})
	if size += len(name) + 1; !r.compressed {
		size = (size + 7) &^ 7
	}
	if !found || size > len(r.rest) {
		return e, false
	}
	e.Path = kept + string(name)
	r.rest, r.lastPath = r.rest[size:], e.Path
	return e, true
}

// varint reads git's own encoding, in which each further byte adds one. The width is 0 if
// the number is cut short, or too large to be the length of a path.
func varint(data []byte) (n, width int) {
	for i, b := range data {
		if n |= int(b & 0x7f); n > maxPathSize {
			break
		}
		if b&0x80 == 0 {
			return n, i + 1
		}
		n = (n + 1) << 7
	}
	return 0, 0
}

func checkExtensions(rest []byte) error {
	for len(rest) > 0 {
		if len(rest) < 8 || uint64(binary.BigEndian.Uint32(rest[4:])) > uint64(len(rest)-8) {
			return errDamaged
		}
		if string(rest[:4]) == "link" {
			return ErrSplit
		}
		rest = rest[8+binary.BigEndian.Uint32(rest[4:]):]
	}
	return nil
}

// from returns the entries whose path sorts at or after the given one.
func (x *Index) from(path string) []Entry {
	i, _ := slices.BinarySearchFunc(x.Entries, path, func(e Entry, path string) int { return strings.Compare(e.Path, path) })
	return x.Entries[i:]
}

// Lookup returns the entries for a path: one, or one for each side of a conflict.
func (x *Index) Lookup(path string) []Entry {
	entries := x.from(path)
	n := 0
	for n < len(entries) && entries[n].Path == path {
		n++
	}
	return entries[:n]
}

// HasBeneath reports whether any tracked file lies beneath the directory.
func (x *Index) HasBeneath(dir string) bool {
	entries := x.from(dir + "/")
	return len(entries) > 0 && strings.HasPrefix(entries[0].Path, dir+"/")
}

// BlobID returns the hash by which the repository would know content.
func (x *Index) BlobID(content []byte) []byte {
	h := x.Hash.New()
	fmt.Fprintf(h, "blob %d\x00", len(content))
	h.Write(content)
	return h.Sum(nil)
}
