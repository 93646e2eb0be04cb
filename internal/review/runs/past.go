package runs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/keep"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// A Past is what a run did to the files, beside those files as they are now.
type Past struct {
	*Run
	log   *keep.Log
	roots []*root
	// later has the logs of the runs that came after, once one is needed.
	later func() []*keep.Log
	open  []*keep.Log
}

// A root is a directory of the host. Its files are nil if it has gone.
type root struct {
	path   string
	files  *disk.FS
	layout merge.Layout
}

// Open reads what is kept of the run's changes.
func (r *Run) Open() (*Past, error) { return r.OpenWith(disk.Open) }

// OpenWith is Open with another way to its directories.
func (r *Run) OpenWith(open func(root string) (*disk.FS, error)) (_ *Past, err error) {
	p := &Past{Run: r}
	for _, name := range Strings(r.Roots) {
		files, _ := open(name) // Rollback says so
		p.roots = append(p.roots, &root{name, files, merge.LayoutOf(name)})
	}
	slices.SortFunc(p.roots, func(a, b *root) int { return cmp.Compare(len(b.path), len(a.path)) })
	if p.log, err = keep.Open(r.dir, p.present); err != nil {
		p.Close()
		return nil, err
	}
	p.open, p.later, p.log.Elsewhere = []*keep.Log{p.log}, sync.OnceValue(p.openLater), p.recall
	return p, nil
}

// Close ends the life of the files that it has given out.
func (p *Past) Close() {
	for _, log := range p.open {
		log.Close()
	}
	for _, r := range p.roots {
		if r.files != nil {
			r.files.Close()
		}
	}
}

func (p *Past) locate(name string) (*root, string) {
	for _, r := range p.roots {
		if inner, ok := posix.Within(r.path, name); ok {
			return r, inner
		}
	}
	return &root{}, name
}

func (p *Past) present(name string) (*merge.File, error) {
	r, inner := p.locate(name)
	if r.files == nil {
		return nil, nil
	}
	return merge.At(r.files, inner)
}

func (p *Past) laterDirs() (dirs []string) {
	s := Store{Dir: filepath.Dir(p.dir)}
	own, _ := strconv.Atoi(p.ID)
	for _, n := range s.numbers() {
		if n > own {
			dirs = append(dirs, s.dirOf(n))
		}
	}
	return dirs
}

func (p *Past) openLater() (logs []*keep.Log) {
	for _, dir := range p.laterDirs() {
		if log, err := keep.Open(dir, p.present); err == nil {
			logs, p.open = append(logs, log), append(p.open, log)
		}
	}
	return logs
}

// recall finds content that this run left in place, and that a later one has moved or destroyed.
func (p *Past) recall(name string, like keep.Stamp) (io.ReadCloser, error) {
	for _, log := range p.later() {
		if content, err := log.Recall(name, like); !errors.Is(err, merge.ErrUnknown) {
			return content, err
		}
	}
	return nil, merge.ErrUnknown
}

// eachChange goes through the paths in tree order.
func (p *Past) eachChange(span keep.Span, visit func(*root, staging.PastChange)) {
	for _, name := range p.log.Touched(span) {
		r, inner := p.locate(name)
		from, to, changed := p.log.Change(name, inner, r.layout, span)
		if _, inGit := r.layout.Locate(inner); changed && !isGitsRoutine(inGit, from, to) {
			visit(r, staging.PastChange{Path: inner, From: from, To: to})
		}
	}
}

// isGitsRoutine reports whether a change is one that git makes when it only looks.
func isGitsRoutine(inGit string, from, to *merge.File) bool {
	if inGit == "index" && from != nil && to != nil {
		digest := merge.DigestOfIndex(from)
		return digest != "" && digest == merge.DigestOfIndex(to)
	}
	return false
}

// tally counts as a person would: a directory only if it is empty.
func (p *Past) tally(span keep.Span) (files []string, inGit bool) {
	p.eachChange(span, func(r *root, c staging.PastChange) {
		name := path.Join(r.path, c.Path)
		if _, rest := r.layout.Locate(c.Path); rest != "" || path.Base(name) == ".git" {
			inGit = true
			return
		}
		files = withLeaf(files, name)
	})
	return files, inGit
}

// withLeaf appends a path that follows in tree order, in place of a directory that holds it.
func withLeaf(names []string, name string) []string {
	if last := len(names) - 1; last >= 0 && posix.Holds(names[last], name) {
		names = names[:last]
	}
	return append(names, name)
}

// Files returns those that the run changed, but for git's own.
func (p *Past) Files() []string {
	files, _ := p.tally(keep.Span{})
	return files
}

// TouchedReviews reports whether the run changed what awaits review after a moment.
func (p *Past) TouchedReviews(since time.Time) bool { return len(p.log.Reviewed(since)) > 0 }

func (r *Run) count() error {
	if !keep.HasLog(r.dir) {
		return nil
	}
	p, err := r.Open()
	if err != nil {
		return err
	}
	defer p.Close()
	files, inGit := p.tally(keep.Span{})
	r.Changed, r.GitChanged, r.Lost = len(files), inGit, pathsOf(p.log.Lost)
	r.ReviewChanged = p.TouchedReviews(time.Time{})
	return nil
}

// Changes returns a set that can report on them, with paths from the project's top.
func (p *Past) Changes(project string) *staging.Set {
	byRoot := map[*root][]staging.PastChange{}
	p.eachChange(keep.Span{}, func(r *root, c staging.PastChange) { byRoot[r] = append(byRoot[r], c) })
	set := &staging.Set{Root: project}
	for _, r := range slices.Backward(p.roots) {
		if r.files != nil {
			set.AddPast(r.files, byRoot[r])
		}
	}
	return set
}

// A Checkpoint is a pause in a run's changes.
type Checkpoint struct {
	// ID is the run's, a dot and a number.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Files and GitChanged say what changed since the one before.
	Files      []Path `json:"files"`
	GitChanged bool   `json:"git_changed,omitempty"`
}

// Checkpoints lists them oldest first. The older they are, the fewer are listed: each lies at least a tenth of
// its age before the next.
func (p *Past) Checkpoints() []Checkpoint {
	const recent = 20
	all, list := p.log.Checkpoints, []Checkpoint{}
	for i, at := range slices.Backward(all) {
		if len(list) < recent || list[len(list)-1].Time.Sub(at) >= all[len(all)-1].Sub(at)/10 {
			list = append(list, Checkpoint{ID: p.ID + "." + strconv.Itoa(i+1), Time: at})
		}
	}
	slices.Reverse(list)
	var since time.Time
	for i := range list {
		files, inGit := p.tally(keep.Span{After: since, Until: list[i].Time})
		list[i].Files, list[i].GitChanged, since = pathsOf(files), inGit, list[i].Time
	}
	return slices.DeleteFunc(list, func(c Checkpoint) bool { return len(c.Files) == 0 && !c.GitChanged })
}

// revisited returns the times of the checkpoints that a rollback has gone back to.
func (p *Past) revisited() (times []time.Time) {
	for _, dir := range p.laterDirs() {
		r, err := readRecord(dir)
		if err != nil {
			continue // then it meets conflicts
		}
		if point, isOwn := strings.CutPrefix(r.WentBackTo, p.ID+"."); isOwn {
			if at, err := p.TimeOf(point); err == nil {
				times = append(times, at)
			}
		}
	}
	return times
}

// TimeOf takes the part of a checkpoint's ID after the dot.
func (p *Past) TimeOf(checkpoint string) (time.Time, error) {
	n, _ := strconv.Atoi(checkpoint)
	if n < 1 || n > len(p.log.Checkpoints) {
		return time.Time{}, fmt.Errorf(`run %s has no checkpoint %q: "mirage-mount runs %[1]s" lists them`, p.ID, checkpoint)
	}
	return p.log.Checkpoints[n-1], nil
}
