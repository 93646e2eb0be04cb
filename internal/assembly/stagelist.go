package assembly

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

const aboutName = "about"

// A KeptStage is a workspace that holds staged changes.
type KeptStage struct {
	Name string `json:"name"`
	// Project is "" if that is not known. Gone is set if it is known, and is not there.
	Project string    `json:"project"`
	Gone    bool      `json:"project_gone,omitempty"`
	Size    int64     `json:"bytes"`
	Changed time.Time `json:"changed"`
	InUse   bool      `json:"in_use,omitempty"`

	dirs []string
}

// noteProject lets a list of all stages say whose they are.
func (t *tree) noteProject() {
	dir := filepath.Join(t.settings.Dirs.Workspace(t.settings.ID), "stages")
	if noted, _ := os.Readlink(filepath.Join(dir, aboutName)); noted != t.settings.Project {
		_ = os.Remove(filepath.Join(dir, aboutName))
		_ = os.Symlink(t.settings.Project, filepath.Join(dir, aboutName)) // the list then lacks it
	}
}

// stagesOf yields the directories of a workspace's stages that hold changes, each with the time of its last.
func stagesOf(workspace string) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		entries, _ := os.ReadDir(filepath.Join(workspace, "stages")) // most have none
		for _, e := range entries {
			dir := filepath.Join(workspace, "stages", e.Name())
			if changed, holds := stage.Holds(dir); holds && e.IsDir() && !yield(dir, changed) {
				return
			}
		}
	}
}

// HasKeptStages reports whether [KeptStages] would list any, and measures none.
func HasKeptStages(dirs state.Dirs) bool {
	workspaces, _ := os.ReadDir(dirs.Workspace("")) // there may be none yet
	for _, workspace := range workspaces {
		for range stagesOf(dirs.Workspace(workspace.Name())) {
			return true
		}
	}
	return false
}

// KeptStages lists those of all projects, the oldest first.
func KeptStages(dirs state.Dirs) []KeptStage {
	list := []KeptStage{}
	workspaces, _ := os.ReadDir(dirs.Workspace("")) // there may be none yet
	for _, workspace := range workspaces {
		kept := KeptStage{Name: workspace.Name()}
		for dir, changed := range stagesOf(dirs.Workspace(kept.Name)) {
			kept.dirs, kept.Size = append(kept.dirs, dir), kept.Size+state.SizeOf(dir)
			kept.InUse = kept.InUse || filelock.IsHeld(dir)
			if changed.After(kept.Changed) {
				kept.Changed = changed
			}
		}
		if len(kept.dirs) == 0 {
			continue
		}
		if kept.Project, _ = os.Readlink(filepath.Join(filepath.Dir(kept.dirs[0]), aboutName)); kept.Project != "" {
			_, err := os.Stat(kept.Project)
			kept.Gone = errors.Is(err, fs.ErrNotExist)
		}
		list = append(list, kept)
	}
	slices.SortFunc(list, func(a, b KeptStage) int { return a.Changed.Compare(b.Changed) })
	return list
}

// Drop removes the staged changes for good.
func (k KeptStage) Drop() (err error) {
	for _, dir := range k.dirs {
		err = errors.Join(err, state.RemoveAll(dir))
	}
	return err
}
