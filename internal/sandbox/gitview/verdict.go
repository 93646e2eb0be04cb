package gitview

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// A verdict says which blobs of a repository are withheld. It never changes.
type verdict struct {
	ruling   *ruling
	withheld map[object.ID]bool
	// paths holds the covered names in all of history.
	paths map[string]history.Cover
	// secretNames holds the names under soft rules that a withheld blob has.
	secretNames map[string]bool
	// basis sums up the working files and indexes that it rests on.
	basis string
}

// isOutdated reports whether blobs may be withheld for an edit that the host has since undone or committed.
func (r *repo) isOutdated() bool {
	v := r.verdict.Load()
	return v != nil && len(v.secretNames) > 0 && v.basis != fmt.Sprint(r.softFiles())
}

// decide brings the verdict up to date with the scan and the working files. The caller holds r.mu.
func (r *repo) decide(learned bool) error {
	old, soft := r.verdict.Load(), r.softFiles()
	basis := fmt.Sprint(soft)
	if old != nil && old.ruling == r.ruling && !learned && basis == old.basis {
		return nil
	}
	v := &verdict{ruling: r.ruling, withheld: map[object.ID]bool{}, paths: maps.Clone(r.scan.Paths), secretNames: map[string]bool{}, basis: basis}
	j := &jury{repo: r, reader: r.db.Reader(), soft: soft}
	var facts []fact
	for id, blob := range r.scan.Blobs {
		if r.spared[id] || j.spares(id, blob) {
			r.spared[id] = true
			continue
		}
		v.withheld[id] = true
		for _, name := range blob.SoftNames {
			v.secretNames[name] = true
		}
		if old != nil && old.withheld[id] {
			continue
		}
		facts = append(facts, factOf(isStandIn, string(object.Sum(r.db.Format, object.Blob, standIn(id)))))
		// An edit of a tracked file hides all its versions, but only for as long as it lasts.
		if !j.isCommitted(id, blob) {
			facts = append(facts, factOf(wasWithheld, string(id)))
		}
	}
	for name := range v.paths {
		facts = append(facts, factOf(wasExcluded, r.dir, name))
	}
	if err := r.set.ledger.add(facts...); err != nil {
		return err
	}
	r.verdict.Store(v)
	switch {
	case old != nil && !maps.Equal(old.withheld, v.withheld):
		r.set.announceAll()
	case old == nil && r.started.Load() || old != nil && !maps.Equal(old.paths, v.paths):
		r.announceViews()
	}
	return nil
}

// softFiles returns the files under soft rules that the worktrees in sight track on purpose.
func (r *repo) softFiles() map[string]softFile {
	all := map[string]softFile{}
	for _, w := range r.allWorktrees() {
		for name, file := range w.softFiles(w.tracked()) {
			if file.onPurpose {
				all[name] = softFile{true, file.visible || all[name].visible, append(file.ids, all[name].ids...)}
			}
		}
	}
	return all
}

// A jury finds the blobs that need no hiding despite a covered name, since the inside can read them anyway.
type jury struct {
	*repo
	reader *objectdb.Reader
	soft   map[string]softFile
	// These are worked out when first needed.
	inWorktree, atBranch map[object.ID]bool
	tips                 map[string]object.ID
}

func (j *jury) spares(id object.ID, blob history.Blob) bool {
	if blob.Cover == history.Soft && j.sent[id] || id == object.Sum(j.db.Format, object.Blob, nil) {
		return true
	}
	if blob.Cover == history.Soft && slices.ContainsFunc(blob.SoftNames, func(name string) bool { return j.soft[name].visible }) && j.isCommitted(id, blob) {
		return true
	}
	if j.isAnotherBranchs(id, blob) {
		return true
	}
	if !j.scan.Named(id) {
		return false
	}
	if j.inWorktree == nil {
		j.findInWorktrees()
	}
	if j.inWorktree[id] {
		return true
	}
	// The inside can put a branch on any commit, so a tip clears only what has not been withheld before.
	if j.set.ledger.has(wasWithheld, string(id)) {
		return false
	}
	if j.atBranch == nil {
		j.findAtBranches()
	}
	return j.atBranch[id]
}

// isCommitted reports whether a blob is a version that the project has on purpose, of a file under a soft rule.
func (j *jury) isCommitted(id object.ID, blob history.Blob) bool {
	if slices.ContainsFunc(blob.SoftNames, func(name string) bool { return slices.Contains(j.soft[name].ids, id) }) {
		return j.isHarmless(id, blob)
	}
	if blob.Cover != history.Soft || slices.ContainsFunc(blob.SoftNames, func(name string) bool { return !j.soft[name].onPurpose }) {
		return false
	}
	return j.isHarmless(id, blob)
}

// isAnotherBranchs reports whether a blob is a plainly harmless file that only other branches have.
func (j *jury) isAnotherBranchs(id object.ID, blob history.Blob) bool {
	isHere := func(name string) bool {
		return slices.ContainsFunc(j.allWorktrees(), func(w *worktree) bool { return j.set.files.exists(path.Join(w.dir(), name)) })
	}
	if blob.Cover != history.Soft || slices.ContainsFunc(blob.SoftNames, isHere) {
		return false
	}
	return j.isAtTip(id, blob.SoftNames[0]) && j.isHarmless(id, blob)
}

func (j *jury) isHarmless(id object.ID, blob history.Blob) bool {
	content, err := j.reader.Blob(id)
	return err == nil && len(blob.SoftNames) > 0 && standin.IsHarmless(blob.SoftNames[0], content)
}

// isAtTip does not count what was withheld before, since the inside can put a branch on any commit.
func (j *jury) isAtTip(id object.ID, name string) bool {
	if j.set.ledger.has(wasWithheld, string(id)) {
		return false
	}
	for _, tree := range j.tipTrees() {
		if entry, _, _ := j.reader.Lookup(tree, name); entry.ID == id { // What cannot be read spares nothing.
			return true
		}
	}
	return false
}

// tipTrees returns the tree of each branch, local or remote.
func (j *jury) tipTrees() map[string]object.ID {
	if j.tips != nil {
		return j.tips
	}
	j.tips = map[string]object.ID{}
	all, _ := j.worktreeAt(j.dir).refs()
	for name, ref := range all {
		if !strings.HasPrefix(name, "refs/heads/") && !strings.HasPrefix(name, "refs/remotes/") {
			continue
		}
		if commit, err := j.reader.Commit(ref.ID); err == nil {
			j.tips[name] = commit.Tree
		}
	}
	return j.tips
}

func (j *jury) findAtBranches() {
	j.atBranch = map[object.ID]bool{}
	search := history.Search{Tree: j.reader.Tree, Visit: func(name string, e object.Entry) error {
		if _, contested := j.scan.Blobs[e.ID]; contested && history.CoverOf(j.judge, name, e.Mode) == 0 {
			j.atBranch[e.ID] = true
		}
		return nil
	}}
	for name, tree := range j.tipTrees() {
		if strings.HasPrefix(name, "refs/heads/") {
			_ = search.Changes(history.Place{Tree: tree}, nil) // What cannot be read spares nothing.
		}
	}
}

func (j *jury) findInWorktrees() {
	j.inWorktree = map[object.ID]bool{}
	for _, w := range j.allWorktrees() {
		t, dir := w.tracked(), w.dir()
		if t.index == nil || dir == "" {
			continue
		}
		for _, e := range t.index.Entries {
			if _, contested := j.scan.Blobs[object.ID(e.ID)]; !contested || w.coverOf(j.ruling, dir, e) != 0 {
				continue
			}
			if j.set.blobID(path.Join(dir, e.Path), j.db.Format) == object.ID(e.ID) {
				j.inWorktree[object.ID(e.ID)] = true
			}
		}
	}
}
