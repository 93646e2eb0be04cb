package confine

import (
	"errors"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Caps are the limits that the kernel holds a sandbox's programs to without a cgroup.
type Caps struct {
	// Tasks bounds the processes and threads together. The kernel exempts the machine's root.
	Tasks uint64
	// MemoryDir bounds the bytes in each directory that lies in memory.
	MemoryDir int64
	// Processors, unless it is empty, lists the only ones that programs run on.
	Processors []int
}

// SpareTasks is how far the init may exceed [Caps.Tasks]. Go ends a process that cannot start a thread.
const SpareTasks = 128

// Cap binds the programs that are started from now on. It returns the directories that lie in memory,
// which are good for nothing but statfs.
func (b *Box) Cap(caps Caps) (memoryDirs []*os.File, err error) {
	reply, err := b.call(message{Op: opCap, Caps: &caps}, nil)
	for _, fd := range reply.fds {
		memoryDirs = append(memoryDirs, os.NewFile(uintptr(fd), "tmpfs"))
	}
	return memoryDirs, err
}

// PID returns the id that the init has outside. A call on the box must have succeeded.
func (b *Box) PID() int { return b.pid }

// capped is the init's state for the caps.
type capped struct {
	Caps
	// ceiling is the init's own limit on tasks.
	ceiling uint64

	mu      sync.Mutex
	forking int
}

func (k *keeper) setCaps(caps Caps) (memoryDirs []int, err error) {
	const step = "set the sandbox's limits"
	var tasks unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &tasks); err != nil {
		return nil, failed(step, err)
	}
	c := &capped{Caps: caps, ceiling: min(tasks.Max, caps.Tasks+SpareTasks)}
	if err := c.allow(c.ceiling); err != nil {
		return nil, failed(step, err)
	}
	for _, dir := range k.root.inMemory {
		if err := resize(dir, caps.MemoryDir); err != nil {
			return nil, failed(step, err)
		}
	}
	k.caps.Store(c)
	memoryDirs, k.root.inMemory = k.root.inMemory, nil
	return memoryDirs[:min(len(memoryDirs), maxFiles)], nil
}

func resize(tmpfs int, size int64) error {
	const bytesPerFile, fewestFiles = 8192, 1024
	config, err := unix.Fspick(tmpfs, "", unix.FSPICK_CLOEXEC|unix.FSPICK_EMPTY_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(config)
	return errors.Join(
		unix.FsconfigSetString(config, "size", strconv.FormatInt(size, 10)),
		unix.FsconfigSetString(config, "nr_inodes", strconv.FormatInt(max(size/bytesPerFile, fewestFiles), 10)),
		unix.FsconfigReconfigure(config),
	)
}

func (c *capped) allow(tasks uint64) error {
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: tasks, Max: c.ceiling})
}

func (c *capped) pins() bool { return c != nil && len(c.Processors) > 0 }

// pinThread keeps the calling thread, and what it starts, to the processors.
func (c *capped) pinThread() error {
	if !c.pins() {
		return nil
	}
	var set unix.CPUSet
	for _, number := range c.Processors {
		set.Set(number)
	}
	return unix.SchedSetaffinity(0, &set)
}

// inherit has the process that fork makes start with the limit on tasks. A limit belongs to a whole
// process, so the init lowers its own for the moment. The kernel counts the init's threads too.
func (c *capped) inherit(fork func() (int, error)) (int, error) {
	if c == nil {
		return fork()
	}
	var threads unix.Stat_t
	if err := unix.Stat("/proc/self/task", &threads); err != nil {
		return 0, err
	}
	const dots, thisThread = 2, 1
	tasks := min(c.ceiling, max(c.Tasks, 2)+uint64(threads.Nlink)-dots-thisThread) //nolint:unconvert // Nlink is narrower on arm64
	c.mu.Lock()
	c.forking++
	err := c.allow(tasks)
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.forking--; c.forking == 0 {
			_ = c.allow(c.ceiling) // It is within the hard limit.
		}
	}()
	if err != nil {
		return 0, err
	}
	pid, err := fork()
	if err == nil {
		_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: tasks, Max: tasks}, nil) // It may have ended.
	}
	return pid, err
}

// volunteer has a machine that runs out of memory end the sandbox's programs before its own.
func volunteer() {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("300"), 0) // It fails where the score is fixed higher.
}
