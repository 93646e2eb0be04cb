package agenthook

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// An Installation says where the hook is to go.
type Installation struct {
	// Dir lies in the project, and User is set for all of the user's projects.
	Dir  string
	User bool
}

// Install adds the hook to the agent's settings, and keeps all else in them. It returns their
// path, and reports false if the hook is there already.
func (a Agent) Install(at Installation) (path string, added bool, err error) {
	if path, err = a.settingsPath(at); err != nil {
		return "", false, err
	}
	program, err := ownName()
	if err != nil {
		return "", false, err
	}
	added, err = a.installIn(path, program)
	return path, added, err
}

func (a Agent) settingsPath(at Installation) (string, error) {
	if !at.User {
		found, err := config.Locate(at.Dir, "")
		return filepath.Join(found.Project, a.settings), err
	}
	ownDir, inner, _ := strings.Cut(a.settings, "/")
	if dir := os.Getenv(a.homeVariable); dir != "" {
		return filepath.Join(dir, inner), nil
	}
	if a.usesXDG {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, a.Name, inner), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv(a.homeItself), home), ownDir, inner), err
}

// ownName returns how to run this program: by its bare name if PATH finds it, since a project's
// settings are shared between machines.
func ownName() (string, error) {
	const program = "mirage-mount"
	self, err := os.Executable()
	if found, lookErr := exec.LookPath(program); lookErr == nil {
		if resolved, _ := filepath.EvalSymlinks(found); resolved == self {
			return program, nil
		}
	}
	return self, err
}

func (a Agent) installIn(path, program string) (added bool, err error) {
	path = sight{}.realPath(path)
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if data, err = a.installed(a, data, program); err != nil {
		return false, fmt.Errorf("%s is left as it is, since the hook cannot be added to it: %w", path, err)
	} else if data == nil {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return false, err
	}
	return true, state.ReplaceFile(path, data, mode)
}
