package border

import (
	"io/fs"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitdir"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

const (
	// startDelay keeps the survey out of the way of a start, and spares a short run that changes nothing.
	startDelay = 100 * time.Millisecond
	// The first change waits until awaitedDirs directories have been searched. The survey goes on to maxDirs.
	awaitedDirs, maxDirs = 2000, 200_000
	// batch is how many are searched while a change may be waiting.
	batch = 200
	// briefDirs is all that a brief survey searches.
	briefDirs = 100
)

var within = posix.Holds

// A survey searches the host's directories for repositories and for guarded links, and marks what those
// lead to. Guarded directories come first, and the rest from the top down.
type survey struct {
	guard   *Guard
	starter *time.Timer
	begun   sync.Once
	ready   chan struct{}
	working sync.WaitGroup
	stopped atomic.Bool
	// next is when to look for the host's changes again, in nanoseconds since 1970.
	next atomic.Int64

	mu           sync.Mutex
	urgent, rest []string
	queued       map[string]bool
	// links has the links that were found, and whether each has been followed to the end.
	links map[string]bool
	repos map[gitindex.Repo]bool
	// stamps has the settings files and guarded directories as they were when read.
	stamps map[string]stamp
}

type stamp struct{ size, time int64 }

func (h *hostFS) stampOf(name string) stamp {
	if info, err := h.Stat(name); err == nil {
		return stamp{info.Size(), info.ModTime().UnixNano()}
	}
	return stamp{}
}

// Start has the survey made soon, so that the first change need not wait for it.
func (g *Guard) Start() { g.survey.starter = time.AfterFunc(startDelay, g.survey.begin) }

// Outdate says that the host's files were changed from outside the border, as by an apply.
func (g *Guard) Outdate() { g.survey.outdate() }

func (s *survey) outdate() { s.next.Store(0) }

func (s *survey) stop() {
	if s.starter != nil {
		s.starter.Stop()
	}
	s.stopped.Store(true)
	s.begin()
	s.working.Wait()
}

func (s *survey) begin() {
	s.begun.Do(func() {
		s.ready = make(chan struct{})
		s.queued, s.links, s.repos, s.stamps = map[string]bool{}, map[string]bool{}, map[gitindex.Repo]bool{}, map[string]stamp{}
		if s.stopped.Load() {
			close(s.ready)
			return
		}
		s.working.Go(s.run)
	})
}

// await returns once the first part of the survey is done, and up to date.
func (s *survey) await() {
	s.begin()
	<-s.ready
	if time.Now().UnixNano() < s.next.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
}

func (s *survey) run() {
	s.mu.Lock()
	s.enqueueSites()
	if repo, ok := s.guard.projectRepo(); ok {
		s.noteWorkTree(repo.WorkTree)
	}
	if slices.ContainsFunc(s.guard.sites.All(), func(site *Site) bool { return site.git }) {
		s.markNames(s.guard.namedBy(gitindex.Repo{}))
	}
	first, most := awaitedDirs, maxDirs
	if s.guard.opts.Brief {
		first, most = briefDirs, briefDirs
	}
	s.search(first)
	s.followLinks()
	s.next.Store(time.Now().Add(recheckTime).UnixNano())
	s.mu.Unlock()
	close(s.ready)

	for searched, more := first, true; more && searched < most && !s.stopped.Load(); searched += batch {
		s.mu.Lock()
		if more = s.search(batch); !more || searched%awaitedDirs == 0 {
			s.followLinks()
		}
		s.mu.Unlock()
	}
}

// searchWayTo searches each directory from a root down to a name beneath it.
func (s *survey) searchWayTo(root, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range len(name) {
		if name[i] == '/' && i > 0 {
			s.visit(join(root, name[:i]))
		}
	}
	s.followLinks()
}

// The rest of this file needs mu.

// refresh reads again what the host has changed.
func (s *survey) refresh() {
	settingsChanged := s.next.Load() == 0
	for name, then := range s.stamps {
		now := s.guard.files.stampOf(name)
		switch s.stamps[name] = now; {
		case now == then:
		case isDir(name):
			s.urgent = append(s.urgent, name)
		default:
			settingsChanged = true
		}
	}
	if settingsChanged {
		s.enqueueSites()
		for repo := range s.repos {
			s.markNames(s.guard.namedBy(repo))
		}
	}
	if len(s.urgent) > 0 || s.next.Load() == 0 {
		if s.searchUrgent(); !s.guard.opts.Brief {
			s.search(batch)
		}
		s.followLinks()
	}
	s.next.Store(time.Now().Add(recheckTime).UnixNano())
}

func (s *survey) enqueueSites() {
	for _, site := range s.guard.sites.All() {
		if site.searched {
			s.enqueue(site.root, true)
		}
	}
}

func (s *survey) enqueue(dir string, urgent bool) {
	if s.queued[dir] && (!urgent || s.stamps[dir] != stamp{}) {
		return
	}
	if s.queued[dir] = true; urgent {
		s.urgent, s.stamps[dir] = append(s.urgent, dir), s.guard.files.stampOf(dir)
	} else {
		s.rest = append(s.rest, dir)
	}
}

func (s *survey) searchUrgent() {
	for searched := 0; len(s.urgent) > 0 && searched < awaitedDirs; searched++ {
		dir := s.urgent[0]
		s.urgent, s.stamps[dir] = s.urgent[1:], s.guard.files.stampOf(dir)
		s.visit(dir)
	}
}

// search reports whether any directory is left.
func (s *survey) search(limit int) bool {
	for s.searchUrgent(); limit > 0 && len(s.rest) > 0 && !s.stopped.Load(); limit-- {
		dir := s.rest[0]
		s.rest = s.rest[1:]
		s.visit(dir)
		s.searchUrgent()
	}
	return len(s.rest) > 0
}

func (s *survey) visit(dir string) {
	site, inner := s.guard.siteOf(dir)
	if site == nil {
		return
	}
	entries, _ := readDir(dir) // git and the agents could not list it either
	isGitDir := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "HEAD" }) && hasHead(dir)
	if isGitDir && !gitdir.IsName(path.Base(dir)) {
		s.noteRepo(s.guard.files.repoAt(dir, dir))
	}
	for _, e := range entries {
		name := path.Join(dir, e.Name())
		if gitdir.IsName(e.Name()) {
			s.noteWorkTree(dir)
		}
		switch {
		case e.Type() == fs.ModeSymlink:
			s.links[name] = false
		case !e.IsDir(), isGitDir && gitdir.IsBulky(e.Name()):
		case slices.Contains(s.guard.opts.Unsearched, e.Name()):
		default:
			mayBeGuarded := e.Name()[0] == '.' || s.stamps[dir] != stamp{}
			s.enqueue(name, mayBeGuarded && site.find(path.Join(inner, e.Name()), 0).kinds() != 0)
		}
	}
}

// followLinks marks what the guarded links lead to, where there may be more of them.
func (s *survey) followLinks() {
	for again := true; again; {
		again = false
		for link, done := range s.links {
			if !done && s.followLink(link, link) {
				s.links[link], again = true, true
			}
		}
		again = again || len(s.urgent) > 0 && !s.stopped.Load()
		s.searchUrgent()
	}
}

// followLink marks where a link leads, which is where name does, if the link is guarded.
func (s *survey) followLink(link, name string) bool {
	site, inner := s.guard.siteOf(link)
	f := site.find(inner, 0)
	m := mark{why: "the link " + inner[1:] + " leads to it"}
	isData := f.place.pointer || f.place.class == gitdir.Data || f.place.class == gitdir.Head
	switch {
	case f.covered, f.git != 0 && !isData:
		m.whole = true
	case f.leadsOn:
		m = mark{aliases: []string{link}}
	case f.place.pointer:
		m = mark{}
	default:
		return false
	}
	s.guard.marks.add(link, mark{}) // a move of its directory would change where it leads
	if target := s.guard.mark(name, m); isDir(target) && (m.whole || len(m.aliases) > 0) {
		s.enqueue(target, true)
	}
	return true
}

// noteWorkTree passes over a .git that has no HEAD yet: what lies beside it is judged when that arrives. A
// pointer counts even if its record is gone, since that can be made again.
func (s *survey) noteWorkTree(top string) {
	pointer := path.Join(top, ".git")
	if target, ok := gitdir.Pointer(readSmall(pointer)); ok {
		record, _ := s.guard.files.follow(from(top, target))
		s.noteRepo(s.guard.files.repoAt(top, record))
	} else if repo, ok := gitindex.At(s.guard.files, top); ok && hasHead(pointer) {
		s.noteRepo(repo)
	}
}

func (s *survey) noteRepo(repo gitindex.Repo) {
	site, _ := s.guard.siteOf(repo.WorkTree)
	if site == nil {
		site, _ = s.guard.siteOf(s.guard.opts.Project)
	}
	if s.repos[repo] || site == nil || !site.git {
		return
	}
	s.repos[repo] = true
	if pointer := path.Join(repo.WorkTree, ".git"); repo.GitDir != pointer && repo.GitDir != repo.WorkTree {
		s.guard.mark(repo.GitDir, mark{})
		if target, _ := gitdir.Pointer(readSmall(pointer)); !path.IsAbs(target) {
			s.guard.marks.add(pointer, mark{}) // a move of its directory would change where it leads
		}
	}
	s.markNames(s.guard.namedBy(repo))
}

func (s *survey) markNames(names map[string]mark) {
	for name, m := range names {
		if m.why == whySettings {
			s.stamps[name] = s.guard.files.stampOf(name)
		}
		if m.kinds == 0 {
			continue
		}
		if target := s.guard.mark(name, m); m.whole && isDir(target) {
			s.enqueue(target, true)
		}
	}
}

// expectLink precedes the landing of a link.
func (s *survey) expectLink(link, target string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followLink(link, target)
}

// note marks more names in the middle of a run.
func (s *survey) note(repo gitindex.Repo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRepo(repo)
	s.followLinks()
}

// workTreesOf returns the working trees that are known to read the settings in a git directory.
func (s *survey) workTreesOf(gitDir string) (tops []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for repo := range s.repos {
		if repo.GitDir == gitDir || repo.CommonDir == gitDir {
			tops = append(tops, repo.WorkTree)
		}
	}
	return tops
}
