package confine

import (
	"errors"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
)

func init() {
	if reexec.SandboxInit.IsOurs() && os.Getpid() == 1 {
		serveSupervisor()
		// Not os.Exit, whose hooks in a test binary want files that are not here.
		unix.Exit(0)
	}
}

// A keeper is the state of the init.
type keeper struct {
	wire     *wire
	children *children

	// device holds the FUSE descriptor and a procfs, until the supervisor takes them.
	device    []int
	deviceErr error
	// served is the root of the FUSE filesystem. It is set before ruleset.
	served int

	prepared   chan struct{} // closed once root or prepareErr is set
	root       *root
	prepareErr error

	// ruleset is the Landlock ruleset. It is set last, once the host's root is gone.
	ruleset   atomic.Pointer[ruleset]
	caps      atomic.Pointer[capped]
	listenErr func() error
	warmer    func() *warmer
}

// serveSupervisor returns when the supervisor hangs up.
func serveSupervisor() {
	k := &keeper{wire: newWire(reexec.InitSocket), prepared: make(chan struct{}), children: newChildren()}
	k.listenErr, k.warmer = sync.OnceValue(tryListening), sync.OnceValue(startWarmer)
	k.device, k.deviceErr = openDevice()
	go k.prepare()
	k.endWithSupervisor()
	for {
		request, err := k.wire.receive()
		if err != nil {
			return
		}
		go k.answer(request)
	}
}

// endWithSupervisor is for a supervisor that is killed while one of its threads waits for a page that a program is reading. That
// thread cannot end before the read is answered, so the wire and the device stay open, and neither side could ever be killed.
//
// Preconditions: this is the main thread.
func (k *keeper) endWithSupervisor() {
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGPWR), 0, 0, 0) // It fails only for a signal that does not exist.
	go func() {
		died := make(chan os.Signal, 1)
		signal.Notify(died, unix.SIGPWR)
		if <-died; k.ruleset.Load() != nil {
			_ = unix.Unmount("/proc/self/fd/"+strconv.Itoa(k.root.served), unix.MNT_FORCE) // It fails all requests, and then finds the mount busy.
		}
		unix.Exit(0)
	}()
}

func openDevice() ([]int, error) {
	volunteer()
	if err := shieldSelf(); err != nil {
		return nil, err
	}
	times := timesOfProc()
	fuse, err := mountFUSE()
	if err != nil {
		return nil, err
	}
	proc, err := newMount("proc", readOnly|unix.MOUNT_ATTR_NOEXEC|times)
	return []int{fuse, proc}, failed(StepProc, err)
}

// shieldSelf keeps the init's memory and descriptors from the programs that it starts.
func shieldSelf() error {
	return failed("shield the sandbox's first process", errors.Join(
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC),
	))
}

// prepare does all that needs no word from the supervisor.
func (k *keeper) prepare() {
	defer close(k.prepared)
	if k.prepareErr = k.deviceErr; k.prepareErr != nil {
		return
	}
	if k.prepareErr = raiseLoopback(); k.prepareErr != nil {
		return
	}
	k.root, k.prepareErr = newRoot()

	// Catch these and do nothing: programs would inherit a signal that is ignored.
	unheard := make(chan os.Signal, 1)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM} {
		if !signal.Ignored(s) {
			signal.Notify(unheard, s)
		}
	}
}

func (k *keeper) answer(request message) {
	reply, err := k.perform(request)
	if err != nil {
		reply = message{Failure: asError("", err)}
	}
	reply.ID = request.ID
	closeAll(request.fds)
	_ = k.wire.send(reply) // A supervisor that is gone ends the receiving loop.
	closeAll(reply.fds)
}

func (k *keeper) perform(request message) (reply message, err error) {
	switch request.Op {
	case opGreet:
		return reply, nil
	case opDevice:
		return message{fds: k.device}, k.deviceErr
	default: // the rest wait until it is prepared
	}
	if <-k.prepared; k.prepareErr != nil {
		return reply, k.prepareErr
	}
	switch request.Op {
	case opBuild:
		return reply, k.build(request.Entries)
	case opSocket:
		fd, err := unix.Socket(request.Family, request.Type|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		return message{fds: []int{fd}}, failed("make a socket", err)
	default: // and the rest until it is built
	}
	if k.ruleset.Load() == nil {
		return reply, errors.New("the sandbox is not built yet")
	}
	switch request.Op {
	case opCap:
		reply.fds, err = k.setCaps(*request.Caps)
	case opTerminal:
		reply.fds, err = openTerminal()
	case opLookPath:
		reply.Path, err = request.Launch.lookPath()
	case opRun:
		reply.PID, err = k.run(request)
	case opOpenServed:
		reply.fds, err = k.openServed()
	case opOpenProcess:
		reply.fds, err = openProcess(request.PID)
	case opExtend:
		err = failed(Step("show "+request.Entries[0].Path), k.root.extend(request.Entries[0], k.ruleset.Load()))
	case opOpenLane:
		var mount int
		mount, err = k.root.openLane(request.Entries[0], request.Inode)
		reply.fds, err = []int{mount}, failed("bind it", err)
	case opSeal:
		err = seal(request.fds[0])
	case opUnbind:
		err = unbind(request.fds[0])
	case opCanListen:
		err = k.listenErr()
	case opWarm:
		reply.Threads = k.warmer().run(request.Errands)
	case opEndWarming:
		close(k.warmer().errands)
	case opRealPath:
		reply.Path, err = filepath.EvalSymlinks(request.Path)
	case opWait:
		reply.Status, err = k.children.wait(request.PID)
	case opSignal:
		err = unix.Kill(request.PID, unix.Signal(request.Signal))
	case opClear:
		k.children.clear()
	default:
		err = errors.New("the sandbox was sent an unknown request")
	}
	return reply, err
}

func (k *keeper) build(entries []Entry) (err error) {
	if k.served, err = openPlain(unix.AT_FDCWD, servedAt); err != nil {
		return failed(StepFUSE, err)
	}
	k.root.served = k.served
	if err := k.root.build(entries); err != nil {
		return err
	}
	rules, err := newRuleset(entries)
	if err != nil {
		return failed(StepLandlock, err)
	}
	k.ruleset.Store(rules)
	return nil
}

func openTerminal() ([]int, error) {
	const step = "open a terminal"
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, failed(step, err)
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		unix.Close(master)
		return nil, failed(step, err)
	}
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		unix.Close(master)
		return nil, failed(step, errno)
	}
	return []int{master, int(slave)}, nil
}

// raiseLoopback also gives the interface a second address: with none but 127.0.0.1,
// getaddrinfo takes the machine to have no IPv4.
func raiseLoopback() error {
	const step = "raise the loopback interface"
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return failed(step, err)
	}
	defer unix.Close(fd)
	up, _ := unix.NewIfreq("lo")
	up.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	alias, _ := unix.NewIfreq("lo:1")
	return failed(step, errors.Join(
		unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, up),
		alias.SetInet4Addr([]byte{127, 0, 0, 2}),
		unix.IoctlIfreq(fd, unix.SIOCSIFADDR, alias),
	))
}
