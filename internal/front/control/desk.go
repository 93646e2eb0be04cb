package control

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// findEvery is how soon a desk attends a process that has just started.
const findEvery = 200 * time.Millisecond

// A Desk gathers the asks of every process that Find returns, as they come and go.
type Desk struct {
	Find func() ([]*Client, error)

	mu      sync.Mutex
	pending map[string]attended // by socket
}

type attended struct {
	client   *Client
	requests []approval.Request
}

// Attend has calls held, and reports the pending requests at each change, until ctx ends.
func (d *Desk) Attend(ctx context.Context, report func([]approval.Request)) error {
	ctx, cancel := context.WithCancel(ctx)
	var streams sync.WaitGroup
	defer streams.Wait()
	defer cancel()
	for {
		clients, err := d.Find()
		if err != nil {
			return err
		}
		for _, c := range clients {
			if !d.adopt(c) {
				continue
			}
			streams.Go(func() {
				_ = c.Attend(ctx, func(requests []approval.Request) { d.update(c, requests, report) }) // it ends with its process
				d.update(c, nil, report)
			})
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(findEvery):
		}
	}
}

func (d *Desk) adopt(c *Client) (isNew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.pending[c.path]; known {
		return false
	}
	if d.pending == nil {
		d.pending = map[string]attended{}
	}
	d.pending[c.path] = attended{client: c}
	return true
}

// update takes nil for a process that is gone. It reports under the lock, to keep the order.
func (d *Desk) update(c *Client, requests []approval.Request, report func([]approval.Request)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending[c.path] = (attended{c, requests}); requests == nil {
		delete(d.pending, c.path)
	}
	var all []approval.Request
	for a := range maps.Values(d.pending) {
		all = append(all, a.requests...)
	}
	slices.SortFunc(all, func(a, b approval.Request) int { return a.Created.Compare(b.Created) })
	report(all)
}

func (d *Desk) owner(id string) (*Client, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.pending {
		if slices.ContainsFunc(a.requests, func(r approval.Request) bool { return r.ID == id }) {
			return a.client, nil
		}
	}
	return nil, approval.ErrNotFound
}

// Present tells each process that a key was pressed.
func (d *Desk) Present(ctx context.Context) {
	clients, _ := d.Find() // Attend reports it
	for _, c := range clients {
		_, _ = Call[bool, struct{}](ctx, c, http.MethodPost, "/live/presence", nil)
	}
}

// Ask returns one request, with the content of its files.
func (d *Desk) Ask(ctx context.Context, id string) (approval.Request, error) {
	c, err := d.owner(id)
	if err != nil {
		return approval.Request{}, err
	}
	return c.Ask(ctx, id)
}

// Answer answers a request.
func (d *Desk) Answer(ctx context.Context, id string, answer approval.Answer) (approval.Request, error) {
	c, err := d.owner(id)
	if err != nil {
		return approval.Request{}, err
	}
	return c.Answer(ctx, id, answer)
}
