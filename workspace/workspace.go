package workspace

import (
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// A Workspace is a tree of mounts and the rules that hold in it.
type Workspace struct {
	inner *assembly.Workspace
}

// Open reads the configuration, opens the mounts and compiles the rules.
func Open(opts Options) (*Workspace, error) {
	inner, err := assembly.Open(opts.inner())
	if err != nil {
		return nil, err
	}
	return &Workspace{inner}, nil
}

// NewSession starts a session. Sessions are cheap, and last until the workspace is closed.
func (w *Workspace) NewSession(opts SessionOptions) (*Session, error) {
	inner, err := w.inner.NewSession(assembly.SessionOptions{ID: opts.ID, Profile: opts.Profile})
	if err != nil {
		return nil, err
	}
	return &Session{inner}, nil
}

// ForgetSession drops the asks, the answers and the permission history of the sessions with that id.
func (w *Workspace) ForgetSession(id string) { w.inner.ForgetSession(id) }

// Name returns the name under which the workspace keeps its audit log.
func (w *Workspace) Name() string { return w.inner.Name() }

// Root returns the project's path, which is the same inside and on the host, or "/" for a
// whole-tree workspace.
func (w *Workspace) Root() string { return w.inner.Root() }

// Asks returns the queue in which the workspace's asks await their answers.
func (w *Workspace) Asks() *approval.Queue { return w.inner.Asks() }

// Close ends the sessions, writes out the audit log and removes the private /tmp. It fails
// if any event could not be logged.
func (w *Workspace) Close() error { return w.inner.Close() }
