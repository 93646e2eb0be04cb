package workspace

import (
	"context"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/shell"
)

// A Session is the workspace as one agent sees it.
type Session struct {
	inner *assembly.Session
}

// ID returns the name by which hooks and the audit log know the session.
func (s *Session) ID() string { return s.inner.ID() }

// Dir returns the working directory.
func (s *Session) Dir() string { return s.inner.Dir() }

// FS returns the session's files. Paths are those of the workspace, so a project's files
// lie under [Workspace.Root]; a relative path starts at "/".
func (s *Session) FS() afero.Fs { return s.inner.View() }

// View returns the same files with the calls that afero lacks. It is what a FUSE mount serves.
func (s *Session) View() *dispatcher.View { return s.inner.View() }

// Gate returns the session's way to the network.
func (s *Session) Gate() *netgate.Gate { return s.inner.Gate() }

// Run runs a shell line in the session, and returns its output. For streams, input and the
// choice of runtime use [Session.Shell].
func (s *Session) Run(ctx context.Context, line string) (shell.Result, error) {
	return s.Shell().Run(ctx, shell.Line{Text: line})
}

// Shell returns the session's shell.
func (s *Session) Shell() *shell.Session { return s.inner.Shell() }

// Permissions returns what judges the session's tool calls, or nil if no permissions are configured.
func (s *Session) Permissions() permission.Session {
	if judge := s.inner.Permissions(); judge != nil {
		return judge
	}
	return nil
}

// AdmitTool puts a call of a tool other than the shell, such as a file tool, to the permission
// checker, and may hold it for a person's answer. It returns nil if the tool may run. A person
// is shown the changes, and an answer for once covers no others.
func (s *Session) AdmitTool(ctx context.Context, caller policy.Caller, call permission.Call, changes ...policy.Change) *policy.Refusal {
	return s.inner.AdmitTool(ctx, caller, call, changes...)
}
