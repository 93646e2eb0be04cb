// Package outcap cuts the output of a command or a line to a [policy.Limit].
package outcap

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/policy"
)

// maxDropped is how much is thrown away before the writer is taken to be endless.
const maxDropped = 2 << 30

// Caps reports whether a limit has anything to say about output.
func Caps(limit policy.Limit) bool { return limit.MaxLines > 0 || limit.MaxBytes > 0 }

// A Writer passes on what fits a limit and drops the rest. It is safe for concurrent use.
type Writer struct {
	out   io.Writer
	limit policy.Limit

	mu           sync.Mutex
	lines, bytes int64
	dropped      int64
	// held is the output so far under a limit that fails, which shows all of it or none.
	held bytes.Buffer
}

// New returns a Writer, which must be finished.
func New(out io.Writer, limit policy.Limit) *Writer { return &Writer{out: out, limit: limit} }

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	kept := w.fit(p)
	if w.dropped += int64(len(p) - len(kept)); w.dropped > maxDropped {
		return 0, syscall.EPIPE
	}
	if w.limit.Fail {
		w.held.Write(kept)
	} else if len(kept) > 0 {
		if n, err := w.out.Write(kept); err != nil {
			return n, err
		}
	}
	return len(p), nil
}

func (w *Writer) fit(p []byte) []byte {
	if room := w.limit.MaxBytes - w.bytes; w.limit.MaxBytes > 0 && int64(len(p)) > room {
		p = p[:room]
	}
	for end := 0; w.limit.MaxLines > 0; w.lines++ {
		if w.lines == w.limit.MaxLines {
			p = p[:end]
			break
		}
		i := bytes.IndexByte(p[end:], '\n')
		if i < 0 {
			break
		}
		end += i + 1
	}
	w.bytes += int64(len(p))
	return p
}

// Finish reports on stderr, under the given name, if output was cut, and returns the
// status to end with.
func (w *Writer) Finish(name string, status int, stderr io.Writer) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	size := fmt.Sprintf("%d bytes", w.limit.MaxBytes)
	if w.limit.MaxLines > 0 && w.lines == w.limit.MaxLines {
		size = fmt.Sprintf("%d lines", w.limit.MaxLines)
	}
	switch {
	case w.dropped > 0 && w.limit.Fail:
		fmt.Fprintf(stderr, "%s: output is over the limit of %s\n", name, size)
		return 1
	case w.dropped > 0:
		fmt.Fprintf(stderr, "%s: output truncated at %s\n", name, size)
	default:
		if _, err := w.held.WriteTo(w.out); err != nil {
			return max(status, 1)
		}
	}
	return status
}
