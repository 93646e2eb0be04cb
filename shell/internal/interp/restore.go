package interp

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/array"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

func (r *Runner) newShell(dir, name string) *shell {
	return &shell{
		runner: r, dir: dir, name: name, opts: defaultOptions(),
		vars: map[string]*variable{}, scopes: []scope{{}},
		rootPID: r.config.PID, started: time.Now(), random: random{seed: rand.Uint32()},
	}
}

func (r *Runner) restore(state State) *shell {
	sh := r.newShell(state.Dir, cmp.Or(state.Name, "bash"))
	sh.params, sh.status, sh.dirStack = state.Params, state.Status, state.DirStack
	sh.aliases, sh.traps, sh.umask = state.Aliases, state.Traps, state.Umask
	r.hidden = map[string]Variable{}
	for name, saved := range state.Vars {
		if sh.isHidden(name) {
			r.hidden[name] = saved
		} else {
			sh.vars[name] = saved.restore()
		}
	}
	sh.funcs = make(map[string]*function, len(state.Funcs))
	for name, text := range state.Funcs {
		if definition := sh.readFunction(text); definition != nil {
			sh.funcs[name] = &function{Func: definition, exported: slices.Contains(state.ExportedFuncs, name)}
		}
	}
	if !state.Started {
		sh.setDefaultVariables()
		return sh
	}
	sh.opts = options{}
	for _, name := range state.Options {
		sh.opts.set(name, true)
	}
	return sh
}

// readFunction returns the function that text defines, if it does nothing else.
func (sh *shell) readFunction(text string) *tree.Func {
	reader := tree.NewReader(text, sh.reading())
	line, err := reader.Next(tree.Dialect{})
	if err != nil || reader.More() || len(line.Commands) != 1 {
		return nil
	}
	if only := soleCommand(line.Commands); only != nil {
		definition, _ := only.Node.(*tree.Func)
		return definition
	}
	return nil
}

func (sh *shell) setDefaultVariables() {
	sh.keep("IFS", defaultIFS)
	sh.keep("OPTIND", "1")
	sh.keep("OPTERR", "1")
	sh.keep("PS4", "+ ")
	sh.keep("PWD", sh.dir)
	level, _ := strconv.Atoi(sh.text("SHLVL"))
	sh.keep("SHLVL", strconv.Itoa(max(level+1, 0)))
	machine := sh.runner.config.Machine
	for _, pair := range [...][2]string{
		{"PATH", "/usr/local/bin:/usr/bin:/bin"}, {"SHELL", "/bin/bash"}, {"BASH", "/usr/bin/bash"}, {"BASH_VERSION", bashVersion},
		{"OSTYPE", "linux-gnu"}, {"HOSTNAME", machine.Nodename}, {"HOSTTYPE", machine.Machine}, {"MACHTYPE", sh.machineType()},
	} {
		if sh.vars[pair[0]] == nil {
			sh.keep(pair[0], pair[1])
		}
	}
	for name, attrs := range map[string]Attrs{"PWD": Exported, "OLDPWD": Exported, "SHLVL": Exported, "OPTIND": Integer} {
		if !sh.isHidden(name) {
			sh.writable(name).attrs |= attrs
		}
	}
}

func (saved Variable) restore() *variable {
	v := &variable{attrs: saved.Attrs, value: saved.Value}
	switch {
	case v.is(Indexed):
		v.array = &array.Indexed{}
		for i, key := range saved.Keys {
			index, _ := strconv.ParseInt(key, 10, 64)
			v.array.Set(array.Key{Index: index}, saved.Values[i])
		}
	case v.is(Associative):
		v.array = &array.Associative{}
		for i, key := range slices.Backward(saved.Keys) {
			v.array.Set(array.Key{Name: key}, saved.Values[i])
		}
	}
	return v
}

// State returns the shell's state. Its slices and inner maps must not be changed.
func (r *Runner) State() State {
	sh := r.main
	sh.changed = false
	state := State{
		Started: true, Dir: sh.dir, Vars: maps.Clone(r.hidden), Funcs: map[string]string{},
		Options: sh.opts.enabled(setOptionNames + " " + shoptNames), Aliases: sh.aliases, Traps: sh.traps,
		Umask: sh.umask, DirStack: sh.dirStack, Name: sh.name, Params: sh.params, Status: sh.status,
	}
	for name, v := range sh.vars {
		saved := Variable{Attrs: v.attrs, Value: v.value}
		if v.array != nil {
			saved.Keys, saved.Values = v.array.Keys(), v.array.Values()
		}
		state.Vars[name] = saved
	}
	for _, name := range slices.Sorted(maps.Keys(sh.funcs)) {
		state.Funcs[name] = sh.funcs[name].String()
		if sh.funcs[name].exported {
			state.ExportedFuncs = append(state.ExportedFuncs, name)
		}
	}
	return state
}
