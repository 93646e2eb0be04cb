package integration

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testgit"
)

// reviewFunctions has, beside those of fails, these, which any POSIX shell takes:
//
//	save MESSAGE     commits all
//	set_to FILE TEXT writes a line, with the file's directories
//	plant FILE       writes a program that leaves ~/ran behind
const reviewFunctions = fails + `save() { git add -A; git commit -qm "$1"; }
set_to() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; }
plant() { set_to "$1" '#!/bin/sh'; echo 'touch ~/ran # PLANTED' >>"$1"; chmod +x "$1"; }
`

// A reviewer is a developer with one git, who reaches the workspace through one front.
type reviewer struct {
	*developer
	front string
}

// onEachGit runs a test under run: on the system's git as an ordinary user, and on the newest.
func onEachGit(t *testing.T, test func(reviewer)) {
	t.Parallel()
	testgit.Each(t, func(t *testing.T, git testgit.Git) { test(newReviewer(t, git, "run")) })
}

var everyGit = flag.Bool("every-git", false, "try both gits through every front, and not only under run")

// throughEachFront is onEachGit for every way into a workspace.
func throughEachFront(t *testing.T, test func(reviewer)) {
	t.Parallel()
	for i, front := range []string{"run", "sh", "mcp", "serve", "mount"} {
		t.Run(front, func(t *testing.T) {
			t.Parallel()
			if front == "run" || *everyGit {
				testgit.Each(t, func(t *testing.T, git testgit.Git) { test(newReviewer(t, git, front)) })
			} else {
				test(newReviewer(t, []func(testing.TB) testgit.Git{testgit.System, testgit.Newest}[i%2](t), front))
			}
		})
	}
}

func newReviewer(t *testing.T, git testgit.Git, front string) reviewer {
	create := newDeveloper
	if front == "run" && git == testgit.System(t) {
		create = newOrdinaryDeveloper
	}
	d := create(t, nil)
	d.Env = slices.Concat(d.Env, git.Env(), []string{"PATH=" + filepath.Dir(binary) + ":" + filepath.Dir(git.Program()) + ":" + os.Getenv("PATH")})
	return reviewer{d, front}
}

func (r reviewer) host(script string) result {
	r.t.Helper()
	return r.developer.host(reviewFunctions + script)
}

// inside runs a script with "bash -e" in the workspace. Only run and sh give its standard error.
func (r reviewer) inside(script string, flags ...string) result {
	r.t.Helper()
	script = reviewFunctions + script
	line := "bash -ec '" + strings.ReplaceAll(script, "'", `'\''`) + "'"
	switch r.front {
	case "sh":
		return r.run(slices.Concat([]string{"sh"}, flags, []string{"-c", line})...)
	case "mcp":
		return r.throughMCP(line, flags)
	case "serve":
		return r.throughServer(line, flags)
	case "mount":
		mnt := r.mount(flags...)
		defer r.run("unmount", mnt)
		return r.bash(mnt, script)
	}
	return r.developer.inside(script, flags...)
}

func (r reviewer) throughMCP(line string, flags []string) result {
	transport := &mcp.CommandTransport{Command: r.command(binary, append([]string{"mcp"}, flags...)...), TerminateDuration: patience}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(r.t.Context(), transport, nil)
	must(r.t, err)
	reply, err := session.CallTool(r.t.Context(), &mcp.CallToolParams{Name: "shell", Arguments: json.RawMessage(`{"command":` + quoted("("+line+") 2>/tmp/said || { cat /tmp/said; false; }") + `}`)})
	must(r.t, err)
	must(r.t, session.Close())
	got := result{t: r.t, line: line, Stdout: reply.Content[0].(*mcp.TextContent).Text}
	if reply.IsError {
		got.Status = 1
	}
	return got
}

func (r reviewer) throughServer(line string, flags []string) result {
	if len(flags) > 0 {
		return r.developer.inside("exec "+line, flags...) // a server stages nothing
	}
	file := r.path("mirage.yaml")
	if _, err := os.Lstat(file); err != nil {
		file = r.path("served.yaml")
		r.write(file, "")
		defer os.Remove(file)
	}
	c := r.serve("--workspace", file)
	id := field(c.expect("GET /workspaces", "", http.StatusOK), "id")
	var reply struct {
		Stdout, Stderr string
		Status         int `json:"exit_code"`
	}
	must(r.t, json.Unmarshal([]byte(c.expect("POST /workspaces/"+id+"/shell", `{"command": `+quoted(line)+`}`, http.StatusOK)), &reply))
	must(r.t, c.process.Process.Signal(os.Interrupt))
	must(r.t, c.process.Wait())
	return result{r.t, line, reply.Status, reply.Stdout, reply.Stderr}
}

// pending returns the files that diff lists, sorted.
func (r reviewer) pending() (files []staging.File) {
	r.t.Helper()
	var report staging.Report
	must(r.t, json.Unmarshal([]byte(r.host("mirage-mount diff --json").ok().Stdout), &report))
	slices.SortFunc(report.Files, func(a, b staging.File) int { return strings.Compare(a.Path, b.Path) })
	return report.Files
}

// awaits checks which files await review.
func (r reviewer) awaits(want string) {
	r.t.Helper()
	var names []string
	for _, f := range r.pending() {
		names = append(names, f.Path)
	}
	if got := strings.Join(names, " "); got != strings.Join(strings.Fields(want), " ") {
		r.t.Errorf("these await review: %q, want %q\n%s", got, want, r.host("mirage-mount diff").Stdout)
	}
}

// hostHasNoPlant checks that nothing which plant wrote is among the host's working files and git directories.
func (r reviewer) hostHasNoPlant() {
	r.t.Helper()
	r.host("grep -rlI PLANTED . || true; test ! -e ~/ran").ok().prints("")
}
