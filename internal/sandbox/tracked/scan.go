// Package tracked keeps git from taking a tracked file that the rules withhold for a deleted one.
//
// While a sandbox runs, such files carry git's skip-worktree bit. The bits are set and cleared
// by git inside the sandbox, never on the host, where the repository's settings could choose a
// program. A journal notes each bit before it is set, so that the last sandbox to end, or the
// first to start after a crash, clears them.
package tracked

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
)

const (
	gitlinkMode = 0o160000
	symlinkMode = 0o120000
	maxNesting  = 8
	// minRemembered is the size of the smallest index that is slower to scan than to look up.
	minRemembered = 32 << 10
)

// A Project is a working tree under a session's rules.
type Project struct {
	Dir string
	// Files is the workspace with no rule in force, and Session the same under the rules.
	Files, Session *dispatcher.View
	// RulesID changes whenever the path rules do.
	RulesID string
	// StateDir holds the journal, and what is remembered of large indexes.
	StateDir string
}

// A File is a tracked file that a rule has a say about.
type File struct {
	WorkTree, Name string
	// Skipped is set if it has the skip-worktree bit.
	Skipped bool
	// Dir is set for a submodule, and for a link, which may lead to a directory.
	Dir bool
}

// Path returns the file's absolute path.
func (f File) Path() string { return path.Join(f.WorkTree, f.Name) }

// A Survey sorts the tracked files that the rules would keep secret.
type Survey struct {
	// Withheld are hidden or denied. Spared are shown, since they equal what history holds.
	Withheld, Spared []File
	// Problems lists the indexes that could not be read.
	Problems []error
}

// A scan is what one index holds under one set of rules.
type scan struct {
	Key        string
	Candidates []File
	Submodules []string
}

// Survey reads the indexes of the project and its submodules.
func (p Project) Survey() Survey {
	var s Survey
	p.survey(&s, p.Dir, 0)
	return s
}

func (p Project) survey(s *Survey, workTree string, depth int) {
	repo, ok := gitindex.At(p.Files, workTree)
	if !ok || depth > maxNesting {
		return
	}
	found, err := p.scan(repo)
	if err != nil {
		s.Problems = append(s.Problems, err)
	}
	for _, f := range found.Candidates {
		switch d := p.judge(f); {
		case withholds(d):
			s.Withheld = append(s.Withheld, f)
		case d.Waived:
			s.Spared = append(s.Spared, f)
		}
	}
	for _, dir := range found.Submodules {
		if resolved, err := p.Files.Realpath(dir); err == nil && resolved == dir {
			p.survey(s, dir, depth+1)
		}
	}
}

func (p Project) judge(f File) ruleset.Decision {
	return p.Session.Policy().Paths.Judge(ruleset.Query{Path: f.Path(), Dir: f.Dir})
}

func withholds(d ruleset.Decision) bool { return d.Hidden != nil || d.Read.Deny != nil }

// scan costs the same for any size of index, unless that or the rules have changed.
func (p Project) scan(repo gitindex.Repo) (scan, error) {
	info, err := p.Files.Stat(repo.IndexPath())
	if err != nil {
		return scan{}, nil // Nothing is tracked yet.
	}
	attr := mounts.AttrOf(info)
	key := fmt.Sprint(attr.Ino, attr.Size, attr.Mtime.UnixNano(), attr.Ctime.UnixNano(), p.RulesID)
	note := p.stateFile(repo.WorkTree, "scan")
	var s scan
	if data, err := os.ReadFile(note); err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&s) == nil && s.Key == key {
		return s, nil
	}
	index, err := repo.Index()
	if err != nil {
		return scan{}, err
	}
	s = p.sift(repo.WorkTree, index)
	if s.Key = key; attr.Size >= minRemembered {
		_ = remember(note, s) // Without the note, the next start is only slower.
	}
	return s, nil
}

func (p Project) sift(workTree string, index *gitindex.Index) scan {
	var s scan
	for _, e := range index.Entries {
		if e.Stage != 0 || !filepath.IsLocal(e.Path) {
			continue
		}
		f := File{WorkTree: workTree, Name: e.Path, Skipped: e.SkipWorktree, Dir: e.Mode == gitlinkMode || e.Mode == symlinkMode}
		if d := p.judge(f); withholds(d) || d.Waived {
			s.Candidates = append(s.Candidates, f)
		} else if e.Mode == gitlinkMode {
			s.Submodules = append(s.Submodules, f.Path())
		}
	}
	return s
}

func remember(name string, s scan) error {
	if err := os.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(s); err != nil {
		return err
	}
	return state.ReplaceFile(name, data.Bytes(), 0o600)
}
