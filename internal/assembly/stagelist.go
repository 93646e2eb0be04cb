package assembly

import (
	"errors"
	"io/fs"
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

// KeptStages lists those of all projects, the oldest first.
func KeptStages(dirs state.Dirs) []KeptStage {
	list := []KeptStage{}
	workspaces, _ := os.ReadDir(dirs.Workspace("")) // there may be none yet
	for _, workspace := range workspaces {
		parent := filepath.Join(dirs.Workspace(workspace.Name()), "stages")
		kept := KeptStage{Name: workspace.Name()}
		entries, _ := os.ReadDir(parent)
		for _, e := range entries {
			dir := filepath.Join(parent, e.Name())
			if changed, holds := stage.Holds(dir); holds && e.IsDir() {
				kept.dirs, kept.Size = append(kept.dirs, dir), kept.Size+state.SizeOf(dir)
				kept.InUse = kept.InUse || filelock.IsHeld(dir)
				if changed.After(kept.Changed) {
					kept.Changed = changed
				}
			}
		}
		if len(kept.dirs) == 0 {
			continue
		}
		if kept.Project, _ = os.Readlink(filepath.Join(parent, aboutName)); kept.Project != "" {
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
