package integration

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/vfs"
	"github.com/mirage-mount/mirage-mount/workspace"
)

const doorsConfig = `
paths:
  hide: [hidden/]
  deny: [denied/]
  deny_write: [frozen/]
  ask_write: [asked/]
mounts:
  ./readonly: {vfs: disk, mode: read, config: {root: ../readonly}}
`

// hooked is a policy that refuses to open or change anything in the directory of its name.
type hooked struct{}

func (hooked) Name() string { return "hooked" }

func (hooked) PreVFS(_ context.Context, in policy.VFSContext) ([]policy.Action, error) {
	if strings.Contains(in.Path, "/hooked/") && in.Call != policy.CallStat {
		return []policy.Action{policy.Deny{}}, nil
	}
	return nil, nil
}

// An access is one thing to do in a directory, from Go and as a line for any shell.
type access struct {
	line string
	call func(files afero.Fs, dir string) error
}

var accesses = []access{
	{"cat $d/f", func(files afero.Fs, dir string) error {
		_, err := afero.ReadFile(files, dir+"/f")
		return err
	}},
	{"cat $d.link", func(files afero.Fs, dir string) error {
		_, err := afero.ReadFile(files, dir+".link")
		return err
	}},
	{"stat $d/f", func(files afero.Fs, dir string) error {
		_, err := files.Stat(dir + "/f")
		return err
	}},
	{"echo x > $d/f", func(files afero.Fs, dir string) error { return afero.WriteFile(files, dir+"/f", []byte("x\n"), 0o644) }},
	{"echo x > $d/new", func(files afero.Fs, dir string) error {
		return afero.WriteFile(files, dir+"/new", []byte("x\n"), 0o644)
	}},
	{"mkdir $d/sub", func(files afero.Fs, dir string) error { return files.Mkdir(dir+"/sub", 0o755) }},
	{"chmod 600 $d/f", func(files afero.Fs, dir string) error { return files.Chmod(dir+"/f", 0o600) }},
	{"mv $d/g $d/h", func(files afero.Fs, dir string) error { return files.Rename(dir+"/g", dir+"/h") }},
	{"rm $d/f", func(files afero.Fs, dir string) error { return files.Remove(dir + "/f") }},
}

// The verdict in each directory on reading, on a stat and on any change.
var verdicts = map[string][3]string{
	"open":     {"ok", "ok", "ok"},
	"hidden":   {"no such file or directory", "no such file or directory", "no such file or directory"},
	"denied":   {"permission denied", "ok", "permission denied"},
	"hooked":   {"permission denied", "ok", "permission denied"},
	"frozen":   {"ok", "ok", "permission denied"},
	"asked":    {"ok", "ok", "permission denied"},
	"readonly": {"ok", "ok", "read-only file system"},
}

func TestEveryDoorGivesTheSameVerdicts(t *testing.T) {
	for _, door := range []string{"go", "shell", "fuse"} {
		t.Run(door, func(t *testing.T) {
			p, session := openDoors(t)
			try := doorOf(t, door, p, session)
			for dir, verdict := range verdicts {
				for i, a := range accesses {
					if got, want := try(a, dir), verdict[min(max(i-1, 0), 2)]; !strings.Contains(got, want) {
						t.Errorf("%s in %s: %q, want %q", a.line, dir, got, want)
					}
				}
			}
			p.bash(p.Dir, "cat {hidden,denied,hooked,frozen,asked,../readonly}/* | sort -u; ls open").ok().prints("kept\nh\nnew\nsub\n")
		})
	}
}

func openDoors(t *testing.T) (*project, *workspace.Session) {
	p := newProject(t, map[string]string{"mirage.yaml": doorsConfig})
	for dir := range verdicts {
		must(t, os.Symlink(dir+"/f", p.path(dir+".link")))
		if dir == "readonly" {
			dir = "../readonly"
		}
		p.write(dir+"/f", "kept\n")
		p.write(dir+"/g", "kept\n")
	}
	t.Setenv("XDG_STATE_HOME", p.Root+"/state")
	t.Setenv("XDG_RUNTIME_DIR", p.Root+"/run")
	ws, err := workspace.Open(workspace.Options{Dir: p.Dir, File: "mirage.yaml", Policies: []policy.Policy{hooked{}}})
	must(t, err)
	t.Cleanup(func() { must(t, ws.Close()) })
	session, err := ws.NewSession(workspace.SessionOptions{})
	must(t, err)
	return p, session
}

// doorOf returns a function that tries an access, and gives "ok" or the error's text.
func doorOf(t *testing.T, door string, p *project, session *workspace.Session) func(a access, dir string) string {
	outcome := func(ok bool, message string) string {
		if ok {
			return "ok"
		}
		return strings.ToLower(message)
	}
	switch door {
	case "go":
		return func(a access, dir string) string {
			err := a.call(session.FS(), path.Join(p.Dir, dir))
			return outcome(err == nil, mounts.Errno(err).Error())
		}
	case "shell":
		return func(a access, dir string) string {
			got, err := session.Run(t.Context(), fmt.Sprintf("d=%s; %s", dir, a.line))
			must(t, err)
			return outcome(got.ExitCode == 0, string(got.Stderr))
		}
	}
	testenv.NeedFUSE(t)
	mountpoint := p.Root + "/mnt"
	must(t, os.Mkdir(mountpoint, 0o755))
	server, err := vfs.Mount(session.View(), mountpoint, vfs.Options{Root: p.Dir})
	must(t, err)
	t.Cleanup(func() { must(t, server.Unmount()) })
	return func(a access, dir string) string {
		got := p.bash(mountpoint, fmt.Sprintf("d=%s; %s", dir, a.line))
		return outcome(got.Status == 0, got.Stderr)
	}
}
