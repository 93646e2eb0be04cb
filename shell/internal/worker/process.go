// Package worker is the process in which the interpreter and the built-in commands run,
// so that a line which panics or eats all memory takes nothing else with it.
//
// A worker is the running binary, started again. This package's init turns it into a worker
// before main can run, which works in any program or test that links the shell. It caps its
// own memory, gives up files and the network, and then knows the world only through the
// parent, which it serves one line at a time.
package worker

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/shell/internal/hostinfo"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

const (
	processName    = "mirage-mount-worker"
	memoryVariable = "MIRAGE_MOUNT_WORKER_MEMORY"
	socketFD       = 3
	outOfMemory    = "out of memory"
)

func init() {
	if len(os.Args) != 1 || os.Args[0] != processName {
		return
	}
	// Initialisation is tied to the main thread, which makes every wake-up slow.
	go func() {
		if err := work(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}()
	select {}
}

func work() error {
	memory, err := strconv.ParseInt(os.Getenv(memoryVariable), 10, 64)
	if err != nil {
		return fmt.Errorf("%s: %w", memoryVariable, err)
	}
	socket, err := wire.Adopt(socketFD)
	if err != nil {
		return err
	}
	machine := hostinfo.Read()
	if err := confine(memory); err != nil {
		return err
	}
	serve(socket, machine)
	return nil
}

var inProcess atomic.Bool

// RunInProcess makes every later worker a goroutine, with no confinement. It is for table
// tests, which gain speed, coverage and stack traces.
func RunInProcess() { inProcess.Store(true) }

// A Process is a worker, as its parent sees it.
type Process struct {
	// Socket is the parent's end of the connection, which the parent closes.
	Socket    *os.File
	cmd       *exec.Cmd
	lastWords head
}

// Start starts a worker that may use so many bytes of memory. It does not wait for the
// worker to be ready.
func Start(memory int64) (*Process, error) {
	near, far, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	p := &Process{Socket: near}
	if inProcess.Load() {
		err = startGoroutine(far)
	} else {
		err = p.start(far, memory)
	}
	if err != nil {
		near.Close()
		return nil, fmt.Errorf("cannot start the shell's worker process: %w", err)
	}
	return p, nil
}

func (p *Process) start(socket *os.File, memory int64) error {
	self, err := executable()
	if err != nil {
		return err
	}
	p.cmd = &exec.Cmd{
		Path: self, Args: []string{processName}, Dir: "/",
		Env: []string{
			memoryVariable + "=" + strconv.FormatInt(memory, 10), "USER=" + os.Getenv("USER"), "GOTRACEBACK=none",
		},
		ExtraFiles: []*os.File{socket},
		Stderr:     &p.lastWords,
		// Ctrl-C is for the parent, which decides what it ends.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return p.cmd.Start()
}

func startGoroutine(far *os.File) error {
	fd, err := duplicate(far)
	if err != nil {
		return err
	}
	socket, err := wire.Adopt(fd)
	if err == nil {
		go serve(socket, hostinfo.Read())
	}
	return err
}

func duplicate(file *os.File) (int, error) { return unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0) }

// Kill ends the worker at once.
func (p *Process) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // it may be gone already
	}
	p.Socket.Close()
}

// A Death says why a worker ended.
type Death struct {
	OutOfMemory bool
	// Cause is one line, in the worker's own words if it had any.
	Cause string
}

// Wait waits for the worker to end.
func (p *Process) Wait() Death {
	if p.cmd == nil {
		return Death{Cause: "it hung up"}
	}
	err := p.cmd.Wait()
	words := string(p.lastWords.Bytes())
	death := Death{OutOfMemory: strings.Contains(words, outOfMemory) || strings.Contains(words, "cannot allocate memory")}
	if death.Cause, _, _ = strings.Cut(words, "\n"); death.Cause == "" {
		death.Cause = fmt.Sprint(err)
	}
	return death
}
