package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
)

// maxLine is more than any entry takes, even if all of its text is escaped.
const maxLine = 1 << 20

// A Reader reads a log from its oldest entry, and keeps its place as the log grows and rotates.
type Reader struct {
	// Damaged counts the lines that were skipped because they are not entries.
	Damaged int

	dir string
	// files holds the file being read, then those that came after it.
	files   []*os.File
	lines   *bufio.Reader
	partial []byte
}

// NewReader returns a reader of the log in dir, which need not exist yet.
func NewReader(dir string) *Reader { return &Reader{dir: dir} }

// Next returns the next entry, or io.EOF if there is none yet. It refuses an entry of a
// newer version.
func (r *Reader) Next() (Entry, error) {
	for {
		line, err := r.nextLine()
		if err != nil {
			return Entry{}, err
		}
		var entry Entry
		err = json.Unmarshal(line, &entry)
		switch {
		case entry.Version > Version:
			return Entry{}, fmt.Errorf("%s has entries of version %d, and this mirage-mount reads version %d: upgrade it",
				r.files[0].Name(), entry.Version, Version)
		case err != nil || entry.Version < 1:
			r.Damaged++
		default:
			return entry, nil
		}
	}
}

// Close releases the files.
func (r *Reader) Close() {
	for _, file := range r.files {
		file.Close()
	}
	r.files, r.lines = nil, nil
}

func (r *Reader) nextLine() ([]byte, error) {
	for {
		line, err := r.lineOfFile()
		if !errors.Is(err, io.EOF) {
			return line, err
		}
		if len(r.files) > 1 {
			r.leaveFile()
			continue
		}
		// The present file is read once more, since it may have grown before it was rotated.
		newer, err := r.openNewer()
		if err != nil {
			return nil, err
		}
		if len(newer) == 0 {
			return nil, io.EOF
		}
		r.files = append(r.files, newer...)
	}
}

func (r *Reader) lineOfFile() ([]byte, error) {
	if len(r.files) == 0 {
		return nil, io.EOF
	}
	if r.lines == nil {
		r.lines = bufio.NewReader(r.files[0])
	}
	for {
		piece, err := r.lines.ReadSlice('\n')
		if len(r.partial) < maxLine {
			r.partial = append(r.partial, piece...)
		}
		switch {
		case err == nil:
			line := r.partial
			r.partial = r.partial[:0]
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

func (r *Reader) leaveFile() {
	if len(r.partial) > 0 {
		r.Damaged++
	}
	r.files[0].Close()
	r.files, r.lines, r.partial = r.files[1:], nil, nil
}

// openNewer opens the files that came after the one being read, oldest first.
func (r *Reader) openNewer() ([]*os.File, error) {
	lock, err := filelock.Open(r.dir, filelock.Shared)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = filelock.Release(lock) }() // nothing was written to it

	var newer Reader
	for age := 0; age <= rotatedFiles && !r.isReading(fileName(r.dir, age)); age++ {
		file, err := os.Open(fileName(r.dir, age))
		switch {
		case err == nil:
			newer.files = slices.Insert(newer.files, 0, file)
		case !errors.Is(err, fs.ErrNotExist):
			newer.Close()
			return nil, err
		}
	}
	return newer.files, nil
}

func (r *Reader) isReading(name string) bool {
	if len(r.files) == 0 {
		return false
	}
	opened, err := r.files[0].Stat()
	named, otherErr := os.Stat(name)
	return err == nil && otherErr == nil && os.SameFile(opened, named)
}
