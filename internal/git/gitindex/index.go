package gitindex

import (
	"bytes"
	"crypto"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// An Index is the list of tracked files.
type Index struct {
	Hash crypto.Hash
	// Entries is sorted by path, then by stage.
	Entries []Entry

	version    uint32
	extensions []extension
}

// An Entry is one tracked file or, in a sparse index, a directory whose path ends in a slash.
type Entry struct {
	// Path is relative to the working tree.
	Path string
	// Mode is a st_mode, and ID the hash of the blob.
	Mode object.Mode
	ID   []byte
	// Stage is 0 unless the file is in conflict.
	Stage        int
	SkipWorktree bool

	assumeValid, intentToAdd bool
	stat                     []byte
}

// Size returns that of the working file when git last looked, modulo 4 GiB.
func (e Entry) Size() int64 {
	const offset = 36
	if len(e.stat) < offset+4 {
		return 0
	}
	return int64(binary.BigEndian.Uint32(e.stat[offset:]))
}

var errDamaged = errors.New("the index is damaged")

// The layout, from gitformat-index(5).
const (
	headerSize      = 12
	statSize        = 40
	modeOffset      = 24
	flagAssumeValid = 0x8000
	flagExtended    = 0x4000
	stageShift      = 12
	lengthMask      = 0xfff
	// These are among the extended flags.
	flagSkip   = 0x4000
	flagIntent = 0x2000
	// maxGrowth bounds the paths of an index of version 4, as a multiple of its size.
	maxGrowth = 8
)

// Parse reads an index of version 2, 3 or 4. The entries keep pointing into data. Those of a
// split index are whole only if it is read by [Repo.ParseIndex].
func Parse(data []byte, hash crypto.Hash) (*Index, error) {
	if len(data) < headerSize+hash.Size() || string(data[:4]) != "DIRC" {
		return nil, errDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return nil, fmt.Errorf("the index has version %d, and only 2 to 4 can be read", version)
	}
	r := entryReader{rest: data[headerSize : len(data)-hash.Size()], idSize: hash.Size(), compressed: version == 4}
	index := &Index{Hash: hash, version: version, Entries: make([]Entry, 0, min(int(count), len(data)/statSize))}
	room := maxGrowth * len(data)
	for range count {
		entry, ok := r.next()
		if room -= len(entry.Path); !ok || room < 0 {
			return nil, errDamaged
		}
		index.Entries = append(index.Entries, entry)
	}
	if err := index.readExtensions(r.rest); err != nil {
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
	e.stat, e.ID = r.rest[:statSize], r.rest[statSize:statSize+r.idSize]
	e.Mode = object.Mode(binary.BigEndian.Uint32(e.stat[modeOffset:]))
	e.Stage, e.assumeValid = int(flags>>stageShift&3), flags&flagAssumeValid != 0
	if flags&flagExtended != 0 {
		extended := binary.BigEndian.Uint16(r.rest[size:])
		e.SkipWorktree, e.intentToAdd = extended&flagSkip != 0, extended&flagIntent != 0
		size += 2
	}

	kept := ""
	if r.compressed {
		dropped, width := object.Varint(r.rest[size:])
		if width == 0 || dropped > int64(len(r.lastPath)) {
			return e, false
		}
		kept, size = r.lastPath[:len(r.lastPath)-int(dropped)], size+width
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
	// Git goes by the length, so it would read another name than we do.
	return e, int(flags&lengthMask) == min(len(e.Path), lengthMask)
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
	return []byte(object.Sum(x.Hash, object.Blob, content))
}
