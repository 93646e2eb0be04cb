package vfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// signalPoll is how often an interrupted caller is looked at. The kernel reports only the first
// signal, and a fatal one may follow a harmless one.
const signalPoll = 10 * time.Millisecond

// processes answers questions about callers from their procfs, which may be nil.
type processes struct {
	proc fs.FS
	// open returns a pidfd. It may be nil too.
	open func(pid int) (*os.File, error)

	// The last caller's name stays open, since reading it again is much cheaper than opening it.
	mu       sync.Mutex
	lastPID  int
	lastComm fs.File

	lastOpenedPID int
	lastOpened    *os.File
}

// Process returns the id of a thread's process with the time that it started, or "".
func (p *processes) Process(pid int) string {
	leader := statusField(p.read(strconv.Itoa(pid), "status"), "Tgid")
	stat := p.read(leader, "stat")
	const startTime = 19 // counted from the field after the name, which may hold spaces
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > startTime {
		return leader + "@" + fields[startTime]
	}
	return ""
}

// read returns one of a process's files, or "".
func (p *processes) read(pid, name string) string {
	if p.proc == nil {
		return ""
	}
	text, _ := fs.ReadFile(p.proc, pid+"/"+name) // the process may be gone
	return string(text)
}

func statusField(status, field string) string {
	_, rest, _ := strings.Cut(status, "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Program returns the name that a thread goes by, or "".
func (p *processes) Program(pid int) string {
	if p.proc == nil || pid == 0 {
		return ""
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if pid == p.lastPID {
		if name := readComm(p.lastComm); name != "" {
			return name
		}
	}
	p.closeLocked()
	comm, err := p.proc.Open(strconv.Itoa(pid) + "/comm")
	if err != nil {
		return ""
	}
	p.lastPID, p.lastComm = pid, comm
	return readComm(comm)
}

// readComm makes one system call, where ReadAt would make a second to find the end.
func readComm(comm fs.File) string {
	file, ok := comm.(*os.File)
	if !ok {
		return ""
	}
	var name [32]byte
	n, _ := syscall.Pread(int(file.Fd()), name[:], 0) // the thread may be gone
	return strings.TrimSuffix(string(name[:max(n, 0)]), "\n")
}

func (p *processes) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLocked()
	p.lastOpened.Close()
}

func (p *processes) closeLocked() {
	if p.lastComm != nil {
		p.lastComm.Close()
	}
	p.lastPID, p.lastComm = 0, nil
}

// anyWatches reports whether some process but the first has a descriptor of inotify or fanotify, or may have.
func (p *processes) anyWatches() bool {
	if p.proc == nil {
		return true
	}
	all, _ := fs.ReadDir(p.proc, ".") // it fails only once all of them are gone
	for _, process := range all {
		if pid, _ := strconv.Atoi(process.Name()); pid <= 1 {
			continue
		}
		dir := process.Name() + "/fd"
		descriptors, err := fs.ReadDir(p.proc, dir)
		if errors.Is(err, fs.ErrPermission) {
			return true
		}
		for _, descriptor := range descriptors {
			target, _ := fs.ReadLink(p.proc, dir+"/"+descriptor.Name())
			if target == "anon_inode:inotify" || target == "anon_inode:[fanotify]" {
				return true
			}
		}
	}
	return false
}

func signalSet(signals ...syscall.Signal) (set uint64) {
	for _, s := range signals {
		set |= 1 << (s - 1)
	}
	return set
}

// isEnding reports whether a thread has a signal pending that kills it or asks it to quit.
func (p *processes) isEnding(pid int) bool {
	status := p.read(strconv.Itoa(pid), "status")
	set := func(field string) uint64 {
		value, _ := strconv.ParseUint(statusField(status, field), 16, 64) // 0 if the field is missing
		return value
	}
	pending := (set("SigPnd") | set("ShdPnd")) &^ set("SigBlk") &^ set("SigIgn")
	requestsToQuit := signalSet(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	harmless := signalSet(syscall.SIGCHLD, syscall.SIGCONT, syscall.SIGURG, syscall.SIGWINCH,
		syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	return pending&requestsToQuit != 0 || pending&^set("SigCgt")&^harmless != 0
}

// A callContext ends when its caller is ending or the mount stops. Most calls never wait on
// it, so it does nothing until one does.
type callContext struct {
	fs          *filesystem
	interrupted <-chan struct{}
	pid         int

	once  sync.Once
	inner context.Context
	end   context.CancelFunc
}

func (*callContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*callContext) Value(any) any               { return nil }
func (c *callContext) Done() <-chan struct{}     { return c.started().Done() }
func (c *callContext) Err() error                { return c.started().Err() }

func (c *callContext) started() context.Context {
	c.once.Do(func() {
		c.inner, c.end = context.WithCancel(c.fs.serving)
		go c.watchSignals()
	})
	return c.inner
}

func (c *callContext) watchSignals() {
	defer c.end()
	select {
	case <-c.interrupted:
	case <-c.inner.Done():
		return
	}
	for !c.fs.processes.isEnding(c.pid) {
		select {
		case <-time.After(signalPoll):
		case <-c.inner.Done():
			return
		}
	}
}

// finish ends the call, and reports whether it had been given up.
func (c *callContext) finish() (abandoned bool) {
	c.once.Do(func() { c.inner = c.fs.finished })
	if c.end == nil {
		return false
	}
	defer c.end()
	return c.inner.Err() != nil
}
