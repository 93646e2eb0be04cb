package confine

import (
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// An Errand is what the init does in one directory after listing it, so that the kernel has it cached.
type Errand struct {
	Dir string
	// Look has names that are looked up, and Read files that are read whole if they are listed.
	Look, Read []string
	// Bytes is what those are thought to hold. Not much more is read.
	Bytes int64
}

// StartWarming returns the ids of the threads that run the errands, at the lowest priority.
func (b *Box) StartWarming() (threads []int, err error) {
	reply, err := b.call(message{Op: opWarm}, nil)
	return reply.Threads, err
}

// Warm runs errands. It fails only if the sandbox has ended.
func (b *Box) Warm(errands []Errand) error {
	_, err := b.call(message{Op: opWarm, Errands: errands}, nil)
	return err
}

// EndWarming ends those threads. No errand may follow.
func (b *Box) EndWarming() { _, _ = b.call(message{Op: opEndWarming}, nil) } // It fails only if they have ended.

// A warmer is those threads. With several, the server has the next request waiting.
type warmer struct {
	threads []int
	errands chan Errand
	pending sync.WaitGroup
}

func startWarmer() *warmer {
	w := &warmer{threads: make([]int, 3), errands: make(chan Errand)}
	w.pending.Add(len(w.threads))
	for i := range w.threads {
		go w.work(&w.threads[i])
	}
	w.pending.Wait()
	return w
}

func (w *warmer) work(id *int) {
	const lowest = 19
	runtime.LockOSThread()
	*id = unix.Gettid()
	_ = unix.Setpriority(unix.PRIO_PROCESS, *id, lowest) // Anybody may lower their own.
	w.pending.Done()
	buffer := make([]byte, 1<<20)
	for v := range w.errands {
		v.make(buffer)
		w.pending.Done()
	}
}

func (w *warmer) run(errands []Errand) (threads []int) {
	w.pending.Add(len(errands))
	for _, v := range errands {
		w.errands <- v
	}
	w.pending.Wait()
	return w.threads
}

// make asks for attributes last, since the kernel drops those of what it has read.
func (v *Errand) make(buffer []byte) {
	dir, err := openWithoutLinks(unix.AT_FDCWD, v.Dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	listed := namesIn(dir, buffer)
	_ = unix.Fstat(dir, &st)
	for _, name := range v.Look {
		_ = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) // An absence is cached too.
	}
	var files []int
	for _, name := range v.Read {
		if _, isListed := slices.BinarySearch(listed, name); !isListed { // It may be hidden, and asking would put a refusal on record.
			continue
		}
		if fd, err := openWithoutLinks(dir, name, unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
			_ = unix.Fadvise(fd, 0, int64(len(buffer)), unix.FADV_WILLNEED) // So the server has the next request waiting.
			files = append(files, fd)
		}
	}
	for _, fd := range files {
		for n := len(buffer); n == len(buffer) && v.Bytes >= 0; v.Bytes -= int64(n) {
			n, _ = unix.Read(fd, buffer)
		}
		_ = unix.Fstat(fd, &st)
	}
	closeAll(files)
}

// namesIn returns them sorted.
func namesIn(dir int, buffer []byte) (names []string) {
	for {
		n, _ := unix.ReadDirent(dir, buffer)
		if n <= 0 {
			slices.Sort(names)
			return names
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}
