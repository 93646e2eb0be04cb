package gitview

import (
	"crypto"
	"io/fs"
	"path"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// MaxCompared is the size of the largest working file that is compared with its blob.
const MaxCompared = 32 << 20

// A tracking is one version of the host's index, under one ruling. It never changes.
type tracking struct {
	ruling *ruling
	stamp  stamp
	dir    string
	// index is nil if there is none, or with err if it cannot be read.
	index *gitindex.Index
	err   error
	// covered holds the paths of the entries that a rule covers.
	covered map[string]history.Cover
}

func (w *worktree) tracked() *tracking {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := &tracking{ruling: w.repo.rules(), stamp: w.files().stamp(w.indexPath())}
	if w.current != nil && w.current.ruling == t.ruling && w.current.stamp == t.stamp && t.stamp != (stamp{}) {
		return w.current
	}
	if w.current, t.dir = t, w.dir(); t.stamp == (stamp{}) {
		return t
	}
	if t.index, t.err = w.repo.at(w.gitDir).Index(); t.err != nil {
		return t
	}
	t.covered, w.last = map[string]history.Cover{}, t
	for _, e := range t.index.Entries {
		if cover := w.coverOf(t.ruling, t.dir, e); cover != 0 {
			t.covered[e.Path] = cover
		}
	}
	return t
}

// coverOf judges an entry as a name in history, and a linked worktree's also where its file is.
func (w *worktree) coverOf(ruling *ruling, dir string, e gitindex.Entry) history.Cover {
	cover, s := history.CoverOf(ruling.judge, e.Path, e.Mode), w.repo.set
	if w.isLinked() && dir != s.project().WorkTree && s.files.holds(dir) {
		here := func(name string, isDir bool) history.Cover { return s.cover(ruling.Rules, dir+"/"+name, isDir) }
		cover |= history.CoverOf(here, e.Path, e.Mode)
	}
	return cover
}

// A softFile is a tracked file that only soft rules cover.
type softFile struct {
	// onPurpose is set if the host put it in the index, and visible if the rules spare it for now.
	onPurpose, visible bool
	ids                []object.ID
}

func (w *worktree) softFiles(t *tracking) map[string]softFile {
	s, files := w.repo.set, map[string]softFile{}
	for name, cover := range t.covered {
		working := path.Join(t.dir, name)
		if cover != history.Soft || t.dir == "" || !s.files.holds(working) {
			continue
		}
		s.softNames.Store(path.Base(name), true)
		var file softFile
		for _, e := range t.index.Lookup(name) {
			if !w.wasPlanted(e) {
				file.onPurpose, file.ids = true, append(file.ids, object.ID(e.ID))
			}
		}
		attr, err := s.files.attr(working)
		switch {
		case err == nil && s.isOwn(t.ruling.Rules, working, attr):
			file.visible = true
		case file.onPurpose:
			file.visible = isAbsent(err) || slices.Contains(file.ids, s.blobID(working, t.index.Hash)) && s.isHarmless(working, attr)
		}
		files[name] = file
	}
	return files
}

func (s *Set) isHarmless(name string, attr mounts.Attr) bool {
	content, err := gitindex.ReadFile(&s.files, name, MaxMasked)
	return !attr.Mode.IsRegular() || err == nil && standin.IsHarmless(name, content)
}

func (w *worktree) factAbout(e gitindex.Entry) []string {
	return []string{w.gitDir, e.Path, string(e.ID)}
}

// wasPlanted reports whether an entry came from the inside while it was withheld. The host does not track it on purpose.
func (w *worktree) wasPlanted(e gitindex.Entry) bool {
	ledger := w.repo.set.ledger
	return ledger.has(plantedInside, w.factAbout(e)...) && !ledger.has(trackedOnHost, w.factAbout(e)...)
}

// withheldFiles returns the tracked paths that the inside cannot read.
func (w *worktree) withheldFiles(t *tracking) []string {
	soft := w.softFiles(t)
	var names []string
	for name := range t.covered {
		if !soft[name].visible {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// blobID returns the ID that a working file would have, or "" if it cannot be read.
func (s *Set) blobID(name string, format crypto.Hash) object.ID {
	attr, err := s.files.attr(name)
	var content []byte
	switch {
	case err != nil:
	case attr.Mode&fs.ModeSymlink != 0:
		err = s.files.on(name, func(d Disk, inner string) error {
			target, err := d.ReadlinkIfPossible(inner)
			content = []byte(target)
			return err
		})
	default:
		content, err = gitindex.ReadFile(&s.files, name, MaxCompared)
	}
	if err != nil {
		return ""
	}
	return object.Sum(format, object.Blob, content)
}

// Discloses reports whether a file may be shown for having the content of a blob that an index names. The inside
// learns the IDs of withheld blobs, and could otherwise list one in an index to be shown the file that equals it.
func (s *Set) Discloses(name string, id object.ID) bool {
	if s.ledger.catchUp(); s.ledger.isEmpty() {
		return true
	}
	name = s.HostPath(name)
	wasSecret := s.ledger.has(wasWithheld, string(id))
	found, ok := gitindex.Find(&s.files, path.Dir(name))
	if !ok || s.rules.Load() == nil {
		return !wasSecret
	}
	r := s.repoAt(found.CommonDir)
	w, e := r.worktreeAt(found.GitDir), gitindex.Entry{Path: name[len(path.Join(found.WorkTree, "x"))-1:], ID: []byte(id)}
	if w.wasPlanted(e) || !wasSecret {
		return !w.wasPlanted(e)
	}
	// A stage's index and a repository made inside have passed no check, so it takes the host's index and the blob itself.
	t := w.tracked()
	if t.index == nil || !slices.ContainsFunc(t.index.Lookup(e.Path), func(other gitindex.Entry) bool { return object.ID(other.ID) == id }) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ensure() == nil && r.db.Has(id) && (len(r.db.Dirs) == 1 || r.dir == s.project().CommonDir)
}
