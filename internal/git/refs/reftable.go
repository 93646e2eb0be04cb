package refs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

const (
	tableList = "reftable/tables.list"
	// tableAttempts bounds the race with a git that is merging tables.
	tableAttempts = 5
)

// The types of value in a record, from git's technical/reftable.
const (
	deletion = iota
	oneID
	peeledID
	symbolic
)

var errTable = errors.New("the reftable is damaged, or of an unknown version")

func readTables(files afero.Fs, gitDir string) (all Refs, err error) {
	for range tableAttempts {
		if all, err = readTablesOnce(files, gitDir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return all, err
}

func readTablesOnce(files afero.Fs, gitDir string) (Refs, error) {
	all := Refs{}
	list, err := gitindex.ReadFile(files, path.Join(gitDir, tableList), maxTableSize)
	if err != nil {
		return all, err
	}
	for name := range strings.FieldsSeq(string(list)) {
		name = path.Join(gitDir, "reftable", path.Base(name))
		table, err := gitindex.ReadFile(files, name, maxTableSize)
		if err != nil {
			return all, err
		}
		if !all.addTable(table) {
			return all, fmt.Errorf("%s: %w", name, errTable)
		}
	}
	return all, nil
}

func uint24(b []byte) int { return int(b[0])<<16 | int(b[1])<<8 | int(b[2]) }

// addTable applies the blocks of references, which come first in a table.
func (r Refs) addTable(table []byte) bool {
	const smallest = 24 + 68
	if len(table) < smallest || string(table[:4]) != "REFT" || table[4] != 1 && table[4] != 2 {
		return false
	}
	headerSize, idSize := 24, 20
	if table[4] == 2 {
		if headerSize = 28; string(table[24:28]) == "s256" {
			idSize = 32
		}
	}
	// The first block counts the file's header as its own.
	for start, at := 0, headerSize; at+4 <= len(table) && table[at] == 'r'; start = at {
		end := start + uint24(table[at+1:])
		if end < at+6 || end > len(table) {
			return false
		}
		recordsEnd := end - 2 - 3*(int(table[end-2])<<8|int(table[end-1]))
		if recordsEnd < at+4 {
			return false
		}
		if !r.addRecords(records{rest: table[at+4 : recordsEnd]}, idSize) {
			return false
		}
		for at = end; at < len(table) && table[at] == 0; {
			at++ // padding
		}
	}
	return true
}

func (r Refs) addRecords(in records, idSize int) bool {
	for name := ""; len(in.rest) > 0 && !in.failed; {
		kept, sizeAndType := in.number(), in.number()
		if kept > len(name) || kept > maxLooseSize {
			return false
		}
		name = name[:kept] + in.take(sizeAndType>>3)
		in.number() // when it was changed
		switch sizeAndType & 7 {
		case deletion:
			delete(r, name)
		case oneID:
			r[name] = Ref{ID: object.ID(in.take(idSize))}
		case peeledID:
			r[name] = Ref{ID: object.ID(in.take(idSize))}
			in.take(idSize)
		case symbolic:
			r[name] = Ref{Target: in.take(in.number())}
		default:
			return false
		}
	}
	return !in.failed
}

// records is what is left of a block.
type records struct {
	rest   []byte
	failed bool
}

func (in *records) number() int {
	n, width := object.Varint(in.rest)
	in.rest, in.failed = in.rest[width:], in.failed || width == 0
	return int(n)
}

func (in *records) take(size int) string {
	if size > len(in.rest) {
		in.failed = true
		return ""
	}
	taken := in.rest[:size]
	in.rest = in.rest[size:]
	return string(taken)
}
