package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// An announcer is a runtime that only says what it was given.
type announcer string

func (a announcer) LookPath(name, _ string) (string, bool) { return "/" + string(a) + "/" + name, true }

func (a announcer) Run(_ context.Context, call *Invocation) (int, error) {
	switch call.Args[0] {
	case "missing":
		return 0, exec.ErrNotFound
	case "broken":
		return 0, errors.New("no namespaces")
	}
	fmt.Fprintln(call.Stdout, a, call.Args)
	return 0, nil
}

func TestRuntimes(t *testing.T) {
	w := setup{
		files:    map[string]string{"d/f": ""},
		commands: commandRules(rules.Deny, "rm"),
		session: SessionOptions{
			Runtimes: map[string]Runtime{Sandbox: announcer("box"), "far": announcer("far")},
			Captures: map[string]string{"rev": "far", "perl": Workspace},
		},
		hooks: &hooks{preExecute: func(in policy.ExecuteContext) policy.Action {
			return when(strings.HasSuffix(in.Line, "# far"), policy.Route{Runtime: "far"})
		}},
	}.open(t)
	w.expect(`seq 1; git status; rev; command -v git`, 0, "1\nbox [git status]\nfar [rev]\n/box/git\n", "")
	w.expect(`missing`, 127, "", "missing: command not found\n")
	w.expect(`perl`, 127, "", "perl: command not found\n")
	w.expect(`broken`, 126, "", "broken: no namespaces\n")
	w.expectLine(Line{Text: `seq 1; echo own`, Runtime: Sandbox}, 0, "box [seq 1]\nown\n", "")
	w.expectLine(Line{Text: `echo ab | rev; git`, Runtime: Workspace}, 127, "ba\n", "git: command not found\n")
	w.expectLine(Line{Text: `./none`, Runtime: Workspace}, 127, "", "./none: No such file or directory\n")
	w.expectLine(Line{Text: `./d`, Runtime: Workspace}, 126, "", "./d: Is a directory\n")
	w.expectLine(Line{Text: `seq 1; sh -c 'seq 2'; r=rm; $r f # far`, Runtime: Workspace}, 126, "far [seq 1]\nfar [seq 2]\n", "rm: Permission denied")
}

func TestAutoFallsBackWhenABuiltInLacksAnOption(t *testing.T) {
	w := setup{
		files: map[string]string{"f": "b\na\n"}, commands: commandRules(rules.Deny, "tac -r"),
		session: SessionOptions{Runtimes: map[string]Runtime{Sandbox: announcer("box")}, Captures: map[string]string{"tee": Workspace}},
	}.open(t)
	for _, line := range []string{
		"sort --debug f", "/usr/bin/ls -Z", "ls --time=birth", "grep --unheard-of a f", "sed --debug p f", "awk --posix 1 f", "rg -z a",
		"jq --seq . f", "find . -fstype x", "find . -printf %Z", "cp --reflink=always f g", "split -n r/2 f", "tar -d -f f", "xargs -o ls",
		"curl --http2 host.test", "timeout --unheard-of 1 ls",
	} {
		w.expect(line, 0, "box ["+line+"]\n", "")
	}
	w.expect(`ls; sort f; echo in | sort --debug >out; cat out`, 0, "f\na\nb\nbox [sort --debug]\n", "")
	w.expect(`sort -k`, 2, "", "option requires an argument")
	w.expect(`tac -r f`, 126, "", "Permission denied")
	w.expect(`tee --output-error`, 1, "", "unrecognized option")
	w.expectLine(Line{Text: `sort --debug f`, Runtime: Workspace}, 2, "", "unrecognized option '--debug'")
}

func TestGoCommand(t *testing.T) {
	shout := func(_ context.Context, call *Invocation) int {
		data, err := io.ReadAll(call.Stdin)
		if len(call.Args) > 1 {
			data, err = afero.ReadFile(call.FS, call.Dir+"/"+call.Args[1])
		}
		if err != nil {
			fmt.Fprintln(call.Stderr, err)
			return 3
		}
		fmt.Fprint(call.Stdout, strings.ToUpper(string(data)), slices.Contains(call.Env, "X=1"))
		return 0
	}
	w := setup{
		files: map[string]string{"f": "file ", "key": "secret"}, paths: []rules.PathRule{{Effect: rules.Hide, Pattern: "key"}},
		commands: commandRules(rules.Deny, "shout loud"), session: SessionOptions{Commands: map[string]Command{"shout": shout, "tac": shout}},
	}.open(t)
	w.expect(`echo -n 'in ' | X=1 shout | cat`, 0, "IN true", "")
	w.expect(`echo f | xargs tac`, 0, "FILE false", "")
	w.expect(`yes | head -c 1000000 | shout | wc -c`, 0, "1000005\n", "")
	w.expect(`shout key 2>&1`, 3, "open /w/key: no such file or directory\n", "")
	w.expect(`shout loud`, 126, "", "shout: Permission denied\n")

	w.opts.Commands = map[string]Command{"cd": shout}
	if _, err := w.shell.NewSession(w.opts); err == nil {
		t.Error("a command that would never run is accepted")
	}
}

func TestRealProcessGetsItsStreams(t *testing.T) {
	testenv.NeedPrograms(t, "sh")
	process := func(ctx context.Context, call *Invocation) int {
		cmd := exec.CommandContext(ctx, "sh", "-c", call.Args[1])
		cmd.Stdin, cmd.Stdout, cmd.Stderr = must(call.StdinFile()), call.Stdout, call.Stderr
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, call.Args[1:]...), must(call.ExtraFiles())
		must(0, cmd.Run())
		return 0
	}
	w := setup{files: map[string]string{"f": "1\n2\n3\n"}, session: SessionOptions{Commands: map[string]Command{"real": process}}}.open(t)
	const loop = `while read x; do real "echo $x"; done`
	w.expect(loop+` < f`, 0, "1\n2\n3\n", "")
	w.expect(`cat f | `+loop, 0, "1\n2\n3\n", "")
	w.expectLine(Line{Text: loop, Stdin: strings.NewReader("1\n2\n")}, 0, "1\n2\n", "")
	w.expect(`seq 100000 | { real 'read x'; head -1; }`, 0, "2\n", "")
	w.expect(`real 'for i in 1 2 3; do echo o; echo e >&2; done' 2>&1 | tr -d '\n'`, 0, "oeoeoe", "")
	w.expect(`real 'cat $1 $2 > $3' <(echo a) <(seq 100000) >(wc -l)`, 0, "100001\n", "")
	w.expect(`real 'head -1 ${1#*=}' --in=<(yes)`, 0, "y\n", "")
}
