package assembly

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
	"github.com/mirage-mount/mirage-mount/internal/review/border"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const reviewsDir = "reviews"

// reviews is what serves a workspace's review paths.
type reviews struct {
	guard  *border.Guard
	layers []*aside.FS
	// staged has the mounts that are staged whole, as they were before. What earlier runs kept aside there is
	// not shown inside, but can be applied.
	staged []mounts.Mount
}

func (r *reviews) Close() error {
	var errs []error
	for _, layer := range r.layers {
		errs = append(errs, layer.Close())
	}
	return errors.Join(append(errs, r.guard.Close())...)
}

func (t *tree) newGuard(brief bool) *border.Guard {
	opts := border.Options{
		Home: t.settings.Home, StateDir: filepath.Join(t.settings.Dirs.State, "branches"), Unsearched: preset.DependencyDirs(), Brief: brief,
	}
	if !t.settings.WholeTree {
		opts.Project = t.windows.All()[0].root
	}
	opts.Unjudged = []string{t.settings.Dirs.State, t.settings.Dirs.Runtime}
	opts.InLane = func(name string) bool { return t.lanes.Around(name) != "" }
	opts.HasStandIns = t.git.HasStandIns
	return border.New(opts)
}

// keepAside puts the layer for review paths over each mount so far whose changes would reach the host.
func (t *tree) keepAside(opts Options) error {
	if direct := t.settings.File.Direct; opts.Stage && !opts.forDesk && len(direct) > 0 {
		return config.Errorf(direct[0].Source, "writes to a direct directory cannot be staged: drop direct, or --stage")
	}
	t.reviews.guard = t.newGuard(opts.OneCall)
	for i, m := range t.list {
		if j := slices.IndexFunc(t.reviews.staged, func(staged mounts.Mount) bool { return staged.Prefix == m.Prefix }); j >= 0 {
			t.addReviews(t.reviews.staged[j], t.stageDir(reviewsDir, t.reviews.staged[j]), t.holdsOwnFiles(m.Prefix))
		} else if outlasts(m) {
			t.list[i].FS = t.addReviews(m, t.stageDir(reviewsDir, m), t.holdsOwnFiles(m.Prefix))
		}
	}
	if opts.Stage {
		t.addUnmountedReviews()
	}
	return nil
}

func (t *tree) addReviews(m mounts.Mount, dir string, isOwn bool) *aside.FS {
	root, _ := hostRoot(m.FS)
	_, layers, _ := t.settings.Layers("") // the first session reports it
	isReview := func(rule rules.PathRule) bool { return rule.Effect == rules.Review }
	hasRules := slices.ContainsFunc(layers, func(l config.Layer) bool { return slices.ContainsFunc(l.Paths, isReview) })
	protect := t.settings.HasPreset(preset.Protect)
	care := border.Care{Searched: isOwn && (protect || hasRules), Git: isOwn && protect}
	layer := aside.New(m.FS, dir, t.reviews.guard.Add(m.Prefix, root, care))
	t.recording.OverReviews(m.Prefix, layer)
	t.reviews.layers = append(t.reviews.layers, layer)
	t.stages.AddReviews(m.Prefix, layer)
	return layer
}

// addUnmountedReviews finds what awaits review in a directory that only another run's flags showed.
func (t *tree) addUnmountedReviews() {
	parent := filepath.Join(t.settings.Dirs.Workspace(t.settings.ID), reviewsDir)
	entries, _ := os.ReadDir(parent) // most workspaces have none
	for _, e := range entries {
		dir := filepath.Join(parent, e.Name())
		root := aside.RootOf(dir)
		known := slices.ContainsFunc(t.reviews.layers, func(layer *aside.FS) bool { return layer.Dir() == dir })
		if known || root == "" {
			continue
		}
		backend, err := disk.Open(root)
		if err != nil {
			continue // it has gone, and there is nothing to apply to
		}
		t.own(backend)
		t.addReviews(mounts.Mount{Prefix: root, FS: backend}, dir, t.holdsOwnFiles(root))
	}
}

// holdsOwnFiles reports whether a mount shows the person's own files.
func (t *tree) holdsOwnFiles(prefix string) bool {
	return slices.ContainsFunc(t.trees(), func(dir string) bool { return posix.Holds(dir, prefix) }) ||
		slices.ContainsFunc(t.host.Windows, func(w hostview.Window) bool { return w.Repository && posix.Holds(w.Dir, prefix) })
}

// openReviews starts the layers, once the default profile has its rules.
func (w *Workspace) openReviews(s *seat) error {
	t, guard := w.tree, w.tree.reviews.guard
	w.closers = slices.Insert(w.closers, 1, io.Closer(&t.reviews)) // so that they close just before the mounts beneath
	if !t.stages.Staged {
		guard.Start()
	}
	t.stages.Commits = guard.Commits
	t.stages.Replaced = func() {
		guard.Outdate()
		w.dispatcher.Invalidate()
	}
	for _, layer := range t.reviews.layers {
		if err := layer.Resume(); err != nil {
			return err
		}
	}
	return w.judgeStages(s)
}

// askInstead returns the asks that stand for review rules on files that are exposed one by one. Those have
// no directory in which to keep a change aside.
func (t *tree) askInstead(layers []ruleset.Layer) (asks ruleset.Layer) {
	compiled := sync.OnceValues(func() (*ruleset.Set, error) { return ruleset.Compile(t.settings.Roots(), layers...) })
	for _, name := range slices.Sorted(maps.Keys(t.exposed)) {
		part := t.exposed[name]
		hasDirectory := slices.ContainsFunc(t.host.Windows, func(w hostview.Window) bool { return posix.Holds(w.Dir, name) }) && part.backend == nil
		if part.IsDir || hasDirectory || !part.Writable() {
			continue
		}
		set, err := compiled()
		if err != nil {
			break // the caller compiles them too
		}
		if rule := set.Review(part.Path, false).Rule; rule != nil {
			asks.Paths = append(asks.Paths, rules.PathRule{Effect: rules.AskWrite, Pattern: ruleset.Escape(part.Path), Reason: rule.Reason, Source: rule.Source})
		}
	}
	return asks
}

// bindReviews gives the review paths a profile's rules.
func (w *Workspace) bindReviews(profile string, b *binding) {
	var spared ruleset.Layer
	for _, layer := range b.layers {
		for _, rule := range layer.Exceptions() {
			if rule.Pattern = strings.TrimPrefix(rule.Pattern, "!"); rule.Effect == rules.Review {
				spared.Paths = append(spared.Paths, rule)
			}
		}
	}
	p := border.Policy{Paths: b.Paths}
	if len(spared.Paths) > 0 {
		p.Spared, _ = ruleset.Compile(w.settings.Roots(), spared) // they have compiled as exceptions
	}
	w.tree.reviews.guard.Bind(profile, p)
}

// runsOutside returns the judge of which staged files to flag: those that the protect preset covers, in use or not.
func (w *Workspace) runsOutside() func(path string) bool {
	builtIn := w.source.guard
	judge := sync.OnceValue(func() func(string) bool {
		t, site := w.tree, w.tree.site()
		layers, err := preset.Layers([]config.Entry{{Text: preset.Protect}}, site)
		if err != nil {
			return func(string) bool { return true }
		}
		set, err := ruleset.Compile(w.settings.Roots(), append(layers, builtIn)...)
		if err != nil {
			return func(string) bool { return true }
		}
		guard, watchlist := t.newGuard(false), preset.NewWatchlist(site.Trees)
		for _, window := range t.windows.All() {
			own := t.holdsOwnFiles(window.prefix)
			guard.Add(window.prefix, window.root, border.Care{Searched: own, Git: own})
		}
		guard.Bind("", border.Policy{Paths: set})
		t.closers = append(t.closers, guard)
		return func(path string) bool {
			return watchlist.Covers(path) || set.Review(path, false).Rule != nil || guard.Why(path).Text != ""
		}
	})
	return func(path string) bool { return judge()(path) }
}

// WhyReviewed says why a change to a file would await review, if it would.
func (w *Workspace) WhyReviewed(path string) border.Reason { return w.tree.reviews.guard.Why(path) }
