package interp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
)

// A meaning is one thing that a command's name stands for.
type meaning struct {
	// kind is the word of type -t, brief the answer of command -v, and long that of type.
	kind, brief, long string
}

// meanings lists what a name stands for, in order. Unless all is set, it stops at the first.
func (sh *shell) meanings(name string, finds search, all bool) []meaning {
	var found []meaning
	if value, ok := sh.activeAliases()[name]; ok {
		found = append(found, meaning{"alias", "alias " + name + "=" + format.Plain(value), "aliased to `" + value + "'"})
	}
	if syntax.IsKeyword(name) || name == "elif" {
		found = append(found, meaning{"keyword", name, "a shell keyword"})
	}
	if f := sh.funcs[name]; f != nil && finds == anyCommand {
		found = append(found, meaning{"function", name, "a function\n" + f.String()})
	}
	if isShellBuiltin(name) {
		found = append(found, meaning{"builtin", name, "a shell builtin"})
	}
	if finds == onlyPrograms {
		found = nil
	}
	if len(found) > 0 && !all {
		return found[:1]
	}
	if file, ok := sh.findProgram(name); ok {
		found = append(found, meaning{"file", file, file})
	}
	return found
}

func builtinType(c *builtinCall) (status int) {
	args, ok := c.options("a f p t P")
	if !ok {
		return 2
	}
	finds := anyCommand
	if args.Has("P") {
		finds = onlyPrograms
	} else if args.Has("f") {
		finds = notFunctions
	}
	style := args.Last("t", "p", "P")
	for _, name := range args.Operands {
		meanings := c.sh.meanings(name, finds, args.Has("a"))
		if len(meanings) == 0 {
			if status = 1; style == "" {
				c.fail("%s: not found", name)
			}
		}
		for _, m := range meanings {
			switch {
			case style == "":
				status = max(status, c.print(name+" is "+m.long+"\n"))
			case style == "t":
				status = max(status, c.print(m.kind+"\n"))
			case m.kind == "file":
				status = max(status, c.print(m.brief+"\n"))
			}
		}
	}
	return status
}

func builtinCommand(c *builtinCall) int {
	args, ok := c.options("p v V")
	switch {
	case !ok:
		return 2
	case len(args.Operands) == 0:
		return 0
	case !args.Has("v", "V"):
		return c.delegate(args.Operands, notFunctions)
	}
	status, verbose := 1, args.Last("v", "V") == "V"
	for _, name := range args.Operands {
		switch meanings := c.sh.meanings(name, anyCommand, false); {
		case len(meanings) > 0 && verbose:
			status = c.print(name + " is " + meanings[0].long + "\n")
		case len(meanings) > 0:
			status = c.print(meanings[0].brief + "\n")
		case verbose:
			c.fail("%s: not found", name)
		}
	}
	return status
}

// builtinHash remembers only what it is told to: running a command adds nothing.
func builtinHash(c *builtinCall) (status int) {
	args, ok := c.options("r d t")
	if !ok {
		return 2
	}
	sh := c.sh
	if args.Has("r") {
		sh.noticeWrite("PATH")
	} else if len(args.Operands) == 0 {
		return c.listHashed()
	}
	for _, name := range args.Operands {
		file, hashed := sh.hashed[name]
		switch {
		case args.Has("t") && hashed:
			status = max(status, c.print(file+"\n"))
		case args.Has("d") && hashed:
			sh.hashed = without(sh.hashed, name)
		case args.Has("t", "d"):
			status = c.fail("%s: not found", name)
		case sh.funcs[name] != nil || isShellBuiltin(name) || strings.Contains(name, "/"):
		default:
			if file, ok := sh.findProgram(name); ok {
				sh.hashed = with(sh.hashed, name, file)
			} else {
				status = c.fail("%s: not found", name)
			}
		}
	}
	return status
}

func (c *builtinCall) listHashed() int {
	if len(c.sh.hashed) == 0 {
		return c.print("hash: hash table empty\n")
	}
	return c.print("hits\tcommand\n   0\t" + strings.Join(slices.Sorted(maps.Values(c.sh.hashed)), "\n   0\t") + "\n")
}

func builtinAlias(c *builtinCall) (status int) {
	args, ok := c.options("p")
	if !ok {
		return 2
	}
	sh, operands := c.sh, args.Operands
	if len(operands) == 0 {
		operands = slices.Sorted(maps.Keys(sh.aliases))
	}
	for _, operand := range operands {
		name, value, defines := strings.Cut(operand, "=")
		old, exists := sh.aliases[name]
		switch {
		case defines && (name == "" || strings.ContainsAny(name, " \t\n;&|<>()/$`\\'\"")):
			status = c.fail("`%s': invalid alias name", name)
		case defines:
			sh.aliases, sh.changed = with(sh.aliases, name, value), true
		case exists:
			status = max(status, c.print(fmt.Sprintf("alias %s=%s\n", name, format.Plain(old))))
		default:
			status = c.fail("%s: not found", name)
		}
	}
	return status
}

func builtinUnalias(c *builtinCall) (status int) {
	args, ok := c.options("a")
	sh := c.sh
	switch sh.changed = true; {
	case !ok:
		return 2
	case args.Has("a"):
		sh.aliases = nil
		return 0
	case len(args.Operands) == 0:
		return c.usage("usage: unalias [-a] name [name ...]")
	}
	for _, name := range args.Operands {
		if _, exists := sh.aliases[name]; !exists {
			status = c.fail("%s: not found", name)
		}
		sh.aliases = without(sh.aliases, name)
	}
	return status
}
