// Package sqlitefile knows an SQLite database by its files: the main one, and the side files that SQLite
// finds by name and trusts without asking whose they are. The numbers are those of
// https://www.sqlite.org/fileformat2.html and walformat.html.
package sqlitefile

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
)

// What the name of each side file adds to that of its database.
const (
	Journal = "-journal"
	Log     = "-wal"
	Index   = "-shm"
)

// The bytes of the main file on which connections take their locks.
const (
	LockStart  = 1 << 30
	LockLength = 512
)

const (
	magic        = "SQLite format 3\x00"
	versionByte  = 18
	logVersion   = 2
	journalMagic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
	logMagic     = 0x377f0682 // its last bit tells the byte order of the checksums
	indexVersion = 3007000
)

// Sides returns the names of a database's side files.
func Sides(database string) []string {
	return []string{database + Journal, database + Log, database + Index}
}

// DatabaseOf returns the database that a name would be a side file of, or else the name itself.
func DatabaseOf(name string) (database string, isSide bool) {
	for _, suffix := range [...]string{Journal, Log, Index} {
		database, isSide = strings.CutSuffix(name, suffix)
		if isSide && database != "" && !strings.HasSuffix(database, "/") {
			return database, true
		}
	}
	return name, false
}

// start is padded with zeros, which no test takes for a match, if the file is short or unreadable.
func start(file io.ReaderAt) []byte {
	header := make([]byte, versionByte+1)
	_, _ = file.ReadAt(header, 0)
	return header
}

// Recognises reports whether a file starts as a database or a side file does. An encrypted database
// is known only by the latter.
func Recognises(file io.ReaderAt) bool {
	header := start(file)
	return bytes.HasPrefix(header, []byte(magic)) || bytes.HasPrefix(header, []byte(journalMagic)) ||
		binary.BigEndian.Uint32(header)&^1 == logMagic || binary.NativeEndian.Uint32(header) == indexVersion
}

// HasLog reports whether a file is a database that uses a write-ahead log.
func HasLog(file io.ReaderAt) bool {
	header := start(file)
	return bytes.HasPrefix(header, []byte(magic)) && header[versionByte] == logVersion
}
