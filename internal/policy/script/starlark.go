package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/policy/hookname"
	"github.com/mirage-mount/mirage-mount/policy"
)

// maxSteps bounds loading a file and each call of a hook, to some tens of milliseconds.
const maxSteps = 1_000_000

// callsVariable lists the file calls that a script takes.
const callsVariable = "vfs_calls"

// requestsVariable is True in a script that must see each request of a real program.
const requestsVariable = "network_requests"

// Starlark loads a file whose functions are named after hooks, such as pre_vfs. name stands for the
// file in refusals and errors.
func Starlark(name string, source []byte) (policy.Policy, error) {
	predeclared := starlark.StringDict{
		"json": json.Module,
		"deny": answerMaker("deny", "reason"), "ask": answerMaker("ask", "reason"),
		"route": answerMaker("route", "runtime"), "limit": answerMaker("limit", "max_lines"),
	}
	source = bytes.TrimPrefix(source, []byte("\uFEFF"))
	dialect := &syntax.FileOptions{Set: true, While: true, TopLevelControl: true}
	globals, err := starlark.ExecFileOptions(dialect, newThread(name), name, source, predeclared)
	if err != nil {
		return nil, located(err)
	}

	file := &starlarkFile{name: name, globals: globals}
	s := &scripted{name: name, answer: file.answer}
	if s.hooks, err = file.hooks(); err != nil {
		return nil, err
	}
	if s.calls, err = file.calls(); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", name, callsVariable, err)
	}
	if value, given := globals[requestsVariable]; given {
		asks, ok := value.(starlark.Bool)
		if !ok {
			return nil, fmt.Errorf("%s: %s must be True or False", name, requestsVariable)
		}
		s.requests = bool(asks)
	}
	return s, nil
}

// A starlarkFile is frozen once loaded, so its hooks can run side by side.
type starlarkFile struct {
	name     string
	globals  starlark.StringDict
	counters counters
}

func newThread(name string) *starlark.Thread {
	thread := &starlark.Thread{Name: name, Print: func(_ *starlark.Thread, message string) {
		fmt.Fprintln(os.Stderr, safetext.Line(name+": "+message))
	}}
	thread.SetMaxExecutionSteps(maxSteps)
	return thread
}

// hooks takes a name that only looks like a hook's for a mistake, which would switch a guard off unseen.
func (f *starlarkFile) hooks() (hooks []policy.Hook, err error) {
	for _, name := range f.globals.Keys() {
		function, isFunction := f.globals[name].(*starlark.Function)
		switch isHook := slices.Contains(hookname.Hooks(), policy.Hook(name)); {
		case isHook && (!isFunction || function.NumParams() != 1):
			return nil, fmt.Errorf("%s: %s must be a function of one parameter: def %[2]s(ctx)", f.name, name)
		case isHook:
			hooks = append(hooks, policy.Hook(name))
		case isFunction && (strings.HasPrefix(name, "pre_") || strings.HasPrefix(name, "post_")):
			return nil, fmt.Errorf("%s: there is no hook %s: use one of %s", function.Position(), name, hookname.Hooks())
		}
	}
	if len(hooks) == 0 {
		return nil, fmt.Errorf("%s: it defines no hook: write a function named after one of %s", f.name, hookname.Hooks())
	}
	return hooks, nil
}

func (f *starlarkFile) calls() ([]policy.Call, error) {
	value, narrowed := f.globals[callsVariable]
	if !narrowed {
		return nil, nil
	}
	list, ok := value.(starlark.Iterable)
	if !ok {
		return nil, errors.New(`it must be a list, such as ["changes"]`)
	}
	var names []string
	for item := range starlark.Elements(list) {
		name, _ := starlark.AsString(item) // anything else is no call's name either
		names = append(names, name)
	}
	return hookname.ParseCalls(names)
}

func (f *starlarkFile) answer(ctx context.Context, q question) ([]policy.Action, error) {
	if q.scope != nil {
		q.fields["vfs"], q.fields["session"] = filesValue(q.scope.VFS), sessionValue(q.scope.Session)
		q.fields["count"] = f.counters.builtin(q.scope.SessionID)
	}
	thread, hook := newThread(f.name), f.globals[string(q.hook)].(*starlark.Function)
	defer context.AfterFunc(ctx, func() { thread.Cancel("its time ran out") })()
	result, err := starlark.Call(thread, hook, starlark.Tuple{record(q.fields)}, nil)
	if err != nil || result == starlark.None {
		return nil, located(err)
	}

	var actions []policy.Action
	reply, err := callJSON("encode", result)
	if err == nil {
		actions, err = parseAnswers([]byte(reply.(starlark.String)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", hook.Position(), err)
	}
	return actions, nil
}

// located starts an error with the line of the script at which it arose.
func located(err error) error {
	failure, ok := errors.AsType[*starlark.EvalError](err)
	if !ok {
		return err
	}
	for _, frame := range slices.Backward(failure.CallStack) {
		if frame.Pos.Line > 0 {
			return fmt.Errorf("%s: %s", frame.Pos, failure.Msg)
		}
	}
	return err
}

// answerMaker returns a function such as deny(reason), which makes the dict that a program would print.
func answerMaker(kind, firstParameter string) *starlark.Builtin {
	return starlark.NewBuiltin(kind, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		if len(args) > 1 {
			return nil, fmt.Errorf("%s: only %s may be given without its name", kind, firstParameter)
		}
		pairs := append(slices.Clip(named), starlark.Tuple{text("kind"), text(kind)})
		if len(args) == 1 {
			pairs = append(pairs, starlark.Tuple{text(firstParameter), args[0]})
		}
		dict := starlark.NewDict(len(pairs))
		for _, pair := range pairs {
			if err := dict.SetKey(pair[0], pair[1]); err != nil {
				return nil, err
			}
		}
		return dict, nil
	})
}
