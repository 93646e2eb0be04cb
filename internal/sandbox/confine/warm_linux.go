package confine

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// An Errand is what the init does in one directory, so that the kernel has it cached.
type Errand struct {
	Dir string
	// List has the directory listed. Look has names that are looked up, and Read files that are read whole.
	List       bool
	Look, Read []string
	// Bytes is what those are thought to hold. Not much more is read.
	Bytes int64
}

// StartWarming returns the id of the thread that runs the errands, at the lowest priority.
func (b *Box) StartWarming() (thread int, err error) {
	reply, err := b.call(message{Op: opWarm}, nil)
	return reply.PID, err
}

// Warm runs an errand. It fails only if the sandbox has ended.
func (b *Box) Warm(v Errand) error {
	_, err := b.call(message{Op: opWarm, Errand: &v}, nil)
	return err
}

// A warmer is that thread.
type warmer struct {
	thread  int
	errands chan *Errand
	done    chan struct{}
}

func startWarmer() *warmer {
	w := &warmer{errands: make(chan *Errand), done: make(chan struct{})}
	go func() {
		const lowest = 19
		runtime.LockOSThread()
		w.thread = unix.Gettid()
		_ = unix.Setpriority(unix.PRIO_PROCESS, w.thread, lowest) // Anybody may lower their own.
		buffer := make([]byte, 1<<20)
		for w.done <- struct{}{}; ; w.done <- struct{}{} {
			(<-w.errands).make(buffer)
		}
	}()
	<-w.done
	return w
}

func (w *warmer) send(v *Errand) (thread int) {
	if v != nil {
		w.errands <- v
		<-w.done
	}
	return w.thread
}

// make asks for attributes last, since the kernel drops those of what it has read.
func (v *Errand) make(buffer []byte) {
	dir, err := openWithoutLinks(unix.AT_FDCWD, v.Dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	for n := 1; v.List && n > 0; {
		n, _ = unix.ReadDirent(dir, buffer)
	}
	_ = unix.Fstat(dir, &st)
	for _, name := range v.Look {
		_ = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) // An absence is cached too.
	}
	var files []int
	for _, name := range v.Read {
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
