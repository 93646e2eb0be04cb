package interp

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A builtin returns its status.
type builtin func(*builtinCall) int

// A builtinCall is one run of a builtin. Its args start after the name.
type builtinCall struct {
	sh *shell
	invocation
	name string
	// external is set if it stands in for a program, and so must not end the shell.
	external       bool
	files          command.FS
	stdout, stderr io.Writer
	saved          *savedFds
}

// builtinNames lists the builtins that work. sh and bash are left out, as they are programs to a user.
const builtinNames = ". : [ alias break builtin caller cd command compgen continue declare dirs disown echo eval " +
	"exec exit export false getopts hash help history jobs kill let local mapfile popd printf pushd pwd read " +
	"readarray readonly return set shift shopt source test trap true type typeset umask unalias unset wait"

// IsBuiltin reports whether the interpreter itself runs the command with that name.
func IsBuiltin(name string) bool { return builtinNamed(name) != nil }

func builtinNamed(name string) builtin {
	switch name {
	case ":", "true":
		return func(*builtinCall) int { return 0 }
	case "false":
		return func(*builtinCall) int { return 1 }
	case "[", "test":
		return builtinTest
	case ".", "source":
		return builtinSource
	case "alias":
		return builtinAlias
	case "break", "continue":
		return builtinBreak
	case "builtin":
		return builtinBuiltin
	case "caller":
		return builtinCaller
	case "cd":
		return builtinCd
	case "command":
		return builtinCommand
	case "compgen":
		return builtinCompgen
	case "declare", "typeset", "local":
		return builtinDeclare
	case "dirs":
		return builtinDirs
	case "disown":
		return builtinDisown
	case "echo":
		return builtinEcho
	case "eval":
		return builtinEval
	case "exec":
		return builtinExec
	case "exit":
		return builtinExit
	case "export", "readonly":
		return builtinExport
	case "getopts":
		return builtinGetopts
	case "hash":
		return builtinHash
	case "help":
		return builtinHelp
	case "history":
		return builtinHistory
	case "jobs":
		return builtinJobs
	case "kill":
		return builtinKill
	case "let":
		return builtinLet
	case "mapfile", "readarray":
		return builtinMapfile
	case "popd":
		return builtinPopd
	case "printf":
		return builtinPrintf
	case "ps":
		return builtinPs
	case "pushd":
		return builtinPushd
	case "pwd":
		return builtinPwd
	case "read":
		return builtinRead
	case "return":
		return builtinReturn
	case "set":
		return builtinSet
	case "sh", "bash":
		return builtinShell
	case "shift":
		return builtinShift
	case "shopt":
		return builtinShopt
	case "trap":
		return builtinTrap
	case "type":
		return builtinType
	case "umask":
		return builtinUmask
	case "unalias":
		return builtinUnalias
	case "unset":
		return builtinUnset
	case "wait":
		return builtinWait
	case "bg", "bind", "complete", "compopt", "enable", "fc", "fg", "logout", "suspend", "times", "ulimit":
		return func(c *builtinCall) int { return c.usage("this builtin is not supported") }
	}
	return nil
}

// options parses the leading options, and reports any error.
func (c *builtinCall) options(spec getopt.Spec) (args getopt.Args, ok bool) {
	if len(c.args) == 0 || !strings.HasPrefix(c.args[0], "-") {
		return getopt.Args{Operands: c.args}, true
	}
	args, err := ("+ " + spec).Parse(c.args)
	if err != nil {
		c.usage("%v", err)
	}
	return args, err == nil
}

// operands returns the arguments of a builtin that has no options.
func (c *builtinCall) operands() []string {
	if len(c.args) > 0 && c.args[0] == "--" {
		return c.args[1:]
	}
	return c.args
}

// fail reports an error and returns 1.
func (c *builtinCall) fail(format string, args ...any) int {
	return c.failure(fmt.Errorf(format, args...))
}

// failure reports an error, if there is one, and returns the status for it.
func (c *builtinCall) failure(err error) int {
	if err != nil {
		c.sh.complain(c.stderr, fmt.Errorf("%s: %w", c.name, err))
	}
	return statusOf(err == nil)
}

// usage reports bad arguments and returns 2.
func (c *builtinCall) usage(format string, args ...any) int { return c.fail(format, args...) + 1 }

func (c *builtinCall) print(text string) int { return c.write([]byte(text)) }

// write writes to standard output, and returns the status. A broken pipe ends the shell,
// unless it traps SIGPIPE.
func (c *builtinCall) write(data []byte) int {
	if len(data) == 0 {
		return 0
	}
	_, err := c.stdout.Write(data)
	if err == nil {
		return 0
	}
	if errors.Is(err, syscall.EPIPE) {
		if c.external {
			return sigPipe.status()
		}
		c.sh.process.send(sigPipe)
	}
	c.sh.poll()
	return c.failure(fileError("write error", err))
}

func builtinHelp(c *builtinCall) int {
	if len(c.args) > 0 {
		return c.fail("there are no help topics; the builtins are those of bash %s", bashVersion)
	}
	return c.print("These builtins work as in bash " + bashVersion + ":\n" + strings.ReplaceAll(builtinNames, " ", "\n") + "\n")
}

// builtinHistory has nothing to list or clear, as in any bash that is not interactive.
func builtinHistory(c *builtinCall) int {
	if _, ok := c.options("c"); !ok {
		return 2
	}
	return 0
}
