package admission

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell"
)

// A Guard holds what the operator allows clients. The zero Guard allows nothing of the host.
type Guard struct {
	// Roots lists the directories, with their links resolved, in which a disk mount may lie.
	Roots []string
	// Hosts lists the entries that allowed_domains may hold, each as it must be written.
	Hosts []string
	// Programs lets lines start the host's programs, in the sandbox.
	Programs bool
	// RAM bounds the capacity of a workspace's ram mounts together.
	RAM int64
}

var _ policy.PreWorkspaceHook = Guard{}

// Name names the guard in its refusals.
func (Guard) Name() string { return "server" }

// PreWorkspace denies a configuration that asks for more than the operator allows.
func (g Guard) PreWorkspace(_ context.Context, in policy.WorkspaceContext) ([]policy.Action, error) {
	var document Document
	if err := document.UnmarshalJSON(in.Config); err != nil {
		return nil, err
	}
	objection := document.checkKeys()
	if objection == nil {
		// What cannot be parsed here cannot be opened either, and that error is the better one.
		if file, err := config.ParseGiven(in.Config); err == nil {
			objection = g.checkValues(file)
		}
	}
	if objection != nil {
		return []policy.Action{policy.Deny{Reason: objection.Error()}}, nil
	}
	return nil, nil
}

func (g Guard) checkValues(file *config.File) error {
	for _, name := range file.Presets {
		if !slices.Contains(preset.Defaults(), name.Text) {
			return fmt.Errorf("presets: a client may not use %q, which may reach the server's home and network", name.Text)
		}
	}
	if file.Network != nil { // that of a profile only narrows
		for _, host := range file.Network.Allowed {
			if !slices.Contains(g.Hosts, host.Text) {
				return fmt.Errorf("network: the server does not allow %q: the operator can, with --allow-net", host.Text)
			}
		}
	}
	if err := g.checkMounts(file.Mounts); err != nil {
		return err
	}
	return checkLimits(file)
}

func (g Guard) checkMounts(list []config.Mount) error {
	room := g.RAM
	for _, m := range list {
		if dir, ok := m.HostDir(); ok {
			if _, _, allowed := g.locate(dir); !allowed {
				return outside(m, dir)
			}
		}
		if capacity, ok := m.RAM(); ok {
			if room -= capacity; room < 0 {
				return fmt.Errorf("mounts.%s: the ram mounts may hold %d bytes together: set a lower config.capacity", m.Prefix, g.RAM)
			}
		}
	}
	return nil
}

func outside(m config.Mount, dir string) error {
	return fmt.Errorf("mounts.%s: the server does not allow the directory %s: the operator can, with --allow-root", m.Prefix, dir)
}

// locate finds the allowed root that holds dir, which need not exist yet.
func (g Guard) locate(dir string) (root, inner string, ok bool) {
	resolved, err := symlink.Real(dir)
	if err != nil {
		return "", "", false
	}
	for _, root := range g.Roots {
		if inner, ok := posix.Within(root, resolved); ok {
			return root, filepath.Join(".", inner), true
		}
	}
	return "", "", false
}

// checkLimits lets a client only lower the limits, since they bound what it costs the server.
func checkLimits(file *config.File) error {
	defaults := config.DefaultResources()
	for _, limit := range []struct {
		key         string
		value, most int64
	}{
		{"max_memory", file.MaxMemory, 1 << 30},
		{"limits.memory", file.Resources.Memory, defaults.Memory},
		{"limits.processes", file.Resources.Processes, defaults.Processes},
		{"max_env", file.MaxEnv, 16 << 20},
		{"max_body_bytes", file.MaxBodyBytes, 2 << 30},
		{"shell.max_line", file.Shell.MaxLine, 1 << 20},
		{"shell.max_output", file.Shell.MaxOutput, 16 << 20},
		{"shell.max_value", file.Shell.MaxValue, 32 << 20},
		{"shell.max_depth", file.Shell.MaxDepth, 1000},
		{"shell.max_jobs", file.Shell.MaxJobs, 256},
	} {
		if limit.value > limit.most {
			return fmt.Errorf("%s: a client may ask for %d at most", limit.key, limit.most)
		}
	}
	return nil
}

// ErrOutside says that a disk mount's directory no longer lies in an allowed root.
var ErrOutside = errors.New("the directory has left the roots that the server allows")

// OpenDisk opens a disk mount's directory, which it makes if need be. Another workspace may have
// swapped a link in since PreWorkspace looked, so all is done from the allowed root down.
func (g Guard) OpenDisk(dir string) (afero.Fs, error) {
	allowed, inner, ok := g.locate(dir)
	if !ok {
		return nil, ErrOutside
	}
	return openBeneath(allowed, inner)
}

func openBeneath(allowed, inner string) (afero.Fs, error) {
	root, err := os.OpenRoot(allowed)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.MkdirAll(inner, 0o777); err != nil {
		return nil, fmt.Errorf("%w: set config.root to a directory that you can use", err)
	}
	opened, err := disk.Open(filepath.Join(allowed, inner))
	if err != nil {
		return nil, err
	}
	want, wantErr := root.Stat(inner)
	got, err := opened.Stat("/")
	if wantErr != nil || err != nil || !sameFile(got, want) {
		return nil, errors.Join(ErrOutside, opened.Close())
	}
	return opened, nil
}

func sameFile(ours, host fs.FileInfo) bool {
	stat, ok := host.Sys().(*syscall.Stat_t)
	return ok && mounts.AttrOf(ours).SameFile(mounts.Attr{Dev: uint64(stat.Dev), Ino: stat.Ino}) //nolint:unconvert // Dev is narrower on macOS
}

// Runtimes returns the runtimes that take the place of a client's workspace's own.
func (g Guard) Runtimes() map[string]shell.Runtime {
	if g.Programs {
		return nil
	}
	return map[string]shell.Runtime{shell.Sandbox: noPrograms{}}
}

type noPrograms struct{}

func (noPrograms) LookPath(string, string) (string, bool) { return "", false }

func (noPrograms) Run(context.Context, *shell.Invocation) (int, error) { return 0, exec.ErrNotFound }
