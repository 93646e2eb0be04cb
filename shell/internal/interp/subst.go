package interp

import (
	"io"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

func (sh *shell) substituteCommand(subst *tree.Subst) string {
	limit := sh.runner.config.Limits.ValueSize
	capture, output := stream.NewCapture(limit, func() { sh.line.tooLarge(limit) })
	child := sh.fork(sh.ctx)
	child.fds.replace(1, output)
	child.opts.errexit = sh.opts.errexit && sh.opts.on("inherit_errexit")
	child.opts.verbose = false
	sh.substStatus = child.finish(func() { child.runSubstitution(subst) })
	sh.status = sh.substStatus
	text := capture.Wait(sh.ctx)
	sh.poll()
	if strings.Contains(text, "\x00") {
		sh.errorf("warning: command substitution: ignored null byte in input")
		text = strings.ReplaceAll(text, "\x00", "")
	}
	return strings.TrimRight(text, "\n")
}

func (sh *shell) runSubstitution(subst *tree.Subst) {
	sh.traceDepth++
	switch only := soleCommand(subst.Body); {
	case only != nil && readsFile(only):
		sh.withRedirects(only.Redirects, func() {
			_, err := io.Copy(sh.fds.lend(sh.ctx, 1), sh.fds.lend(sh.ctx, 0))
			sh.status = statusOf(err == nil)
		})
	case len(subst.Body) == 0 || len(sh.activeAliases()) > 0:
		sh.runText(subst.Text, sh.reading(), false)
	default:
		sh.runList(subst.Body)
	}
}

// soleCommand returns the command that is all of a list, or nil.
func soleCommand(list tree.List) *tree.Command {
	if len(list) != 1 || list[0].Background || len(list[0].Pipelines) != 1 {
		return nil
	}
	if pipeline := list[0].Pipelines[0]; len(pipeline.Commands) == 1 && !pipeline.Negated && !pipeline.Timed {
		return pipeline.Commands[0]
	}
	return nil
}

// readsFile reports whether a command is just "<file".
func readsFile(command *tree.Command) bool {
	simple, ok := command.Node.(*tree.Simple)
	return ok && len(simple.Words)+len(simple.Assigns) == 0 &&
		len(command.Redirects) == 1 && command.Redirects[0].Op == syntax.RdrIn && command.Redirects[0].Fd == 0
}

// substituteProcess starts <(...) or >(...), and returns the name of its pipe, which
// stays open until the current command ends.
func (sh *shell) substituteProcess(subst *tree.Subst) string {
	fd := sh.highDescriptor()
	near, far := stream.Pipe()
	childFd := 1
	if subst.Direction == '>' {
		near, far, childFd = far, near, 0
	}
	child := sh.forkJob()
	for _, other := range sh.substFds {
		child.fds.replace(other, nil)
	}
	child.fds.replace(childFd, far)
	sh.fds.replace(fd, near)
	sh.substFds = append(sh.substFds, fd)
	sh.startJob(child, nil, func() { child.runSubstitution(subst) })
	return "/dev/fd/" + strconv.Itoa(fd)
}

// highDescriptor returns a free descriptor that a script is unlikely to use.
func (sh *shell) highDescriptor() int {
	const highest = 63
	for fd := highest; fd >= firstNamedFd; fd-- {
		if sh.fds.get(fd) == nil {
			return fd
		}
	}
	return sh.fds.free(highest)
}

// closeSubstitutions closes the pipes of all but the first count process substitutions.
func (sh *shell) closeSubstitutions(count int) {
	for _, fd := range sh.substFds[count:] {
		sh.fds.replace(fd, nil)
	}
	sh.substFds = sh.substFds[:count]
}
