package shell

import (
	"cmp"
	"context"

	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/web"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// defaultMaxBody keeps a response that never ends from filling the disk.
const defaultMaxBody = 2 << 30

// hosted returns the built-in command of that name which runs in this process, because it
// needs what a worker lacks, or nil.
func (r *run) hosted(name string) Command {
	if _, ok := (web.Network{}).Lookup(name); !ok {
		return nil
	}
	return func(ctx context.Context, call *Invocation) int {
		gate := cmp.Or(r.opts.Gate, netgate.New(netgate.Options{}))
		builtin, _ := web.Network{
			Gate:    gate.As(netgate.Origin{Scope: r.scope(call.FS, call.Dir), Line: call.Line}),
			MaxBody: cmp.Or(r.opts.MaxBody, defaultMaxBody),
			Failed:  func(err error) { _ = r.noteError(err) },
		}.Lookup(name)
		return builtin.Run(&command.Proc{
			Ctx: ctx, Args: append([]string{name}, call.Args[1:]...), Env: call.Env, Dir: call.Dir, Umask: call.Umask,
			Stdin: call.Stdin, Stdout: call.Stdout, Stderr: call.Stderr,
			Terminal: [3]bool{isTerminal(call.Stdin), isTerminal(call.Stdout), isTerminal(call.Stderr)},
			FS:       viewFS{call.FS, call.Dir},
		})
	}
}
