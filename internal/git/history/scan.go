// Package history finds out under which names a repository holds its blobs, in every commit,
// reachable or not, and in its indexes.
//
// A scan only ever learns: what a repository once held under a covered name stays so. An object
// that cannot be read names nothing, so what only it leads to is not named.
package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
)

// A Cover says which kinds of rule withhold a name. Zero is none.
type Cover uint8

// The kinds of rule.
const (
	// Firm rules hold whatever the file is.
	Firm Cover = 1 << iota
	// Soft rules spare a file that a project tracks on purpose.
	Soft
)

// A Judge rules on a path in the repository. It covers a directory only if it covers all beneath, firmly.
type Judge func(path string, dir bool) Cover

// A Blob is one that some tree or index has under a covered name.
type Blob struct {
	Cover Cover
	// SoftNames are its names that a soft rule covers.
	SoftNames []string
}

// Findings are what a scan has learned, but for the objects that it has seen.
type Findings struct {
	Blobs map[object.ID]Blob
	// Paths holds the covered names of those blobs. A directory that is covered whole stands for all in it.
	Paths map[string]Cover
	// Missing holds the trees that are absent, with the paths that they are wanted at.
	Missing map[object.ID][]string
	// Packs holds, for each pack that was scanned, the objects that nothing named then.
	Packs map[string][]object.ID
	// Salt keeps anybody from choosing a path whose key is that of an object.
	Salt string
}

func newFindings(salt string) Findings {
	return Findings{map[object.ID]Blob{}, map[string]Cover{}, map[object.ID][]string{}, map[string][]object.ID{}, salt}
}

// A Scan is what is known of one repository under one judge. It is for one goroutine.
type Scan struct {
	Findings
	// Vouched reports whether a blob is known to be no secret from the reader. Soft rules pass over it.
	Vouched func(object.ID) bool
	// Done and Total count commits, and may be read at any time.
	Done, Total atomic.Int64
	// Covered counts the changes to Blobs and Paths.
	Covered int

	db    *objectdb.DB
	judge Judge
	seen  keySet
	// strays are the loose trees and blobs that nothing named when they were found.
	strays map[object.ID]bool
}

// New returns a scan that knows nothing yet.
func New(db *objectdb.DB, judge Judge) *Scan {
	s := &Scan{Findings: newFindings(rand.Text()), db: db, judge: judge, strays: map[object.ID]bool{}}
	s.Vouched, s.seen.recent = func(object.ID) bool { return false }, map[uint64]struct{}{}
	return s
}

// Named reports whether an object is a commit or tag, a tree that one leads to, or a blob with a
// name that nothing covers.
func (s *Scan) Named(id object.ID) bool { return s.seen.has(keyOf([]byte(id))) }

// HasStrays reports whether any tree or blob that was found has no name at all.
func (s *Scan) HasStrays() bool {
	isStray := func(id object.ID) bool {
		_, covered := s.Blobs[id]
		return !covered && !s.Named(id)
	}
	maps.DeleteFunc(s.strays, func(id object.ID, _ bool) bool { return s.Named(id) })
	for id := range s.strays {
		if isStray(id) {
			return true
		}
	}
	for _, ids := range s.Packs {
		if slices.ContainsFunc(ids, isStray) {
			return true
		}
	}
	return false
}

// Unsaved counts what has been seen since the scan was loaded or encoded.
func (s *Scan) Unsaved() int { return len(s.seen.recent) }

// Update takes in the database's packs, and some of its loose objects. It returns the first
// problem, having done all that it could. If ctx ends, the scan is of no further use.
func (s *Scan) Update(ctx context.Context, loose []object.ID) error {
	present, known := map[string]bool{}, s.Packs
	var fresh []*objectdb.Pack
	for _, p := range s.db.Packs {
		present[PackName(p)] = true
		if _, scanned := known[PackName(p)]; !scanned {
			fresh = append(fresh, p)
		}
	}
	maps.DeleteFunc(known, func(name string, _ []object.ID) bool { return !present[name] })

	var problem error
	for _, p := range fresh {
		problem = cmp.Or(problem, s.walkAll(ctx, s.plainCommits(p)))
	}
	// What is left is little: tags, commits that are deltas, and what nothing names.
	var roots []object.ID
	for _, p := range fresh {
		known[PackName(p)] = s.unnamed(p)
		roots = append(roots, s.rootsAmong(known[PackName(p)])...)
	}
	for _, id := range loose {
		if _, wanted := s.Missing[id]; wanted || !s.Named(id) && !s.strays[id] {
			s.strays[id] = true
			roots = append(roots, s.rootsAmong([]object.ID{id})...)
		}
	}
	problem = cmp.Or(problem, s.walkAll(ctx, roots))
	for _, p := range fresh {
		known[PackName(p)] = slices.DeleteFunc(known[PackName(p)], s.Named)
	}
	return cmp.Or(ctx.Err(), problem)
}

// PackName returns a pack's key in [Findings.Packs].
func PackName(p *objectdb.Pack) string { return path.Base(p.Path) + string(p.Checksum()) }

// plainCommits returns the new commits in the pack's order, in which trees follow their bases.
func (s *Scan) plainCommits(p *objectdb.Pack) []object.ID {
	var found []int
	for i := range p.Len() {
		if p.IsPlainCommit(p.Offset(i)) && !s.seen.has(keyOf(p.ID(i))) {
			found = append(found, i)
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Compare(p.Offset(a), p.Offset(b)) })
	ids := make([]object.ID, len(found))
	for n, i := range found {
		ids[n] = object.ID(p.ID(i))
	}
	return ids
}

func (s *Scan) unnamed(p *objectdb.Pack) (ids []object.ID) {
	for i := range p.Len() {
		if _, wanted := s.Missing[object.ID(p.ID(i))]; wanted || !s.seen.has(keyOf(p.ID(i))) {
			ids = append(ids, object.ID(p.ID(i)))
		}
	}
	return ids
}

// rootsAmong returns the objects that a walk starts from.
func (s *Scan) rootsAmong(ids []object.ID) (roots []object.ID) {
	for _, id := range ids {
		if _, covered := s.Blobs[id]; covered {
			continue
		}
		kind, _ := s.db.Kind(id) // What is damaged stays unnamed.
		if _, wanted := s.Missing[id]; kind == object.Commit || kind == object.Tag || wanted && kind == object.Tree {
			roots = append(roots, id)
		}
	}
	return roots
}

const (
	maxWorkers = 4
	// minShare is the number of commits that is worth a walk of one whole tree.
	minShare = 2000
)

func (s *Scan) walkAll(ctx context.Context, roots []object.ID) (problem error) {
	s.Total.Add(int64(len(roots)))
	workers := min(runtime.GOMAXPROCS(0), maxWorkers, 1+len(roots)/minShare)
	var walkers []*walker
	var walking sync.WaitGroup
	for share := range slices.Chunk(roots, 1+len(roots)/workers) {
		w := s.newWalker()
		walkers = append(walkers, w)
		walking.Go(func() {
			for _, id := range share {
				if ctx.Err() != nil {
					return
				}
				w.root(id, 0)
				s.Done.Add(1)
			}
		})
	}
	walking.Wait()
	for _, w := range walkers {
		problem = cmp.Or(problem, s.merge(w))
	}
	return problem
}

// AddRefs takes in the trees and blobs that references point at directly.
func (s *Scan) AddRefs(ids []object.ID) error {
	w := s.newWalker()
	for _, id := range ids {
		if !s.Named(id) {
			w.root(id, 0)
		}
	}
	return s.merge(w)
}

// AddIndex takes in all that an index names.
func (s *Scan) AddIndex(index *gitindex.Index) error {
	w := s.newWalker()
	for _, entries := range [][]gitindex.Entry{index.Entries, index.Resolved(), index.CachedTrees()} {
		for _, e := range entries {
			switch parent, name := path.Split(e.Path); {
			case e.Mode.IsTree():
				w.tree(e.ID, w.directory(parent))
			case e.Mode.IsBlob():
				w.blob(e.ID, w.directory(parent), []byte(name), e.Mode)
			}
		}
	}
	return s.merge(w)
}

func (s *Scan) merge(w *walker) error {
	s.seen.add(w.seen)
	for _, id := range w.arrived {
		delete(s.Missing, id)
	}
	for id, paths := range w.found.Missing {
		s.Missing[id] = union(s.Missing[id], paths)
	}
	for id, blob := range w.found.Blobs {
		known := s.Blobs[id]
		merged := Blob{known.Cover | blob.Cover, union(known.SoftNames, blob.SoftNames)}
		if merged.Cover != known.Cover || len(merged.SoftNames) != len(known.SoftNames) {
			s.Blobs[id] = merged
			s.Covered++
		}
	}
	for name, cover := range w.found.Paths {
		if s.Paths[name] != cover {
			s.Paths[name] = cover
			s.Covered++
		}
	}
	return w.problem
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
