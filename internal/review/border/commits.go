package border

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
)

// Branches reach the host at once, so a commit made inside is at a tip when the next run starts. The ledger
// remembers what such commits brought to review paths, lest that run take it for the host's own.

// A Commit was put on a branch from inside, and changes review paths.
type Commit struct {
	ID string `json:"id"`
	// Branch is one that has it, or HEAD.
	Branch string `json:"branch"`
	// Paths start at the top of the repository.
	Paths []string `json:"paths"`
	// CheckedOut is set if HEAD has the change, which the host's files lack.
	CheckedOut bool `json:"checked_out,omitempty"`
}

// maxWalked bounds the search for the commit that brought a version.
const maxWalked = 1000

// Commits returns the commits that would install something unreviewed if they were checked out on the host:
// those of this process, or with all set of any.
func (g *Guard) Commits(all bool) ([]Commit, error) {
	b := &g.branches
	if g.opts.Project == "" {
		return nil, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.begun && !all {
		return nil, nil
	}
	if b.locate(); !b.ledger.exists() {
		return nil, nil
	}
	if err := b.settleAccounts(); err != nil {
		return nil, err
	}
	now, err := readTips(b.repo)
	var commits []Commit
	for _, f := range b.ledger.sorted() {
		branch, ok := b.holderOf(now, f)
		isHarmless := f.Mode == submoduleMode && !g.inLane(path.Join(b.repo.WorkTree, f.Path))
		if !ok || isHarmless || !all && !b.ledger.own[f] {
			continue
		}
		id := b.origin(now[branch], f).String()
		i := slices.IndexFunc(commits, func(c Commit) bool { return c.ID == id })
		if i < 0 {
			i, commits = len(commits), append(commits, Commit{ID: id, Branch: branch})
		}
		commits[i].Paths = append(commits[i].Paths, f.Path)
		commits[i].CheckedOut = commits[i].CheckedOut || b.has(now["HEAD"], f)
	}
	return commits, err
}

func (b *branches) has(commit object.ID, f fact) bool {
	v, _, err := b.history.lookUp(b.repo, b.repo.WorkTree, commit, f.Path)
	return err == nil && v == f.version
}

// holderOf prefers a branch to HEAD.
func (b *branches) holderOf(now tips, f fact) (branch string, ok bool) {
	for _, branch := range slices.Backward(slices.Sorted(maps.Keys(now))) {
		if b.has(now[branch], f) {
			return branch, true
		}
	}
	return "", false
}

// origin returns the earliest commit from which a tip has had a version ever since.
func (b *branches) origin(commit object.ID, f fact) object.ID {
	for range maxWalked {
		links, _ := b.history.commit(b.repo, commit) // then it has no parent
		i := slices.IndexFunc(links.Parents, func(parent object.ID) bool { return b.has(parent, f) })
		if i < 0 {
			break
		}
		commit = links.Parents[i]
	}
	return commit
}

// settleAccounts enters what the branches have gained since each process began that could move them, and
// strikes out what the host has taken.
func (b *branches) settleAccounts() error {
	return b.ledger.update(func(watches []watch) error {
		now, err := readTips(b.repo)
		for _, w := range watches {
			for branch := range now {
				if !w.own || branch == "HEAD" || b.moved[branch] || b.moved[""] {
					err = errors.Join(err, b.enter(w, branch, now[branch]))
				}
			}
		}
		maps.DeleteFunc(b.ledger.facts, func(f fact, _ bool) bool {
			v, ok := b.onHost(path.Join(b.repo.WorkTree, f.Path))
			if ok && v == f.version && f.Mode != submoduleMode {
				return true
			}
			_, held := b.holderOf(now, f)
			_, heldAtFirst := b.holderOf(b.tips, f)
			return !held && !heldAtFirst
		})
		return err
	})
}

func (b *branches) enter(w watch, branch string, commit object.ID) error {
	if slices.Contains(slices.Collect(maps.Values(w.tips)), commit) {
		return nil
	}
	old, ok := w.tips[branch]
	if !ok {
		old = w.tips["HEAD"]
	}
	before, _ := b.history.commit(b.repo, old) // without it, all is new
	after, err := b.history.commit(b.repo, commit)
	if err != nil {
		return err
	}
	return b.history.diff(b.repo, "", before.Tree, after.Tree, func(f fact) {
		if !b.matters(f) {
			return
		}
		if _, wasThere := b.holderOf(w.tips, f); !wasThere {
			b.ledger.facts[f], b.ledger.own[f] = true, b.ledger.own[f] || w.own
		}
	})
}

// matters is true of a review path, and of a submodule, which may hold some.
func (b *branches) matters(f fact) bool {
	site, inner := b.guard.siteOf(path.Join(b.repo.WorkTree, f.Path))
	if site == nil || f.Mode == submoduleMode {
		return site != nil
	}
	kind := aside.Files
	if f.Mode == linkMode {
		kind = aside.Links
	}
	return site.find(inner, 0).ruled&kind != 0
}

func (b *branches) close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.history.close()
	if b.tips == nil {
		return nil
	}
	// After a failure the watch stays, and the next process tries again.
	return b.ledger.end(b.settleAccounts() == nil)
}
