package home

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// A Login is an agent's file of tokens. Nothing of it goes back to the host.
type Login struct {
	Path string
	// Name is what the host calls it. Masked is the host's file with stand-ins, or nil if the host has none.
	Name   string
	Masked []byte
}

// madeInside returns where a login that was made inside is kept for the project's other HOMEs.
func (h *Home) madeInside(login Login) string {
	return filepath.Join(h.plan.logins(), digest(login.Name))
}

// bringLogin replaces the copy, unless that is the newest one that was made inside. Precondition: it is our turn.
func (h *Home) bringLogin(login Login) error {
	if err := errors.Join(h.own.makeDir(path.Dir(login.Path)), h.keepLogin(login)); err != nil {
		return err
	}
	content := login.Masked
	if content == nil {
		content, _ = os.ReadFile(h.madeInside(login)) // most have none
	}
	info, err := h.own.files.Stat(login.Path)
	if err == nil && !info.Mode().IsRegular() {
		if err := h.own.moveAside(login.Path, info); err != nil {
			return err
		}
		info = nil
	}
	switch ours, _ := ReadSettings(h.own.files, login.Path); {
	case len(content) == 0: // The host has logged out.
		err = ignoreMissing(h.own.files.Remove(login.Path))
	case !bytes.Equal(ours, content):
		err = replace(h.own.files, login.Path, bytes.NewReader(content), 0o600, time.Now(), info)
	}
	return errors.Join(ignoreMissing(err), h.own.setBase(login.Path, content))
}

// keepLogin passes on what the agent has made of a login that the host lacks. Precondition: it is our turn.
func (h *Home) keepLogin(login Login) error {
	base := h.own.base(login.Path)
	kept, _ := os.ReadFile(h.madeInside(login)) // most have none
	if login.Masked != nil || len(base) > 0 && len(kept) == 0 {
		return nil
	}
	ours, err := ReadSettings(h.own.files, login.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(base) > 0 && bytes.Equal(base, kept): // It has logged out.
		return errors.Join(os.Remove(h.madeInside(login)), h.own.setBase(login.Path, nil))
	case len(ours) == 0 || bytes.Equal(ours, base):
		return nil
	}
	if err := os.MkdirAll(h.plan.logins(), 0o700); err != nil {
		return err
	}
	return errors.Join(writePrivate(h.madeInside(login), ours), h.own.setBase(login.Path, ours))
}

func (h *Home) keepLogins() error {
	if !slices.ContainsFunc(h.plan.Logins, func(login Login) bool { return login.Masked == nil }) {
		return nil
	}
	done, err := h.plan.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	for _, login := range h.plan.Logins {
		err = errors.Join(err, h.keepLogin(login))
	}
	return err
}
