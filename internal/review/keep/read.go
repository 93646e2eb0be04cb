package keep

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A Log is the history of one run, read back. Its paths are the host's.
type Log struct {
	Checkpoints []time.Time
	Lost        []string
	// Elsewhere, if set, looks for content that this run left in place, and that is no longer there.
	Elsewhere func(name string, like Stamp) (io.ReadCloser, error)

	dir     string
	file    *os.File
	present Present
	steps   map[string][]step
	bodies  map[uint32]*body
	// last is the time of the last frame.
	last int64
}

// Present returns what the host has at a path now.
type Present func(name string) (*merge.File, error)

// A step is a found or a set record.
type step struct {
	record
	time int64
}

// A frame has its records, each with where its data lies. Only a path or an inode number is read.
type frame struct {
	time     int64
	isChange bool
	records  []placed
}

type placed struct {
	record
	extent
	name  string
	inode uint64
}

type extent struct{ offset, length int64 }

// Open reads the log in a run's directory, which may still be growing. A run that has none changed nothing.
func Open(dir string, present Present) (*Log, error) {
	l := &Log{dir: dir, present: present, steps: map[string][]step{}, bodies: map[uint32]*body{}}
	file, err := os.Open(filepath.Join(dir, logName))
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return nil, err
	}
	l.file = file
	if err := l.read(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot read %s: %w", file.Name(), err), file.Close())
	}
	return l, nil
}

// Close ends the life of the files that the log has given out.
func (l *Log) Close() {
	if l.file != nil {
		l.file.Close()
	}
}

func (l *Log) read() error {
	in := bufio.NewReaderSize(l.file, 256<<10)
	header, err := in.ReadString('\n')
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case header != logHeader:
		return errors.New("it is of another version than 1: upgrade mirage-mount")
	}
	var last frame
	for offset := int64(len(header)); ; {
		next, length, err := readFrame(in, offset)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return err
		}
		l.play(last)
		last, l.last, offset = next, next.time, offset+length
	}
	if !last.isChange || l.happened(last) {
		l.play(last)
	}
	l.sealByPresent()
	return nil
}

// readFrame takes one that was cut short for the end.
func readFrame(in *bufio.Reader, offset int64) (f frame, length int64, err error) {
	var header [max(frameHeader, recordHeader)]byte
	if _, err := io.ReadFull(in, header[:frameHeader]); err != nil {
		return f, 0, err
	}
	f.time, f.isChange = int64(binary.LittleEndian.Uint64(header[:])), header[12] == 1
	end := frameHeader + int64(binary.LittleEndian.Uint32(header[8:]))
	if f.time <= 0 {
		return f, 0, io.EOF
	}
	for length = frameHeader; length < end; {
		if _, err := io.ReadFull(in, header[:recordHeader]); err != nil {
			return f, 0, err
		}
		r, size := parseRecord(header[:])
		p := placed{record: r, extent: extent{offset + length + recordHeader, int64(size)}}
		if length += recordHeader + p.length; length > end || r.kind == 0 || r.kind > kindEnd {
			return f, 0, io.EOF
		}
		switch {
		case r.kind == kindFound || r.kind == kindSet || r.kind == kindLost:
			name := make([]byte, size)
			_, err = io.ReadFull(in, name)
			p.name = string(name)
		case r.kind == kindStamp && size == 8:
			_, err = io.ReadFull(in, header[:size])
			p.inode = binary.LittleEndian.Uint64(header[:])
		default:
			_, err = in.Discard(size)
		}
		if err != nil {
			return f, 0, err
		}
		f.records = append(f.records, p)
	}
	return f, length, nil
}

func (l *Log) play(f frame) {
	for _, r := range f.records {
		switch r.kind {
		case kindFound, kindSet:
			l.steps[r.name] = append(l.steps[r.name], step{r.record, f.time})
			if r.body != 0 {
				l.bodyOf(r.body).addName(r.name)
			}
		case kindLost:
			l.Lost = append(l.Lost, r.name)
		case kindCheckpoint:
			l.Checkpoints = append(l.Checkpoints, time.Unix(0, f.time))
		case kindStamp, kindData, kindBlob, kindDerive, kindWrite, kindTruncate, kindLoose:
			l.playOnBody(r)
		case kindEnd:
		}
	}
}

// happened is false if every path of a change is still as the log had it before.
func (l *Log) happened(f frame) bool {
	for _, r := range f.records {
		names := []string{r.name}
		if r.kind != kindSet {
			names = l.bodyOf(r.body).names
		}
		for _, name := range names {
			steps := l.steps[name]
			now, err := l.present(name)
			if len(steps) == 0 || err != nil || !merge.Same(l.fileOf(steps[len(steps)-1].record), now) {
				return true
			}
		}
	}
	return false
}

// sealByPresent gives a body that was being written when the log ends the stamp of its file, unless
// that has changed since the run would have noted it.
func (l *Log) sealByPresent() {
	const slack = 10 * tick
	for _, b := range l.bodies {
		if !b.loose || len(b.names) == 0 {
			continue
		}
		now, _ := l.present(b.names[len(b.names)-1]) // then it stays unknown
		if now.IsRegular() && now.Ctime.Before(time.Unix(0, l.last).Add(slack)) {
			b.Stamp, b.loose = Stamp{now.Size, now.Mtime.UnixNano(), now.Ino}, false
		}
	}
}

func (l *Log) fileOf(r record) *merge.File {
	if r.x&flagExists == 0 {
		return nil
	}
	f := &merge.File{Attr: mounts.Attr{Mode: fs.FileMode(r.x), UID: uint32(r.y >> 32), GID: uint32(r.y), Nlink: 1}}
	if r.x&flagLinked != 0 {
		f.Nlink = 2
	}
	if r.body == 0 {
		f.Open = func() (io.ReadCloser, error) { return nil, merge.ErrUnknown }
		return f
	}
	b := l.bodyOf(r.body)
	f.Dev, f.Ino, f.Size = uint64(l.last), uint64(r.body), b.size
	if !b.isKept() && !b.loose {
		f.Is = func(other *merge.File) bool {
			return other.SameFile(f.Attr) || l.isInPlace(b, other)
		}
	}
	if b.mtime != 0 {
		f.Mtime = time.Unix(0, b.mtime)
	}
	f.Open = func() (io.ReadCloser, error) { return l.open(b) }
	return f
}
