package keep

import (
	"path"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// Reviews records what a run does to the changes that await review in one mount.
type Reviews struct {
	k      *Keeper
	prefix string
	// noted has the last epoch in which each path was. It is guarded by k.mu.
	noted map[string]int
}

// Reviews returns the recorder for the mount at a path of the workspace.
func (k *Keeper) Reviews(prefix string) *Reviews { return &Reviews{k, prefix, map[string]int{}} }

// Changing precedes each change to what awaits review at a path.
func (r *Reviews) Changing(name string, at merge.PendingAt) {
	r.k.mu.Lock()
	isNoted := r.noted[name] == r.k.epoch
	r.noted[name] = r.k.epoch
	r.k.mu.Unlock()
	if !isNoted {
		r.note(name, at, 0)
	}
}

// Closing follows the last change.
func (r *Reviews) Closing(at merge.PendingAt) {
	for name := range r.noted {
		r.note(name, at, flagLeft)
	}
}

func (r *Reviews) note(name string, at merge.PendingAt, flags int64) {
	k, outer := r.k, path.Join(r.prefix, name)
	pending, err := at(name)
	if !k.lock() {
		return
	}
	defer k.mu.Unlock()
	var e *entry
	if pending.Differs {
		flags |= flagPending
		e, err = k.entryAhead(pending.File, pending.File != nil && pending.File.Size <= merge.MaxPending)
	}
	if err == nil {
		found := e.record(kindFound)
		found.x, found.y = found.x|flags, int64(pending.Over)
		k.fact(found, reviewMark+outer)
		_, err = k.flush()
	}
	if err != nil {
		k.lose(outer)
	}
}

// A Reviewed is what a run did to the change that awaits review at a path.
type Reviewed struct {
	Before, Left merge.Pending
	// Unended is set if the run has not said what it left.
	Unended bool
}

// Reviewed returns those of the time after a moment, by the workspace's paths.
func (l *Log) Reviewed(since time.Time) map[string]Reviewed {
	all := map[string]Reviewed{}
	for marked, steps := range l.steps {
		name, isReviewed := strings.CutPrefix(marked, reviewMark)
		if !isReviewed {
			continue
		}
		for _, s := range steps {
			pending := merge.Pending{Differs: s.x&flagPending != 0, File: l.fileOf(s.record), Over: uint64(s.y)}
			switch met, isMet := all[name]; {
			case s.x&flagLeft == 0 && !isMet && Span{After: since}.began(s.time):
				all[name] = Reviewed{Before: pending, Unended: true}
			case s.x&flagLeft == 0 || !isMet:
			case merge.SamePending(met.Before, pending):
				delete(all, name)
			default:
				all[name] = Reviewed{Before: met.Before, Left: pending}
			}
		}
	}
	return all
}
