package approval

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Record answers a pending request. An answer for the session also settles the others that it covers. If
// the answer cannot be saved as it asks, the request stays pending.
func (q *Queue) Record(id string, answer Answer) (Request, error) {
	if err := answer.check(); err != nil {
		return Request{}, err
	}
	answer.Scope = cmp.Or(answer.Scope, Once)
	enforce, saved, err := q.save(id, answer)
	if err != nil {
		return Request{}, err
	}
	r, late, err := q.record(id, answer, saved)
	if err == nil && q.opts.Recorder != nil {
		q.opts.Recorder.Record(policy.Event{
			Time: time.Now(), SessionID: r.SessionID, Caller: r.Caller, Action: "ask",
			Resource: r.Tool + " " + r.Resource, Answer: string(r.Outcome) + " " + string(r.Scope),
		})
	}
	for _, tell := range late {
		err = errors.Join(err, tell(answer.Outcome == Allow))
	}
	if failure := enforce(); failure != nil && err == nil {
		err = fmt.Errorf("the answer was taken and saved, but the rule is not yet in force: %w", failure)
	}
	return r, err
}

func (q *Queue) save(id string, answer Answer) (enforce func() error, rules []string, err error) {
	r, known := q.Get(id)
	switch {
	case !answer.Save || !known || r.Outcome != Pending:
		return func() error { return nil }, nil, nil
	case q.opts.Saver == nil:
		return nil, nil, fmt.Errorf("%w: this workspace has no file to save it in", ErrBadAnswer)
	}
	if rules, err = q.opts.Saver.Rules(r, answer.Outcome); err != nil {
		return nil, nil, err
	}
	enforce, err = q.opts.Saver.Save(r, answer.Outcome)
	return enforce, rules, err
}

// record returns those who are to hear of the answer, since their calls have not waited for it.
func (q *Queue) record(id string, answer Answer, saved []string) (r Request, late []func(bool) error, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.find(id)
	switch {
	case e == nil:
		return Request{}, nil, ErrNotFound
	case e.Outcome != Pending:
		return e.Request, nil, ErrAnswered
	case e.IsHost && answer.UpdatedInput == "":
		answer.Scope = Session
	}
	settle := func(e *entry, answer Answer) {
		if e.late != nil && e.waiting == 0 {
			late = append(late, e.late)
		}
		e.late = nil
		q.resolve(e, answer)
	}
	q.hosts.away, e.Rules = false, saved
	e.unused = answer.Scope == Once && e.waiting == 0 && e.late == nil
	settle(e, answer)
	q.grants.remember(e.Request, e.process)
	for _, other := range q.entries {
		if other.Outcome == Pending && answer.Scope == Session {
			about := chain.Subject{SessionID: other.SessionID, Tool: other.Tool}
			if _, standing := q.grants.cover(other.Questions, about); standing.Outcome != Pending {
				settle(other, standing)
			}
		}
	}
	return e.Request, late, nil
}
