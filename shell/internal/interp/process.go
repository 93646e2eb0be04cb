package interp

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A process is a shell as other shells see it. Signals exist only between such processes.
type process struct {
	pid    int
	cancel context.CancelCauseFunc
	// trapped and pending are sets of signal numbers.
	trapped, pending atomic.Uint32
	// wake tells wait that a job has ended or a signal has come.
	wake chan struct{}
}

// A signal is the cause of a killed shell's context.
type signal int

// The signals that the interpreter itself needs, by their numbers on Linux.
const (
	sigKill signal = 9
	sigPipe signal = 13
	sigTerm signal = 15
)

const signalNames = "EXIT HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD " +
	"CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"

func (s signal) Error() string { return "killed by SIG" + s.name() }
func (s signal) name() string  { return strings.Fields(signalNames)[s] }
func (s signal) status() int   { return 128 + int(s) }

// parseSignal reads a number, or a name with or without SIG. EXIT is signal 0.
func parseSignal(text string) (_ signal, ok bool) {
	names := strings.Fields(signalNames)
	n, err := strconv.Atoi(text)
	if err != nil {
		n = slices.Index(names, strings.TrimPrefix(strings.ToUpper(text), "SIG"))
	}
	return signal(n), 0 <= n && n < len(names)
}

func killedStatus(ctx context.Context) int {
	if s, ok := errors.AsType[signal](context.Cause(ctx)); ok {
		return s.status()
	}
	return sigTerm.status()
}

func (r *Runner) newPID() int { return r.config.PID + int(r.lastPID.Add(1)) }

func (sh *shell) becomeProcess(parent context.Context, pid int) {
	sh.process = &process{pid: pid, wake: make(chan struct{}, 1)}
	sh.ctx, sh.process.cancel = context.WithCancelCause(parent)
	sh.publishTraps()
	sh.line.processes.Store(pid, sh.process)
}

func (p *process) send(s signal) {
	switch {
	case s == 0:
	case s != sigKill && p.trapped.Load()&(1<<s) != 0:
		p.pending.Or(1 << s)
		p.rouse()
	case !listed("CHLD CONT URG WINCH", s.name()):
		p.cancel(s)
	}
}

func (p *process) rouse() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// A job is a shell that runs in the background.
type job struct {
	parent *shell
	pid    int
	// number and chain are unset for a process substitution.
	number int
	chain  *tree.Chain
	// status may be read once done is closed.
	done   chan struct{}
	status int
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (sh *shell) reserveJobs(count int) {
	if limit := sh.runner.config.Limits.Jobs; sh.line.jobs.Add(int64(count)) > int64(limit) {
		sh.exceed("more than %d jobs and pipeline stages are running at once", limit)
	}
}

// forkJob returns a subshell that must then be given to startJob.
func (sh *shell) forkJob() *shell {
	sh.reserveJobs(1)
	sh.runner.epoch.Add(1)
	child := sh.fork(sh.group)
	child.loops = 0
	return child
}

func (sh *shell) startJob(child *shell, chain *tree.Chain, body func()) {
	j := &job{parent: sh, pid: child.process.pid, chain: chain, done: make(chan struct{})}
	if chain != nil {
		j.number = 1
		if numbered := sh.numberedJobs(); len(numbered) > 0 {
			j.number += numbered[len(numbered)-1].number
		}
	}
	sh.forgetOldJobs()
	sh.jobs, sh.lastJob = append(sh.jobs, j), j.pid
	l, parent := sh.line, sh.process
	l.running.Go(func() {
		j.status = child.finish(body)
		l.jobs.Add(-1)
		close(j.done)
		parent.rouse()
	})
}

// forgetOldJobs bounds the statuses that are kept for wait.
func (sh *shell) forgetOldJobs() {
	const kept = 1024
	if len(sh.jobs) >= kept+sh.runner.config.Limits.Jobs {
		if i := slices.IndexFunc(sh.jobs, (*job).ended); i >= 0 {
			sh.jobs = slices.Delete(sh.jobs, i, i+1)
		}
	}
}

func (sh *shell) numberedJobs() []*job {
	return slices.DeleteFunc(slices.Clone(sh.jobs), func(j *job) bool { return j.number == 0 })
}

func (sh *shell) runInBackground(chain *tree.Chain) {
	sh.poll()
	child := sh.forkJob()
	if sh.fds.get(0) == sh.line.stdin {
		child.fds.replace(0, stream.Device("/dev/null"))
	}
	sh.startJob(child, chain, func() {
		// A job that is one subshell needs no other, and so gets the signals for $!.
		if only := soleCommand(tree.List{{Pipelines: chain.Pipelines}}); only != nil {
			child.runWithoutFork(only)
		} else {
			child.runChain(chain)
		}
	})
	sh.status = 0
}

// runWithoutFork runs a command that is all that a subshell has to do.
func (sh *shell) runWithoutFork(command *tree.Command) {
	if group, ok := command.Node.(*tree.Group); ok && group.Subshell {
		inline := *command
		inline.Node, command = &tree.Group{Body: group.Body}, &inline
	}
	if _, simple := command.Node.(*tree.Simple); simple {
		sh.execDepth = sh.depth
	}
	sh.runCommand(command)
}

func (sh *shell) runCoprocess(node *tree.Coproc) {
	child := sh.forkJob()
	fromChild, childOutput := stream.Pipe()
	childInput, toChild := stream.Pipe()
	child.fds.replace(0, childInput)
	child.fds.replace(1, childOutput)
	chain := &tree.Chain{Pipelines: []*tree.Pipeline{{Commands: []*tree.Command{node.Body}}}}
	sh.startJob(child, chain, func() { child.runCommand(node.Body) })
	var fds []string
	for _, end := range []*stream.Stream{fromChild, toChild} {
		fd := sh.highDescriptor()
		sh.fds.replace(fd, end)
		fds = append(fds, strconv.Itoa(fd))
	}
	err := sh.storeArray(node.Name, plainItems(fds), false)
	if err == nil {
		err = sh.assignName(node.Name+"_PID", strconv.Itoa(sh.lastJob))
	}
	sh.status = sh.failure(err)
}
