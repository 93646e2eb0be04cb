package assembly

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/shell"
)

// openHost mounts what real programs need of the host beside the project: the repository of a
// linked worktree, and what is exposed. It also prepares the private HOME.
func (t *tree) openHost(opts Options) (err error) {
	request := hostview.Request{Settings: t.settings, Taken: t.prefixes(), Program: opts.Program, Expose: opts.exposures(t.settings)}
	request.Maker, request.Given = t.maker, given(t.settings, opts.Env)
	request.Home, request.Staged = opts.Program != "" || opts.Home && !t.settings.WholeTree, opts.Stage
	if request.Home {
		request.Devices = slices.Clone(t.settings.File.Devices)
	}
	for _, name := range opts.Devices {
		request.Devices = append(request.Devices, config.Entry{Text: name, Source: "--device"})
	}
	for _, w := range t.windows.All() {
		request.Roots = append(request.Roots, w.root)
	}
	if t.host, err = hostview.New(request); err != nil {
		return err
	}
	t.closers = append(t.closers, t.host)
	for _, w := range t.host.Windows {
		backend, err := disk.Open(w.Dir)
		if err != nil {
			return fmt.Errorf("cannot show %s: %w", w.Dir, err)
		}
		t.own(backend)
		t.add(t.windowWithGitView(w, backend), "")
		if !w.Repository {
			continue
		}
		if err := t.git.BeforeRules(func() error { return t.openStage(&t.list[len(t.list)-1], t.stages.AddGitDir) }); err != nil {
			return err
		}
	}
	return nil
}

// Sandbox describes the session to the sandbox.
func (s *Session) Sandbox() sandbox.Config {
	w, b := s.workspace, s.binding()
	return sandbox.Config{
		View: s.view, Backends: w.Backends(), Gate: s.Gate(), Host: w.tree.host, IsGuest: w.isGuest(b.profile),
		Written: w.tree.written(), Judge: s.shell.JudgeCommand, Typed: w.asks.Present, Authority: &w.broker.authority,
		Lanes: w.tree.lanes, LaneRules: s.laneRules(),
		OwnRules: func() (*ruleset.Set, error) {
			b := s.binding()
			guardAndOwn := b.pathLayers[:1+len(b.layers)]
			return ruleset.Compile(w.settings.Roots(), guardAndOwn...)
		},
		Env: func() (set, passed []string) {
			for _, layer := range s.binding().layers {
				set = append(set, exported(layer.Env)...)
				for _, name := range layer.PassedVars {
					passed = append(passed, name.Text)
				}
			}
			return set, passed
		},
	}
}

// A Venue is a sandbox that takes visits.
type Venue interface {
	Visit(context.Context, sandbox.Visit) (int, error)
}

// ReceiveAt has visits go to a sandbox of the caller's making, in place of the shell's.
func (s *Session) ReceiveAt(venue Venue) { s.venue.Store(&venue) }

// Visit runs a program in the session's sandbox.
func (s *Session) Visit(ctx context.Context, v sandbox.Visit) (int, error) {
	return (*s.venue.Load()).Visit(ctx, v)
}

// written returns the host's directories in which writes to the mounts end up.
func (t *tree) written() []string {
	dirs := []string{t.settings.Dirs.Workspace(t.settings.ID)}
	for _, m := range t.list {
		isStaged := slices.ContainsFunc(t.reviews.staged, func(staged mounts.Mount) bool { return staged.Prefix == m.Prefix })
		root, onHost := hostRoot(m.FS)
		if i := slices.IndexFunc(t.windows.All(), func(w window) bool { return w.prefix == m.Prefix }); i >= 0 {
			root, onHost = t.windows.All()[i].root, true
		}
		if onHost && !isStaged && m.Mode >= mounts.Write {
			dirs = append(dirs, root)
		}
	}
	return append(dirs, t.settings.Dirs.Spool())
}

// runtimes returns the workspace's runtimes, and a sandbox of the session's own.
func (s *Session) runtimes() map[string]shell.Runtime {
	var once sync.Once
	own := sandbox.NewRuntime(s.Sandbox, func(r *sandbox.Runtime) {
		once.Do(func() { s.workspace.adopt(r) })
	})
	s.ReceiveAt(own)
	all := map[string]shell.Runtime{shell.Sandbox: own}
	maps.Copy(all, s.workspace.shells.runtimes)
	return all
}

// adopt has a runtime closed with the workspace, or at once if it is too late for that.
func (w *Workspace) adopt(r *sandbox.Runtime) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		_ = r.Close() // It holds nothing yet.
		return
	}
	w.closers = append(w.closers, r)
}

func exported(variables []config.Var) []string {
	var pairs []string
	for _, v := range variables {
		if v.Export {
			pairs = append(pairs, v.Name+"="+v.Value)
		}
	}
	return pairs
}
