package limits

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

const (
	// joinAfter is how long a sandbox with the default limits runs outside a cgroup.
	joinAfter = 500 * time.Millisecond

	shortestPause, idlePause, longestPause = 10 * time.Millisecond, 50 * time.Millisecond, 2 * time.Second
	// restFactor is how many times longer accounting rests than it works.
	restFactor = 10
)

// A Sandbox is what a guard watches.
type Sandbox struct {
	// Box is built, and has run no program.
	Box  *confine.Box
	Proc *os.Root
	// Written lists the host's directories in which the programs' writes end up.
	Written []string
}

// A Guard holds one sandbox to its limits. It is safe for concurrent use.
type Guard struct {
	box    *confine.Box
	limits config.Resources
	usage  *usage
	disks  *disks
	group  atomic.Pointer[cgroup]
	// whyNoGroup is set before settled is closed.
	whyNoGroup error

	stop     context.CancelFunc
	watching sync.WaitGroup
	settled  chan struct{}
	ended    atomic.Bool

	mu     sync.Mutex
	untold []Breach
}

// An UnenforceableError says that a limit was asked for which this machine cannot hold.
type UnenforceableError struct{ reason string }

func (e *UnenforceableError) Error() string { return e.reason }

// Impose puts the limits in force, with the default for each that is not asked for. The guard must be
// stopped and released, also after an error.
func Impose(s Sandbox, asked config.Resources) (*Guard, error) {
	ctx, stop := context.WithCancel(context.Background())
	g := &Guard{box: s.Box, limits: withDefaults(asked), stop: stop, settled: make(chan struct{})}
	g.usage = &usage{guard: g, proc: s.Proc}
	g.disks = newDisks(g, s.Proc, s.Written)
	joinsNow := asked.Memory > 0 || asked.Processes > 0 || asked.CPU > 0
	if joinsNow {
		g.join()
	}
	processors, err := g.processors()
	if err != nil {
		return g, err
	}
	g.usage.memoryDirs, err = s.Box.Cap(confine.Caps{Tasks: uint64(g.limits.Processes), MemoryDir: g.limits.Memory / 2, Processors: processors})
	if err != nil {
		return g, err
	}
	if !joinsNow {
		g.watching.Go(func() {
			if Sleep(ctx, joinAfter) {
				g.join()
			}
		})
	}
	g.watching.Go(func() { watch(ctx, g.usage.check) })
	g.watching.Go(func() { watch(ctx, func() time.Duration { return g.disks.check(ctx) }) })
	return g, nil
}

func withDefaults(asked config.Resources) config.Resources {
	defaults := config.DefaultResources()
	var users unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &users) == nil { // The user's other programs need their share.
		defaults.Processes = int64(min(uint64(defaults.Processes), users.Cur/2))
	}
	asked.Memory, asked.Processes = cmp.Or(asked.Memory, defaults.Memory), cmp.Or(asked.Processes, defaults.Processes)
	return asked
}

func (g *Guard) join() {
	defer close(g.settled)
	var group *cgroup
	if group, g.whyNoGroup = enclose(g.box.PID(), g.limits); g.whyNoGroup == nil {
		g.group.Store(group)
	}
}

// Memory returns the limit on that, in bytes.
func (g *Guard) Memory() int64 { return g.limits.Memory }

// Settled is closed once [Guard.InForce] will no longer change.
func (g *Guard) Settled() <-chan struct{} { return g.settled }

// processors chooses those that the programs are kept to, where no cgroup shares out their time.
func (g *Guard) processors() ([]int, error) {
	if g.limits.CPU == 0 || g.group.Load().has(cpuController) {
		return nil, nil
	}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, &UnenforceableError{fmt.Sprintf("the limit cpu=%g cannot be enforced: the processors cannot be listed: %v", g.limits.CPU, err)}
	}
	var all []int
	for number := 0; len(all) < allowed.Count(); number++ {
		if allowed.IsSet(number) {
			all = append(all, number)
		}
	}
	if g.limits.CPU >= float64(len(all)) {
		return all, nil
	}
	if g.limits.CPU != math.Trunc(g.limits.CPU) {
		return nil, &UnenforceableError{fmt.Sprintf("the limit cpu=%g cannot be enforced: a part of a processor takes a cgroup v2 with "+
			`the cpu controller, and none is delegated here (see "mirage-mount doctor"): give a whole number`, g.limits.CPU)}
	}
	first := rand.IntN(len(all)) //nolint:gosec // It only keeps sandboxes from crowding on the same ones.
	return slices.Concat(all[first:], all[:first])[:int(g.limits.CPU)], nil
}

// Sleep reports false if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) (awoke bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// watch calls check again after the pause that it asks for.
func watch(ctx context.Context, check func() time.Duration) {
	for pause := shortestPause; Sleep(ctx, pause); {
		started := time.Now()
		pause = check()
		pause = min(max(pause, shortestPause, restFactor*time.Since(started)), longestPause)
	}
}

// pauseFor returns how long some room lasts if it is used at a rate per second.
func pauseFor(room, rate int64, inUse bool) time.Duration {
	pause := time.Duration(min(float64(room)/float64(rate), longestPause.Seconds()) * float64(time.Second))
	if inUse {
		return pause
	}
	return max(pause, idlePause)
}

// Time calls end if a program that starts now outlasts the limit on time, unless stop is called first.
func (g *Guard) Time(end func()) (stop func() bool) {
	if g.limits.Time == 0 {
		return func() bool { return false }
	}
	return time.AfterFunc(g.limits.Time, func() {
		g.note(Breach{keyTime, g.limits.Time.String(), "the program was killed"})
		end()
	}).Stop
}

// end kills all that runs in the sandbox. It asks nothing of the init, which a runaway may be starving.
func (g *Guard) end(b Breach) {
	if !g.ended.Swap(true) {
		g.note(b)
		g.box.HangUp()
	}
}

// Ended reports whether the guard has ended the sandbox.
func (g *Guard) Ended() bool { return g.ended.Load() }

func (g *Guard) note(b Breach) {
	g.mu.Lock()
	defer g.mu.Unlock()
	const mostKept = 8
	if len(g.untold) < mostKept && !slices.Contains(g.untold, b) {
		g.untold = append(g.untold, b)
	}
}

// Look checks once more. Call it when a program has ended, before what it left behind is cleared away.
func (g *Guard) Look() {
	g.usage.check()
	g.disks.check(context.Background())
}

// Breaches returns what has met a limit since the last call.
func (g *Guard) Breaches() (list []Breach) {
	g.mu.Lock()
	defer g.mu.Unlock()
	list, g.untold = g.untold, nil
	return list
}

// Stop ends the accounting.
func (g *Guard) Stop() {
	g.stop()
	g.watching.Wait()
	for _, dir := range g.usage.memoryDirs {
		dir.Close()
	}
}

// Release removes the cgroup, if the guard made one. It closes the box to that end.
func (g *Guard) Release() {
	if group := g.group.Load(); group != nil && !group.isScope {
		g.box.Close()
		_ = unix.Rmdir(group.dir) // The next sandbox clears what is left.
	}
}
