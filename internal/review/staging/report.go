package staging

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
	"github.com/mirage-mount/mirage-mount/policy"
)

// maxCompared is the size of the largest file whose content a report reads.
const maxCompared = 64 << 20

// A Report is the staged changes as a person reads them. Its paths start at the project.
type Report struct {
	// Files starts with those that could run outside.
	Files        []File       `json:"files"`
	Ignored      []Folded     `json:"ignored"`
	Repositories []Repository `json:"repositories"`
	// Version changes whenever a staged file does.
	Version string `json:"version"`
}

// A File is one changed file, or a directory whose change no file implies.
type File struct {
	Path string            `json:"path"`
	Kind policy.ChangeKind `json:"kind"`
	// Exact is the absolute path as bytes, which JSON keeps even if they are not UTF-8.
	Exact []byte `json:"exact,omitempty"`
	// Repository is the .git that holds the file, if one does.
	Repository string `json:"repository,omitempty"`
	// The modes are st_modes in octal, or "".
	OldMode     string `json:"old_mode,omitempty"`
	NewMode     string `json:"new_mode,omitempty"`
	Insertions  int    `json:"insertions"`
	Deletions   int    `json:"deletions"`
	Binary      bool   `json:"binary,omitempty"`
	RunsOutside bool   `json:"runs_outside,omitempty"`
	Conflict    bool   `json:"conflict,omitempty"`
	// Merges is set if the host has changed the file too, in other places.
	Merges bool `json:"merges,omitempty"`
	// Version changes whenever either side does.
	Version string `json:"version"`
}

// Folded counts the changes in a directory to files that git ignores.
type Folded struct {
	Dir     string   `json:"dir"`
	Changes int      `json:"changes"`
	Exact   [][]byte `json:"exact,omitempty"`
	Version string   `json:"version"`
}

// A listed change is one that a report gives by itself.
type listed struct {
	delta
	layer       *layer
	runsOutside bool
	moves       func() moves
}

func (s *Set) runsOutside(l *layer, d delta) bool {
	return d.After != nil && !isDir(d.After) && s.RunsOutside != nil && s.RunsOutside(l.outer(d.Path))
}

// A Scope says what a report is to list.
type Scope struct {
	// All lists the files that git ignores one by one.
	All bool
	// Paths, if there are any, leave out all that is not at or beneath one.
	Paths []string
}

func (scope Scope) holds(name string) bool {
	return len(scope.Paths) == 0 || slices.ContainsFunc(scope.Paths, func(dir string) bool { return posix.Holds(dir, name) })
}

func changesOf(deltas []delta) []stage.Change {
	changes := make([]stage.Change, len(deltas))
	for i, d := range deltas {
		changes[i] = d.Change
	}
	return changes
}

// list sorts the changes into those listed, and the summaries of the rest.
func (s *Set) list(scope Scope) (files []listed, r Report, err error) {
	r = Report{Files: []File{}, Ignored: []Folded{}, Repositories: []Repository{}}
	var every []stage.Change
	for _, l := range s.layers {
		deltas, err := s.deltas(l)
		if err != nil {
			return nil, r, err
		}
		changes := changesOf(deltas)
		ignored, folded, repositories := newIgnorer(l.base, changes), map[string][]stage.Change{}, map[string][]delta{}
		every = append(every, changes...)
		moves := sync.OnceValue(func() moves { return s.movesIn(l, deltas) })
		for i, c := range changes {
			if i+1 < len(changes) && implied(c, changes[i+1]) || !scope.holds(l.outer(c.Path)) {
				continue
			}
			f := listed{deltas[i], l, s.runsOutside(l, deltas[i]), moves}
			git, dir := l.gitDir(c.Path), ignored.foldInto(c)
			if git != "" {
				repositories[git] = append(repositories[git], f.delta)
			}
			if f.runsOutside || l.partial || git == "" && (dir == "" || scope.All || slices.Contains(scope.Paths, l.outer(c.Path))) {
				files = append(files, f)
			} else if git == "" {
				folded[dir] = append(folded[dir], c)
			}
		}
		for _, dir := range slices.Sorted(maps.Keys(folded)) {
			sum := Folded{Dir: s.short(l.outer(dir)), Changes: len(folded[dir]), Version: versionOf(folded[dir]...)}
			for _, c := range folded[dir] {
				sum.Exact = append(sum.Exact, []byte(l.outer(c.Path)))
			}
			r.Ignored = append(r.Ignored, sum)
		}
		for _, dir := range slices.Sorted(maps.Keys(repositories)) {
			repository := l.summarize(dir, repositories[dir])
			repository.Dir, repository.Changes = s.short(l.outer(dir)), len(repositories[dir])
			repository.Exact, repository.Version = []byte(l.outer(dir)), versionOf(changesOf(repositories[dir])...)
			r.Repositories = append(r.Repositories, repository)
		}
	}
	r.Version = versionOf(every...)
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(files, func(a, b listed) int { return cmp.Compare(rank[a.runsOutside], rank[b.runsOutside]) })
	return files, r, nil
}

// implied reports whether c only makes or removes the directory of the next change.
func implied(c, next stage.Change) bool {
	_, holdsNext := posix.Within(c.Path, next.Path)
	return holdsNext && (c.Before == nil || c.After == nil)
}

func (s *Set) describe(f listed) File {
	file := File{
		Path: s.short(f.layer.outer(f.Path)), Kind: policy.Modified, RunsOutside: f.runsOutside, Conflict: f.overlaps,
		Merges: f.Conflict && !f.overlaps, OldMode: octal(f.from.Attributes()), NewMode: octal(f.After), Exact: []byte(f.layer.outer(f.Path)), Version: versionOf(f.Change),
	}
	if git := f.layer.gitDir(f.Path); git != "" {
		file.Repository = s.short(f.layer.outer(git))
	}
	if f.from == nil {
		file.Kind = policy.Added
	} else if f.After == nil {
		file.Kind = policy.Deleted
	}
	return file
}

func octal(attr *mounts.Attr) string {
	if attr == nil {
		return ""
	}
	return fmt.Sprintf("%06o", posix.UnixMode(attr.Mode))
}

// contents reads both sides, unless one is too large, or was not kept.
func (d delta) contents() (before, after []byte, unread bool, err error) {
	if d.from != nil && d.from.Size > maxCompared || d.to != nil && d.to.Size > maxCompared {
		return nil, nil, true, nil
	}
	if before, err = d.from.Bytes(); err == nil {
		after, err = d.to.Bytes()
	}
	if errors.Is(err, merge.ErrUnknown) {
		return nil, nil, true, nil
	} else if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s changed while it was being read: try again", d.Path[1:])
	}
	return before, after, false, err
}

func isBinary(before, after []byte) bool {
	return bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0
}

// Report lists the changes with their numbers of lines.
func (s *Set) Report(ctx context.Context, scope Scope) (r Report, err error) {
	err = s.enter(func() (err error) {
		r, err = s.report(ctx, scope)
		return err
	})
	return r, err
}

func (s *Set) report(ctx context.Context, scope Scope) (Report, error) {
	files, r, err := s.list(scope)
	if err != nil {
		return r, err
	}
	r.Files = make([]File, len(files))
	return r, inParallel(len(files), func(i int) error {
		r.Files[i] = s.describe(files[i])
		return files[i].count(ctx, &r.Files[i])
	})
}

func (f listed) count(ctx context.Context, file *File) error {
	before, after, unread, err := f.contents()
	if file.Binary = unread || isBinary(before, after); file.Binary || err != nil {
		return err
	}
	edits, err := linediff.Compare(ctx, linediff.Lines(string(before)), linediff.Lines(string(after)), linediff.Options{})
	for _, edit := range edits {
		file.Deletions += edit.Old.Len()
		file.Insertions += edit.New.Len()
	}
	return err
}

// WithoutExact returns the report without the paths that only a later request needs. A name that JSON would change keeps its bytes.
func (r Report) WithoutExact() Report {
	r.Files, r.Ignored, r.Repositories = slices.Clone(r.Files), slices.Clone(r.Ignored), slices.Clone(r.Repositories)
	for i := range r.Files {
		if utf8.ValidString(r.Files[i].Path) {
			r.Files[i].Exact = nil
		}
	}
	for i := range r.Ignored {
		r.Ignored[i].Exact = nil
	}
	for i := range r.Repositories {
		r.Repositories[i].Exact = nil
	}
	return r
}

// Notes returns the summaries, a line each.
func (r Report) Notes() (lines []string) {
	for _, folded := range r.Ignored {
		lines = append(lines, fmt.Sprintf("%s/: %s that git ignores", folded.Dir, Count(folded.Changes, "change")))
	}
	for _, repository := range r.Repositories {
		lines = append(lines, repository.String())
	}
	return lines
}

// Count returns "1 noun" or "2 nouns".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
