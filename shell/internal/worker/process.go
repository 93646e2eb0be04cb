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
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
	"github.com/mirage-mount/mirage-mount/shell/internal/hostinfo"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

const outOfMemory = "out of memory"

func init() {
	if !reexec.Worker.IsOurs() {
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
	socket, err := wire.Adopt(reexec.WorkerSocket)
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
	process   *os.Process
	lastWords chan []byte
}

// Start returns a worker that may use so many bytes of memory. It does not wait for the
// worker to be ready.
func Start(memory int64) (*Process, error) {
	if inProcess.Load() {
		return startGoroutine()
	}
	p, err := launch()
	if err != nil {
		return nil, fmt.Errorf("cannot start the shell's worker process: %w", err)
	}
	_ = binary.Write(p.Socket, binary.LittleEndian, memory) // a worker that has died fails its line, and says why
	return p, nil
}

func launch() (*Process, error) {
	child, err := reexec.Worker.Start()
	if err != nil {
		return nil, err
	}
	p := &Process{lastWords: make(chan []byte, 1)}
	p.process, _ = os.FindProcess(child.PID) // it cannot fail on Unix
	go func() {
		_ = syscall.SetNonblock(child.Stderr, true) // or else waiting costs a thread
		stderr := os.NewFile(uintptr(child.Stderr), "worker's stderr")
		defer stderr.Close()
		var words head
		_, _ = io.Copy(&words, stderr) // what came before an error will do
		p.lastWords <- words.Bytes()
	}()
	if p.Socket, err = wire.Adopt(child.Socket); err != nil {
		p.Wait() // it ends now that its socket is closed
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
	if p.process != nil {
		_ = p.process.Kill() // it may be gone already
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
	if p.process == nil {
		return Death{Cause: "it hung up"}
	}
	state, err := p.process.Wait()
	words := string(<-p.lastWords)
	death := Death{OutOfMemory: strings.Contains(words, outOfMemory) || strings.Contains(words, "cannot allocate memory")}
	if death.Cause, _, _ = strings.Cut(words, "\n"); death.Cause == "" && err != nil {
		death.Cause = err.Error()
	} else if death.Cause == "" {
		death.Cause = state.String()
	}
	return death
}
