// Package worker is the process in which the interpreter and the built-in commands run,
// so that a line which panics or eats all memory takes nothing else with it.
//
// A worker is the running binary, started again. This package's init turns it into a worker
// before main can run, which works in any program or test that links the shell. It caps its
// own memory, gives up files and the network, and then knows the world only through the
// parent, which it serves one line at a time.
package worker

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/hostinfo"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

const (
	processName = "mirage-mount-worker"
	socketFD    = 3
	outOfMemory = "out of memory"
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
	socket, err := wire.Adopt(socketFD)
	if err != nil {
		return err
	}
	machine, baseline := hostinfo.Read(), reservedMemory()
	if err := confine(); err != nil {
		return err
	}
	var memory int64
	if err := binary.Read(socket, binary.LittleEndian, &memory); err != nil {
		return err
	}
	if err := limitMemory(baseline, memory); err != nil {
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

// spare brings the worker that Prestart started, or nil if that failed.
var spare atomic.Pointer[chan *Process]

// Prestart starts a worker in the background, for the next call of Start. If none comes, it
// ends with this process.
func Prestart() {
	if ready := make(chan *Process, 1); spare.CompareAndSwap(nil, &ready) {
		go func() {
			p, _ := launch() // Start tries again, and reports the error
			ready <- p
		}()
	}
}

// Start returns a worker that may use so many bytes of memory. It does not wait for the
// worker to be ready.
func Start(memory int64) (p *Process, err error) {
	if inProcess.Load() {
		return startGoroutine()
	}
	if ready := spare.Swap(nil); ready != nil {
		p = <-*ready
	}
	if p == nil {
		if p, err = launch(); err != nil {
			return nil, fmt.Errorf("cannot start the shell's worker process: %w", err)
		}
	}
	_ = binary.Write(p.Socket, binary.LittleEndian, memory) // a worker that has died fails its line, and says why
	return p, nil
}

func launch() (*Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	near, far, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	p := &Process{Socket: near}
	p.cmd = &exec.Cmd{
		Path: self, Args: []string{processName}, Dir: "/",
		Env:        []string{"USER=" + os.Getenv("USER"), "GOTRACEBACK=none"},
		ExtraFiles: []*os.File{far},
		Stderr:     &p.lastWords,
		// Ctrl-C is for the parent, which decides what it ends.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := p.cmd.Start(); err != nil {
		near.Close()
		return nil, err
	}
	return p, nil
}

func startGoroutine() (*Process, error) {
	near, far, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	go serve(far, hostinfo.Read())
	return &Process{Socket: near}, nil
}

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
