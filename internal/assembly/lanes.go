package assembly

import (
	"path"
	"path/filepath"
	"slices"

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
