package approval

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Attach says that somebody is there to answer, so that calls are held until detach is called.
// When the last one leaves, the calls that wait are refused as pending.
func (q *Queue) Attach() (detach func()) {
	change := func(by int) {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.attached += by
		q.hosts.away = q.hosts.away && by < 0
		q.announce()
	}
	change(1)
	return sync.OnceFunc(func() { change(-1) })
}

// attended reports whether calls are held, and returns a channel that closes when that may change.
func (q *Queue) attended() (bool, <-chan struct{}) {
	decides := q.Handlers.decides()
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.opts.Wait > 0 || q.attached > 0 || decides, q.changed
}

// Approve returns nil if the call may go ahead, and may hold it until that is known.
func (q *Queue) Approve(ctx context.Context, questions []policy.Question, about chain.Subject) *policy.Refusal {
	attended, _ := q.attended()
	r, e, err := q.enqueue(questions, about, attended && !about.NoHold)
	switch {
	case err != nil:
		refusal := questions[0].Refusal(policy.Denied)
		refusal.Reason += ": " + err.Error()
		return refusal
	case e != nil:
		r = q.leave(e, about, q.wait(ctx, e, about))
	}
	if r.UpdatedInput != "" && about.Revise == nil {
		r.Outcome, r.Note = Deny, "use this instead: "+r.UpdatedInput
	} else if r.UpdatedInput != "" {
		about.Revise(r.UpdatedInput)
	}
	return r.refusal()
}

// Why a call stops waiting.
type ending uint8

const (
	answered  ending = iota
	silence          // the time ran out
	postponed        // it cannot wait longer, or nobody is left to answer
	cancelled        // its caller is gone
)

// holdOf returns how long a call is held, and what it is if nobody answers by then.
func (q *Queue) holdOf(about chain.Subject) (time.Duration, ending) {
	switch limit := q.timeout(); {
	case about.IsHost:
		return cmp.Or(q.opts.Wait, hostHold), postponed
	case about.MaxHold > 0 && about.MaxHold < limit:
		return about.MaxHold, postponed
	case about.Late != nil:
		return limit, postponed
	default:
		return limit, silence
	}
}

// Foresee implements [chain.Foreseer].
func (q *Queue) Foresee(questions []policy.Question, about chain.Subject) chain.Prospect {
	attended, _ := q.attended()
	q.mu.Lock()
	defer q.mu.Unlock()
	open, answer := q.grants.cover(questions, about)
	if e := q.match(fingerprintOf(open, about), about.Process); e != nil && e.unused {
		answer = e.Answer
	}
	switch {
	case answer.Outcome == Allow:
		return chain.Allowed
	case answer.Outcome == Deny:
		return chain.Rejected
	case attended && !about.NoHold:
		return chain.Held
	}
	return chain.Unheld
}

func (q *Queue) wait(ctx context.Context, e *entry, about chain.Subject) ending {
	limit, atLimit := q.holdOf(about)
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		attended, changed := q.attended()
		if !attended {
			return postponed
		}
		select {
		case <-e.answered.Done():
			return answered
		case <-timer.C:
			return atLimit
		case <-ctx.Done():
			return cancelled
		case <-changed:
		}
	}
}

// leave takes a call off its request, and returns the request as it stands for that call.
func (q *Queue) leave(e *entry, about chain.Subject, why ending) Request {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e.waiting--; e.Outcome != Pending {
		return e.Request
	}
	if e.waiting == 0 {
		e.process, e.Deadline = "", time.Time{}
		q.announce()
	}
	switch {
	case why == silence:
		q.resolve(e, Answer{Outcome: Deny, Scope: Once, Note: "nobody answered in " + q.timeout().String()})
	case why == postponed:
		e.reported, e.late = true, about.Late
		q.hosts.away = q.hosts.away || e.IsHost
	case e.waiting == 0 && !e.reported:
		q.dropWhere(func(other *entry) bool { return other == e })
	}
	return e.Request
}

func (q *Queue) consultHandlers(answered context.Context, r Request) {
	ctx, cancel := context.WithTimeout(answered, q.timeout())
	defer cancel()
	answer, decides := q.Handlers.consult(ctx, r)
	if decides && ctx.Err() == nil {
		_, _ = q.Record(r.ID, answer) // somebody else may have been first
	}
}
