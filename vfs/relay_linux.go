package vfs

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/vfs/internal/replay"
)

// The kernel tells a mount's watchers only of calls that are made through it. So each of the host's
// changes is repeated there, as a call that we recognise and do not carry out.

// maxEvents is how many may wait, as for inotify itself.
const maxEvents = 1 << 14

// restFactor is how many times longer than a search for watchers the events wait after one that has found none.
const restFactor = 20

// An event is one of the host's, with the node that its name had.
type event struct {
	detail.Event
	at  link
	old *node
}

// A relay passes the host's events on to the mount's watchers.
type relay struct {
	fs *filesystem
	// act is the call that is being repeated, if one is.
	act atomic.Pointer[act]
	// starting is set while the replayer is being started.
	starting atomic.Bool

	mu sync.Mutex
	// root is nil until the mount can be reached, and after its end.
	root    func() (replay.Root, error)
	process *replay.Process
	queue   []event
	running bool
	// own counts the requests that are changing a name. The kernel tells of those itself.
	own map[link]int

	// Only the running goroutine uses these. unclosed has the files whose close is yet to be passed on.
	unclosed  map[link]struct{}
	watchedAt time.Time
}

func newRelay(f *filesystem) *relay {
	return &relay{fs: f, own: map[link]int{}, unclosed: map[link]struct{}{}}
}

func (r *relay) start(root func() (replay.Root, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.root = root
}

func (r *relay) close() {
	r.start(nil)
	r.endProcess()
}

func (r *relay) endProcess() {
	r.mu.Lock()
	process := r.process
	r.process = nil
	r.mu.Unlock()
	if process != nil {
		process.Close()
	}
}

// claim marks links as a request's own, until the notices of its change have been taken in.
func (r *relay) claim(links []link, delta int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, at := range links {
		if r.own[at] += delta; r.own[at] == 0 {
			delete(r.own, at)
		}
	}
}

// noteOwnChange records what a request has made of a file, so that its echo can be told from news.
func (n *node) noteOwnChange(now stamp) { n.ownChange.Store(&now) }

func (r *relay) add(at link, what detail.Event) {
	e := event{what, at, r.fs.tree.child(at)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.root == nil || what.Op == 0 || at.name == "" || r.own[at] > 0 || len(r.queue) >= maxEvents {
		return
	}
	if r.queue = append(r.queue, e); !r.running {
		r.running = true
		time.AfterFunc(gatherTime, r.run)
	}
}

func (r *relay) run() {
	r.mu.Lock()
	events := r.queue
	r.queue = nil
	r.mu.Unlock()

	pause := r.pass(r.plan(events))

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running = len(r.queue) > 0 || pause > gatherTime; r.running {
		time.AfterFunc(pause, r.run)
	}
}

// pass makes the calls, unless nobody is watching. It returns how long the next events are to wait.
func (r *relay) pass(acts []*act) time.Duration {
	if len(acts) == 0 {
		return gatherTime
	}
	if start := time.Now(); !r.mayBeWatched() {
		return min(max(gatherTime, restFactor*time.Since(start)), time.Second)
	}
	r.fs.stale.catchUp()
	for _, a := range acts {
		if err := r.perform(a); err != nil {
			r.endProcess() // the next events get another
			break
		}
	}
	return gatherTime
}

// mayBeWatched is false if no process of a sandbox can be watching. The host has too many to look at.
func (r *relay) mayBeWatched() bool {
	if !r.fs.sandboxed || time.Since(r.watchedAt) < time.Second {
		return true
	}
	if !r.fs.processes.anyWatches() {
		return false
	}
	r.watchedAt = time.Now()
	return true
}

// plan returns the calls that tell of some events, as far as the files now bear them out.
func (r *relay) plan(events []event) (acts []*act) {
	type key struct {
		at link
		op detail.Op
	}
	last := map[key]int{}
	for i, e := range events {
		last[key{e.at, e.Op}] = i
	}
	for i := 0; i < len(events); i++ {
		switch e := events[i]; e.Op {
		case detail.MovedAway, detail.Removed:
			if i+1 < len(events) && e.Op == detail.MovedAway && events[i+1].Event == (detail.Event{Op: detail.MovedHere, IsDir: e.IsDir, Move: e.Move}) {
				i++
				acts = append(acts, r.planMove(e, events[i])...)
			} else {
				acts = append(acts, r.planRemoval(e)...)
			}
		case detail.Created, detail.MovedHere:
			acts = append(acts, r.planArrival(e)...)
		case detail.Written, detail.Touched, detail.Closed:
			if last[key{e.at, e.Op}] == i {
				acts = append(acts, r.planChange(e, last[key{e.at, detail.Closed}] > i)...)
			}
		}
	}
	return acts
}

func (r *relay) look(at link) (dispatcher.Entry, error) {
	return r.fs.quiet.Lookup(r.fs.tree.path(at.parent, at.name))
}

// wasVisible keeps a hidden name from being given away by its end.
func (r *relay) wasVisible(e event) bool {
	if e.old != nil {
		return true
	}
	name := r.fs.tree.path(e.at.parent, e.at.name)
	if e.IsDir {
		name += "/"
	}
	_, decision, err := r.fs.quiet.Rule(name, false)
	return err == nil && decision.Hidden == nil
}

func (r *relay) planRemoval(e event) []*act {
	_, err := r.look(e.at)
	if !r.wasVisible(e) || e.IsDir && !errors.Is(err, fs.ErrNotExist) { // its name would be taken from those in the new one
		return nil
	}
	return []*act{{op: detail.Removed, subject: e}}
}

func (r *relay) planArrival(e event) (acts []*act) {
	if _, err := r.look(e.at); err != nil {
		return nil
	}
	if e.Op == detail.MovedHere && e.old != nil {
		acts = r.planRemoval(e)
	}
	if e.Op == detail.Created && !e.IsDir {
		r.expectClose(e.at)
	}
	return append(acts, &act{op: detail.Created, subject: e})
}

func (r *relay) planMove(from, to event) []*act {
	_, err := r.look(to.at)
	if err != nil || !r.wasVisible(from) {
		return slices.Concat(r.planRemoval(from), r.planArrival(to))
	}
	if len(r.planRemoval(from)) == 0 {
		return r.planArrival(to)
	}
	return []*act{{op: detail.MovedHere, subject: to, from: from}}
}

// planChange leaves a write to the close, if one follows, which raises both events.
func (r *relay) planChange(e event, closeFollows bool) []*act {
	if _, expected := r.unclosed[e.at]; e.Op == detail.Closed && !expected {
		return nil
	}
	now, err := r.look(e.at)
	if err != nil {
		delete(r.unclosed, e.at)
		return nil
	}
	op := e.Op
	switch {
	case op == detail.Closed:
		// A file that is open for writing cannot be executed, and nobody may be watching.
		delete(r.unclosed, e.at)
		if isExecutable(now.Attr.Mode) && !r.fs.sandboxed {
			op = detail.Written
		}
	case r.isEcho(e, stampOf(now.Attr)):
		return nil
	case op == detail.Written:
		if r.expectClose(e.at); closeFollows {
			return nil
		}
	}
	return []*act{{op: op, subject: e}}
}

func (r *relay) expectClose(at link) {
	if len(r.unclosed) >= maxEvents {
		clear(r.unclosed)
	}
	r.unclosed[at] = struct{}{}
}

func (r *relay) isEcho(e event, now stamp) bool {
	n := r.fs.tree.child(e.at)
	if n == nil {
		return false
	}
	// A request that is changing it records that before it stops.
	if n.changing.Load() > 0 {
		return true
	}
	own := n.ownChange.Load()
	if own == nil {
		return false
	}
	if e.Op == detail.Written { // a rename may have come since
		return own.size == now.size && own.mtime == now.mtime || own.ctime > now.ctime
	}
	return own.ctime >= now.ctime
}

// perform fails only if there is no process to make the call.
func (r *relay) perform(a *act) error {
	call := replay.Call{Event: detail.Event{Op: a.op, IsDir: a.subject.IsDir}, Path: r.pathOf(a.subject.at)}
	if a.op == detail.MovedHere {
		call.From = r.pathOf(a.from.at)
	}
	if call.Path == "" || a.op == detail.MovedHere && call.From == "" {
		return nil
	}
	process, err := r.replayer()
	if err != nil {
		return err
	}
	// The kernel must ask us about the name that goes, and not take it from a file that has it now.
	for _, e := range []event{a.from, a.subject} {
		if e.Op != 0 && !e.IsDir && a.takesName(e.at) && r.fs.tree.child(e.at) != nil {
			await(r.fs.stale.dropEntry(e.at))
		}
	}
	if !r.fs.sandboxed { // in which a process from outside has no id
		a.pid = uint32(process.PID())
	}
	r.act.Store(a)
	defer r.act.Store(nil) // no request of the call is left, since not even a killed process abandons one
	return process.Make(call)
}

// outwait returns once an act is over, or after the limit.
func (r *relay) outwait(a *act, limit time.Duration) {
	waitWhile(func() bool { return r.act.Load() == a }, limit)
}

// outwaitStart follows a change to a file. A process that is being started has it open for writing too, and the host could not execute it.
func (r *relay) outwaitStart() { waitWhile(r.starting.Load, longPatience) }

func waitWhile(lasts func() bool, limit time.Duration) {
	for start := time.Now(); lasts() && time.Since(start) < limit; {
		time.Sleep(recheckPause)
	}
}

func (r *relay) pathOf(at link) string {
	inner, _ := posix.Within(r.fs.tree.rootPath, r.fs.tree.path(at.parent, at.name))
	return inner
}

// replayer starts the process at its first use.
func (r *relay) replayer() (*replay.Process, error) {
	r.mu.Lock()
	process, locate := r.process, r.root
	r.mu.Unlock()
	if process != nil {
		return process, nil
	}
	if locate == nil {
		return nil, fs.ErrClosed
	}
	root, err := locate()
	if err != nil {
		return nil, err
	}
	defer root.Dir.Close()
	r.starting.Store(true)
	defer r.starting.Store(false)
	if process, err = replay.Start(root); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.root == nil {
		process.Close()
		return nil, fs.ErrClosed
	}
	r.process = process
	return process, nil
}
