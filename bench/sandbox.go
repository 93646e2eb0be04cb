package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// srtPackage is sandbox-runtime, another sandbox for agents.
const srtPackage = "@anthropic-ai/sandbox-runtime"

const srtSettings = `{
	"network": {"allowedDomains": [], "deniedDomains": []},
	"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
}`

func init() { sections["sandbox"] = benchSandbox }

func benchSandbox(b *bench) error {
	if err := need("bubblewrap socat ripgrep npm", "bwrap", "socat", "rg", "npm"); err != nil {
		return err
	}
	installed, err := b.npmPackage("srt", srtPackage)
	if err != nil {
		return err
	}
	srt := filepath.Join(installed, "node_modules", ".bin", "srt")
	if err := os.WriteFile(b.path("srt.json"), []byte(srtSettings), 0o644); err != nil {
		return err
	}
	t := b.table("start and exit", "bubblewrap", "mirage-mount run", "srt")
	for _, files := range []int{10, 100_000} {
		dir := b.path(fmt.Sprint("tree", files))
		if err := b.emptyFiles(dir, files); err != nil {
			return err
		}
		commands := [][]string{
			{"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--bind", dir, dir, "--dev", "/dev", "--proc", "/proc", "true"},
			{b.binary, "run", "--", "true"},
			{srt, "--settings", b.path("srt.json"), "true"},
		}
		err := t.row(fmt.Sprintf("true, in a repository of %d files", files), func(i int) trial {
			return trial{work: func() error { return b.run(dir, commands[i]...) }}
		})
		if err != nil {
			return err
		}
	}
	return b.compareWarm()
}

// compareWarm times work in shells that have done it before.
func (b *bench) compareWarm() error {
	tree := b.path("project")
	if err := b.sourceTree(tree, 10_000); err != nil {
		return err
	}
	t := b.table("work inside", "outside", "run")
	var shells []func(line string) error
	for _, prefix := range [][]string{{}, {b.binary, "run", "--"}} {
		run, end, err := b.openShell(tree, prefix)
		if err != nil {
			return err
		}
		defer end()
		shells = append(shells, run)
	}
	for _, w := range readWorkloads[:2] {
		for _, run := range shells {
			if err := errors.Join(run(w.work), run(w.work)); err != nil {
				return err
			}
		}
		err := t.row(w.name, func(i int) trial {
			return trial{work: func() error { return shells[i](w.work) }}
		})
		if err != nil {
			return err
		}
	}
	supervisor, err := b.daemon()
	if err == nil {
		fmt.Println()
		supervisor.printIdleCost()
	}
	return err
}

// openShell starts a bash that runs one line at a time, and ends at the first that fails.
func (b *bench) openShell(dir string, prefix []string) (run func(line string) error, end func(), err error) {
	cmd := b.command(b.ctx, dir, append(prefix, "bash", "-ec", `while read -r line; do eval "$line" </dev/null >/dev/null; echo; done`)...)
	lines, errIn := cmd.StdinPipe()
	done, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, nil, err
	}
	run = func(line string) error {
		fmt.Fprintln(lines, line)
		if _, err := done.Read(make([]byte, 1)); err != nil {
			return fmt.Errorf("%s: the shell has ended: %w", line, err)
		}
		return nil
	}
	end = func() {
		lines.Close()
		_ = cmd.Wait() // a failure has shown in run
	}
	return run, end, cmd.Start()
}

// emptyFiles makes a git repository that tracks so many files, a hundred to a directory.
func (b *bench) emptyFiles(dir string, files int) error {
	return b.run(b.dir, "bash", "-ec", `
		mkdir "$1"; cd "$1"; git init -q
		seq 0 $((($2 - 1) / 100)) | xargs mkdir
		seq 0 $(($2 - 1)) | awk '{ print int($1 / 100) "/file" $1 }' | xargs touch
		git add -A`,
		"bash", dir, fmt.Sprint(files))
}
