package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/lanes"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/limits"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/network"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/vfs"
)

// A Sandbox is a session's workspace, at its own paths, in namespaces of its own.
type Sandbox struct {
	config   Config
	box      *confine.Box
	proc     atomic.Pointer[os.Root]
	server   *vfs.Server
	bridge   *network.Bridge
	fittings hostview.Fittings
	guard    *limits.Guard
	lanes    *lanes.Set
	// trust is nil unless programs are to trust the gate's authority.
	trust *trust
	// jobEnded is set once the job, and all that it left running, is gone.
	jobEnded               bool
	leaveSlot, stopWarming func()
	// jobNamed holds the variables that the job was given by name.
	jobNamed atomic.Pointer[[]string]
	// unjudged is set once a program runs whose own programs are not reported.
	unjudged atomic.Bool
	// visitors is shared by the visits, and taken for good at the end.
	visitors sync.RWMutex
	leaving  sync.Once

	mu        sync.Mutex
	entries   []confine.Entry
	publishes bool
}

// Open furnishes a box from [confine.Start], which it takes over. If any part fails, no
// program has run.
func Open(box *confine.Box, config Config) (*Sandbox, error) {
	s := &Sandbox{config: config, box: box, lanes: lanes.NewSet(config.Lanes, config.LaneRules, box), leaveSlot: func() {}, stopWarming: func() {}}
	if err := s.open(); err != nil {
		return nil, errors.Join(diagnose(err), s.Close())
	}
	return s, nil
}

func (s *Sandbox) open() (err error) {
	var meanwhile sync.WaitGroup
	var networkErr error
	meanwhile.Go(func() {
		scope := s.config.View.As(context.Background(), policy.Caller{Door: policy.DoorProxy}).Scope()
		proc := func() fs.FS { return s.proc.Load().FS() }
		s.bridge, networkErr = network.Open(s.box, s.config.Gate, network.Sandbox{Scope: scope, Proc: proc, CatchUp: s.CatchUp})
	})
	err = s.build()
	if meanwhile.Wait(); err != nil {
		return err
	}
	if networkErr != nil {
		return networkErr
	}
	if s.leaveSlot, err = s.config.View.Session().Policy.Add(s); err != nil {
		return err
	}
	var warming context.Context
	warming, s.stopWarming = context.WithCancel(context.Background())
	go s.warm(warming)
	return nil
}

func (s *Sandbox) build() error {
	s.trust = s.config.startTrust()
	entries, err := s.plan()
	if err != nil {
		return err
	}
	device, proc, err := s.box.Device()
	if err != nil {
		return err
	}
	s.proc.Store(proc)
	s.server, err = vfs.Serve(s.config.View, device, vfs.Options{
		Checked: s.config.Host.Settings.File.Checked, ExecEnforced: true, Proc: proc.FS(),
		OpenProcess: s.box.OpenProcess, OpenRoot: s.box.OpenServed, Lanes: s.lanes,
	})
	if err != nil {
		return err
	}
	if entries, err = s.trust.addTo(entries); err != nil {
		return err
	}
	entries = append(entries, s.config.coverSources(entries)...)
	if err := s.box.Build(entries); err != nil {
		return err
	}
	s.entries = entries
	return s.imposeLimits(entries)
}

func (s *Sandbox) plan() ([]confine.Entry, error) {
	entries, err := s.config.layout()
	if err != nil {
		return nil, err
	}
	own, err := s.config.OwnRules()
	if err != nil {
		return nil, err
	}
	if s.fittings, err = s.config.Host.Fittings(hostview.Session{Rules: own, IsGuest: s.config.IsGuest}); err != nil {
		return nil, err
	}
	return append(entries, s.fittings.Entries...), s.config.makeRoomInTmp(s.fittings.Entries)
}

// Close kills all that runs in the sandbox.
func (s *Sandbox) Close() error {
	defer s.box.Close()
	return s.Leave()
}

// Leave is Close for a caller that closes the box itself, and has other things to close while the
// kernel takes the empty namespaces apart.
func (s *Sandbox) Leave() (err error) {
	s.leaveSlot()
	s.stopWarming()
	if s.guard != nil {
		defer s.guard.Release()
		s.guard.Stop()
	}
	if s.server != nil && !s.jobEnded {
		_ = s.box.Clear() // It fails only if nothing can run anyway.
	}

	// With no program left, these need no order, and each spends its time waiting for the kernel.
	var closing sync.WaitGroup
	s.box.HangUp()
	closing.Go(func() { s.leaving.Do(s.visitors.Lock) })
	if s.bridge != nil {
		closing.Go(s.bridge.Close)
	}
	if s.server != nil {
		err = s.server.Unmount()
	}
	s.lanes.Close()
	if closing.Wait(); s.proc.Load() != nil {
		s.proc.Load().Close()
	}
	return err
}

// run starts a program that has been judged, and judges those that it runs in turn.
func (s *Sandbox) run(p confine.Program, caller policy.Caller) (*confine.Process, error) {
	if !s.config.View.Policy().JudgesCommands() {
		s.unjudged.Store(true)
	} else {
		p.Judge = func(ctx context.Context, e confine.Exec) bool {
			if e.Path == hostview.OwnProgram {
				return true // It is the hook that the presets install.
			}
			caller := policy.Caller{Door: policy.DoorExec, PID: e.PID, Approved: caller.Approved}
			return s.config.Judge(ctx, caller, s.wordsOf(e), e.Dir) == nil
		}
	}
	s.CatchUp()
	process, err := s.box.Run(p)
	switch failure, ok := errors.AsType[*confine.Error](err); {
	case ok && failure.Step == confine.StepExec:
		return nil, &StartError{p.Args[0], failure.Errno}
	case ok && failure.Step == confine.StepEnter:
		return nil, fmt.Errorf("the working directory %s is not open to the sandbox (%s): start in a directory of the workspace", p.Dir, failure.Cause)
	}
	return process, diagnose(err)
}

// wordsOf names a program by its file, since the process chooses argv[0] freely. One of the
// host's goes by its bare name, as it would have been typed.
func (s *Sandbox) wordsOf(e confine.Exec) []string {
	name := path.Clean(e.Path)
	isTool := func(tool confine.Entry) bool {
		return tool.Kind != confine.Memory && !tool.Writable && posix.Holds(tool.Path, name)
	}
	inSystem := func(dir string) bool {
		return posix.Holds(dir, name) && !posix.Holds(s.config.Host.Settings.Project, name)
	}
	if slices.ContainsFunc(confine.SystemDirs(), inSystem) || s.config.Host.IsTool(name) || slices.ContainsFunc(s.fittings.Entries, isTool) {
		name = path.Base(name)
	}
	return append([]string{name}, e.Argv[min(1, len(e.Argv)):]...)
}

// ownEnv returns the variables by which programs find the caches, settings and proxy.
func (s *Sandbox) ownEnv() []string {
	const fromLanes = "GIT_DISCOVERY_ACROSS_FILESYSTEM=1" // or git would not find the project from within one
	return slices.Concat([]string{fromLanes}, s.fittings.Env, s.bridge.Env(), s.trust.env())
}

// environment joins lists of NAME=value, of which the last counts, and drops the hidden variables.
// Wherever a secret stands, its stand-in does.
func (s *Sandbox) environment(lists ...[]string) []string {
	var env []string
	at := map[string]int{}
	for _, pair := range s.scrubbed(slices.Concat(lists...)) {
		name, _, _ := strings.Cut(pair, "=")
		if i, known := at[name]; known {
			env[i] = pair
		} else if !s.config.View.Policy().Vars.Hides(name) {
			at[name], env = len(env), append(env, pair)
		}
	}
	return env
}

// await returns a process's exit status. It kills the process's group when ctx ends.
func await(ctx context.Context, process *confine.Process) (int, error) {
	defer context.AfterFunc(ctx, func() {
		process.SignalGroup(syscall.SIGKILL)
		process.Signal(syscall.SIGKILL) // It may have left the group.
	})()
	for {
		if status, err := process.Wait(); err != nil || !status.Stopped() {
			return confine.ExitCode(status), err
		}
	}
}
