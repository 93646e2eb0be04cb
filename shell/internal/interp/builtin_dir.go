package interp

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func (c *builtinCall) physical(args getopt.Args) bool {
	last := args.Last("L", "P")
	return last == "P" || last == "" && (c.external || c.sh.opts.on("physical"))
}

func builtinPwd(c *builtinCall) int {
	args, ok := c.options("L P")
	if !ok {
		return 2
	}
	dir := c.sh.dir
	if c.physical(args) {
		var err error
		if dir, err = c.files.Realpath(dir); err != nil {
			return c.failure(fileError("error retrieving current directory", err))
		}
	}
	return c.print(dir + "\n")
}

func builtinCd(c *builtinCall) int {
	args, ok := c.options("L P e")
	if !ok {
		return 2
	}
	if len(args.Operands) > 1 {
		return c.fail("too many arguments")
	}
	dir, variable := "", "HOME"
	if len(args.Operands) == 1 {
		if dir, variable = args.Operands[0], ""; dir == "-" {
			variable = "OLDPWD"
		}
	}
	if variable != "" {
		if dir, ok = c.sh.vars[variable].get(zeroKey); !ok {
			return c.fail("%s not set", variable)
		}
	}
	searched, err := c.searchAndEnter(dir, c.physical(args))
	if err == nil && (searched || variable == "OLDPWD") {
		return c.print(c.sh.dir + "\n")
	}
	return c.failure(err)
}

// searchAndEnter changes directory, and reports whether CDPATH led there.
func (c *builtinCall) searchAndEnter(dir string, physical bool) (searched bool, err error) {
	first, _, _ := strings.Cut(dir, "/")
	if cdpath := c.sh.text("CDPATH"); cdpath != "" && first != "" && first != "." && first != ".." {
		for base := range strings.SplitSeq(cdpath, ":") {
			if c.enter(inDirectory(base, dir), physical) == nil {
				return base != "", nil
			}
		}
	}
	return false, c.enter(dir, physical)
}

func (c *builtinCall) enter(dir string, physical bool) error {
	sh := c.sh
	target := dir
	if !path.IsAbs(dir) {
		target = sh.dir + "/" + dir
	}
	resolved, err := c.logical(target)
	if physical || err != nil {
		if resolved, err = c.files.Realpath(target); err == nil {
			err = c.checkDir(resolved)
		}
	}
	if err != nil {
		return fileError(dir, err)
	}
	old, ok := sh.vars["PWD"].get(zeroKey)
	if !ok {
		old = sh.dir
	}
	sh.dir, sh.changed = resolved, true
	sh.keep("OLDPWD", old)
	sh.keep("PWD", resolved)
	return nil
}

// logical resolves ".." by the text of the path, where what it leaves is a directory.
func (c *builtinCall) logical(target string) (string, error) {
	resolved := "/"
	for name := range strings.SplitSeq(target, "/") {
		if name == ".." && resolved != c.sh.dir {
			if err := c.checkDir(resolved); err != nil {
				return "", err
			}
		}
		resolved = path.Join(resolved, name)
	}
	return resolved, c.checkDir(resolved)
}

func (c *builtinCall) checkDir(name string) error {
	attr, err := c.files.Stat(name)
	switch {
	case err != nil:
		return err
	case !attr.Mode.IsDir():
		return syscall.ENOTDIR
	case attr.Mode&0o111 != 0o111:
		return c.files.Access(name, command.Execute)
	}
	return nil
}

// directories returns the directory stack, the working directory first.
func (sh *shell) directories() []string { return slices.Concat([]string{sh.dir}, sh.dirStack) }

// stackIndex reads N, +N or -N. The result may lie outside the stack.
func stackIndex(text string, size int) (index int, ok bool) {
	n, err := strconv.Atoi(text)
	if err == nil && text[0] == '-' {
		n += size - 1
	}
	return n, err == nil
}

func (sh *shell) abbreviate(dir string) string {
	if home := sh.text("HOME"); len(home) > 1 && strings.HasPrefix(dir+"/", home+"/") {
		return "~" + dir[len(home):]
	}
	return dir
}

// stackArgs are the arguments of dirs, pushd or popd.
type stackArgs struct {
	flags string
	// index is that of +N or -N, or -1.
	index    int
	operands []string
}

func (c *builtinCall) stackArguments(flags string) (args stackArgs, status int) {
	args.index = -1
	size := len(c.sh.dirStack) + 1
	for i, arg := range c.args {
		index, numeric := stackIndex(arg, size)
		switch {
		case arg == "--":
			args.operands = append(args.operands, c.args[i+1:]...)
			return args, 0
		case len(arg) < 2 || arg[0] != '-' && arg[0] != '+':
			args.operands = append(args.operands, arg)
		case numeric && (index < 0 || index >= size):
			return args, c.fail("%s: directory stack index out of range", arg)
		case numeric:
			args.index = index
		case len(arg) == 2 && strings.Contains(flags, arg[1:]):
			args.flags += arg[1:]
		default:
			return args, c.usage("%s: invalid option", arg)
		}
	}
	return args, 0
}

func builtinDirs(c *builtinCall) int {
	args, status := c.stackArguments("clpv")
	switch {
	case status != 0:
		return status
	case len(args.operands) > 0:
		return c.usage("%s: invalid option", args.operands[0])
	case strings.Contains(args.flags, "c"):
		c.sh.dirStack, c.sh.changed = nil, true
		return 0
	}
	return c.printStack(args)
}

func (c *builtinCall) printStack(args stackArgs) int {
	dirs, separator := c.sh.directories(), " "
	if strings.ContainsAny(args.flags, "pv") {
		separator = "\n"
	}
	for i := range dirs {
		if !strings.Contains(args.flags, "l") {
			dirs[i] = c.sh.abbreviate(dirs[i])
		}
		if strings.Contains(args.flags, "v") {
			dirs[i] = fmt.Sprintf("%2d  %s", i, dirs[i])
		}
	}
	if args.index >= 0 {
		dirs = dirs[args.index : args.index+1]
	}
	return c.print(strings.Join(dirs, separator) + "\n")
}

func builtinPushd(c *builtinCall) int {
	args, status := c.stackArguments("n")
	dirs, stays := c.sh.directories(), args.flags != ""
	switch {
	case status != 0:
		return status
	case len(args.operands) > 1:
		return c.fail("too many arguments")
	case len(args.operands) == 1 && stays:
		dirs = slices.Insert(dirs, 1, args.operands[0])
	case len(args.operands) == 1 && args.operands[0] == "-":
		dirs = slices.Insert(dirs, 0, c.sh.text("OLDPWD"))
	case len(args.operands) == 1:
		dirs = slices.Insert(dirs, 0, args.operands[0])
	case args.index >= 0:
		dirs = slices.Concat(dirs[args.index:], dirs[:args.index])
	case len(dirs) == 1:
		return c.fail("no other directory")
	default:
		dirs[0], dirs[1] = dirs[1], dirs[0]
	}
	return c.setStack(dirs, !stays)
}

func builtinPopd(c *builtinCall) int {
	args, status := c.stackArguments("n")
	index := max(args.index, 0)
	switch {
	case status != 0:
		return status
	case len(args.operands) > 0:
		return c.usage("%s: invalid argument", args.operands[0])
	case len(c.sh.dirStack) == 0:
		return c.failure(errors.New("directory stack empty"))
	case args.flags != "":
		index = max(index, 1)
	}
	return c.setStack(slices.Delete(c.sh.directories(), index, index+1), index == 0)
}

// setStack replaces the directory stack, and may move to its top.
func (c *builtinCall) setStack(dirs []string, moves bool) int {
	if moves {
		if _, err := c.searchAndEnter(dirs[0], c.sh.opts.on("physical")); err != nil {
			return c.failure(err)
		}
	}
	c.sh.dirStack, c.sh.changed = dirs[1:], true
	return c.printStack(stackArgs{index: -1})
}
