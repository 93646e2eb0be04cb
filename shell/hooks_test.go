package shell

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

var no = policy.Deny{Reason: "hook says no"}

func TestPreExecute(t *testing.T) {
	var seen collector[string]
	w := setup{commands: commandRules(rules.Deny, "rm"), hooks: &hooks{preExecute: func(in policy.ExecuteContext) policy.Action {
		seen.Record(fmt.Sprint(in.Dir, in.Commands))
		return map[string]policy.Action{"touch no": no, "touch ask": policy.Ask{Reason: "wait"}, "touch lost": policy.Route{Runtime: "moon"}}[in.Line]
	}}}.open(t)
	w.expect(`x=$(echo 'a b'); eval "echo $x"`, 0, "a b\n", "")
	w.expect(`rm f`, 126, "", "rm: Permission denied\n")
	expectList(t, seen.take(), `/w[[echo a b] [eval "echo $x"]]`)

	expectRefusal(t, w.expect(`touch no`, 126, "", "touch: Permission denied\n"), policy.Denied, no.Reason)
	expectRefusal(t, w.expect(`touch ask`, 126, "", "touch: Permission denied\n"), policy.Pending, "wait")
	expectRefusal(t, w.expect(`touch lost`, 126, "", "touch: Permission denied\n"), policy.Failed, "moon")
	w.expect(`ls`, 0, "", "")
}

func TestPreCommand(t *testing.T) {
	var seen collector[string]
	w := setup{files: map[string]string{"d/a": "x\n", "out": "kept"}, hooks: &hooks{preCommand: func(in policy.CommandContext) policy.Action {
		seen.Record(fmt.Sprint(in.Command, in.Argv, in.Session.Dir(), in.Paths, in.Walks, in.Write))
		switch in.Command {
		case "head":
			return no
		case "rm":
			return policy.Deny{Operand: in.Argv[1]}
		case "tail":
			panic("oops")
		case "wc":
			return policy.Deny{Reason: string(must(afero.ReadFile(in.VFS, in.Paths[0])))}
		}
		return nil
	}}}.open(t)
	w.expect(`f() { /bin/grep -r $1 . > ../found; }; (cd d; f x)`, 0, "", "")
	expectList(t, seen.take(), "cd[cd d]/w[/w/d] false false", "grep[/bin/grep -r x .]/w/d[/w/found /w/d] true true")

	expectRefusal(t, w.expect(`echo first; head d/a > out`, 126, "first\n", "head: Permission denied\n"), policy.Denied, no.Reason)
	w.expectFile("out", "kept")
	w.expect(`rm d/a`, 1, "", "rm: cannot remove 'd/a': Permission denied\n")
	expectRefusal(t, w.expect(`tail d/a`, 126, "", "tail: Permission denied\n"), policy.Failed, "oops")
	expectRefusal(t, w.expect(`wc out`, 126, "", "wc: Permission denied\n"), policy.Denied, "kept")
}

func TestPostCommand(t *testing.T) {
	var seen collector[string]
	w := setup{hooks: &hooks{postCommand: func(in policy.CommandResultContext) policy.Action {
		seen.Record(fmt.Sprintf("%s %d %s", in.Command, in.ExitCode, in.Stderr))
		return when(in.Command == "echo", no)
	}}}.open(t)
	expectRefusal(t, w.expect(`echo sent && touch f`, 126, "sent\n", "echo: Permission denied\n"), policy.Denied, no.Reason)
	w.expect(`cat f`, 1, "", "No such file")
	expectList(t, seen.take(), "echo 0 ", "cat 1 cat: f: No such file or directory\n")
	w.expect(`set -o pipefail; echo a | cat`, 126, "a\n", "echo: Permission denied\n")
}

func TestPostExecute(t *testing.T) {
	var seen collector[string]
	w := setup{files: map[string]string{"d/a": "", "d/b": ""}, hooks: &hooks{postExecute: func(in policy.ExecuteResultContext) policy.Action {
		seen.Record(fmt.Sprintf("%d %q %v", in.ExitCode, in.Stdout, in.Results))
		return map[string]policy.Action{
			"seq 3": policy.Limit{MaxLines: 2}, "seq 4": policy.Limit{MaxBytes: 3, Fail: true}, "seq 1": policy.Limit{MaxLines: 1, Fail: true},
			"seq 5": policy.Ask{Reason: "wait"}, "seq 6": policy.Limit{Timeout: time.Nanosecond}, "find d": policy.Limit{WalkLimit: 1},
			"echo secret | tee made": no,
		}[in.Line]
	}}}.open(t)
	w.expect(`echo a; false`, 1, "a\n", "")
	expectList(t, seen.take(), `1 "a\n" [{[echo a] 0} {[false] 1}]`)

	var streamed strings.Builder
	got := w.expectLine(Line{Text: `echo secret | tee made`, Stdout: &streamed}, 126, "", "echo: Permission denied\n")
	expectRefusal(t, got, policy.Denied, no.Reason)
	w.expectFile("made", "secret\n")
	w.expectLine(Line{Text: `seq 3`, Stdout: &streamed}, 0, "", "output truncated")
	if streamed.String() != "1\n2\n" {
		t.Errorf("the caller was sent %q", streamed.String())
	}
	w.expect(`seq 4`, 1, "", "over the limit of 3 bytes")
	w.expect(`seq 1`, 0, "1\n", "")
	expectRefusal(t, w.expect(`seq 5`, 126, "", "Permission denied"), policy.Pending, "wait")
	w.expect(`seq 6`, 124, "", "out of time")
	w.expect(`find d`, 1, "", "walk is over the limit")
}

func TestPreSession(t *testing.T) {
	var seen collector[string]
	w := setup{hooks: &hooks{preSession: func(in policy.SessionContext) policy.Action {
		seen.Record(fmt.Sprint(in.Verb, " ", in.Key, " ", in.Value))
		return when(in.Key == "LOCKED", no)
	}}}.open(t)
	w.expect(`x=1; x=2; export x; unset x`, 0, "", "")
	expectList(t, seen.take(), "set x 1", "set x 2", "mark x 2", "unset x ")
	for _, write := range []string{`LOCKED=1`, `export LOCKED=1`, `read LOCKED <<< 1`, `(( LOCKED = 1 ))`, `printf -v LOCKED 1`} {
		expectRefusal(t, w.expect(write, 1, "", "LOCKED: permission denied\n"), policy.Denied, no.Reason)
	}
	w.expect(`echo ${LOCKED-unset}`, 0, "unset\n", "")
	if event := w.log.take()[0]; event.Action != "variable" || event.Resource != "LOCKED" {
		t.Errorf("the log holds %+v", event)
	}
}

func TestPostSession(t *testing.T) {
	var seen collector[string]
	w := setup{hooks: &hooks{postSession: func(in policy.SessionResultContext) policy.Action {
		landed, _ := in.Session.Lookup(in.Key)
		seen.Record(fmt.Sprint(in.Old, " ", in.WasSet, " ", landed))
		return when(in.Value == "bad", no)
	}}}.open(t)
	w.expect(`x=good`, 0, "", "")
	w.expect(`x=bad`, 1, "", "x: permission denied\n")
	w.expect(`echo $x`, 0, "good\n", "")
	expectList(t, seen.take(), " false good", "good true bad")
}

func TestReadHookKeepsTheDescriptorFromTheWorker(t *testing.T) {
	w := setup{files: map[string]string{"f": "secret"}, hooks: &hooks{preVFS: func(in policy.VFSContext) policy.Action {
		return when(in.Call == policy.CallRead && in.Caller.Argv[0] != "head", no)
	}}}.open(t)
	expectRefusal(t, w.expect(`cat f`, 1, "", "Permission denied"), policy.Denied, no.Reason)
	expectRefusal(t, w.expect(`grep -r secret .`, 2, "", "Permission denied"), policy.Denied, no.Reason)
	w.expect(`head f`, 0, "secret", "")
}

func TestHookSeesOnlyTheDirectoriesThatAWalkEnters(t *testing.T) {
	var listed collector[string]
	w := setup{files: map[string]string{"a/x": "", "b/x": ""}, hooks: &hooks{preVFS: func(in policy.VFSContext) policy.Action {
		if in.Call == policy.CallReadDir {
			listed.Record(in.Path)
		}
		return nil
	}}}.open(t)
	w.expect(`find . -name b -prune -o -name x -print`, 0, "./a/x\n", "")
	expectList(t, listed.take(), "/w", "/w/a")
}
