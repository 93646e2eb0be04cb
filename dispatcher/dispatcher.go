package dispatcher

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A Dispatcher stands in front of one table of mounts, for any number of sessions.
type Dispatcher struct {
	layout   atomic.Pointer[layout]
	recorder policy.Recorder
	started  time.Time

	waive sync.RWMutex

	mu     sync.Mutex
	caches []*cache // replaced, never changed in place
	drafts map[*draft]struct{}
	// bypasses is replaced too.
	bypasses []Bypass
}

// New returns a dispatcher that tells recorder, unless it is nil, of every refusal and change.
func New(table *mounttable.Table, recorder policy.Recorder) *Dispatcher {
	d := &Dispatcher{recorder: recorder, started: time.Now(), drafts: map[*draft]struct{}{}}
	l := &layout{table, map[*mounts.Mount]*volume{}}
	for i, m := range table.Mounts() {
		l.volumes[m] = newVolume(m, uint64(i+1)<<48)
	}
	d.layout.Store(l)
	return d
}

// A Session is who makes a view's calls, and what judges them.
type Session struct {
	ID string
	// State is handed to hooks.
	State policy.Session
	// Policy may be nil, to restrict nothing beyond the mounts' modes.
	Policy *inforce.Slot
	// Modes lowers the mode of mounts, by prefix, further than the policy does.
	Modes map[string]mounts.Mode
}

// A View is the workspace as one session sees it. It is an afero.Fs whose paths are
// those of the workspace; a relative one starts at its root.
type View struct {
	d       *Dispatcher
	session *Session
	ctx     context.Context
	caller  policy.Caller
	// policy judges the call under way. Unless pinned is set, each call starts with [View.current].
	policy *inforce.Policy
	pinned bool

	// cache is set on the view of a kernel mount, which has followed links itself.
	cache  *cache
	drafts *drafts
	// quiet is set on the read-only view that skips hooks, asks and the record.
	quiet bool
}

// View returns the workspace as the session sees it.
func (d *Dispatcher) View(s Session) *View {
	if s.Policy == nil {
		s.Policy = inforce.NewSlot(inforce.Policy{})
	}
	return &View{d: d, session: &s, policy: s.Policy.Load(), ctx: context.Background(), caller: policy.Caller{Door: policy.DoorGo}}
}

// As returns the same view for another caller. Hooks and asks give up when ctx ends.
func (v *View) As(ctx context.Context, caller policy.Caller) *View {
	other := *v
	other.ctx, other.caller, other.policy = ctx, caller, v.Policy()
	return &other
}

// Quiet returns the view that hooks get. It is read-only, keeps the hides and the path
// rules, consults no hook, asks nobody and records nothing.
func (v *View) Quiet() *View {
	other := *v
	other.quiet = true
	return &other
}

// Scope returns what every hook is told of this session and caller.
func (v *View) Scope() policy.Scope {
	files := v.Quiet()
	files.cache, files.drafts, files.pinned = nil, nil, false
	return policy.Scope{SessionID: v.session.ID, Caller: v.namedCaller(), Session: v.session.State, VFS: files}
}

// Session returns the session that the view was made for.
func (v *View) Session() Session { return *v.session }

// Policy returns the policy that a call made now would meet.
func (v *View) Policy() *inforce.Policy {
	if v.pinned {
		return v.policy
	}
	return v.session.Policy.Load()
}

// Under returns a view that keeps to one policy, for a judgement that takes several calls. It must
// not outlast that judgement, and neither must a file that it opens.
func (v *View) Under(p *inforce.Policy) *View {
	other := *v
	other.policy, other.pinned = p, true
	return &other
}

// current returns the view on which to make one call, all of it under the policy now in force.
func (v *View) current() *View {
	p := v.Policy()
	if p == v.policy {
		return v
	}
	other := *v
	other.policy = p
	return &other
}

func (v *View) mountMode(m *mounts.Mount) mounts.Mode {
	return min(m.Mode, cmp.Or(v.policy.Modes[m.Prefix], m.Mode), cmp.Or(v.session.Modes[m.Prefix], m.Mode))
}

// policies returns the chain that judges this view's calls.
func (v *View) policies() *chain.Chain {
	if v.quiet {
		return nil
	}
	return v.policy.Hooks
}

func (v *View) hooked(call policy.Call) bool {
	_, taken := v.policies().Taker(call)
	return taken
}
