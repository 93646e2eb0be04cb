package assembly

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/lanes"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

func (t *tree) newLanes(project *disk.FS, opts Options) *lanes.Judge {
	s := t.settings
	options := lanes.Options{
		Project: project, Notes: filepath.Join(s.Dirs.Workspace(s.ID), "lanes"), Opening: t.recording.Bypassed,
		Guarded: func(dir string) string { return t.reviews.guard.Within(dir) },
	}
	for _, dir := range s.File.Direct {
		options.Direct = append(options.Direct, path.Join(s.Project, dir.Text))
	}
	switch {
	case opts.Stage, s.File.Stage && opts.Command == nil:
		options.Off = "changes are staged"
	case s.File.NoLanes:
		options.Off = `the configuration has "direct: []"`
	case s.File.Checked:
		options.Off = "the configuration asks for the checked mode"
	}
	return lanes.NewJudge(options)
}

func (s *Session) laneRules() lanes.Rules {
	return lanes.Rules{
		View: s.view,
		ID:   func() string { return withholding(s.binding().pathLayers) },
		Own: func() (*ruleset.Set, error) {
			b := s.binding()
			return ruleset.Compile(s.workspace.settings.Roots(), slices.Concat(b.ownLayers(), b.masks)...)
		},
	}
}

// Lanes says which directories the session's real programs get natively, and why others of such names are not among them.
func (s *Session) Lanes() []state.Lane { return s.workspace.tree.lanes.List(s.laneRules()) }

// directAround returns the entry under "direct" by which a path lies in a lane.
func (s *Session) directAround(name string) (config.Entry, bool) {
	settings := s.workspace.settings
	for _, entry := range settings.File.Direct {
		if dir := path.Join(settings.Project, entry.Text); posix.Holds(dir, name) && lanes.CheckDirect(s.view, dir) == nil {
			return entry, true
		}
	}
	return config.Entry{}, false
}

func (s *Session) notesOnDirect() (notes []string) {
	settings := s.workspace.settings
	for _, entry := range settings.File.Direct {
		note := "so no rule holds there for real programs under run and sh"
		if err := lanes.CheckDirect(s.view, path.Join(settings.Project, entry.Text)); err != nil {
			note = "but no sandbox will start, since " + err.Error()
		}
		notes = append(notes, fmt.Sprintf("%s is direct (%s), %s", entry.Text, entry.Source, note))
	}
	return notes
}
