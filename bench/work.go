package main

import (
	"errors"
	"fmt"
	"os"
	"time"
)

func init() { sections["work"] = benchWork }

const (
	nodeProject = `{"private": true, "dependencies": {"eslint": "9", "webpack": "5", "rxjs": "7", "lodash": "4", "date-fns": "4"}}`
	// thinkTime is how long an agent takes before its first command.
	thinkTime = 2 * time.Second
)

// benchWork times an agent's work, each piece in a fresh sandbox with the default settings.
func benchWork(b *bench) error {
	if err := need("bubblewrap ripgrep npm python3-venv", "bwrap", "rg", "npm", "node", "python3", "go"); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		fmt.Println("\nas root, though the figures of the manual are an ordinary user's")
	}
	t := b.table("a fresh sandbox, its start included", "native", "bubblewrap", "mirage-mount run")
	for _, rows := range []func(table) error{b.nodeRows, b.venvRow, b.buildRow, b.gitRows} {
		if err := rows(t); err != nil {
			return err
		}
	}
	return nil
}

// sandboxes returns what precedes a command in each column.
func (b *bench) sandboxes(dir string) [][]string {
	return [][]string{
		{},
		{"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--tmpfs", "/tmp", "--bind", b.dir, b.dir, "--dev", "/dev", "--proc", "/proc", "--chdir", dir, "--"},
		{b.binary, "run", "--"},
	}
}

// workRow times a script, and gives the supervisor's peak memory. The script before it runs on the host.
func (t table) workRow(name, dir, before, script string) error {
	peaks := []*int64{nil, nil, new(int64)}
	return t.row(name, func(i int) trial {
		return trial{
			before: func() error { return t.script(dir, before) },
			work: func() error {
				_, err := t.measure(peaks[i], dir, append(t.sandboxes(dir)[i], "bash", "-ec", script)...)
				return err
			},
			peak: peaks[i],
		}
	})
}

// inEachPart runs a script in each part of a project, of which there are as many as the scale says.
func (b *bench) inEachPart(script string) string {
	return fmt.Sprintf(`for ((part = 0; part < %d; part++)); do mkdir -p $part; cd $part; %s; cd ..; done`, b.scale, script)
}

// project makes a repository with a .gitignore, and runs a script there.
func (b *bench) project(name, script string) (dir string, err error) {
	dir = b.path(name)
	return dir, b.script(b.dir, "git init -q "+name+"; cd "+name+`; printf '%s\n' node_modules .venv >.gitignore; `+script)
}

// inEachCache is for a script that needs a cache of downloads or builds. A sandbox has its own, which starts as a copy of the host's.
func (b *bench) inEachCache(dir, variable, onHost string) (prefix string, err error) {
	prefix = fmt.Sprintf(`[ -d /run/mirage-mount ] || export %s=%q; `, variable, onHost)
	return prefix, b.run(dir, b.binary, "run", "--expose", onHost, "--", "bash", "-ec", `mkdir -p "${!0}"; cp -r "$1"/. "${!0}"`, variable, onHost)
}

func (b *bench) nodeRows(t table) error {
	const install, load = "npm ci of 5 packages", "loading them in Node"
	if !t.wants(install, load) {
		return nil
	}
	cache := b.path("npm")
	dir, err := b.project("node", fmt.Sprintf("echo '%s' >package.json; npm install --silent --no-audit --omit-lockfile-registry-resolved=false --cache %q", nodeProject, cache))
	if err != nil {
		return err
	}
	if err := b.script(dir, b.inEachPart("cp ../package*.json .")+"; rm -r node_modules"); err != nil {
		return err
	}
	withCache, err := b.inEachCache(dir, "npm_config_cache", cache)
	if err != nil {
		return err
	}
	t.warmUps, t.rounds = 1, min(t.rounds, 5)
	return errors.Join(
		t.brief().workRow(install, dir, "rm -rf */node_modules", withCache+b.inEachPart("npm ci --offline --silent --no-audit")),
		t.workRow(load, dir, "", b.inEachPart(`node -e 'for (const name in require("./package.json").dependencies) require(name)'`)),
	)
}

func (b *bench) venvRow(t table) error {
	dir, err := b.project("python", "")
	if err != nil {
		return err
	}
	return t.brief().workRow("python3 -m venv", dir, "rm -rf */.venv", b.inEachPart("/usr/bin/python3 -m venv .venv"))
}

// buildRow builds this very module, with its dependencies in the tree.
func (b *bench) buildRow(t table) error {
	const name = "go build after an edit"
	if !t.wants(name) {
		return nil
	}
	cache := b.path("go")
	const build = "CGO_ENABLED=0 go build -buildvcs=false -trimpath -o out ./cmd/mirage-mount"
	dir, err := b.project("module", "")
	if err != nil {
		return err
	}
	if err := b.run(".", "bash", "-ec", `git ls-files -z | tar c --null -T - | tar x -C "$0"; cd "$0"; go mod vendor; git add -A; GOCACHE=$1 `+build, dir, cache); err != nil {
		return err
	}
	withCache, err := b.inEachCache(dir, "GOCACHE", cache)
	if err != nil {
		return err
	}
	t.warmUps, t.rounds = 1, min(t.rounds, 3)
	return t.workRow(name, dir, `echo "var _ = $RANDOM$RANDOM" >>cmd/mirage-mount/main.go`, withCache+build)
}

func (b *bench) gitRows(t table) error {
	dir := b.path("tree")
	if err := b.switchingTree(dir, b.scale); err != nil {
		return err
	}
	if err := t.workRow("git switch there and back", dir, "", "git switch -q other; git switch -q -"); err != nil {
		return err
	}
	// Git reads every file that is as new as its index.
	if err := b.script(dir, "sleep 1; git status >/dev/null"); err != nil {
		return err
	}
	var failures error
	for _, w := range []workload{{name: "git status", work: "git status --porcelain"}, {name: "rg", work: "rg -c errors.New ."}} {
		failures = errors.Join(failures, t.workRow("the first "+w.name+", at once", dir, "", w.work), t.afterThought("the first "+w.name+", after 2 s", dir, w.work))
	}
	return errors.Join(failures, t.workRow("true", dir, "", "true"))
}

// afterThought does not count the start.
func (t table) afterThought(name, dir, script string) error {
	t.warmUps, t.rounds = 0, min(t.rounds, 5)
	return t.row(name, func(i int) trial {
		var run func(string) error
		var end func()
		return trial{
			before: func() (err error) {
				if run, end, err = t.openShell(dir, t.sandboxes(dir)[i]); err == nil {
					time.Sleep(thinkTime * time.Duration(t.scale))
				}
				return err
			},
			work:  func() error { return run(script) },
			after: func() error { end(); return nil },
		}
	})
}
