package confine

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"syscall"
)

// A Program is something to run in a sandbox.
type Program struct {
	// Args starts with the program's name, which is looked for on the PATH in Env.
	Args  []string
	Env   []string
	Dir   string
	Umask fs.FileMode
	// Stdio must be pipes or terminals from [Box.OpenTerminal], since any other file would
	// be a way to the host. Nil stands for /dev/null.
	Stdio [3]*os.File
	// Extra holds pipes for the descriptors from 3 on. Nil stands for a closed one.
	Extra []*os.File
	// Job makes the program a job that can be suspended, and the first terminal in Stdio that
	// of the whole sandbox. Only one program of a sandbox may be a job.
	Job bool
	// Judge, if set, is asked about every execve that the program or its descendants make.
	Judge Judge
}

// A launch is a [Program] as it is sent to the init.
type launch struct {
	Args, Env []string
	Dir       string
	Umask     int
	// Has says which descriptors come with the message.
	Has []bool
	Job bool
	// Judged has its execve calls reported, and Reported its renames and removals of directories.
	Judged, Reported bool
}

// A Process is a running program, the leader of a process group.
type Process struct {
	box *Box
	pid int
}

// Run starts a program. If it cannot be executed, the error is an [*Error] of [StepExec].
func (b *Box) Run(p Program) (*Process, error) {
	if len(p.Args) == 0 {
		return nil, errors.New("no program is named")
	}
	request := message{Op: opRun, Launch: &launch{
		Args: p.Args, Env: p.Env, Dir: p.Dir, Umask: int(p.Umask.Perm()), Job: p.Job, Judged: p.Judge != nil, Reported: b.landlord != nil,
	}}
	files := slices.Concat(p.Stdio[:], p.Extra)
	for _, file := range files {
		request.Launch.Has = append(request.Launch.Has, file != nil)
		if file != nil {
			request.fds = append(request.fds, int(file.Fd()))
		}
	}
	launching := make(chan struct{})
	reply, err := b.call(request, func(interim message) { go b.listen(interim.fds[0], p.Judge, launching) })
	close(launching)
	runtime.KeepAlive(files)
	if err != nil {
		return nil, err
	}
	return &Process{box: b, pid: reply.PID}, nil
}

// Wait returns when the process next stops, or ends.
func (p *Process) Wait() (syscall.WaitStatus, error) {
	reply, err := p.box.call(message{Op: opWait, PID: p.pid}, nil)
	return syscall.WaitStatus(reply.Status), err
}

// Signal sends a signal to the process, if it is still there.
func (p *Process) Signal(signal syscall.Signal) { p.kill(p.pid, signal) }

// SignalGroup sends a signal to what is left of the process's group.
func (p *Process) SignalGroup(signal syscall.Signal) { p.kill(-p.pid, signal) }

func (p *Process) kill(pid int, signal syscall.Signal) {
	_, _ = p.box.call(message{Op: opSignal, PID: pid, Signal: int(signal)}, nil)
}

// ExitCode returns the status that a shell would report for a process that has ended.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
