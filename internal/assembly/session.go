package assembly

import (
	"cmp"
	"crypto/rand"
	"path"
	"strings"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell"
)

// SessionOptions says what kind of session to start. The zero value takes the defaults.
type SessionOptions struct {
	// ID names the session to hooks and in the audit log. By default it is the file's
	// default_session_id, or else random.
	ID string
	// Profile is by default that of [Options], or else the one that the file chooses.
	Profile string
	// Modes lowers the mode of mounts, by prefix, for this session alone.
	Modes map[string]mounts.Mode
}

// A Session is the workspace as one agent sees it.
type Session struct {
	workspace *Workspace
	seat      *seat
	view      *dispatcher.View
	shell     *shell.Session
	venue     atomic.Pointer[Venue]
}

// NewSession starts a session. Sessions are cheap, and last until the workspace is closed.
func (w *Workspace) NewSession(opts SessionOptions) (*Session, error) {
	seat, err := w.seatOf(opts.Profile)
	if err != nil {
		return nil, err
	}
	modes, err := w.checkModes(opts.Modes)
	if err != nil {
		return nil, err
	}
	s := &Session{workspace: w, seat: seat}
	s.view = w.dispatcher.View(dispatcher.Session{
		ID:    cmp.Or(opts.ID, w.settings.File.DefaultSessionID.Text, strings.ToLower(rand.Text()[:10])),
		State: sessionState{s}, Policy: seat.slot, Modes: modes,
	})
	if s.shell, err = w.newShell(s); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Session) binding() *binding { return s.seat.binding.Load() }

func (w *Workspace) startDir(b *binding) string {
	switch s, dir := w.settings, b.profile.Dir.Text; {
	case path.IsAbs(dir):
		return path.Clean(dir)
	case dir == "" && !s.WholeTree && posix.Holds(s.Project, s.WorkDir):
		return s.WorkDir
	default:
		return path.Join(w.Root(), dir)
	}
}

// ID returns the name by which hooks and the audit log know the session.
func (s *Session) ID() string { return s.view.Session().ID }

// Dir returns the working directory.
func (s *Session) Dir() string { return s.shell.Dir() }

// View returns the session's files.
func (s *Session) View() *dispatcher.View { return s.view }
