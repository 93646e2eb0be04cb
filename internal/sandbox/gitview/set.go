package gitview

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// Options describes a workspace to its views.
type Options struct {
	// Project is the project's directory, or "/".
	Project string
	Dirs    state.Dirs
	Maker   *standin.Maker
	// RecallsMasks is set for a review, which sees a file as the run did that changed it, without that run's flags.
	RecallsMasks bool
	// IsUnjudged, if set, reports whether a repository in a directory of the host may have been written past the dispatcher.
	IsUnjudged func(dir string) bool
	// Progress, if set, is called now and then during a long reading of history, and with done equal
	// to total at its end.
	Progress func(done, total int64)
}

// Rules say what is withheld. Their paths are the workspace's.
type Rules struct {
	// ID differs if Judge may.
	ID    string
	Judge history.Judge
	// Own reports whether a file is as the workspace itself left it, which soft rules spare.
	Own func(path string, attr mounts.Attr) bool
	// Masks, if set, reports whether a file is shown with stand-ins for its values.
	Masks func(path string) bool
}

// A Set is the views of one workspace. It looks at no file before a call needs that.
type Set struct {
	opts  Options
	files hostFS
	rules atomic.Pointer[Rules]
	// project is the repository that holds the project. Its paths are empty if there is none.
	project func() gitindex.Repo
	// outerRepo is that repository, if parts of it lie outside the project.
	outerRepo *gitindex.Repo
	// pointedAt holds the git directories that their names do not give away.
	pointedAt atomic.Pointer[[]string]
	private   func() (*disk.FS, error)
	ledger    *journal
	masks     *journal
	// hostSettings has the last lines that were seen of each file of settings, since that is gone while it is being replaced.
	hostSettings sync.Map

	closing context.Context //nolint:containedctx // it ends the scans, which outlast the calls that start them
	stop    context.CancelFunc
	// stores and repos are by their directories, and softNames has the repositories that track a file of a name.
	stores, repos, softNames sync.Map
	storeCount               atomic.Int64

	mu       sync.Mutex
	closers  []io.Closer
	watchers []*watcher
	drafts   map[string]*draft
	aliases  map[string]*alias
	notes    []string
	// made holds the worktree records that were made from inside, and the leftovers that were written.
	made map[string]bool
}

// New returns a set with no views.
func New(opts Options) *Set {
	s := &Set{opts: opts, drafts: map[string]*draft{}, aliases: map[string]*alias{}, made: map[string]bool{}}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.ledger = &journal{name: s.statePath("ledger", opts.Project)}
	s.masks = &journal{name: s.statePath("masks", opts.Project)}
	s.project, s.private = sync.OnceValue(s.findProject), sync.OnceValues(s.openPrivate)
	s.pointedAt.Store(&[]string{})
	return s
}

// Over returns the view of a directory that is mounted at prefix. The directory stays the caller's to
// close, after the set. Before the first rules, no view may be in use meanwhile.
func (s *Set) Over(prefix string, dir Disk) *FS {
	f := &FS{set: s, disk: dir, prefix: prefix, root: dir.Root()}
	s.files.views.Add(f)
	if s.rules.Load() == nil {
		s.project = sync.OnceValue(s.findProject)
	}
	return f
}

// OverRepository is [Set.Over] for a part of the project's own repository: its git directory, or objects that it borrows.
func (s *Set) OverRepository(name string, dir Disk, repo gitindex.Repo) *FS {
	f := s.Over(name, dir)
	f.root, f.ofProject, repo.Files = name, true, &s.files
	s.outerRepo = &repo
	return f
}

// SetRules puts rules in force. Until the first, no object can be read, and the other files are as on the host.
func (s *Set) SetRules(rules Rules) {
	if old := s.rules.Swap(&rules); old != nil && old.ID != rules.ID {
		s.announceAll()
	}
}

// BeforeRules runs what may finish an apply that was cut short, which comes before any rules can be
// compiled. Nothing is withheld from that, and what it lands is translated as the ledger says.
func (s *Set) BeforeRules(do func() error) error {
	s.rules.Store(&Rules{
		Judge: func(string, bool) history.Cover { return 0 },
		Own:   func(string, mounts.Attr) bool { return false },
	})
	defer s.rules.Store(nil)
	return do()
}

func (s *Set) findProject() gitindex.Repo {
	if s.outerRepo != nil {
		return *s.outerRepo
	}
	if s.opts.Project == "/" {
		return gitindex.Repo{}
	}
	repo, _ := gitindex.Find(&s.files, s.HostPath(s.opts.Project))
	return repo
}

// HostPath returns the host's name for a path of the workspace.
func (s *Set) HostPath(name string) string {
	var best *FS
	for _, f := range s.files.views.All() {
		if posix.Holds(f.prefix, name) && (best == nil || len(f.prefix) > len(best.prefix)) {
			best = f
		}
	}
	if best == nil {
		return name
	}
	inner, _ := posix.Within(best.prefix, name)
	return path.Join(best.root, inner)
}

// cover judges a path under each name that the workspace has for it. What lies outside the workspace is
// covered, but for the files that tell git how to treat what is inside.
func (s *Set) cover(rules *Rules, name string, dir bool) (cover history.Cover) {
	inside := false
	for _, f := range s.files.views.All() {
		if inner, ok := posix.Within(f.root, name); ok {
			inside, cover = true, cover|rules.Judge(f.outer(inner), dir)
		}
	}
	switch {
	case inside:
		return cover
	case dir && s.leadsIn(name):
		return 0
	case !dir && (s.leadsIn(name) || s.leadsIn(path.Dir(name)) && slices.Contains(directions, path.Base(name))):
		return 0
	}
	return history.Firm
}

var directions = []string{".gitignore", ".gitattributes", ".gitmodules", ".mailmap"}

func (s *Set) leadsIn(dir string) bool {
	return slices.ContainsFunc(s.files.views.All(), func(f *FS) bool { return posix.Holds(dir, f.root) })
}

func (s *Set) isOwn(rules *Rules, name string, attr mounts.Attr) bool {
	f, inner := s.files.find(name)
	return f != nil && rules.Own(f.outer(inner), attr)
}

// statePath returns where something is kept from one run to the next.
func (s *Set) statePath(kind string, key ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", key))
	return filepath.Join(s.opts.Dirs.State, "git", kind, fmt.Sprintf("%x", sum[:16]))
}

func (s *Set) openPrivate() (*disk.FS, error) {
	scratch, err := s.opts.Dirs.NewScratch()
	if err != nil {
		return nil, err
	}
	s.closeLater(scratch)
	dir, err := disk.Open(scratch.Dir)
	if err == nil {
		s.closeLater(dir)
	}
	return dir, err
}

func (s *Set) closeLater(c io.Closer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, c)
}

func (s *Set) setMade(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made[name] = true
}

func (s *Set) wasMade(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.made[name]
}

func (s *Set) eachRepo(do func(*repo)) {
	for _, r := range s.repos.Range {
		do(r.(*repo))
	}
}

// Close lands the objects that still wait, and drops all that was private.
func (s *Set) Close() error {
	errs := []error{s.settle("/")}
	s.stop()
	s.eachRepo((*repo).close)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.aliases {
		a.pin.Close()
	}
	for _, c := range slices.Backward(s.closers) {
		errs = append(errs, c.Close())
	}
	s.closers, s.aliases = nil, map[string]*alias{}
	return errors.Join(errs...)
}
