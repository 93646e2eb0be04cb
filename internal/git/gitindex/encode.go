package gitindex

import (
	"encoding/binary"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// Encode returns the index as one file. It leaves out the extensions that depend on offsets, and
// the caches of the working tree, which git can make again.
func (x *Index) Encode() []byte {
	version := max(x.version, 2)
	if version < 4 {
		version = 2
		if slices.ContainsFunc(x.Entries, func(e Entry) bool { return e.extendedFlags() != 0 }) {
			version = 3
		}
	}
	data := binary.BigEndian.AppendUint32([]byte("DIRC"), version)
	data = binary.BigEndian.AppendUint32(data, uint32(len(x.Entries)))
	lastPath := ""
	for _, e := range x.Entries {
		start := len(data)
		data = e.appendFixed(data)
		if version == 4 {
			common := 0
			for common < min(len(lastPath), len(e.Path)) && lastPath[common] == e.Path[common] {
				common++
			}
			data = object.AppendVarint(data, int64(len(lastPath)-common))
			data, lastPath = append(append(data, e.Path[common:]...), 0), e.Path
			continue
		}
		data = append(data, e.Path...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
	}
	for _, ext := range x.extensions {
		if ext.name == cacheTree || ext.name == resolveUndo || ext.name == sparseDirs {
			data = binary.BigEndian.AppendUint32(append(data, ext.name...), uint32(len(ext.data)))
			data = append(data, ext.data...)
		}
	}
	sum := x.Hash.New()
	sum.Write(data)
	return sum.Sum(data)
}

func (e Entry) extendedFlags() (flags uint16) {
	if e.SkipWorktree {
		flags |= flagSkip
	}
	if e.intentToAdd {
		flags |= flagIntent
	}
	return flags
}

// appendFixed appends all that comes before the path.
func (e Entry) appendFixed(data []byte) []byte {
	data = append(append(data, e.stat...), e.ID...)
	flags := uint16(e.Stage)<<stageShift | uint16(min(len(e.Path), lengthMask))
	if e.assumeValid {
		flags |= flagAssumeValid
	}
	if e.extendedFlags() == 0 {
		return binary.BigEndian.AppendUint16(data, flags)
	}
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(data, flags|flagExtended), e.extendedFlags())
}
