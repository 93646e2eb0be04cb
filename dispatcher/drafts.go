package dispatcher

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/sqlitefile"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/pathrule"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A program on a mount saves a file in many calls, none of which shows the change. So where a person is
// there to be asked, its writes go to a draft that only that mount shows, and the ask is about the result.
const (
	maxDraft  = 64 << 20
	maxDrafts = 16
	// draftDevice is that of the files which only a draft has.
	draftDevice = 1 << 47

	// A writer whose save was refused cannot go on with it for refusalTime, nor begin it again for retryTime:
	// many try another way at once.
	refusalTime, retryTime = time.Minute, 2 * time.Second
)

// drafts holds those of one mount. A nil one has none, and starts none.
type drafts struct {
	kernel Kernel
	// used is set from the first draft on.
	used atomic.Bool

	mu      sync.Mutex
	byPath  map[string]*draft
	refused map[string]refusedSave
	// numbers has the number that a file had as a draft, by the one that it got when it landed.
	numbers map[posix.FileID]posix.FileID
}

type refusedSave struct {
	process string
	err     error
	when    time.Time
}

// WithDrafts returns a view, to be attached, whose writes under an ask rule are kept aside until they can be shown whole.
func (v *View) WithDrafts() *View {
	other := *v
	other.drafts = &drafts{byPath: map[string]*draft{}, refused: map[string]refusedSave{}, numbers: map[posix.FileID]posix.FileID{}}
	return &other
}

func (s *drafts) inUse() bool { return s != nil && s.used.Load() }

// cover makes a target what its draft is, if it has one.
func (s *drafts) cover(t *target) {
	if !s.inUse() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renumber(&t.attr)
	if t.draft = s.byPath[t.path]; t.draft != nil {
		t.exists, t.attr = true, t.draft.attr()
	}
}

// Preconditions: s.mu is held.
func (s *drafts) renumber(attr *mounts.Attr) {
	if shown, ok := s.numbers[attr.ID()]; ok {
		attr.Dev, attr.Ino = shown.Dev, shown.Ino
	}
}

func (s *drafts) matching(wanted func(*draft) bool) (list []*draft) {
	if !s.inUse() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.byPath {
		if wanted(d) {
			list = append(list, d)
		}
	}
	return list
}

// newIn returns the entries of a directory that only a draft has.
func (s *drafts) newIn(dir string) (names []string) {
	for _, d := range s.matching(func(d *draft) bool { return !d.existed && path.Dir(d.path) == dir }) {
		names = append(names, path.Base(d.path))
	}
	return names
}

// refusalOf returns the error that still stands for the caller's changes to a path, if one does.
func (v *View) refusalOf(name string, kind policy.Call) error {
	s := v.drafts
	if !s.inUse() {
		return nil
	}
	s.mu.Lock()
	r, ok := s.refused[name]
	s.mu.Unlock()
	if !ok || r.process != v.cache.Process(v.caller.PID) {
		return nil
	}
	if since := time.Since(r.when); since < retryTime || kind == policy.CallWrite && since < refusalTime {
		return r.err
	}
	s.noteOutcome(name, "", nil)
	return nil
}

func (s *drafts) noteOutcome(name, process string, err error) {
	s.used.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.refused, func(other string, r refusedSave) bool { return other == name || time.Since(r.when) > refusalTime })
	if err != nil {
		s.refused[name] = refusedSave{process, err, time.Now()}
	}
}

// wouldHold reports whether a change to t is one to draft: a person would be asked, and can be.
func (v *View) wouldHold(t *target, asks []*rules.PathRule, temporary bool) bool {
	if v.drafts == nil || v.cache == nil || v.quiet || len(asks) == 0 || t.vol == nil || t.Waived || t.attr.Size >= maxDraft {
		return false
	}
	if _, isSide := sqlitefile.DatabaseOf(t.path); isSide { // it must change in step with its database
		return false
	}
	about := v.subject(call{kind: policy.CallWrite, at: *t, write: true}, policy.PreVFS)
	prospect := v.policies().Foresee(questionsOf(asks), about)
	return prospect == chain.Held || prospect == chain.Unheld && temporary
}

func questionsOf(asks []*rules.PathRule) (questions []policy.Question) {
	for _, rule := range asks {
		questions = append(questions, pathrule.Question(rule))
	}
	return questions
}

var temporaryName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[^a-z])te?mp([^a-z]|$)|^\.?tmp|^sed\w{6}$|~$|\.(new|part|sw.|\d{6,})$|^\.goutputstream-`)
})

// looksTemporary is true of the names under which programs write a file before they rename it.
func looksTemporary(name string) bool { return temporaryName().MatchString(path.Base(name)) }

// settleAround has the drafts that a change would meet asked about first.
func (v *View) settleAround(c *call) error {
	for _, d := range v.drafts.matching(func(d *draft) bool {
		return d != c.draft && (posix.Holds(c.at.path, d.path) || c.to != nil && posix.Holds(c.to.path, d.path))
	}) {
		if err := v.await(c, d); err != nil {
			return err
		}
	}
	return nil
}

// await holds a call until a draft has landed or gone.
func (v *View) await(c *call, d *draft) error {
	ctx := v.ctx
	if c.changesNames() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, maxDirectoryHold)
		defer cancel()
	}
	if !d.settle(ctx) {
		return v.refuse(c, syscall.EACCES, "an earlier change to "+d.path+" still awaits its answer")
	}
	return nil
}

// HasDrafts reports whether [View.SettleDrafts] has anything to do.
func (v *View) HasDrafts() bool {
	v.d.mu.Lock()
	defer v.d.mu.Unlock()
	return len(v.d.drafts) > 0
}

// SettleDrafts asks at once about all that programs on a mount have written under an ask rule. It returns when
// each change has landed or is refused, or ctx ends.
func (v *View) SettleDrafts(ctx context.Context) {
	v.d.mu.Lock()
	all := slices.Collect(maps.Keys(v.d.drafts))
	v.d.mu.Unlock()
	var settling sync.WaitGroup
	for _, d := range all {
		settling.Go(func() {
			if d.settle(ctx) {
				<-d.gone
			}
		})
	}
	settling.Wait()
}
