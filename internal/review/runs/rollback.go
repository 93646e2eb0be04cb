package runs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/keep"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// A Rollback says what to take back of a run.
type Rollback struct {
	// Since is zero for all of it. To is the ID of that checkpoint.
	Since time.Time
	To    string
	// Paths are the host's. If there are any, only what is at or beneath one is restored.
	Paths []string
	// Force restores a file that is in conflict too.
	Force bool
	// Command is what the rollback's own run is listed as.
	Command  []string
	Progress staging.Progress
	// Reviews is asked only if the run has changed what awaits review. HostPath, if set, translates its paths.
	Reviews  staging.Desk
	HostPath func(name string) string
}

// RolledBack is what came of one.
type RolledBack struct {
	// Run is the rollback's own, or nil if it changed nothing.
	Run *Run
	// Lost has the files whose old content was not kept.
	Lost []string
	// Reviewed has those at which something else awaits review now, or nothing.
	Reviewed []string
	// Applied has the review paths whose changes have reached the host since, and stay.
	Applied []string
}

// A plan is a rollback's work in one directory.
type plan struct {
	*root
	outcomes   merge.Outcomes
	landing    *staging.Landing
	changed    []string
	unrecorded []Path
}

// isUnrecorded reports whether the run itself may have changed a file again, past the log.
func (each *plan) isUnrecorded(name string) bool {
	return slices.ContainsFunc(each.unrecorded, func(dir Path) bool { return posix.Holds(string(dir), path.Join(each.path, path.Dir(name))) })
}

func (s Store) landingDir(root string) string {
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(s.Dir, "landing", fmt.Sprintf("%x", sum[:8]))
}

// Recover ends a rollback in a directory that was cut short.
func (s Store) Recover(dir *disk.FS) error {
	return staging.RecoverLanding(dir, s.landingDir(dir.Root()))
}

// RollBack changes nothing if there is a conflict, and then the error is a [*staging.ConflictError].
func (s Store) RollBack(ctx context.Context, p *Past, opts Rollback) (done RolledBack, err error) {
	touched, reviewed, err := p.choose(opts)
	if err != nil {
		return done, err
	}
	reviews, err := planReviews(ctx, reviewed, opts)
	if err != nil {
		return done, err
	}
	var plans []*plan
	for _, r := range p.roots {
		if r.files == nil {
			continue
		}
		landing, err := staging.OpenLanding(r.files, s.landingDir(r.path))
		if err != nil {
			return done, err
		}
		defer landing.Close()
		plans = append(plans, &plan{root: r, outcomes: merge.Outcomes{}, landing: landing, unrecorded: p.Unrecorded})
	}
	if err := p.undo(plans, touched, opts); err != nil {
		return done, err
	}
	conflicts := reviews.conflicts
	done.Lost, done.Reviewed, done.Applied = reviews.lost, reviews.files(), reviews.applied
	for _, each := range plans {
		if err := p.settleGit(each, opts); err != nil {
			return done, err
		}
		each.followMoves(opts.Force)
		done.Lost = append(done.Lost, each.settleFiles(opts.Force)...)
		if err := each.outcomes.Complete(each.files); err != nil {
			return done, err
		}
		var disputed []string
		if each.changed, disputed, err = each.landing.Plan(each.outcomes); err != nil {
			return done, err
		}
		if len(disputed) == 0 {
			disputed = each.checkoutsLeft(cmp.Or(opts.Since, p.Started))
		}
		for _, name := range disputed {
			if o := each.outcomes[name]; !opts.Force || o != nil && o.Conflict {
				conflicts = append(conflicts, path.Join(each.path, name))
			}
		}
	}
	if len(conflicts) > 0 {
		return RolledBack{}, &staging.ConflictError{Paths: conflicts}
	}
	done.Run, err = s.land(ctx, plans, reviews, opts)
	return done, err
}

// choose returns the files and the review paths that are to be taken back.
func (p *Past) choose(opts Rollback) (touched []string, reviewed map[string]keep.Reviewed, err error) {
	unmet := slices.Clone(opts.Paths)
	isSpared := func(name string) bool {
		holds := func(dir string) bool { return posix.Holds(dir, name) }
		unmet = slices.DeleteFunc(unmet, holds)
		return len(opts.Paths) > 0 && !slices.ContainsFunc(opts.Paths, holds)
	}
	touched, reviewed = slices.DeleteFunc(p.log.Touched(keep.Span{After: opts.Since}), isSpared), p.log.Reviewed(opts.Since)
	maps.DeleteFunc(reviewed, func(name string, _ keep.Reviewed) bool {
		if opts.HostPath != nil {
			name = opts.HostPath(name)
		}
		return isSpared(name)
	})
	if len(unmet) > 0 {
		err = fmt.Errorf(`run %s changed nothing at %s: "mirage-mount report %[1]s" lists what it did, and --run names another`, p.ID, unmet[0])
	}
	return touched, reviewed, err
}

func (p *Past) undo(plans []*plan, touched []string, opts Rollback) error {
	revisited := p.revisited()
	for _, name := range touched {
		r, inner := p.locate(name)
		i := slices.IndexFunc(plans, func(each *plan) bool { return each.root == r })
		if i < 0 {
			return fmt.Errorf("the directory %s has gone: bring it back, or name the paths to restore", cmp.Or(r.path, path.Dir(name)))
		}
		if dir, _ := r.layout.Locate(inner); dir != "" && len(opts.Paths) > 0 {
			if git := path.Join(r.path, dir); !slices.ContainsFunc(opts.Paths, func(named string) bool { return posix.Holds(named, git) }) {
				return fmt.Errorf("a part of %s would leave a broken repository: name it whole, or not at all", git)
			}
		}
		o, err := p.log.Undo(name, inner, r.layout, opts.Since, revisited)
		if err != nil {
			return err
		} else if o != nil {
			plans[i].outcomes[inner] = o
		}
	}
	return nil
}

// settleFiles returns those that cannot be restored. The others get the present time, so that make sees them as changed.
func (each *plan) settleFiles(force bool) (lost []string) {
	now := time.Now()
	for _, name := range slices.Sorted(maps.Keys(each.outcomes)) {
		o := each.outcomes[name]
		if o.Conflict && force {
			o.Result, o.Conflict = o.Theirs, false
		} else if o.Conflict && each.isUnrecorded(name) {
			o.Result, o.Conflict = o.Ours, false
		}
		if o.Result == o.Ours || o.Result == nil {
			continue
		}
		if !o.Result.IsKnown() {
			lost, o.Result = append(lost, path.Join(each.path, name)), o.Ours
			continue
		}
		restored := *o.Result
		if _, inGit := each.layout.Locate(name); inGit == "" || restored.Mtime.IsZero() {
			restored.Mtime = now
		}
		restored.Atime, o.Result = now, &restored
	}
	return lost
}

// land records a run of its own first, so that it can be taken back in turn.
func (s Store) land(ctx context.Context, plans []*plan, reviews *reviewPlan, opts Rollback) (*Run, error) {
	if len(reviews.wanted) == 0 && !slices.ContainsFunc(plans, func(each *plan) bool { return len(each.changed) > 0 }) {
		return nil, nil
	}
	s.Limits.Runs = max(s.Limits.Runs, 1)
	own := s.Begin(opts.Command, false, func() []Refusal { return nil })
	own.run.WentBackTo = opts.To
	reviews.foresee(own.keeper.Reviews("/"))
	if err := own.foresee(plans); err != nil {
		return nil, errors.Join(fmt.Errorf("nothing was changed, since the present files could not be kept: %w", err), own.abandon())
	}
	for i, each := range plans {
		if err := each.landing.Land(opts.Progress); err != nil && i == 0 {
			return nil, errors.Join(err, own.abandon())
		} else if err != nil {
			run, endErr := own.End(1)
			return run, errors.Join(fmt.Errorf("in %s: %w", each.path, err), endErr)
		}
	}
	if err := reviews.carryOut(context.WithoutCancel(ctx)); err != nil {
		run, endErr := own.End(1)
		return run, errors.Join(fmt.Errorf("the files are restored, but what the run left for review is still there: %w", err), endErr)
	}
	return own.End(0)
}

func (r *Recording) foresee(plans []*plan) error {
	for _, each := range plans {
		files := r.Over(each.files)
		for _, name := range each.changed {
			var next *merge.File
			if o := each.outcomes[name]; o != nil {
				next = o.Result
			}
			if err := files.Foresee(name, next); err != nil {
				return err
			}
		}
	}
	return r.keeper.Sync()
}
