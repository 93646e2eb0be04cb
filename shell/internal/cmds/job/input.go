package job

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const (
	// readSize is how much one round trip fetches.
	readSize = 128 << 10
	// batchSize is how many small files one round trip fetches.
	batchSize = 32
)

// An Input is a file or standard input, read in large pieces. Before it waits for more,
// it sends the job's output so far, and it fails once the job has stopped. So a loop that
// reads needs no other check.
type Input struct {
	Name string

	job    *Job
	source io.Reader // nil if pending holds all there is
	closer io.Closer
	buffer []byte
	// pending is what has been fetched and not yet consumed.
	pending []byte
	err     error
}

// Open opens a file operand; "-" is standard input.
func (j *Job) Open(name string) (*Input, error) {
	if name == "-" {
		return &Input{Name: name, job: j, source: j.Stdin}, nil
	}
	file, err := j.FS.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	return &Input{Name: name, job: j, source: file, closer: file}, nil
}

// Inputs yields each named input, or standard input if there is none, and closes it
// afterwards. One that cannot be opened comes with its error and only a name. Small
// files are fetched many at a time.
func (j *Job) Inputs(names []string) iter.Seq2[*Input, error] {
	return func(yield func(*Input, error) bool) {
		var fetched []command.Content
		for rest := OrStdin(names); len(rest) > 0 && !j.Stopped(); rest, fetched = rest[1:], fetched[1:] {
			if len(fetched) == 0 {
				fetched = j.prefetch(rest)
			}
			in, err := j.fromContent(rest[0], fetched[0])
			more := yield(in, err)
			if in.Close(); !more {
				return
			}
		}
	}
}

// prefetch stops at a stream, since the files after it may change while it is read.
func (j *Job) prefetch(names []string) []command.Content {
	names = names[:min(len(names), batchSize)]
	stream := slices.IndexFunc(names, func(name string) bool { return name == "-" || strings.HasPrefix(name, "/dev/") })
	if stream == 0 {
		return []command.Content{{Skipped: true}}
	}
	if stream > 0 {
		names = names[:stream]
	}
	return j.FS.ReadFiles(names, command.ReadOptions{Limit: readSize})
}

func (j *Job) fromContent(name string, content command.Content) (*Input, error) {
	if content.Skipped || Is(content.Err, syscall.EISDIR) {
		in, err := j.Open(name)
		return cmp.Or(in, &Input{Name: name}), err
	}
	return &Input{Name: name, job: j, pending: content.Data, err: io.EOF}, content.Err
}

// EachInput calls use for each input, and reports those that cannot be opened or read.
func (j *Job) EachInput(names []string, use func(*Input) error) {
	for in, err := range j.Inputs(names) {
		if err == nil {
			err = use(in)
		}
		if err != nil {
			j.FailFile(in.Name, err)
		}
	}
}

// Close releases a file. Standard input stays open.
func (in *Input) Close() {
	if in.closer != nil {
		in.closer.Close()
	}
}

// Err returns the error that ended the input early, if any.
func (in *Input) Err() error {
	if errors.Is(in.err, io.EOF) {
		return nil
	}
	return in.err
}

// fetch adds to pending, and reports whether it could.
func (in *Input) fetch() bool {
	if in.err == nil {
		in.err = cmp.Or(in.job.Out.Flush(), in.job.Ctx.Err())
	}
	if in.err != nil {
		return false
	}
	in.makeRoom()
	kept := len(in.pending)
	n, err := io.ReadAtLeast(in.source, in.pending[kept:cap(in.pending)], 1)
	in.pending, in.err = in.pending[:kept+n], err
	return n > 0
}

// makeRoom leaves space after pending. The buffer starts small, as most inputs are.
func (in *Input) makeRoom() {
	kept, size := len(in.pending), len(in.buffer)
	switch full := cap(in.pending) == kept; {
	case size == 0:
		in.buffer = make([]byte, readSize/8)
	case full && (size < readSize || kept > size/2):
		in.buffer = make([]byte, max(2*size, readSize))
	case !full && kept > 0:
		return
	}
	in.pending = in.buffer[:copy(in.buffer, in.pending)]
}

func (in *Input) take(n int) []byte {
	taken := in.pending[:n:n]
	in.pending = in.pending[n:]
	return taken
}

// Peek returns the next piece without consuming it, or nothing at the end. Like all that
// an Input returns, the piece is valid until the next call.
func (in *Input) Peek() []byte {
	if len(in.pending) == 0 {
		in.fetch()
	}
	return in.pending
}

// Discard consumes n bytes of what Peek returned.
func (in *Input) Discard(n int) { in.take(n) }

// Chunks yields the rest of the input as it arrives.
func (in *Input) Chunks() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(in.Peek()) > 0 {
			if !yield(in.take(len(in.pending))) {
				return
			}
		}
	}
}

// Block returns the next size bytes, or fewer at the end.
func (in *Input) Block(size int) []byte {
	for len(in.pending) < size {
		if !in.fetch() {
			break
		}
	}
	return in.take(min(size, len(in.pending)))
}

// All returns the rest of the input, which the caller may keep.
func (in *Input) All() ([]byte, error) {
	data := in.Block(math.MaxInt)
	return data, in.Err()
}

func (in *Input) Read(p []byte) (int, error) {
	if len(in.Peek()) == 0 {
		return 0, in.err
	}
	return copy(p, in.take(min(len(p), len(in.pending)))), nil
}

// RawLine returns the next line with its terminator, if it has one, or nothing at the end.
func (in *Input) RawLine(end byte) []byte {
	for searched := 0; ; {
		if i := bytes.IndexByte(in.pending[searched:], end); i >= 0 {
			return in.take(searched + i + 1)
		}
		if searched = len(in.pending); !in.fetch() {
			return in.take(searched)
		}
	}
}

// Line returns the next line without its terminator.
func (in *Input) Line(end byte) (line []byte, ok bool) {
	line = in.RawLine(end)
	if n := len(line); n > 0 && line[n-1] == end {
		return line[:n-1], true
	}
	return line, len(line) > 0
}

// Lines yields the remaining lines without their terminators.
func (in *Input) Lines(end byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			if line, ok := in.Line(end); !ok || !yield(line) {
				return
			}
		}
	}
}

// Regular returns the open file behind the input, if it is a regular one.
func (in *Input) Regular() (command.File, mounts.Attr, bool) {
	file, ok := in.source.(command.File)
	if !ok {
		return nil, mounts.Attr{}, false
	}
	attr, err := file.Attr()
	return file, attr, err == nil && attr.Mode.IsRegular()
}

// Skip passes over up to count bytes, by seeking where it can, and returns how many.
func (in *Input) Skip(count int64) int64 {
	var skipped int64
	if count > readSize && len(in.pending) == 0 {
		skipped = in.seekAhead(count)
	}
	for skipped < count && len(in.Peek()) > 0 {
		skipped += int64(len(in.take(int(min(count-skipped, int64(len(in.pending)))))))
	}
	return skipped
}

func (in *Input) seekAhead(count int64) int64 {
	file, attr, ok := in.Regular()
	if !ok {
		return 0
	}
	at, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0
	}
	count = max(0, min(count, attr.Size-at))
	_, in.err = file.Seek(count, io.SeekCurrent)
	return count
}

// GiveBack leaves standard input, if it can seek, just after what was consumed, for the
// next command to read.
func (in *Input) GiveBack() {
	if seeker, ok := in.source.(io.Seeker); ok && in.closer == nil && len(in.pending) > 0 {
		_, _ = seeker.Seek(-int64(len(in.pending)), io.SeekCurrent) // a pipe cannot, and need not
	}
}
