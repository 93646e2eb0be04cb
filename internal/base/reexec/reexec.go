// Package reexec starts this binary again, as the shell's worker or as a sandbox's first process.
// The packages that own those roles take the new process over while they are initialised.
//
// It imports next to nothing, so that package early can use it before the rest of the program
// has been initialised.
package reexec

import (
	"os"
	"runtime"
	"sync"
	"syscall"
)

// A Role is what a process is started to be. It is the process's only argument.
type Role string

// The roles.
const (
	Worker      Role = "mirage-mount-worker"
	SandboxInit Role = "mirage-mount: sandbox"
	// Replayer is started by the package that owns it, and not by [Role.Start].
	Replayer Role = "mirage-mount: replay"
)

// The descriptor on which a process in each role finds its parent.
const (
	WorkerSocket = 3
	InitSocket   = 0
)

// IsOurs reports whether this process was started in the role.
func (r Role) IsOurs() bool { return len(os.Args) == 1 && os.Args[0] == string(r) }

// A Child is a process that was started. The caller reaps it and closes the descriptors.
type Child struct {
	PID    int
	Socket int
	// Stderr is a pipe from a worker's standard error. A sandbox's init shares ours.
	Stderr int
}

type started struct {
	child Child
	err   error
}

var ahead struct {
	sync.Mutex
	role   Role
	result chan started
}

// StartAhead starts a process in the background, for the next call of Start. If none comes, the
// process ends with this one.
func (r Role) StartAhead() {
	result := make(chan started, 1)
	ahead.Lock()
	defer ahead.Unlock()
	ahead.role, ahead.result = r, result
	go func() {
		child, err := r.fork()
		result <- started{child, err}
	}()
}

// Start returns a process in the role, without waiting for it to be ready.
func (r Role) Start() (Child, error) {
	ahead.Lock()
	result, waiting := ahead.result, ahead.role == r
	if waiting {
		ahead.role = ""
	}
	ahead.Unlock()
	if !waiting {
		return r.fork()
	}
	s := <-result
	return s.child, s.err
}

func (r Role) fork() (Child, error) {
	socket, err := socketPair()
	if err != nil {
		return Child{}, os.NewSyscallError("socketpair", err)
	}
	defer syscall.Close(socket[1])
	child := Child{Socket: socket[0], Stderr: -1}
	if r == Worker {
		child.PID, child.Stderr, err = forkWorker(socket[1])
	} else {
		onLastingThread(func() { child.PID, err = forkInit(socket[1]) })
	}
	if err != nil {
		syscall.Close(socket[0])
	}
	return child, err
}

// onLastingThread is for the fork of a child that asks to hear of our death. To Linux that is the end of the thread.
func onLastingThread(do func()) {
	done := make(chan struct{})
	lastingThread() <- func() {
		do()
		close(done)
	}
	<-done
}

var lastingThread = sync.OnceValue(func() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
})

func forkWorker(socket int) (pid, stderr int, err error) {
	self, err := executable()
	if err != nil {
		return 0, -1, err
	}
	null, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, -1, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	defer syscall.Close(null)
	pipe, err := closedOnExec(func(fds *[2]int) error { return syscall.Pipe(fds[:]) })
	if err != nil {
		return 0, -1, os.NewSyscallError("pipe", err)
	}
	defer syscall.Close(pipe[1])
	pid, err = syscall.ForkExec(self, []string{string(Worker)}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"USER=" + os.Getenv("USER"), "GOTRACEBACK=none"},
		Files: []uintptr{0: uintptr(null), 1: uintptr(null), 2: uintptr(pipe[1]), WorkerSocket: uintptr(socket)},
		// Ctrl-C is for the parent, which decides what it ends.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		syscall.Close(pipe[0])
		return 0, -1, err
	}
	return pid, pipe[0], nil
}

func socketPair() ([2]int, error) {
	return closedOnExec(func(fds *[2]int) (err error) {
		*fds, err = syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		return err
	})
}

// closedOnExec makes two descriptors that no other child inherits.
func closedOnExec(open func(*[2]int) error) (fds [2]int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err = open(&fds); err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}
