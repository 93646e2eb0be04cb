package interp_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
)

func TestACommandIsJudgedWhereverItStands(t *testing.T) {
	for _, line := range []string{
		"banned >f", "true | banned >f", "f() { banned >f; }; f", "x=$(banned >f)", "x=`banned`", "eval 'banned >f'",
		"source <(echo banned)", "sh -c 'banned >f'", "command banned", "exec banned", "spawn banned",
		"spawn bash -c banned", "banned >f & wait $!", ": <(banned); wait $!", "c=banned; $c >f", "{b,b}anned",
		"trap 'banned; exit $?' ERR; false", "coproc banned; wait $!", "banned > >(touch f)",
	} {
		r, h := newRunner(interp.Config{})
		got := run(t.Context(), r, line)
		if got.Status != 126 || got.stderr != "banned: Permission denied\n" || len(h.opened) > 0 {
			t.Errorf("%s: got %+v and opened %q", line, got, h.opened)
		}
		if slices.ContainsFunc(h.calls, func(c interp.Call) bool { return c.Args[0] == "touch" }) || h.done != len(h.calls) {
			t.Errorf("%s: admitted %v, and %d are done", line, h.calls, h.done)
		}
	}
}

func TestTheHostSeesEachCall(t *testing.T) {
	r, h := newRunner(interp.Config{})
	run(t.Context(), r, "old() { :; }")
	run(t.Context(), r, `x=1; export y=$x a=(1 "$x"); old; prog "$x 2" <in 2>/dev/null >>out`)
	want := []interp.Call{
		{Kind: interp.Builtin, Args: []string{"export", "y=1", `a=(1 "$x")`}, Dir: "/work", Place: 5},
		{Kind: interp.Function, Args: []string{"old"}, Dir: "/work", Place: 29},
		{Kind: interp.Builtin, Args: []string{":"}, Dir: "/work", Place: 29, Nested: true},
		{Kind: interp.Program, Args: []string{"prog", "1 2"}, Dir: "/work", Place: 34, Redirects: []interp.Redirect{{Path: "in"}, {Path: "out", Write: true}}},
	}
	if !reflect.DeepEqual(h.calls, want) || !slices.Equal(h.opened, []string{"/work/in"}) {
		t.Errorf("got %+v and opened %q, want %+v", h.calls, h.opened, want)
	}
	if got := run(t.Context(), r, "overruled && echo no; echo $?; banned 2>&1"); got.stdout != "126\nbanned: Permission denied\n" {
		t.Errorf("got %+v", got)
	}
}

// writes lists every way to change V.
var writes = []string{
	"V=new", "V+=new", "V[1]=new", "V=(new)", "V+=(new)", "export V=new", "export V", "export -n V", "declare V=new",
	"declare -a V", "declare -u V=new", "declare -n V=other", "readonly V", "unset V", "unset 'V[0]'", "unset 'V[@]'",
	"read V <<<new", "read -a V <<<new", "mapfile V <<<new", "printf -v V new", "for V in new; do :; done",
	"select V in new; do break; done <<<1 2>&1", "((V=1))", "let V++", ": $((V=1))", ": ${V[1]:=new}", "a[V=1]=x", "[[ V=1 -eq 1 ]]",
	"declare -n r=V; r=new", "declare -n r=V; unset r", "declare -n r='V[0]'; r=new", "V=new env", "getopts a V -a",
	"f() { local V=new; }; f", "f() { local V; }; f", "f() { declare -g V=new; }; f", "(V=new)", "exec {V}>/dev/null",
	": & wait -p V $!", "coproc V { :; }", "sh -c V=new", "eval V=new",
}

func TestEveryWriteCanBeRefused(t *testing.T) {
	allow := func(_ context.Context, write interp.VarWrite) bool { return write.Name != "V" }
	old := interp.Variable{Attrs: interp.Exported, Value: "old"}
	for name, hooks := range map[string]interp.VarHooks{
		"before": {Before: allow},
		"after":  {After: allow},
		"hidden": {Hidden: func(name string) bool { return name == "V" }},
	} {
		for _, line := range writes {
			r := interp.New(interp.Config{Host: &host{}, Vars: hooks}, interp.State{Dir: "/", Vars: map[string]interp.Variable{"V": old}})
			got := run(t.Context(), r, line)
			if got.Status != 1 || !strings.HasSuffix(got.stdout+got.stderr, "V: permission denied\n") {
				t.Errorf("%s: %s: got %+v", name, line, got)
			}
			if now := r.State().Vars["V"]; !reflect.DeepEqual(now, old) {
				t.Errorf("%s: %s: V is now %+v", name, line, now)
			}
		}
	}
}

func TestHooksSeeTheWrite(t *testing.T) {
	var seen []string
	r, _ := newRunner(interp.Config{Vars: interp.VarHooks{Before: func(_ context.Context, w interp.VarWrite) bool {
		seen = append(seen, fmt.Sprint(w))
		return true
	}}})
	run(t.Context(), r, "x=1; x+=2; export x; declare -i n=1+1; a=(p q); a[1]=r; [[ a =~ a ]]; unset x")
	want := []string{
		"{set x 1  false}", "{set x 12 1 true}", "{mark x 12 12 true}", "{mark n   false}", "{set n 2  false}",
		"{set a p q  false}", "{set a r q true}", "{unset x  12 true}",
	}
	if !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
}

func TestHiddenVariablesCannotBeRead(t *testing.T) {
	hooks := interp.VarHooks{Hidden: func(name string) bool { return name == "TOKEN" || name == "RANDOM" }}
	vars := map[string]interp.Variable{"TOKEN": {Attrs: interp.Exported, Value: "4711"}}
	r := interp.New(interp.Config{Host: &host{}, Vars: hooks}, interp.State{Dir: "/", Vars: vars})
	got := run(t.Context(), r, `p=TOKEN; declare -n r=TOKEN; echo "[$TOKEN${!p}$r${!TOK*}$RANDOM]" $((TOKEN)); set; env; export; declare -p; sh -c set`)
	if !strings.HasPrefix(got.stdout, "[] 0\n") || strings.Contains(got.stdout, "4711") {
		t.Errorf("got %+v", got)
	}
}

func TestStateCarriesASessionToAnotherRunner(t *testing.T) {
	const show = `declare -p s a m n r; declare -f; f; alias; trap; umask; dirs; echo $- "$@"; shopt extglob; sh -c "declare -F"`
	first, _ := newRunner(interp.Config{})
	run(t.Context(), first, `s=$'a\n\xff' a=([3]=x y); declare -A m=([k]=1 [j]=2); declare -rix n=3; declare -n r=s
		shopt -s extglob; set -u -- p 'q r'; alias l=ls; trap 'echo x' ERR; umask 077; pushd -n /other
		f() { case $# in @(0|1)) read x <<-E;; esac; echo "$x"; }
			text $((1 + 1))
		E
		export -f f; (exit 3)`)
	var wire bytes.Buffer
	var state interp.State
	if err := gob.NewEncoder(&wire).Encode(first.State()); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&wire).Decode(&state); err != nil {
		t.Fatal(err)
	}
	second := interp.New(interp.Config{Host: &host{}}, state)
	want, got := run(t.Context(), first, "echo $?;"+show), run(t.Context(), second, "echo $?;"+show)
	if got != want || got.stderr != "" || !strings.HasPrefix(got.stdout, "3\n") || !strings.Contains(got.stdout, "text 2\n") {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestChanged(t *testing.T) {
	for line, want := range map[string]bool{
		"echo a | prog; false": false, "(x=1; cd /); : $(y=2)": false,
		"x=1": true, "unset PATH": true, "f() { :; }": true, "set -e": true, "set a": true, "shopt -s nullglob": true,
		"alias a=b": true, "trap : INT": true, "umask 0": true, "pushd -n /": true, "[[ a =~ a ]]": true,
	} {
		r, _ := newRunner(interp.Config{})
		r.State()
		if run(t.Context(), r, line); r.Changed() != want {
			t.Errorf("%s: Changed is %t", line, !want)
		}
	}
}

func TestExitEndsTheLineAndNotTheRunner(t *testing.T) {
	r, _ := newRunner(interp.Config{})
	if got := run(t.Context(), r, "trap 'echo bye' EXIT; x=outer"); got.Exited || got.stdout != "" {
		t.Errorf("got %+v", got)
	}
	if got := run(t.Context(), r, "f() { local x=inner; while :; do exit 3; done; } 2>&-; f a"); !got.Exited || got.Status != 3 || got.stdout != "bye\n" {
		t.Errorf("got %+v", got)
	}
	if got := run(t.Context(), r, "echo $x $# $FUNCNAME >&2; trap"); got.stderr != "outer 0\n" || got.stdout != "" {
		t.Errorf("got %+v", got)
	}
}

func TestAnotherUsersHomeIsRefused(t *testing.T) {
	r, _ := newRunner(interp.Config{Machine: &command.Host{UID: 1, UserNames: map[uint32]string{1: "me", 2: "other"}}})
	got := run(t.Context(), r, "HOME=/h; echo ~me ~nobody; echo ~other")
	if got.stdout != "/h ~nobody\n" || got.Status != 1 || !strings.Contains(got.stderr, "~other") {
		t.Errorf("got %+v", got)
	}
}

func TestIncomplete(t *testing.T) {
	for text, want := range map[string]bool{
		"echo a\n": false, "fi\n": false, "echo a\\\\\n": false, "cat <<E\nE\n": false, "": false,
		"if true\n": true, "echo 'a\n": true, "a |\n": true, "echo a \\\n": true, "cat <<E\nx\n": true, "x=$(\n": true, "a\nf() {\n": true,
	} {
		if interp.Incomplete(text) != want {
			t.Errorf("Incomplete(%q) is %t", text, !want)
		}
	}
}

func TestParseGivesTheCommandsBeforeAnError(t *testing.T) {
	file, err := interp.Parse("let 'é'\\ \"b\" $x *.go {a,b} ~ ${m[a b]} # c \\\nrm x\nfi\nrm y", interp.Limits{})
	var words []string
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok {
			for _, arg := range call.Args {
				word, _ := interp.LiteralWord(arg)
				words = append(words, word)
			}
			words = append(words, ";")
		}
	}
	if want := []string{"let", "é b", "", "", "", "", "", ";", "rm", "x", ";"}; err == nil || !slices.Equal(words, want) {
		t.Errorf("got %q and error %v, want %q", words, err, want)
	}
}
