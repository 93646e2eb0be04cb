package assembly

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/gitview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/refusals"
	"github.com/mirage-mount/mirage-mount/internal/state/audit"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// HistoryOf returns the runs of a workspace.
func HistoryOf(s *config.Settings) runs.Store {
	return runs.Store{Dir: filepath.Join(s.Dirs.Workspace(s.ID), "runs"), Limits: runs.Limits(s.File.KeptHistory())}
}

// withHistory returns what records the changes to a directory, if this is a run and the mount can make any.
func (t *tree) withHistory(dir *disk.FS, mode mounts.Mode) gitview.Disk {
	if mode < mounts.Write {
		return dir
	}
	if err := HistoryOf(t.settings).Recover(dir); err != nil {
		t.unrecovered = errors.Join(t.unrecovered, err)
	}
	if recorded := t.recording.Over(dir); recorded != nil {
		return recorded
	}
	return dir
}

// Refusals returns what the workspace has refused, if it is a run.
func (w *Workspace) Refusals() *refusals.Log { return &w.refused }

// End closes the workspace of a run, and returns its record. Any other has none.
func (w *Workspace) End(status int) (*runs.Run, error) {
	err := w.Close()
	if w.tree.recording == nil {
		return nil, err
	}
	run, unsaved := w.tree.recording.End(status)
	if unsaved != nil {
		w.unsaved = fmt.Errorf("this run's record is not whole: %w", unsaved)
	}
	return run, err
}

// Unsaved returns what kept [Workspace.End] from saving the record.
func (w *Workspace) Unsaved() error { return w.unsaved }

// RollBack takes back a run of a workspace, live or not.
func RollBack(ctx context.Context, opts Options, peers Peers, past *runs.Past, what runs.Rollback) (runs.RolledBack, error) {
	settings, err := opts.identify()
	if err != nil {
		return runs.RolledBack{}, err
	}
	if past.TouchedReviews(what.Since) {
		desk, err := OpenDesk(ctx, opts, peers)
		if err != nil {
			return runs.RolledBack{}, err
		}
		defer desk.Close()
		what.Reviews = desk
	}
	return HistoryOf(settings).RollBack(ctx, past, what)
}

// RollBack is the function of that name, for a workspace that is open.
func (w *Workspace) RollBack(ctx context.Context, past *runs.Past, what runs.Rollback) (runs.RolledBack, error) {
	what.Reviews, what.HostPath = w.Stages(), w.HostPath
	return HistoryOf(w.settings).RollBack(ctx, past, what)
}

// OpenRun reads one of the workspace's runs. It reaches their directories as the workspace reached its own.
func (w *Workspace) OpenRun(run *runs.Run) (*runs.Past, error) {
	if w.opts.OpenDisk == nil {
		return run.Open()
	}
	return run.OpenWith(func(root string) (*disk.FS, error) {
		opened, err := w.opts.OpenDisk(root)
		dir, _ := opened.(*disk.FS)
		return dir, err
	})
}

// HostPath returns the host's name for a path of the workspace.
func (w *Workspace) HostPath(name string) string { return w.tree.git.HostPath(path.Clean(name)) }

// ReadLog returns a reader of the audit log, with all that has happened so far.
func (w *Workspace) ReadLog() *audit.Reader {
	w.log.Flush()
	return audit.NewReader(w.settings.Dirs.Workspace(w.settings.ID))
}

// Changes lists the files that are staged, or that this run has changed, as far as the session may read them.
func (s *Session) Changes(ctx context.Context) ([]staging.File, error) {
	w := s.workspace
	report, err := w.Stages().Report(ctx, staging.Scope{})
	if err != nil {
		return nil, err
	}
	files := report.Files
	for i := range files {
		files[i].Path = string(files[i].Exact)
	}
	if id := w.tree.recording.ID(); id != "" {
		made, err := w.changesOf(ctx, id)
		if err != nil {
			return nil, err
		}
		files = append(files, made...)
	}
	return slices.DeleteFunc(files, func(f staging.File) bool {
		d := s.view.Policy().Paths.Judge(ruleset.Query{Path: f.Path})
		return d.Hidden != nil || !d.Read.Allows()
	}), nil
}

// changesOf names the files as the workspace does.
func (w *Workspace) changesOf(ctx context.Context, id string) (files []staging.File, err error) {
	run, err := HistoryOf(w.settings).Find(id)
	if err != nil {
		return nil, err
	}
	past, err := w.OpenRun(run)
	if err != nil {
		return nil, err
	}
	defer past.Close()
	report, err := past.Changes("/").Report(ctx, staging.Scope{})
	for _, f := range report.Files {
		for _, window := range w.tree.windows.All() {
			if inner, ok := posix.Within(window.root, string(f.Exact)); ok {
				f.Path = path.Join(window.prefix, inner)
				files = append(files, f)
			}
		}
	}
	return files, err
}
