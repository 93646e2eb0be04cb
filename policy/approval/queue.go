package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	// defaultTimeout is how long a call is held unless [Options] says otherwise.
	defaultTimeout = 5 * time.Minute

	// maxPending holds for the asks about hosts and for the others, each by themselves.
	maxPending  = 256
	maxAnswered = 1000
	// A request that nobody waits for or answers is dropped, and so is an answer that is not used.
	shelfLife = time.Hour
)

// The errors of [Queue.Enqueue] and [Queue.Record].
var (
	ErrFull      = fmt.Errorf("%d asks are already waiting", maxPending)
	ErrNotFound  = errors.New("there is no such ask")
	ErrAnswered  = errors.New("the ask is already answered")
	ErrBadAnswer = errors.New("bad answer")
)

// Options tunes a [Queue].
type Options struct {
	// Wait, if not zero, holds every ask for so long, whether or not anybody is attached.
	Wait time.Duration
	// Recorder, if set, is told of each answer.
	Recorder policy.Recorder
	// Saver is nil if answers cannot be saved.
	Saver Saver
}

// A Saver turns answers into rules.
type Saver interface {
	// Rules spells out the rules that would give an outcome to such calls.
	Rules(Request, Outcome) ([]string, error)
	// Save writes them. Its result puts them in force, and is called once the request is answered.
	Save(Request, Outcome) (enforce func() error, err error)
}

// A Queue keeps the requests of a workspace. It is safe for concurrent use.
type Queue struct {
	// Handlers are told of each new request. While one of them decides, calls are held.
	Handlers Composite

	opts Options

	mu       sync.Mutex
	entries  []*entry // oldest first
	grants   grants
	attached int
	changed  chan struct{}
	hosts    hostAsks
}

var _ interface {
	chain.Approver
	chain.Foreseer
} = (*Queue)(nil)

// An entry is a request and the calls that wait for it.
type entry struct {
	Request
	fingerprint fingerprint
	// process is the one whose call waits, on a FUSE mount.
	process string
	waiting int
	// reported is set once a caller was told the id, and may come back for the answer. unused is
	// set while an answer for once awaits that retry.
	reported, unused bool
	touched          time.Time
	// late is that of the last call that was told to come back.
	late func(allowed bool) error
	// answered ends when the request is answered or dropped.
	answered context.Context
	settle   context.CancelFunc
}

// NewQueue returns an empty queue.
func NewQueue(opts Options) *Queue { return &Queue{opts: opts, changed: make(chan struct{})} }

func (q *Queue) timeout() time.Duration { return cmp.Or(q.opts.Wait, defaultTimeout) }

// Enqueue adds a request without waiting for it, and returns it. If an identical one is pending,
// that one is returned. If standing answers cover it, it comes back answered and with no id.
func (q *Queue) Enqueue(questions []policy.Question, about chain.Subject) (Request, error) {
	if len(questions) == 0 {
		return Request{}, errors.New("a request needs a question")
	}
	r, _, err := q.enqueue(questions, about, false)
	return r, err
}

// enqueue returns an entry to wait for only if hold is set and the request is pending.
func (q *Queue) enqueue(questions []policy.Question, about chain.Subject, hold bool) (Request, *entry, error) {
	r, e, err := q.join(questions, about, hold, nil)
	if !errors.Is(err, errNew) {
		return r, e, err
	}
	// Working out the changes reads files, so it is done for a new request only, and unlocked.
	fresh := newRequest(questions, about)
	if about.Changes != nil {
		fresh.Changes = about.Changes()
	}
	if q.opts.Saver != nil {
		fresh.Rules, _ = q.opts.Saver.Rules(fresh, Allow) // not every ask can be saved
	}
	return q.join(questions, about, hold, &fresh)
}

var errNew = errors.New("no request matches")

func (q *Queue) join(questions []policy.Question, about chain.Subject, hold bool, fresh *Request) (Request, *entry, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.prune()
	open, standing := q.grants.apply(questions, about)
	if standing.Outcome != Pending {
		r := newRequest(questions, about)
		r.Answer = standing
		return r, nil, nil
	}

	e := q.match(fingerprintOf(open, about), about.Process)
	switch {
	case e != nil && e.unused:
		e.unused = false
		q.grants.remember(e.Request, about.Process)
		return e.Request, nil, nil
	case e != nil:
	case q.count(func(e *entry) bool { return e.Outcome == Pending && e.IsHost == about.IsHost }) >= maxPending:
		return Request{}, nil, ErrFull
	case fresh == nil:
		return Request{}, nil, errNew
	default:
		e = &entry{Request: newRequest(open, about), fingerprint: fingerprintOf(open, about)}
		e.ID, e.Changes, e.Rules = newID(), fresh.Changes, fresh.Rules
		e.answered, e.settle = context.WithCancel(context.Background())
		q.entries = append(q.entries, e)
		defer func() { go q.consultHandlers(e.answered, e.Request) }()
	}

	defer q.announce()
	if e.touched = time.Now(); !hold || about.IsHost && !q.holdsHost(e) {
		e.reported, e.late = true, about.Late
		return e.Request, nil, nil
	}
	if e.waiting++; e.waiting == 1 {
		e.process, e.Caller = about.Process, about.Caller
		limit, _ := q.holdOf(about)
		e.Deadline = e.touched.Add(limit)
	}
	return e.Request, e, nil
}

// match finds the request that a call belongs to. One that another process waits for is that
// process's own.
func (q *Queue) match(want fingerprint, process string) *entry {
	for _, e := range q.entries {
		if e.fingerprint == want && (e.unused || e.Outcome == Pending && (e.waiting == 0 || e.process == process)) {
			return e
		}
	}
	return nil
}

func (q *Queue) count(counts func(*entry) bool) (n int) {
	for _, e := range q.entries {
		if counts(e) {
			n++
		}
	}
	return n
}

func (q *Queue) prune() {
	excess := q.count(func(e *entry) bool { return e.Outcome != Pending }) - maxAnswered
	q.dropWhere(func(e *entry) bool {
		if e.Outcome != Pending && excess > 0 {
			excess--
			return true
		}
		return e.waiting == 0 && time.Since(e.touched) > shelfLife
	})
}

func (q *Queue) dropWhere(unwanted func(*entry) bool) {
	before := len(q.entries)
	q.entries = slices.DeleteFunc(q.entries, func(e *entry) bool {
		if !unwanted(e) {
			return false
		}
		if e.Outcome == Pending {
			e.Answer = Answer{Outcome: Deny, Note: "the ask was withdrawn"}
			e.settle()
		}
		return true
	})
	if len(q.entries) != before {
		q.announce()
	}
}

func (q *Queue) resolve(e *entry, answer Answer) {
	e.Answer, e.Changes, e.Deadline, e.touched = answer, nil, time.Time{}, time.Now()
	e.settle()
	q.announce()
}

func (q *Queue) find(id string) *entry {
	if i := slices.IndexFunc(q.entries, func(e *entry) bool { return e.ID == id }); i >= 0 {
		return q.entries[i]
	}
	return nil
}

// Get returns a request, answered or not.
func (q *Queue) Get(id string) (Request, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.find(id); e != nil {
		return e.Request, true
	}
	return Request{}, false
}

// Pending returns the requests that await an answer, oldest first.
func (q *Queue) Pending() []Request {
	return slices.DeleteFunc(q.All(), func(r Request) bool { return r.Outcome != Pending })
}

// All returns the pending requests and those answered lately, oldest first.
func (q *Queue) All() []Request {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.prune()
	all := make([]Request, len(q.entries))
	for i, e := range q.entries {
		all[i] = e.Request
	}
	return all
}

// Standing returns the answer that holds for a tool under a rule in a session, if one does.
func (q *Queue) Standing(session, tool string, question policy.Question) (Answer, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	answer, ok := q.grants.standing[coverageOf(session, tool, question)]
	return answer, ok
}

// ClearStanding takes back what [Queue.Standing] returns, and reports whether there was any.
func (q *Queue) ClearStanding(session, tool string, question policy.Question) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	key := coverageOf(session, tool, question)
	_, ok := q.grants.standing[key]
	delete(q.grants.standing, key)
	return ok
}

// ClearSession forgets a session's requests and answers. Its calls that wait are refused.
func (q *Queue) ClearSession(session string) { q.clear(func(id string) bool { return id == session }) }

// Clear forgets every request and answer. The calls that wait are refused.
func (q *Queue) Clear() { q.clear(func(string) bool { return true }) }

func (q *Queue) clear(ofSession func(string) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dropWhere(func(e *entry) bool { return ofSession(e.SessionID) })
	q.grants.clear(ofSession)
}

// Changed returns a channel that is closed at the next change to the queue.
func (q *Queue) Changed() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.changed
}

func (q *Queue) announce() {
	close(q.changed)
	q.changed = make(chan struct{})
}
