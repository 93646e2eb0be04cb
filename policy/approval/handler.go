package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A Handler answers a request, or returns the zero Answer to leave it to others. ctx ends when
// the request is answered elsewhere or its time runs out.
type Handler func(ctx context.Context, r Request) (Answer, error)

// A Composite is a set of named handlers, which may change at any time. The zero value is empty.
type Composite struct {
	mu      sync.Mutex
	members []member
}

type member struct {
	name    string
	handle  Handler
	decides bool
}

// AddDecider adds a handler whose answer counts, in place of any with that name.
func (c *Composite) AddDecider(name string, h Handler) { c.add(member{name, h, true}) }

// AddObserver adds a handler that is only told, in place of any with that name. Nobody waits for it.
func (c *Composite) AddObserver(name string, h Handler) { c.add(member{name, h, false}) }

func (c *Composite) add(m member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.members, func(other member) bool { return other.name == m.name }); i >= 0 {
		c.members[i] = m
	} else {
		c.members = append(c.members, m)
	}
}

// Remove removes a handler, and reports whether there was one with that name.
func (c *Composite) Remove(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.members)
	c.members = slices.DeleteFunc(c.members, func(m member) bool { return m.name == name })
	return len(c.members) < before
}

// Len returns the number of handlers.
func (c *Composite) Len() int { return len(c.snapshot()) }

func (c *Composite) snapshot() []member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.members)
}

func (c *Composite) decides() bool {
	return slices.ContainsFunc(c.snapshot(), func(m member) bool { return m.decides })
}

// Handle is a [Handler] that calls all of c's at once. Of the deciders that answer, the one that
// was added first wins. If none answers, that is a Deny.
func (c *Composite) Handle(ctx context.Context, r Request) (Answer, error) {
	answer, _ := c.consult(ctx, r)
	return answer, nil
}

type reply struct {
	answer Answer
	err    error
}

func (c *Composite) consult(ctx context.Context, r Request) (answer Answer, anyDecides bool) {
	members := c.snapshot()
	replies := make([]chan reply, len(members))
	for i, m := range members {
		replies[i] = make(chan reply, 1)
		go m.call(ctx, r, replies[i])
	}

	answer = Answer{Outcome: Deny, Scope: Once, Note: "no handler answered"}
	for i, m := range members {
		if !m.decides {
			continue
		}
		anyDecides = true
		select {
		case got := <-replies[i]:
			if got.err != nil {
				answer.Note = fmt.Sprintf("the handler %s failed: %v", m.name, got.err)
			} else if got.answer != (Answer{}) {
				return got.answer, true
			}
		case <-ctx.Done():
			return answer, true
		}
	}
	return answer, anyDecides
}

func (m member) call(ctx context.Context, r Request, replies chan<- reply) {
	got := reply{err: errors.New("it ended without an answer")}
	defer func() {
		if cause := recover(); cause != nil {
			got.err = fmt.Errorf("panic: %v", cause)
		}
		replies <- got
	}()
	if !m.decides { // an observer hears of a request however soon it is answered
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), defaultTimeout)
		defer cancel()
	}
	got.answer, got.err = m.handle(ctx, r)
	if got.err == nil && got.answer != (Answer{}) {
		got.err = got.answer.check()
	}
}
