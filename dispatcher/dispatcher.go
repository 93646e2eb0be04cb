package dispatcher

import (
	"context"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A Dispatcher stands in front of one table of mounts, for any number of sessions.
type Dispatcher struct {
	table    *mounttable.Table
	volumes  map[*mounts.Mount]*volume
	recorder policy.Recorder
	started  time.Time

	waive sync.RWMutex

	mu     sync.Mutex
	caches []*cache // replaced, never changed in place
}

// New returns a dispatcher that tells recorder, unless it is nil, of every refusal and change.
func New(table *mounttable.Table, recorder policy.Recorder) *Dispatcher {
	d := &Dispatcher{table: table, volumes: map[*mounts.Mount]*volume{}, recorder: recorder, started: time.Now()}
	for i, m := range table.Mounts() {
		d.volumes[m] = newVolume(m, i)
	}
	return d
}

// A Session is the policy under which a view's calls are judged. The zero value restricts
// nothing beyond the mounts' modes.
type Session struct {
	ID string
	// State is handed to hooks.
	State    policy.Session
	Rules    *ruleset.Set
	Policies *chain.Chain
	// Modes lowers the mode of mounts, by prefix.
	Modes map[string]mounts.Mode
}

// A View is the workspace as one session sees it. It is an afero.Fs whose paths are
// those of the workspace; a relative one starts at its root.
type View struct {
	d       *Dispatcher
	session *Session
	ctx     context.Context
	caller  policy.Caller

	// cache is set on the view of a kernel mount, which has followed links itself.
	cache *cache
	// quiet is set on the read-only view that skips hooks, asks and the record.
	quiet bool
}

// View returns the workspace as the session sees it.
func (d *Dispatcher) View(s Session) *View {
	return &View{d: d, session: &s, ctx: context.Background(), caller: policy.Caller{Door: policy.DoorGo}}
}

// As returns the same view for another caller. Hooks and asks give up when ctx ends.
func (v *View) As(ctx context.Context, caller policy.Caller) *View {
	other := *v
	other.ctx, other.caller = ctx, caller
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
	files.cache = nil
	return policy.Scope{SessionID: v.session.ID, Caller: v.namedCaller(), Session: v.session.State, VFS: files}
}

// Session returns the policy that the view was made with.
func (v *View) Session() Session { return *v.session }

func (v *View) mountMode(m *mounts.Mount) mounts.Mode {
	if lowered, ok := v.session.Modes[m.Prefix]; ok {
		return min(m.Mode, lowered)
	}
	return m.Mode
}

// policies returns the chain that judges this view's calls.
func (v *View) policies() *chain.Chain {
	if v.quiet {
		return nil
	}
	return v.session.Policies
}

func (v *View) hooked(call policy.Call) bool {
	_, taken := v.policies().Taker(call)
	return taken
}
