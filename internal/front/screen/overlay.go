package screen

import (
	"context"
	"slices"

	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// A Lender lends a terminal that another program is using, for as long as use runs.
type Lender func(use func(Options) error) error

// Overlay has the queue's calls held until stop is called, and brings the screen up whenever one is
// that the person has not yet seen. If the terminal cannot be had, calls are no longer held.
func Overlay(queue *approval.Queue, lend Lender) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	detach, ended := queue.Attach(), make(chan error, 1)
	go func() {
		defer detach()
		ended <- localDesk{queue}.interrupt(ctx, lend)
	}()
	return func() error {
		cancel()
		return <-ended
	}
}

// A localDesk has the requests of a queue for which a call waits. Only those are worth an interruption.
type localDesk struct{ queue *approval.Queue }

func (d localDesk) interrupt(ctx context.Context, lend Lender) (err error) {
	var seen []approval.Request
	isNew := func(r approval.Request) bool {
		return !slices.ContainsFunc(seen, func(old approval.Request) bool { return old.ID == r.ID })
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = d.Attend(ctx, func(held []approval.Request) { // it cannot fail
		if !slices.ContainsFunc(held, isNew) {
			return
		}
		err = lend(func(opts Options) error {
			opts.Overlay = true
			return Approve(ctx, showing{d, &seen}, opts)
		})
		if err != nil {
			cancel()
		}
	})
	return err
}

// showing is a desk that notes what it last put on the screen.
type showing struct {
	localDesk
	seen *[]approval.Request
}

func (s showing) Attend(ctx context.Context, pending func([]approval.Request)) error {
	return s.localDesk.Attend(ctx, func(held []approval.Request) {
		*s.seen = held
		if pending(held); len(held) == 0 {
			<-ctx.Done() // the screen is closing, and would not show the next
		}
	})
}

func (d localDesk) Attend(ctx context.Context, pending func([]approval.Request)) error {
	for ctx.Err() == nil {
		changed := d.queue.Changed()
		pending(slices.DeleteFunc(d.queue.Pending(), func(r approval.Request) bool { return r.Deadline.IsZero() }))
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func (d localDesk) Ask(_ context.Context, id string) (approval.Request, error) {
	r, ok := d.queue.Get(id)
	if !ok {
		return r, approval.ErrNotFound
	}
	return r, nil
}

func (d localDesk) Answer(_ context.Context, id string, answer approval.Answer) (approval.Request, error) {
	return d.queue.Record(id, answer)
}

func (d localDesk) Present(context.Context) { d.queue.Present() }
