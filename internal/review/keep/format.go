// Package keep records what a run does to the host's files, so that any of it can be taken back. It lies
// directly on the disk, beneath the git view and the review paths, and so sees the bytes that the host has.
//
// A run's directory has:
//
//	log      what each path held when it was first met or had changed on the host, and what the run made of it;
//	         likewise for the changes that await review
//	blobs/   the content of large files
//
// Content is a body with a number. One that the host wrote is kept just before it is destroyed. Text that the
// run writes is followed write by write, so that a merge has its base even after a kill. Of any other only
// the size and time are noted, until a change after the next checkpoint would destroy it.
//
// A change is logged before it is made, and struck out if it fails. So only the last one can be in doubt.
//
// # Locks
//
// Keeper.mu is held across each change, but not while a large file is copied or written.
package keep

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

const (
	logName = "log"
	blobDir = "blobs"
)

// A log is this line, and then frames: a time in nanoseconds, a length, whether it is a change, and records.
const (
	logHeader   = "mirage-mount history 1\n"
	frameHeader = 8 + 4 + 1
)

// A record is a kind, a body, two numbers, and some data after its length.
type record struct {
	kind kind
	body uint32
	x, y int64
}

const recordHeader = 1 + 4 + 8 + 8 + 4

type kind uint8

const (
	// The data of these is a path of the host. x has the mode and the flags, and y the owner and group.
	kindFound kind = iota + 1
	kindSet

	kindStamp    // x is the body's size, y its time, and the data, if any, its inode number
	kindData     // the data is the body's content
	kindBlob     // the body's content is in its blob
	kindDerive   // the body starts as the body x, or empty
	kindWrite    // the data goes at the offset x, or at the end
	kindTruncate // x is the new size
	kindLoose    // the body is being changed, and is not followed
	kindLost     // the data is a path whose content could not be kept
	kindCheckpoint
	kindEnd
)

// The flags of a path's record.
const (
	flagExists = 1 << (32 + iota)
	flagLinked
	flagPending // something awaits review there: the file, or else its removal
	flagLeft    // it is as the run left it, and not as it met it
)

// reviewMark starts the path of a found record that tells of what awaits review. The rest is a path of the workspace,
// and y tells the host's version that the change started from.
const reviewMark = "review:"

// atEnd is the offset of a write that appends.
const atEnd = -1

func appendRecord[T string | []byte](to []byte, r record, data T) []byte {
	to = binary.LittleEndian.AppendUint32(append(to, byte(r.kind)), r.body)
	to = binary.LittleEndian.AppendUint64(to, uint64(r.x))
	to = binary.LittleEndian.AppendUint64(to, uint64(r.y))
	return append(binary.LittleEndian.AppendUint32(to, uint32(len(data))), data...)
}

func parseRecord(header []byte) (r record, length int) {
	order := binary.LittleEndian
	return record{kind(header[0]), order.Uint32(header[1:]), int64(order.Uint64(header[5:])), int64(order.Uint64(header[13:]))},
		int(order.Uint32(header[21:]))
}

func appendFrame(to []byte, time int64, isChange bool, records []byte) []byte {
	if len(records) == 0 {
		return to
	}
	to = binary.LittleEndian.AppendUint64(to, uint64(time))
	to = append(binary.LittleEndian.AppendUint32(to, uint32(len(records))), 0)
	if isChange {
		to[len(to)-1] = 1
	}
	return append(to, records...)
}

func pathRecord(k kind, body uint32, mode fs.FileMode, links, uid, gid uint32) record {
	r := record{k, body, int64(mode) | flagExists, int64(uid)<<32 | int64(gid)}
	if links > 1 && mode.IsRegular() {
		r.x |= flagLinked
	}
	return r
}

func blobPath(dir string, body uint32) string {
	return filepath.Join(dir, blobDir, strconv.FormatUint(uint64(body), 10))
}

// HasLog reports whether a run's directory holds any change.
func HasLog(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, logName))
	return err == nil
}

// Drop removes what a run's directory holds of its changes.
func Drop(dir string) error {
	return errors.Join(os.Remove(filepath.Join(dir, logName)), os.RemoveAll(filepath.Join(dir, blobDir)))
}
