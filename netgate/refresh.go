package netgate

import (
	"context"
	"net/http"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// refreshTimeout bounds a request for new tokens, which goes on if its client leaves: the old ones may be void already.
const refreshTimeout = time.Minute

// A refresher sends the requests of an opened connection, but for those that renew an agent's login.
type refresher struct {
	*pool
	swap *standin.Swap
}

func (r refresher) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.swap == nil || req.Method != http.MethodPost {
		return r.pool.RoundTrip(req)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), refreshTimeout)
	defer cancel()
	resp, err := r.swap.Refresh(req, func(out *http.Request) (*http.Response, error) {
		return newPool(ctx, r.gate, false).RoundTrip(out.WithContext(ctx))
	})
	if resp != nil || err != nil {
		return resp, err
	}
	return r.pool.RoundTrip(req)
}
