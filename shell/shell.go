package shell

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

const (
	maxIdleWorkers = 4
	maxIdleTime    = 30 * time.Second
	// While the process has more workers than this, none is kept idle. A server has many shells.
	maxKeptWorkers = 96
)

var liveWorkers atomic.Int64

// ErrClosed is the error of a line whose shell has been closed.
var ErrClosed = errors.New("the shell is closed")

// Options configures a [Shell].
type Options struct {
	Limits Limits
	// Recorder, if not nil, is told of every refused line, command and variable write.
	Recorder policy.Recorder
}

// A Shell serves the sessions of one workspace. It starts a worker for each line that runs,
// and keeps a few for a short while to serve the next. It is safe for concurrent use.
type Shell struct {
	limits   Limits
	recorder policy.Recorder

	mu      sync.Mutex
	closed  bool
	workers map[*process]bool
	idle    []*process // the longest idle first
}

// New returns a shell, which starts no process until a line runs.
func New(opts Options) (*Shell, error) {
	limits, err := opts.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	return &Shell{limits: limits, recorder: opts.Recorder, workers: map[*process]bool{}}, nil
}

// Close ends the lines that are running, and waits for every worker to be gone.
func (sh *Shell) Close() error {
	sh.mu.Lock()
	sh.closed = true
	workers := slices.Collect(maps.Keys(sh.workers))
	sh.mu.Unlock()
	for _, p := range workers {
		if r := p.line.Load(); r != nil {
			r.stop(ErrClosed)
		}
		p.Kill()
	}
	for _, p := range workers {
		<-p.reaped
	}
	return nil
}

// A process is one worker.
type process struct {
	*worker.Process
	conn *wire.Conn
	line atomic.Pointer[run]
	// holds is the state of which the worker has a copy.
	holds  *state
	expiry *time.Timer

	// reaped is closed when the worker is gone, for the reason in death.
	reaped chan struct{}
	death  worker.Death
}

// acquire returns a worker, if possible the one that already holds the state.
func (sh *Shell) acquire(want *state) (*process, error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.closed {
		return nil, ErrClosed
	}
	if len(sh.idle) > 0 {
		i := max(0, slices.IndexFunc(sh.idle, func(p *process) bool { return p.holds == want }))
		p := sh.idle[i]
		sh.idle = slices.Delete(sh.idle, i, i+1)
		p.expiry.Stop()
		return p, nil
	}
	started, err := worker.Start(sh.limits.Memory)
	if err != nil {
		return nil, err
	}
	p := &process{Process: started, conn: wire.NewConn(started.Socket), reaped: make(chan struct{})}
	p.expiry = time.AfterFunc(maxIdleTime, func() { sh.retire(p) })
	p.expiry.Stop()
	sh.workers[p] = true
	liveWorkers.Add(1)
	go sh.serve(p)
	return p, nil
}

func (sh *Shell) release(p *process) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if !sh.workers[p] {
		return
	}
	p.expiry.Reset(maxIdleTime)
	sh.idle = append(sh.idle, p)
	if len(sh.idle) > maxIdleWorkers || liveWorkers.Load() > maxKeptWorkers {
		sh.idle[0].Kill()
		sh.idle = slices.Delete(sh.idle, 0, 1)
	}
}

// retire ends a worker if it is still idle.
func (sh *Shell) retire(p *process) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if i := slices.Index(sh.idle, p); i >= 0 {
		sh.idle = slices.Delete(sh.idle, i, i+1)
		p.Kill()
	}
}

// serve answers a worker until it ends or breaks the protocol.
func (sh *Shell) serve(p *process) {
	err := p.conn.Serve(func(f wire.Frame) (*wire.Task, error) {
		if r := p.line.Load(); r != nil {
			return r.handle(f)
		}
		return nil, wire.ErrMalformed
	}, false)
	sh.retire(p)
	p.Kill()
	if p.death = p.Wait(); errors.Is(err, wire.ErrMalformed) {
		p.death.Cause = err.Error()
	}

	sh.mu.Lock()
	defer sh.mu.Unlock()
	p.expiry.Stop()
	delete(sh.workers, p)
	liveWorkers.Add(-1)
	sh.idle = slices.DeleteFunc(sh.idle, func(other *process) bool { return other == p })
	close(p.reaped)
}
