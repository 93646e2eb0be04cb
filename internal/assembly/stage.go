package assembly

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// openStages puts a stage over each mount so far whose changes would outlast the workspace.
// Without one, it only ends an apply that was cut short.
func (t *tree) openStages(wanted bool) error {
	if direct := t.settings.File.Direct; wanted && len(direct) > 0 {
		return config.Errorf(direct[0].Source, "writes to a direct directory cannot be staged: drop direct, or --stage")
	}
	if wanted {
		t.stages = &staging.Set{Root: t.settings.Roots().Project}
		t.closers = append(t.closers, t.stages)
	}
	for i, m := range t.list {
		var err error
		switch {
		case m.FS == nil || m.Mode < mounts.Write || m.Traits().Private:
		case wanted:
			t.list[i].FS, err = t.stages.Add(m, t.stageDir(m))
		default:
			err = staging.Recover(m, t.stageDir(m))
		}
		if errors.Is(err, stage.ErrBusy) {
			return fmt.Errorf("%w, and it takes one writer at a time: end that process, or start another stage with --name", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// stageDir differs for whatever else a workspace of the same name may mount at a prefix.
func (t *tree) stageDir(m mounts.Mount) string {
	root, _ := hostRoot(m.FS)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", m.Prefix, m.FS.Name(), root))
	return filepath.Join(t.settings.Dirs.Workspace(t.settings.ID), "stages", fmt.Sprintf("%x", sum[:8]))
}

// judgeStages gives the stages the rules of the default profile, and the hides of earlier runs.
func (w *Workspace) judgeStages(s *seat) error {
	b := s.binding.Load()
	remembered, err := w.tree.stages.RememberHides(b.pathLayers[1 : 1+len(b.layers)])
	if err != nil {
		return err
	}
	earlier, err := ruleset.Compile(w.settings.Roots(), remembered...)
	if err != nil {
		return err
	}
	site := w.tree.site()
	watchlist := preset.NewWatchlist(site.Trees)
	protected := sync.OnceValues(func() (*ruleset.Set, error) {
		layers, err := preset.Layers([]config.Entry{{Text: preset.Protect}}, site)
		if err != nil {
			return nil, err
		}
		for i := range layers {
			layers[i].Waiver = nil // it judges a call, and here there is only the result
		}
		return ruleset.Compile(w.settings.Roots(), layers...)
	})
	w.tree.stages.Hidden = func(path string, dir bool) bool {
		query := ruleset.Query{Path: path, Dir: dir}
		return s.slot.Load().Paths.Judge(query).Hidden != nil || earlier.Judge(query).Hidden != nil
	}
	w.tree.stages.RunsOutside = func(path string) bool {
		set, err := protected()
		return err != nil || watchlist.Covers(path) || !set.Judge(ruleset.Query{Path: path}).Write.Allows()
	}
	return nil
}

// Stages returns the staged changes, or nil without [Options.Stage].
func (w *Workspace) Stages() *staging.Set { return w.tree.stages }
