// Package records reads input a record or a bufferful at a time, without copying it,
// and gathers output, for the commands that run a program over their input.
package records

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const (
	firstSize = 16 << 10
	fullSize  = 256 << 10
)

// A Reader buffers a source. What it returns is valid until it next reads.
type Reader struct {
	// Waiting, if set, is called before each read of the source, so that a command can
	// flush its output before it blocks.
	Waiting func()

	ctx        context.Context
	source     io.Reader
	buffer     []byte
	start, end int
	err        error
}

// NewReader returns a reader of source that fails once ctx has ended.
func NewReader(ctx context.Context, source io.Reader) *Reader {
	return &Reader{ctx: ctx, source: source}
}

// FromBytes returns a reader whose whole input is data.
func FromBytes(data []byte) *Reader { return &Reader{buffer: data, end: len(data), err: io.EOF} }

// Data returns what has been read and not yet consumed.
func (r *Reader) Data() []byte { return r.buffer[r.start:r.end] }

// Discard consumes the first n bytes of Data.
func (r *Reader) Discard(n int) { r.start += n }

// Drained reports whether Data is all that is left.
func (r *Reader) Drained() bool { return r.err != nil }

// Err returns the error that ended the input early, if one did.
func (r *Reader) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Fill adds to Data, and reports whether there was anything to add.
func (r *Reader) Fill() bool {
	for r.err == nil {
		if r.Waiting != nil {
			r.Waiting()
		}
		if r.err = r.ctx.Err(); r.err != nil {
			break
		}
		r.makeRoom()
		var n int
		if n, r.err = r.source.Read(r.buffer[r.end:]); n > 0 {
			r.end += n
			return true
		}
	}
	return false
}

// makeRoom starts small, since most inputs are, and grows with the input or a long record.
func (r *Reader) makeRoom() {
	data, size := r.Data(), len(r.buffer)
	switch {
	case size == 0:
		r.buffer = make([]byte, firstSize)
	case r.end == size && size < fullSize:
		r.buffer = make([]byte, fullSize)
	case r.end == size && len(data) > size/2:
		r.buffer = make([]byte, 2*size)
	case r.start == 0:
		return
	}
	r.start, r.end = 0, copy(r.buffer, data)
}

// More reports whether any input is left.
func (r *Reader) More() bool { return r.start < r.end || r.Fill() }

// Next consumes a record, and returns it without its terminator, which the last may lack.
func (r *Reader) Next(terminator byte) (record []byte, terminated, ok bool) {
	for searched := 0; ; {
		data := r.Data()
		if i := bytes.IndexByte(data[searched:], terminator); i >= 0 {
			r.start += searched + i + 1
			return data[:searched+i], true, true
		}
		if searched = len(data); !r.Fill() {
			record, r.start = r.Data(), r.end
			return record, false, len(record) > 0
		}
	}
}

// All consumes the rest of the input.
func (r *Reader) All() ([]byte, error) {
	for r.Fill() {
		continue
	}
	data := r.Data()
	r.start = r.end
	return data, r.Err()
}

// GiveBack leaves a source that can seek at the first byte not consumed, for the next
// command that shares it.
func (r *Reader) GiveBack() {
	if seeker, ok := r.source.(io.Seeker); ok && r.start < r.end {
		_, _ = seeker.Seek(int64(r.start-r.end), io.SeekCurrent) // a pipe refuses, as it may
	}
}

// ReadFile returns the whole of a file, such as a script; "-" is standard input.
func ReadFile(p *command.Proc, name string) ([]byte, error) {
	file, err := p.OpenInput(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return NewReader(p.Ctx, file).All()
}
