package border

import (
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/refs"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// branches knows what the host's own branches held before anything inside could move them.
type branches struct {
	guard *Guard

	mu    sync.Mutex
	begun bool
	// repo is the project's, or the one that git init would make there.
	repo    gitindex.Repo
	history history
	// tips has the commit of each branch and of HEAD. It is nil if they could not be read or remembered.
	tips   tips
	ledger *ledger
	// moved has the branches that were written from inside, or "" for any.
	moved map[string]bool
	// former has the working trees whose .git was removed, and whether each was of this repository.
	former map[string]bool
}

type tips map[string]object.ID

// projectRepo returns the repository that holds the project.
func (g *Guard) projectRepo() (gitindex.Repo, bool) {
	if g.opts.Project == "" {
		return gitindex.Repo{}, false
	}
	return gitindex.Find(g.files, g.opts.Project)
}

func readTips(repo gitindex.Repo) (tips, error) {
	all, err := refs.Read(repo)
	found := all.Branches()
	if head, ok := all.Resolve("HEAD"); ok {
		found["HEAD"] = head
	}
	return found, err
}

// namesBranch reports whether a change to a file could move a branch or HEAD, if it is git's.
func namesBranch(name string) bool {
	base := strings.TrimSuffix(path.Base(name), ".lock")
	return base == "HEAD" || base == ".git" || base == "packed-refs" || strings.Contains(name, "/refs/") || strings.Contains(name, "/reftable/")
}

// precede comes before each change to a path of the host.
func (b *branches) precede(name string) {
	if b.guard.opts.Project == "" || !namesBranch(name) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.begin()
	rest, inRepo := strings.CutPrefix(strings.TrimSuffix(name, ".lock"), b.repo.CommonDir+"/")
	switch {
	case !inRepo || strings.HasPrefix(rest, "logs/"):
	case strings.HasPrefix(rest, "refs/heads/"):
		b.moved[rest] = true
	case rest == "packed-refs" || strings.HasPrefix(rest, "reftable/"):
		b.moved[""] = true
	}
}

// begin reads the tips, and leaves word of them for any other process.
//
// Preconditions: mu is held, as for all that follows but the methods of Guard.
func (b *branches) begin() {
	if b.begun {
		return
	}
	b.begun, b.moved, b.former = true, map[string]bool{}, map[string]bool{}
	b.locate()
	found, err := readTips(b.repo)
	if err != nil {
		return
	}
	if b.ledger.begin(found) == nil && b.settleAccounts() == nil {
		b.tips = found
	}
}

func (b *branches) locate() {
	if b.ledger != nil {
		return
	}
	project := b.guard.opts.Project
	repo, ok := b.guard.projectRepo()
	if !ok {
		repo = b.guard.files.repoAt(project, path.Join(project, ".git"))
	}
	repo.GitDir, _ = b.guard.files.follow(repo.GitDir)
	repo.CommonDir, _ = b.guard.files.follow(repo.CommonDir)
	b.repo, b.ledger = repo, newLedger(b.guard.opts.StateDir, repo.CommonDir)
}

// rememberTree precedes the removal of a directory's .git.
func (b *branches) rememberTree(top string) {
	if b.guard.opts.Project == "" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.begin()
	if _, known := b.former[top]; !known {
		b.former[top] = b.isWorkTree(top)
		b.history.remember(top)
	}
}

// isWorkTree reports whether a directory is the top of a working tree of the project's repository.
func (b *branches) isWorkTree(dir string) bool {
	repo, ok := gitindex.At(b.guard.files, dir)
	if !ok {
		return b.former[dir]
	}
	common, _ := b.guard.files.follow(repo.CommonDir)
	return common == b.repo.CommonDir
}

// A tracked is a path of the host, as the project's repository would name it.
type tracked struct {
	top, name string
	// abandoned is set if a working tree that held it has been removed.
	abandoned bool
}

func (b *branches) track(hostPath string) (t tracked, ok bool) {
	for dir := path.Dir(hostPath); ; dir = path.Dir(dir) {
		if _, was := b.former[dir]; was && lstat(dir+"/.git") == nil {
			t.abandoned = true
		}
		if b.isWorkTree(dir) {
			t.top, t.name = dir, strings.TrimPrefix(hostPath[len(dir):], "/")
			return t, true
		}
		if dir == "/" {
			return t, false
		}
	}
}

// isOwn reports whether a tip has a version of a path, which no commit made inside brought.
func (b *branches) isOwn(t tracked, v version) bool {
	for _, commit := range b.tips {
		found, through, err := b.history.lookUp(b.repo, t.top, commit, t.name)
		if err == nil && found == v && !b.ledger.hasAny(through) {
			return true
		}
	}
	return false
}

func (b *branches) versionOf(attr *mounts.Attr, content []byte) (v version, ok bool) {
	switch {
	case attr == nil:
		return version{}, true
	case attr.Mode.Type() == fs.ModeSymlink:
		v.Mode = linkMode
	case !attr.Mode.IsRegular():
		return v, false
	case attr.Mode&0o100 != 0:
		v.Mode = programMode
	default:
		v.Mode = fileMode
	}
	v.ID = object.Sum(b.repo.Format(), object.Blob, content).String()
	return v, true
}

// onHost returns the version that the host's file has.
func (b *branches) onHost(name string) (v version, ok bool) {
	const maxSize = 64 << 20
	info := lstat(name)
	if info == nil || info.IsDir() {
		return version{}, true
	}
	content, err := []byte(readlink(name)), error(nil)
	if info.Mode().IsRegular() {
		content, err = gitindex.ReadFile(b.guard.files, name, maxSize)
	}
	v, ok = b.versionOf(&mounts.Attr{Mode: info.Mode()}, content)
	return v, ok && err == nil
}

func (b *branches) hostHasOwn(name string) bool {
	t, isTracked := b.track(name)
	v, ok := b.onHost(name)
	return isTracked && ok && b.isOwn(t, v)
}

// judgeByBranches lands a change that gives a path what it has at the tip of one of the host's branches.
func (g *Guard) judgeByBranches(name string, c aside.Change) aside.Verdict {
	verdict := g.branches.judge(name, c)
	if !verdict.Lands || c.After == nil || c.After.Mode.IsRegular() {
		return verdict
	}
	// What a new link leads to has not been guarded so far.
	text, _ := c.Content()
	target, links := g.files.follow(from(path.Dir(name), string(text)))
	if len(links) > 0 || !g.holdsOnlyOwn(target) {
		return later
	}
	g.survey.expectLink(name, target)
	return verdict
}

func (b *branches) judge(name string, c aside.Change) aside.Verdict {
	if b.guard.opts.Project == "" {
		return stays
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.begin()
	t, ok := b.track(name)
	switch {
	case !ok:
		return stays
	case c.After == nil:
		return b.judgeRemoval(name, t)
	}
	content, err := c.Content()
	v, ok := b.versionOf(c.After, content)
	if err == nil && ok && b.isOwn(t, v) {
		return lands
	}
	return stays
}

// judgeRemoval loses nothing that a branch does not have. It also waits for HEAD to lack the file, since git and
// many editors remove a file that they are about to write.
func (b *branches) judgeRemoval(name string, t tracked) aside.Verdict {
	if !b.hostHasOwn(name) {
		return stays
	}
	if t.abandoned {
		return lands
	}
	repo, _ := gitindex.At(b.guard.files, t.top)
	if !b.isOwn(t, version{}) {
		return later
	}
	all, _ := refs.Read(repo) // then there is no HEAD
	head, _ := all.Resolve("HEAD")
	if v, _, err := b.history.lookUp(b.repo, t.top, head, t.name); err != nil || v != (version{}) {
		return later
	}
	return lands
}

// maxVouched bounds the files that are compared with the host's branches for one link or setting.
const maxVouched = 10_000

// holdsOnlyOwn reports whether nothing at or beneath a path can have come from inside unjudged.
func (g *Guard) holdsOnlyOwn(name string) bool {
	left := maxVouched
	var holds func(name string) bool
	holds = func(name string) bool {
		info := lstat(name)
		if left--; info == nil || left < 0 {
			return info == nil
		}
		if info.Mode().Type() == fs.ModeSymlink {
			return false
		}
		if !info.IsDir() {
			return g.branches.vouchesFor(name)
		}
		entries, err := readDir(name)
		for _, e := range entries {
			if !holds(path.Join(name, e.Name())) {
				return false
			}
		}
		return err == nil
	}
	site, inner := g.siteOf(name)
	return site == nil || site.find(inner, 0).covered || holds(name)
}

func (b *branches) vouchesFor(name string) bool {
	if b.guard.opts.Project == "" {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.begin()
	return b.hostHasOwn(name)
}
