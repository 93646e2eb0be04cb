package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	rotateAt   = 16 << 20
	flushAfter = 50 * time.Millisecond
	// maxPending is how many events may wait before a caller has to write them itself.
	maxPending = 1024
)

// A Log records events. While none is waiting it holds no file, timer or goroutine.
type Log struct {
	dir      string
	rotateAt int64

	// writing keeps batches in order, and guards lost and err. It is taken before mu.
	writing sync.Mutex
	lost    int
	err     error

	mu      sync.Mutex
	pending []policy.Event
	timer   *time.Timer // set while events wait
}

var _ policy.Recorder = (*Log)(nil)

// New returns the log in dir, which is made at the first write.
func New(dir string) *Log { return &Log{dir: dir, rotateAt: rotateAt} }

// Record queues an event. It reaches the file within a moment.
func (l *Log) Record(event policy.Event) {
	l.mu.Lock()
	l.pending = append(l.pending, event)
	full := len(l.pending) >= maxPending
	if l.timer == nil {
		l.timer = time.AfterFunc(flushAfter, l.Flush)
	}
	l.mu.Unlock()
	if full {
		l.Flush()
	}
}

// Flush writes the events that are waiting. [Log.Close] reports a failure.
func (l *Log) Flush() {
	l.writing.Lock()
	defer l.writing.Unlock()
	events := l.take()
	if len(events) == 0 {
		return
	}
	if err := l.write(events); err != nil {
		l.lost, l.err = l.lost+len(events), err
	}
}

// Close flushes, and reports whether any event could not be written.
func (l *Log) Close() error {
	l.Flush()
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.err != nil {
		return fmt.Errorf("the audit log lacks up to %d events: %w", l.lost, l.err)
	}
	return nil
}

func (l *Log) take() []policy.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	events := l.pending
	l.pending, l.timer = nil, nil
	return events
}

func (l *Log) write(events []policy.Event) error {
	var lines []byte
	for _, event := range events {
		line, err := Entry{Version, event}.Line()
		if err != nil {
			return err
		}
		lines = append(lines, line...)
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.Open(l.dir, filelock.Exclusive)
	if err != nil {
		return err
	}
	defer func() { _ = filelock.Release(lock) }() // nothing was written to it
	info, err := os.Stat(fileName(l.dir, 0))
	if err == nil && info.Size() >= l.rotateAt {
		if err := l.rotate(); err != nil {
			return err
		}
	}
	return appendLines(fileName(l.dir, 0), lines)
}

func (l *Log) rotate() error {
	for age := rotatedFiles; age > 0; age-- {
		err := os.Rename(fileName(l.dir, age-1), fileName(l.dir, age))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func appendLines(name string, lines []byte) error {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if endsMidLine(file) {
		lines = append([]byte{'\n'}, lines...)
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

// endsMidLine reports whether a full disk or a crash cut the last write short.
func endsMidLine(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}
