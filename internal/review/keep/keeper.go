package keep

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

const (
	// pause is how long a run must leave the files alone to get a checkpoint.
	pause = 500 * time.Millisecond
	// tick is how often the stamps of the files that are being written are logged.
	tick = 200 * time.Millisecond
	// maxLost bounds the paths that are named as not kept.
	maxLost = 1000
	// maxBuffer is the size up to which a buffer is used again.
	maxBuffer = 4 << 20
)

// Options describes the history of one run.
type Options struct {
	// Begin is called at the first change, and returns the run's directory.
	Begin func() (dir string, err error)
	// MaxSize is the most bytes that the run may keep.
	MaxSize int64
	// Grown follows each further sixteenth of MaxSize. No lock is held.
	Grown func()
}

// A Keeper writes the history of one run. It touches no file before the first change.
type Keeper struct {
	opts Options

	mu sync.Mutex
	// log is nil before the first change, and if it could not be made.
	log           *os.File
	dir           string
	begun, closed bool
	size          int64
	// facts and change are the records of the next two frames.
	facts, change, out []byte
	// small holds the file that was last read.
	small []byte
	// logged is the time of the last frame, and changed that of the last change.
	logged, changed int64

	paths  map[string]*entry
	inodes map[posix.FileID]*entry
	// unsealed has the files that were written since their stamps were logged.
	unsealed map[*entry]struct{}
	bodies   uint32
	// epoch counts the checkpoints, from 1.
	epoch int
	lost  map[string]struct{}
	space space

	timer   *time.Timer
	ticking sync.WaitGroup
}

// New returns a keeper.
func New(opts Options) *Keeper { return &Keeper{opts: opts, epoch: 1} }

// lock starts a change. Unless it reports false, when the change is not to be recorded, the caller unlocks.
func (k *Keeper) lock() bool {
	k.mu.Lock()
	if k.closed {
		k.mu.Unlock()
		return false
	}
	if !k.begun {
		k.begun, k.lost, k.unsealed = true, map[string]struct{}{}, map[*entry]struct{}{}
		k.paths, k.inodes = map[string]*entry{}, map[posix.FileID]*entry{}
	}
	if k.log == nil {
		_ = k.open() // each change is then named as not kept, and the next one tries again
	}
	return true
}

func (k *Keeper) open() (err error) {
	if k.dir, err = k.opts.Begin(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(k.dir, blobDir), 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(k.dir, logName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err := log.WriteString(logHeader); err != nil {
		return errors.Join(err, log.Close())
	}
	k.log, k.size = log, int64(len(logHeader))
	return nil
}

func (k *Keeper) fact(r record, data string)   { k.facts = appendRecord(k.facts, r, data) }
func (k *Keeper) intend(r record, data string) { k.change = appendRecord(k.change, r, data) }

var errNoLog = errors.New("the log could not be made")

// flush logs what is waiting, and returns where the change starts.
func (k *Keeper) flush() (start int64, err error) {
	k.logged = max(time.Now().UnixNano(), k.logged+1)
	out := appendFrame(k.out[:0], k.logged, false, k.facts)
	start = k.size + int64(len(out))
	out = appendFrame(out, k.logged, true, k.change)
	if k.facts, k.change, k.out = k.facts[:0], k.change[:0], out; cap(out) > maxBuffer {
		k.facts, k.change, k.out = nil, nil, nil
	}
	switch {
	case len(out) == 0:
		return start, nil
	case k.log == nil || k.used()+int64(len(out)) > k.opts.MaxSize:
		err = errNoLog
	default:
		_, err = k.log.WriteAt(out, k.size)
	}
	if err == nil {
		k.size += int64(len(out))
		return start, nil
	}
	// What we know may not be in the log. Each path is met anew, and its change looks like the host's.
	k.cut(k.size)
	for _, e := range k.paths {
		e.names = nil
	}
	clear(k.paths)
	maps.DeleteFunc(k.inodes, func(_ posix.FileID, e *entry) bool { return !e.moved })
	return k.size, err
}

// cut drops the end of the log.
func (k *Keeper) cut(size int64) {
	if k.log != nil {
		k.size = size
		_ = k.log.Truncate(size) // the next frame overwrites it
	}
}

// carryOut logs the change, and makes it. It reports whether both worked, so that the caller is to remember it.
func (k *Keeper) carryOut(name string, do func() error) (recorded bool, err error) {
	start, logErr := k.flush()
	if err := do(); err != nil {
		k.cut(start)
		return false, err
	}
	if logErr != nil {
		k.lose(name)
	}
	k.noteChange()
	return logErr == nil, nil
}

func (k *Keeper) lose(name string) {
	if _, known := k.lost[name]; !known && len(k.lost) < maxLost {
		k.lost[name] = struct{}{}
		k.fact(record{kind: kindLost}, name)
	}
}

func (k *Keeper) noteChange() {
	if k.changed = k.logged; k.timer == nil && !k.closed {
		k.ticking.Add(1)
		k.timer = time.AfterFunc(tick, k.onTick)
	}
}

func (k *Keeper) onTick() {
	defer k.ticking.Done()
	k.mu.Lock()
	writing := k.seal()
	paused := !writing && !k.closed && time.Since(time.Unix(0, k.changed)) >= pause
	if k.timer = nil; paused {
		k.checkpoint()
	} else if !k.closed {
		k.ticking.Add(1)
		k.timer = time.AfterFunc(tick, k.onTick)
	}
	_, _ = k.flush() // the next change is named
	grown := k.hasGrown()
	k.mu.Unlock()
	if grown && k.opts.Grown != nil {
		k.opts.Grown()
	}
}

// seal logs the stamps of the files that were written, and reports whether one still is.
func (k *Keeper) seal() (writing bool) {
	for e := range k.unsealed {
		if e.writers == 0 {
			k.stamp(e)
			delete(k.unsealed, e)
		}
	}
	return len(k.unsealed) > 0
}

func (k *Keeper) checkpoint() {
	k.fact(record{kind: kindCheckpoint}, "")
	k.epoch++
}

// Sync makes what is kept so far outlast a power cut.
func (k *Keeper) Sync() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.log == nil {
		return errNoLog
	}
	if _, err := k.flush(); err != nil {
		return err
	}
	if err := backend.FlushFilesystem(k.dir); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return k.log.Sync()
}

// Lost returns the paths whose changes could not be kept.
func (k *Keeper) Lost() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(maps.Keys(k.lost))
}

// Size returns the bytes that are kept.
func (k *Keeper) Size() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.used()
}

// Close ends the history. Later changes go ahead unrecorded.
func (k *Keeper) Close() error {
	k.mu.Lock()
	wasClosed := k.closed
	if k.closed = true; k.timer != nil && k.timer.Stop() {
		k.ticking.Done()
	}
	k.mu.Unlock()
	k.ticking.Wait()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.log == nil || wasClosed {
		return nil
	}
	k.seal()
	k.fact(record{kind: kindEnd}, "")
	_, _ = k.flush() // without it, the run reads as one that was killed
	return k.log.Close()
}
