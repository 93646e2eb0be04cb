package config

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/policy/hookname"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A Script is a file of hooks on the host.
type Script struct {
	// Name is the path as it was written.
	Name Entry
	Path string
	// Interpreter is the command that runs it. If empty, it is Starlark or runs by itself.
	Interpreter []string
	Env         []string
	// Hooks and Calls are those of a program. Starlark says for itself which it takes.
	Hooks []policy.Hook
	Calls []policy.Call
	// Requests is set for a program whose network hooks must see those of real programs.
	Requests bool
}

// IsStarlark reports whether the script runs in this process.
func (s Script) IsStarlark() bool { return filepath.Ext(s.Path) == ".star" }

// Scripts returns every script that the file names, for any profile.
func (f *File) Scripts() []Script {
	all := slices.Concat(f.RoutePolicy, f.Policies)
	for _, name := range slices.Sorted(maps.Keys(f.Profiles)) {
		all = append(all, f.Profiles[name].Policies...)
	}
	return all
}

// readScripts reads a list of scripts, which all take the given hook unless that is "".
func readScripts(v value, hook policy.Hook) (scripts []Script) {
	items := []value{v}
	if v.kind != kindMap {
		items = v.list()
	}
	for _, item := range items {
		scripts = append(scripts, readScript(item, hook))
	}
	return scripts
}

// readScriptsByHook reads a profile's "policy".
func readScriptsByHook(v value) (scripts []Script) {
	known := keys{}
	for _, hook := range hookname.Hooks() {
		known[string(hook)] = func(v value) { scripts = append(scripts, readScripts(v, hook)...) }
	}
	v.fields(known)
	return scripts
}

func readScript(v value, hook policy.Hook) (s Script) {
	var runtime string
	known := keys{
		"script":   func(v value) { s.Name, s.Path = v.entry(), v.hostPath() },
		"runtime":  func(v value) { runtime = v.choice("monty", "python", "python3", "node", "sh") },
		"calls":    func(v value) { s.Calls = readCalls(v) },
		"requests": func(v value) { s.Requests = v.boolean() },
		"env": func(v value) {
			for name, text := range v.pairs() {
				s.Env = append(s.Env, name+"="+text.str())
			}
		},
	}
	if hook == "" {
		known["hooks"] = func(v value) { s.Hooks = readHooks(v) }
	}
	if v.kind == kindMap {
		v.fields(known)
	} else {
		known["script"](v)
	}

	switch {
	case s.Path == "":
		v.fail(`a policy needs a file: add "script: guard.star"`)
	case s.IsStarlark() && (hook != "" || runtime != "" || s.Hooks != nil || s.Calls != nil || s.Requests || s.Env != nil):
		v.fail(`a Starlark file names its own hooks and calls: list it by its name alone, under "policies"`)
	case hook != "":
		s.Hooks = []policy.Hook{hook}
	case !s.IsStarlark() && len(s.Hooks) == 0:
		v.fail(`a program must say which hooks it takes: write {script: %s, hooks: [pre_command]}`, s.Name.Text)
	}
	s.Interpreter = interpreter(runtime, filepath.Ext(s.Path))
	return s
}

func interpreter(runtime, extension string) []string {
	switch {
	case runtime == "node" || runtime == "sh":
		return []string{runtime}
	case runtime != "" || extension == ".py":
		return []string{"python3", "-I"} // or it would import the modules that an agent puts beside the script
	}
	return nil
}

func readHooks(v value) (hooks []policy.Hook) {
	var names []string
	for _, hook := range hookname.Hooks() {
		names = append(names, string(hook))
	}
	for _, item := range v.list() {
		hooks = append(hooks, policy.Hook(item.choice(names...)))
	}
	return hooks
}

func readCalls(v value) []policy.Call {
	var names []string
	for _, item := range v.list() {
		names = append(names, item.str())
	}
	calls, err := hookname.ParseCalls(names)
	if err != nil {
		v.fail("%v", err)
	}
	return calls
}
