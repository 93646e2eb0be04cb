package assembly

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// openStages puts a stage over each mount so far whose changes would outlast the workspace.
// Without one, it only ends an apply that was cut short.
func (t *tree) openStages(wanted bool) error {
	t.stages = &staging.Set{Root: t.settings.Roots().Project, Staged: wanted}
	t.closers = append(t.closers, t.stages)
	for i := range t.list {
		if err := t.openStage(&t.list[i], t.stages.Add); err != nil {
			return err
		}
	}
	if wanted {
		t.noteProject()
	}
	return nil
}

func (t *tree) openStage(m *mounts.Mount, add func(m mounts.Mount, dir string) (*stage.FS, error)) (err error) {
	switch {
	case !outlasts(*m):
	case t.stages.Staged:
		t.reviews.staged = append(t.reviews.staged, *m)
		m.FS, err = add(*m, t.stageDir("stages", *m))
	default:
		err = staging.Recover(*m, t.stageDir("stages", *m))
	}
	if errors.Is(err, stage.ErrBusy) {
		return fmt.Errorf("%w, and it takes one writer at a time: end that process, or start another stage with --name", err)
	}
	return err
}

// outlasts reports whether a mount takes changes that would be there after the workspace.
func outlasts(m mounts.Mount) bool {
	return m.FS != nil && m.Mode >= mounts.Write && !m.Traits().Private
}

// stageDir differs for whatever else a workspace of the same name may mount at a prefix.
func (t *tree) stageDir(kind string, m mounts.Mount) string {
	root, _ := hostRoot(m.FS)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", m.Prefix, m.FS.Name(), root))
	return filepath.Join(t.settings.Dirs.Workspace(t.settings.ID), kind, fmt.Sprintf("%x", sum[:8]))
}

// judgeStages gives the stages the rules of the default profile, and the hides of earlier runs.
func (w *Workspace) judgeStages(s *seat) error {
	remembered, err := w.tree.stages.RememberHides(s.binding.Load().ownLayers())
	if err != nil {
		return err
	}
	earlier, err := ruleset.Compile(w.settings.Roots(), remembered...)
	if err != nil {
		return err
	}
	w.tree.stages.Hidden = func(path string, dir bool) bool {
		query := ruleset.Query{Path: path, Dir: dir}
		return s.slot.Load().Paths.Judge(query).Hidden != nil || earlier.Judge(query).Hidden != nil
	}
	w.tree.stages.RunsOutside = w.runsOutside()
	return nil
}

// Stages returns the staged changes, and those to review paths.
func (w *Workspace) Stages() *staging.Set { return w.tree.stages }
