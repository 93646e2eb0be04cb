package gitview

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// indexView gives withheld files the skip-worktree bit, so that git does not take them for deleted.
type indexView struct{ *worktree }

// A markedIndex is what is shown for one tracking.
type markedIndex struct {
	of    *tracking
	names []string
	// file is nil if the host's index is shown as it is.
	file *rendering
}

func (v indexView) applies() bool { return v.withholds() || v.repo.set.opts.IsUnjudged != nil }

func (v indexView) withholds() bool {
	v.repo.set.ledger.catchUp()
	return !v.repo.set.ledger.isEmpty() || len(v.tracked().covered) > 0
}

func (v indexView) show() (*rendering, error) {
	t, r := v.tracked(), v.repo
	if t.err != nil {
		if verdict := r.verdictSoon(); verdict != nil && len(verdict.paths) == 0 {
			return nil, nil // Git can say what is wrong with it.
		}
		return nil, r.set.refuse("git would take hidden files for deleted, since %v", t.err)
	}
	if r.isOutdated() {
		if err := r.lookAgain(); err != nil {
			return nil, err
		}
	}
	names := v.withheldFiles(t)
	v.mu.Lock()
	before := v.marked
	v.mu.Unlock()
	if before != nil && before.of == t && slices.Equal(before.names, names) {
		return before.file, nil
	}
	// The inside is about to learn these IDs, or to ask for objects that it was told are missing.
	if len(names) > 0 || r.hasMissed() {
		if err := r.lookAgain(); err != nil {
			return nil, err
		}
	}
	file, err := v.mark(t, names)
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	v.marked = &markedIndex{t, names, file}
	v.mu.Unlock()
	if before != nil && !slices.Equal(before.names, names) {
		r.announceViews()
	}
	return file, nil
}

func (r *repo) hasMissed() bool {
	if r.verdict.Load() == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.missed) > 0
}

func (v indexView) mark(t *tracking, names []string) (*rendering, error) {
	var facts []fact
	for _, name := range names {
		facts = append(facts, factOf(wasExcluded, v.repo.dir, name))
	}
	if err := v.repo.set.ledger.add(facts...); err != nil || t.index == nil {
		return nil, err
	}
	marked, changed := *t.index, false
	marked.Entries = slices.Clone(marked.Entries)
	for _, name := range names {
		if entries := marked.Lookup(name); len(entries) > 0 && entries[0].Stage == 0 && !entries[0].SkipWorktree {
			entries[0].SkipWorktree, changed = true, true
		}
	}
	if !changed {
		return nil, nil
	}
	attr, err := v.files().attr(v.indexPath())
	data := marked.Encode()
	return &rendering{withContent(attr, data), data}, err
}

// hasOurBits reports whether an index that has just landed is marked as we would mark it.
func (v indexView) hasOurBits(data []byte) bool {
	own, err := v.repo.at(v.gitDir).ParseIndex(data, v.repo.format())
	t := v.tracked()
	if err != nil || t.index == nil {
		return false
	}
	names := v.withheldFiles(t)
	return slices.EqualFunc(own.Entries, t.index.Entries, func(inside, onHost gitindex.Entry) bool {
		_, isWithheld := slices.BinarySearch(names, onHost.Path)
		return inside.SkipWorktree == (onHost.SkipWorktree || isWithheld && onHost.Stage == 0)
	})
}

// land takes our bits off, and refuses an index that would have the host commit a withheld blob under a visible name.
func (v indexView) land(data []byte) ([]byte, error) {
	r := v.repo
	index, err := r.at(v.gitDir).ParseIndex(data, r.format())
	if err != nil {
		return nil, errors.Join(errUnfinished, err)
	}
	if err := r.set.settle(r.dir); err != nil {
		return nil, err
	}
	now := v.tracked()
	v.mu.Lock()
	old := v.last
	v.mu.Unlock()
	if old == nil {
		old = &tracking{index: &gitindex.Index{}, dir: now.dir}
	}
	if err := v.checkSubmodules(index, old); err != nil || !v.withholds() {
		return data, err
	}
	facts, err := v.check(index, old)
	if err != nil {
		return nil, err
	}
	if err := r.set.ledger.add(facts...); err != nil {
		return nil, err
	}
	if !v.unmark(index, old) {
		return data, nil
	}
	return index.Encode(), nil
}

// checkSubmodules refuses a new one whose settings nobody has judged: "git status" on the host would run what they name.
func (v indexView) checkSubmodules(index *gitindex.Index, old *tracking) error {
	isUnjudged := v.repo.set.opts.IsUnjudged
	for _, e := range index.Entries {
		if !e.Mode.IsSubmodule() || isUnjudged == nil {
			continue
		}
		wasOne := slices.ContainsFunc(old.index.Lookup(e.Path), func(before gitindex.Entry) bool { return before.Mode.IsSubmodule() })
		if !wasOne && slices.ContainsFunc(append(v.repo.set.mainWorktrees(v.repo), old.dir), func(top string) bool { return isUnjudged(path.Join(top, e.Path)) }) {
			return v.repo.set.refuse("git would take %s for a submodule, and what is written there is not judged: add it outside", e.Path)
		}
	}
	return nil
}

func (v indexView) check(index *gitindex.Index, old *tracking) (facts []fact, err error) {
	r := v.repo
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ensure(); err != nil {
		return nil, err
	}
	for name := range old.covered {
		for _, e := range old.index.Lookup(name) {
			if !v.wasPlanted(e) && old.covered[name]&history.Soft != 0 {
				facts = append(facts, factOf(trackedOnHost, v.factAbout(e)...))
			}
		}
	}
	search := history.Search{Tree: r.db.Reader().Tree, Visit: r.admitName}
	for _, e := range newEntries(index.Entries, old.index.Entries) {
		id := object.ID(e.ID)
		if e.Mode.IsTree() {
			err = search.Changes(history.Place{Tree: id, Path: e.Path}, nil)
		} else {
			err = r.admitName(e.Path, object.Entry{Mode: e.Mode, ID: id})
		}
		if err != nil {
			return nil, err
		}
		if cover := v.coverOf(r.ruling, old.dir, e); cover != 0 && (e.SkipWorktree || r.isGuarded(id)) {
			if v.setMoved(e.Path); cover&history.Soft != 0 {
				facts = append(facts, factOf(plantedInside, v.factAbout(e)...))
			}
		}
	}
	return facts, nil
}

// newEntries returns those that give a path a blob which it did not have.
func newEntries(entries, old []gitindex.Entry) (added []gitindex.Entry) {
	for _, e := range entries {
		for len(old) > 0 && old[0].Path < e.Path {
			old = old[1:]
		}
		isNew := true
		for i := 0; i < len(old) && old[i].Path == e.Path; i++ {
			isNew = isNew && (!bytes.Equal(old[i].ID, e.ID) || old[i].Mode != e.Mode)
		}
		if isNew {
			added = append(added, e)
		}
	}
	return added
}

// unmark gives each entry whose bit may be ours the bit that the host had, and reports whether that changed any.
func (v indexView) unmark(index *gitindex.Index, old *tracking) (changed bool) {
	ruling, isSparse := v.repo.rules(), v.isSparse()
	for i, e := range index.Entries {
		if !e.SkipWorktree || e.Mode.IsTree() || v.coverOf(ruling, old.dir, e) == 0 && !v.wasExcluded(e.Path) {
			continue
		}
		keep := isSparse && !v.existsOnHost(path.Dir(path.Join(old.dir, e.Path)))
		if before := old.index.Lookup(e.Path); len(before) > 0 {
			keep = before[0].SkipWorktree
		}
		index.Entries[i].SkipWorktree, changed = keep, changed || !keep
	}
	return changed
}

func (w *worktree) wasExcluded(name string) bool {
	for key := name; key != "./" && key != "//"; key = path.Dir(strings.TrimSuffix(key, "/")) + "/" {
		if w.repo.set.ledger.has(wasExcluded, w.repo.dir, key) {
			return true
		}
	}
	return false
}

// existsOnHost may look outside the workspace, and tells the inside nothing.
func (*worktree) existsOnHost(name string) bool {
	exists, _ := afero.Exists(afero.NewOsFs(), name)
	return exists
}

func (w *worktree) setMoved(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.moved[name] = true
}

// leftBehind tells of the withheld files that no longer agree with the index, since the inside changed only that.
func (w *worktree) leftBehind() (notes []string) {
	w.mu.Lock()
	moved := slices.Sorted(maps.Keys(w.moved))
	w.mu.Unlock()
	if len(moved) == 0 {
		return nil
	}
	t, s := w.tracked(), w.repo.set
	if t.index == nil || !w.existsOnHost(t.dir) {
		return nil
	}
	behind := slices.DeleteFunc(moved, func(name string) bool {
		entries := t.index.Lookup(name)
		return len(entries) != 1 || entries[0].SkipWorktree || s.blobID(path.Join(t.dir, name), t.index.Hash) == object.ID(entries[0].ID)
	})
	if len(behind) > 0 {
		notes = append(notes, fmt.Sprintf("in %s, git went to another version of hidden files (%s) and left the files as they were: "+
			`"git restore" brings them up to date, so first copy any that you have not committed`, t.dir, some(behind)))
	}
	return notes
}
