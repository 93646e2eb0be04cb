package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// commandLimit ends a command that a stuck mount would hang.
const commandLimit = 10 * time.Minute

// A bench is one section's scratch directory and settings.
type bench struct {
	ctx    context.Context
	binary string
	rounds int
	rows   regexp.Regexp
	// scale multiplies the work of the section of that name.
	scale int

	dir      string
	cleanups []func() error
}

func (b *bench) runSection(section func(*bench) error) (err error) {
	if b.dir, err = os.MkdirTemp("", "mirage-bench-"); err != nil {
		return err
	}
	if err = os.Mkdir(b.path("run"), 0o700); err == nil {
		err = section(b)
	}
	b.ctx = context.WithoutCancel(b.ctx)
	var stuck error
	for _, cleanup := range slices.Backward(b.cleanups) {
		stuck = errors.Join(stuck, cleanup())
	}
	if stuck == nil { // never remove through a mount that is still there
		stuck = os.RemoveAll(b.dir)
	}
	return errors.Join(err, stuck)
}

// later runs cleanup when the section ends, however it ends.
func (b *bench) later(cleanup func() error) { b.cleanups = append(b.cleanups, cleanup) }

func (b *bench) path(names ...string) string {
	return filepath.Join(append([]string{b.dir}, names...)...)
}

// need fails unless the programs are installed, and names the Debian packages that hold them.
func need(packages string, programs ...string) error {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is missing: apt-get install %s", program, packages)
		}
	}
	return nil
}

// command prepares a program to run in dir, with state directories of the section's own.
func (b *bench) command(ctx context.Context, dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = append(cmd.Environ(), "LC_ALL=C.UTF-8", "XDG_STATE_HOME="+b.path("state"), "XDG_RUNTIME_DIR="+b.path("run"))
	return cmd
}

// output runs a program to its end. Its output goes to a pipe, since grep stops early on /dev/null.
func (b *bench) output(dir string, argv ...string) (string, error) {
	return b.measure(nil, dir, argv...)
}

// measure is output that also raises peak, if it is set, to the most memory that the program has held.
func (b *bench) measure(peak *int64, dir string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(b.ctx, commandLimit)
	defer cancel()
	var out, complaint strings.Builder
	cmd := b.command(ctx, dir, argv...)
	cmd.Stdout, cmd.Stderr = &out, &complaint
	err := cmd.Start()
	if err == nil {
		if peak != nil {
			defer processOf(cmd.Process.Pid).followPeak(peak)()
		}
		err = cmd.Wait()
	}
	if err != nil {
		return "", fmt.Errorf("%.200s: %w: %s", strings.Join(argv, " "), err, strings.TrimSpace(complaint.String()))
	}
	return out.String(), nil
}

func (b *bench) run(dir string, argv ...string) error {
	_, err := b.output(dir, argv...)
	return err
}

func (b *bench) script(dir, script string) error { return b.run(dir, "bash", "-ec", script) }

// sourceTree fills a new git repository with so many real files: Go's own sources, repeated if
// need be.
func (b *bench) sourceTree(dir string, files int) error {
	return b.run(b.dir, "bash", "-ec", `
		mkdir -p "$1"; cd "$(go env GOROOT)/src"
		for ((left = $2, part = 0; left > 0; left -= taken, part++)); do
			find . -type f -size -256k ! -name '.git*' | sort | head -n $left >"$1.list"
			taken=$(wc -l <"$1.list")
			mkdir "$1/part$part"; tar c -T "$1.list" --mode=u+w | tar x -C "$1/part$part" --no-same-owner
		done
		cd "$1"; git init -q; git add -A
		git -c user.name=bench -c user.email=bench@localhost -c gc.auto=0 commit -qm sources; git gc -q`,
		"bash", dir, fmt.Sprint(files))
}
