package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/internal/front/snapshot"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// What a server keeps of each client's workspace, in a directory of that name:
//
//	workspace.json      its configuration
//	sessions/ID.json    each session, with the hash of its token
//	files.tar           from an orderly end to the next start, a snapshot with its ram files and shells

const keptVersion = 1

type keptWorkspace struct {
	Version int                `json:"version"`
	Created time.Time          `json:"created_at"`
	Config  admission.Document `json:"config"`
}

type keptSession struct {
	sessionSpec
	Token []byte `json:"token_hash,omitempty"`
}

// KeepIn has the server keep its clients' workspaces in a directory, and opens those that are there. It returns why
// any did not open; those stay for a later start. Call it before [Server.Serve].
func (s *Server) KeepIn(ctx context.Context, dir string) (unopened []error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := filelock.Open(dir, filelock.Exclusive|filelock.NoWait)
	if errors.Is(err, filelock.ErrHeld) {
		return []error{errors.New("another server has the same --listen, so this one's workspaces will not outlast it")}, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if err := s.reopen(ctx, filepath.Join(dir, e.Name())); err != nil {
			unopened = append(unopened, fmt.Errorf("the workspace %s does not open: %w", e.Name(), err))
		}
	}
	s.kept = lock
	return unopened, err
}

func readKept[T any](name string) (value T, err error) {
	data, err := os.ReadFile(name)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func (s *Server) reopen(ctx context.Context, dir string) error {
	kept, err := readKept[keptWorkspace](filepath.Join(dir, "workspace.json"))
	switch {
	case errors.Is(err, fs.ErrNotExist): // It was being made, or deleted.
		return os.RemoveAll(dir)
	case kept.Version > keptVersion:
		return fmt.Errorf("it has version %d: upgrade mirage-mount", kept.Version)
	case err != nil:
		return err
	}
	archive := filepath.Join(dir, "files.tar")
	_, err = s.build(ctx, "load", filepath.Base(dir), kept.Config, func(h *hosted) error {
		shells, err := h.restoreFiles(archive)
		h.created = kept.Created
		return cmp.Or(err, h.reopenSessions(filepath.Join(dir, "sessions"), shells))
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(archive) // or after a kill it would bring back what has changed since
}

// restoreFiles returns the state of each session's shell.
func (h *hosted) restoreFiles(archive string) (map[string][]byte, error) {
	file, err := os.Open(archive)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	saved, err := snapshot.Open(bufio.NewReader(file))
	if err != nil {
		return nil, err
	}
	shells := map[string][]byte{}
	for _, s := range saved.Sessions {
		shells[s.ID] = s.Shell
	}
	return shells, saved.Restore(h.ramMounts())
}

func (h *hosted) reopenSessions(dir string, shells map[string][]byte) error {
	first := h.listSessions()[0]
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), ".json") {
			continue
		}
		kept, err := readKept[keptSession](filepath.Join(dir, e.Name()))
		if err != nil {
			return err
		}
		s, err := h.newSession(kept.sessionSpec, shells[kept.ID])
		if err != nil {
			return err
		}
		if len(kept.Token) == len(s.token) {
			s.bearer, s.token = &bearer{h, s.ID()}, tokenHash(kept.Token)
		}
		if kept.ID == h.defaultSession {
			err = h.replace(first, s)
		} else {
			err = h.add(s)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// keptDir returns "" if the workspace is not kept.
func (h *hosted) keptDir() string {
	if h.server.kept == nil || !h.isClients {
		return ""
	}
	return filepath.Join(h.server.kept.Name(), h.id)
}

// keep runs save unless the workspace is not kept, or is being deleted.
func (h *hosted) keep(save func(dir string) error) error {
	h.keeping.Lock()
	defer h.keeping.Unlock()
	if h.keptDir() == "" || h.deletedBy.Load() != nil {
		return nil
	}
	if err := save(h.keptDir()); err != nil {
		return fmt.Errorf("it is done, but will not outlast the server: %w", err)
	}
	return nil
}

func writeKept[T any](name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return state.ReplaceFile(name, data, 0o600)
}

// keepAnew drops whatever an earlier workspace of the same name has left.
func (h *hosted) keepAnew(config admission.Document) error {
	err := h.keep(func(dir string) error {
		return errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "sessions"), 0o700))
	})
	for _, s := range h.listSessions() {
		err = cmp.Or(err, h.keepSession(s.ID()))
	}
	return cmp.Or(err, h.keepConfig(config))
}

func (h *hosted) keepConfig(config admission.Document) error {
	return h.keep(func(dir string) error {
		return writeKept(filepath.Join(dir, "workspace.json"), keptWorkspace{keptVersion, h.created, config})
	})
}

// keepSession notes a session as it is now, or that it is gone.
func (h *hosted) keepSession(id string) error {
	return h.keep(func(dir string) error {
		h.mu.Lock()
		s, isOpen := h.sessions[id], h.sessions != nil
		h.mu.Unlock()
		name := filepath.Join(dir, "sessions", id+".json")
		switch {
		case !isOpen:
			return nil
		case s == nil:
			return os.RemoveAll(name)
		case s.bearer == nil:
			return writeKept(name, keptSession{sessionSpec: s.spec})
		}
		return writeKept(name, keptSession{s.spec, s.token[:]})
	})
}

func (h *hosted) keepFiles() error {
	if h.keptDir() == "" {
		return nil
	}
	h.cancel(func(*session) bool { return true })
	manifest, thaw, err := h.freeze(context.Background())
	if err != nil {
		return err
	}
	defer thaw()
	return h.keep(func(dir string) error {
		name := filepath.Join(dir, "files.tar")
		file, err := os.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(snapshot.Write(file, manifest, h.ramMounts()), file.Close()); err != nil {
			return err
		}
		return os.Rename(name+".new", name)
	})
}

// dropKept follows the mark of deletion.
func (h *hosted) dropKept() error {
	h.keeping.Lock()
	defer h.keeping.Unlock()
	if h.keptDir() == "" {
		return nil
	}
	return errors.Join(os.RemoveAll(filepath.Join(h.keptDir(), "workspace.json")), os.RemoveAll(h.keptDir()))
}
