package sandbox

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/stdio"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A Job is a program that stands in for this process: it has our standard streams, gets our
// signals, and suspends us when it is suspended.
type Job struct {
	// Streams can be paused, to show something else on the terminal.
	*stdio.Streams
	process *confine.Process
	sandbox *Sandbox
	signals *Signals
	// suspending is set from when we pass on a SIGTSTP until the program stops.
	suspending atomic.Bool
}

// Signals holds the signals that are meant for a job, from before it starts.
type Signals struct {
	caught chan os.Signal
	// setting waits for the runtime, which takes a thread switch for each signal.
	setting sync.WaitGroup
}

// CatchSignals starts to hold them. One that this process ignores stays ignored, as under nohup.
func CatchSignals() *Signals {
	s := &Signals{caught: make(chan os.Signal, 32)}
	s.setting.Go(s.catch)
	return s
}

// Wait returns once the signals are held. Call it before doing what must be undone at exit.
func (s *Signals) Wait() { s.setting.Wait() }

func (s *Signals) catch() {
	for _, number := range []os.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGWINCH, unix.SIGPIPE,
	} {
		if !signal.Ignored(number) {
			signal.Notify(s.caught, number)
		}
	}
}

// Start runs the sandbox's one job. The program is judged like any that it runs in turn, which
// can wait for a person; a signal to end stops that. NamedEnv is as for [hostview.View.Environ].
// The error may be a [*policy.Refusal] or a [*StartError].
func (s *Sandbox) Start(args, namedEnv []string, signals *Signals) (*Job, error) {
	caller, args := policy.Caller{Door: policy.DoorExec}, s.scrubbed(args)
	dir := s.config.View.Session().State.Dir()
	if s.config.View.Policy().JudgesCommands() {
		ctx, stop := untilEnded()
		refusal := s.config.Judge(ctx, caller, args, dir)
		if stop(); refusal != nil {
			return nil, refusal
		}
	}
	s.jobNamed.Store(&namedEnv)
	streams, err := stdio.Connect(s.streamsTo(s.CatchUp), os.Stdin, os.Stdout, os.Stderr)
	if err != nil {
		return nil, err
	}
	process, err := s.run(confine.Program{
		Args: s.config.Host.Arguments(args), Env: s.jobEnv(namedEnv), Dir: dir, Umask: posix.Umask(), Stdio: streams.Files, Job: true,
	}, caller)
	if err != nil {
		streams.Finish()
		return nil, err
	}
	return &Job{Streams: streams, process: process, sandbox: s, signals: signals}, nil
}

func untilEnded() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
}

func (s *Sandbox) streamsTo(catchUp func()) stdio.Sandbox {
	settings := s.config.Host.Settings
	refuses := func(f *config.File) bool { return f.NoClipboard }
	return stdio.Sandbox{
		OpenTerminal: s.box.OpenTerminal, CatchUp: catchUp, Typed: s.config.Typed,
		NoClipboard: refuses(settings.File) || slices.ContainsFunc(settings.Above, refuses),
	}
}

func (s *Sandbox) jobEnv(named []string) []string {
	set, passed := s.config.Env()
	kept, given := s.config.Host.Environ(slices.Concat(passed, named))
	return s.environment(kept, s.ownEnv(), []string{"PWD=" + s.config.View.Session().State.Dir()}, set, given, s.standIns())
}

// Notices returns what the person should be told before the job starts.
func (s *Sandbox) Notices(namedEnv []string) []string {
	reaches := func(hostPort string) bool {
		d, err := s.config.Gate.Rules().Judge(hostPort)
		return err != nil || d.Refusal == nil
	}
	return s.config.Host.Notices(reaches, s.jobEnv(namedEnv))
}

// Wait returns the program's exit status, once all that it left running has been killed.
func (j *Job) Wait() (int, error) {
	defer j.Finish()
	done := make(chan struct{})
	defer close(done)
	go j.forwardSignals(done)
	s := j.sandbox
	stopClock := s.guard.Time(func() { _ = s.box.Clear() }) // It fails only if nothing runs.
	status, err := j.await()
	stopClock()
	if status, err = s.outcome(status, err); err != nil || s.guard.Ended() {
		return status, err
	}
	err = s.box.Clear()
	s.jobEnded = err == nil
	return status, err
}

func (j *Job) await() (int, error) {
	for {
		status, err := j.process.Wait()
		switch {
		case err != nil || !status.Stopped():
			return confine.ExitCode(status), err
		case j.suspending.Swap(false) || j.Interactive():
			j.suspend()
		}
	}
}

func (j *Job) forwardSignals(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case caught := <-j.signals.caught:
			j.forward(caught.(syscall.Signal))
		}
	}
}

func (j *Job) forward(number syscall.Signal) {
	j.sandbox.CatchUp()
	switch number {
	case unix.SIGPIPE: // It is about a write of ours, which has failed.
	case unix.SIGWINCH:
		j.Resize()
	case unix.SIGTSTP:
		j.suspending.Store(true)
		j.process.SignalGroup(number)
	case unix.SIGINT, unix.SIGQUIT, unix.SIGHUP: // A terminal sends these to a whole group.
		j.process.SignalGroup(number)
	default:
		j.process.Signal(number)
	}
}

// suspend stops this process until its shell continues it, and then continues the program.
func (j *Job) suspend() {
	resume := j.Pause()
	stopSelf(j.Interactive())
	resume(false)
	j.sandbox.CatchUp()
	j.process.SignalGroup(unix.SIGCONT)
}

// sigaction is the kernel's struct sigaction, which starts with the handler.
type sigaction [4]uintptr

// stopSelf does what Ctrl-Z would have done. Once Go has handled SIGTSTP it never restores the
// default action, so that is done here for the moment.
func stopSelf(wholeGroup bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	swap := func(action sigaction) (old sigaction) {
		const maskSize = 8
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
			uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0)
		return old
	}
	byDefault, ignored := sigaction{0}, sigaction{1}
	defer swap(swap(ignored))
	if wholeGroup {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	swap(byDefault)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
}
