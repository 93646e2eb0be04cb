package script

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/hookname"
	"github.com/mirage-mount/mirage-mount/policy"
)

type session struct{}

func (session) Profile() string                   { return "coder" }
func (session) Dir() string                       { return "/src" }
func (session) Lookup(name string) (string, bool) { return "1", name == "CI" }

func chainOf(t *testing.T, p policy.Policy, err error) *chain.Chain {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	hooks, err := chain.New(chain.Options{Timeout: time.Minute}, p)
	if err != nil {
		t.Fatal(err)
	}
	return hooks
}

func load(t *testing.T, source string) *chain.Chain {
	t.Helper()
	p, err := Starlark("guard.star", []byte(source))
	return chainOf(t, p, err)
}

// fire consults one hook with a context in which every field is set.
func fire(ctx context.Context, c *chain.Chain, hook policy.Hook) chain.Verdict {
	files := afero.NewMemMapFs()
	_ = afero.WriteFile(files, "/src/a", []byte("content"), 0o644) // memory does not fail
	scope := policy.Scope{SessionID: "s", Caller: policy.Caller{Door: policy.DoorShell, Argv: []string{"rm"}}, Session: session{}, VFS: files}
	line := policy.ExecuteContext{Scope: scope, Line: "rm a", Dir: "/src", Commands: [][]string{{"rm", "a"}}}
	command := policy.CommandContext{Scope: scope, Command: "rm", Argv: []string{"rm", "a"}, Paths: []string{"/src/a"}, Write: true}
	call := policy.VFSContext{Scope: scope, Call: policy.CallRename, Path: "/src/a", Target: "/src/b", Data: []byte("\xffkey")}
	request := policy.NetworkContext{Scope: scope, Host: "example.com", Port: 443}
	variable := policy.SessionContext{Scope: scope, Verb: policy.VerbSet, Key: "K", Value: "new"}
	return map[policy.Hook]func() chain.Verdict{
		policy.PreExecute: func() chain.Verdict { return c.PreExecute(ctx, line) },
		policy.PostExecute: func() chain.Verdict {
			return c.PostExecute(ctx, policy.ExecuteResultContext{ExecuteContext: line, Stdout: []byte("out"), Results: []policy.CommandResult{{ExitCode: 2}}})
		},
		policy.PreCommand: func() chain.Verdict { return c.PreCommand(ctx, command) },
		policy.PostCommand: func() chain.Verdict {
			return c.PostCommand(ctx, policy.CommandResultContext{CommandContext: command, ExitCode: 3})
		},
		policy.PreVFS: func() chain.Verdict { return c.PreVFS(ctx, call) },
		policy.PostVFS: func() chain.Verdict {
			return c.PostVFS(ctx, policy.VFSResultContext{VFSContext: call, Names: []string{"n"}})
		},
		policy.PreNetwork: func() chain.Verdict { return c.PreNetwork(ctx, request) },
		policy.PostNetwork: func() chain.Verdict {
			return c.PostNetwork(ctx, policy.NetworkResultContext{NetworkContext: request, BytesSent: 5, Err: errors.New("cut")})
		},
		policy.PreSession: func() chain.Verdict { return c.PreSession(ctx, variable) },
		policy.PostSession: func() chain.Verdict {
			return c.PostSession(ctx, policy.SessionResultContext{SessionContext: variable, Old: "old", WasSet: true})
		},
		policy.PreWorkspace: func() chain.Verdict {
			return c.PreWorkspace(ctx, policy.WorkspaceContext{Origin: "clone", Config: []byte(`{"mounts": {"/": {"vfs": "ram"}}}`)})
		},
	}[hook]()
}

func TestEachHookInStarlark(t *testing.T) {
	conditions := map[policy.Hook]string{
		policy.PreExecute:   `ctx.commands == [["rm", "a"]] and ctx.line == "rm a" and ctx.session.get("CI") == "1" and ctx.session.get("X") == None`,
		policy.PostExecute:  `ctx.stdout == "out" and ctx.results[0].exit_code == 2 and ctx.cwd == "/src"`,
		policy.PreCommand:   `ctx.command == "rm" and ctx.write and ctx.vfs.read(ctx.paths[0], limit=3) == "con" and ctx.vfs.is_file("/src/a")`,
		policy.PostCommand:  `ctx.exit_code == 3 and ctx.argv[1] == "a" and ctx.session.profile == "coder"`,
		policy.PreVFS:       `ctx.call.name == "rename" and not ctx.vfs.exists(ctx.call.target) and ctx.caller.argv == ["rm"]`,
		policy.PostVFS:      `"key" in ctx.data and ctx.names == ["n"] and ctx.vfs.readdir("/src") == ["a"] and ctx.vfs.is_dir("/src")`,
		policy.PreNetwork:   `(ctx.host, ctx.port, ctx.session_id) == ("example.com", 443, "s")`,
		policy.PostNetwork:  `ctx.count("n", ctx.bytes_sent) + ctx.count("n", 1) == 11 and ctx.error == "cut"`,
		policy.PreSession:   `(ctx.verb, ctx.key, ctx.value) == ("set", "K", "new")`,
		policy.PostSession:  `ctx.old == "old"`,
		policy.PreWorkspace: `ctx.origin == "clone" and ctx.config["mounts"]["/"]["vfs"] == "ram"`,
	}
	for _, hook := range hookname.Hooks() {
		hooks := load(t, fmt.Sprintf("def %s(ctx):\n  if %s:\n    return deny('seen')", hook, conditions[hook]))
		for _, fired := range hookname.Hooks() {
			if r := fire(t.Context(), hooks, fired).Refusal; (r != nil) != (fired == hook) || r != nil && r.Reason != "seen" {
				t.Errorf("with %s defined, %s gives %+v", hook, fired, r)
			}
		}
	}
}

func TestAnswers(t *testing.T) {
	hooks := load(t, `
def pre_execute(ctx): return [route("workspace"), None, ask("why", rule="r")]
def post_execute(ctx): return [limit(max_lines=3, on_exceed="error"), {"kind": "limit", "timeout_seconds": 1.5}]
def pre_vfs(ctx): pass
vfs_calls = ["changes"]`)
	for hook, want := range map[policy.Hook]chain.Verdict{
		policy.PreExecute:  {Runtime: "workspace", Questions: []policy.Question{{Policy: "guard.star", Rule: "r", Reason: "why"}}},
		policy.PostExecute: {Limit: policy.Limit{MaxLines: 3, Fail: true, Timeout: 1500 * time.Millisecond}},
		policy.PreVFS:      {},
	} {
		if got := fire(t.Context(), hooks, hook); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v", hook, got)
		}
	}
	for _, call := range policy.Calls() {
		if _, taken := hooks.Taker(call); taken != call.Changes() {
			t.Errorf("%s is taken: %v", call, taken)
		}
	}
}

func TestFailuresDenyAndNameTheLine(t *testing.T) {
	for body, want := range map[string]string{
		`fail("no")`:                  "guard.star:3:7: fail: no",
		`ctx.nothing`:                 "guard.star:3:6: struct has no .nothing",
		`ctx.vfs.read("/missing")`:    "guard.star:3:15: open /missing",
		`seen.append(1)`:              "frozen",
		"while True: pass":            "too many steps",
		`return True`:                 `guard.star:2:1: "true" is not an answer`,
		`return {"kind": "allow"}`:    "no kind of answer",
		`return deny(reasons="typo")`: "is not an answer",
		`return route("r")`:           "may not answer",
	} {
		r := fire(t.Context(), load(t, "seen = []\ndef pre_vfs(ctx):\n  "+body), policy.PreVFS).Refusal
		if r == nil || r.Kind != policy.Failed || !strings.Contains(r.Reason, want) {
			t.Errorf("%s: %+v, want %q", body, r, want)
		}
	}
}

func TestBadScriptsDoNotLoad(t *testing.T) {
	for source, want := range map[string]string{
		"def (":                         "guard.star:1:",
		"x = 1":                         "defines no hook",
		"def pre_vsf(ctx): pass":        "guard.star:1:1: there is no hook pre_vsf",
		"def pre_vfs(): pass":           "one parameter",
		`load("other.star", "pre_vfs")`: "load",
		"while True: pass":              "too many steps",

		"def pre_vfs(ctx): pass\nvfs_calls = ['wrte']": `"wrte" is no file call`,
		"def pre_vfs(ctx): pass\nvfs_calls = []":       "would never run",
		"def pre_vfs(ctx): pass\nvfs_calls = 'write'":  "must be a list",
	} {
		if _, err := Starlark("guard.star", []byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", source, err, want)
		}
	}
}

func TestPrograms(t *testing.T) {
	for script, want := range map[string]string{
		``: "",
		`[ "$(cat)" = "$MIRAGE_POLICY_CTX" ] && echo "$MIRAGE_POLICY_CTX" | grep '"hook":"pre_vfs".*"path":"/src/a"' >&2 &&
			echo "{\"kind\": \"deny\", \"reason\": \"$WHY in $PWD\"}"`: "deny seen in /",
		`echo first >&2; echo last >&2; exit 3`: "exit status 3: last",
		`echo allow`:                            "not an answer",
		`echo '{"kind": "deny"}]['`:             "not an answer",
		`yes`:                                   "printed over",
	} {
		p, err := Program{Name: "check", Argv: []string{"sh", "-c", script}, Env: []string{"WHY=seen"}, Hooks: []policy.Hook{policy.PreVFS}}.Policy()
		got := ""
		if r := fire(t.Context(), chainOf(t, p, err), policy.PreVFS).Refusal; r != nil {
			got = fmt.Sprint(r.Kind, " ", r.Reason)
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: %q, want %q", script, got, want)
		}
	}
}
