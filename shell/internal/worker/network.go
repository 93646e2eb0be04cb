package worker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

var _ command.Network = (*admission)(nil)

func (a *admission) MaxBody() int64 { return a.session.MaxBody }

// Send has the parent send the request. What the server answers comes back unread.
func (a *admission) Send(req *http.Request, how command.Connection) (httpreply.Source, command.Contact, error) {
	r := &reply{line: a.line, ctx: req.Context(), id: a.session.tickets.Add(1), body: req.Body}
	a.line.lent.Store(r.id, &loan{inputs: map[int]io.Reader{0: req.Body}})
	address := *req.URL
	address.User, address.RawQuery, address.Fragment = nil, "", ""

	var result wire.FetchResult
	ticket, err := a.ticket()
	if err == nil {
		err = a.line.call(r.ctx, wire.OpFetch, &wire.Fetch{
			Ticket: ticket, ID: r.id, Method: req.Method, URL: address.String(), Query: req.URL.RawQuery, Host: req.Host,
			Header: req.Header, Length: req.ContentLength, Connection: how,
		}, &result)
	}
	r.socket = result.Reply
	if err = cmp.Or(err, result.Failure.Err()); err != nil {
		r.release()
		return nil, result.Contact, cmp.Or(context.Cause(r.ctx), err)
	}
	r.unwatch = context.AfterFunc(r.ctx, func() { r.socket.Close() })
	return r, result.Contact, nil
}

// A reply is a transfer that is open in the parent.
type reply struct {
	line    *line
	ctx     context.Context
	id      uint32
	body    io.Closer
	socket  *os.File
	unwatch func() bool
	drained atomic.Bool
	ended   sync.Once
	result  error
}

func (r *reply) Read(p []byte) (int, error) {
	n, err := r.socket.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(r.ctx), err)
		r.drained.Store(errors.Is(err, io.EOF))
	}
	return n, err
}

func (r *reply) End(cause error) error {
	r.ended.Do(func() {
		r.unwatch()
		var failure wire.Failure
		end := &wire.FetchEnd{ID: r.id, Drained: r.drained.Load(), Cause: wire.FailureOf(cause).Kind}
		err := r.line.call(r.line.ctx, wire.OpFetchEnd, end, &failure)
		r.result = cmp.Or(err, failure.Err())
		r.release()
	})
	return r.result
}

func (r *reply) release() {
	r.line.lent.Delete(r.id)
	r.body.Close()
	r.socket.Close()
}
