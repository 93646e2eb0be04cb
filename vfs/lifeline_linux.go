package vfs

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A lifeline tells whether a lock's owner still has the file open, which in the cached mode no request does.
// A nil one has nothing to close.
type lifeline struct {
	processes *processes
	// epoll has the owner's open file in it, and loses it at the last close in any process. It is -1 if
	// we may not trace the owner.
	epoll int
	// One of holders, if there are any, must still be open on inode.
	holders []holder
	inode   uint64
}

// A holder is a descriptor of a process or, for -1, the process itself.
type holder struct{ pid, fd int }

// follow returns the lifeline of the owner that makes a request.
func (r *request) follow(in *fuse.LkIn) *lifeline {
	p, pid := r.processes, int(in.Lk.Pid)
	life := &lifeline{processes: p, epoll: -1, inode: r.numbers.of(r.node.identity, r.node.id)}
	call, known := p.blockedIn(int(in.Pid))
	if known {
		fd := int(int32(call.args[0]))
		life.epoll = p.watchClose(pid, fd)
		if command := int32(call.args[1]); call.number == unix.SYS_FCNTL && (command == unix.F_SETLK || command == unix.F_SETLKW) {
			life.holders = []holder{{pid, fd}} // such a lock does not pass to a child
		}
	}
	if life.epoll < 0 {
		life.holders = life.guessHolders(pid, in.LkFlags&fuse.FUSE_LK_FLOCK != 0)
	}
	return life
}

// guessHolders returns a process's descriptors of the file and, if the lock outlasts it, those that it
// seems to have inherited: flock(1) locks the descriptor of its shell.
func (l *lifeline) guessHolders(pid int, outlasts bool) (holders []holder) {
	var entries []fs.DirEntry
	if l.processes.proc != nil {
		entries, _ = fs.ReadDir(l.processes.proc, strconv.Itoa(pid)+"/fdinfo") // then it lasts as long as the process
	}
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		for h := (holder{pid, fd}); h.pid > 0 && l.isOpen(h); {
			if holders = append(holders, h); !outlasts {
				break
			}
			h.pid, _ = strconv.Atoi(statusField(l.processes.read(strconv.Itoa(h.pid), "status"), "PPid"))
		}
	}
	if len(holders) == 0 {
		return []holder{{pid, -1}}
	}
	return holders
}

func (l *lifeline) isOpen(h holder) bool {
	if h.fd < 0 {
		state := statusField(l.processes.read(strconv.Itoa(h.pid), "status"), "State")
		return state != "" && state[0] != 'Z'
	}
	info, open := l.processes.descriptor(h.pid, h.fd)
	return open && (info.inode == l.inode || info.inode == 0)
}

func (l *lifeline) holds() bool {
	if l.epoll >= 0 {
		// A file is always ready, so no event means no file.
		ready, err := unix.EpollWait(l.epoll, make([]unix.EpollEvent, 1), 0)
		if err == nil && ready == 0 {
			return false
		}
	}
	return len(l.holders) == 0 || slices.ContainsFunc(l.holders, l.isOpen)
}

func (l *lifeline) close() {
	if l != nil && l.epoll >= 0 {
		unix.Close(l.epoll)
		l.epoll = -1
	}
}

// watchClose returns an epoll that has another process's open file in it without keeping it open, or -1.
func (p *processes) watchClose(pid, fd int) int {
	copied, err := p.copyDescriptor(pid, fd)
	if err != nil {
		return -1
	}
	defer unix.Close(copied)
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return -1
	}
	// Not unix.EpollCtl, which would keep Go from running the reader that the first of these waits for.
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT}
	_, _, errno := unix.Syscall6(unix.SYS_EPOLL_CTL, uintptr(epoll), unix.EPOLL_CTL_ADD, uintptr(copied), uintptr(unsafe.Pointer(&event)), 0, 0)
	if errno != 0 {
		unix.Close(epoll)
		return -1
	}
	return epoll
}

// copyDescriptor keeps its pidfd, since one process mostly takes many locks.
func (p *processes) copyDescriptor(pid, fd int) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		return -1, errors.ErrUnsupported
	}
	if p.lastOpened != nil && p.lastOpenedPID == pid {
		if copied, err := unix.PidfdGetfd(int(p.lastOpened.Fd()), fd, 0); err == nil {
			return copied, nil
		}
	}
	opened, err := p.open(pid)
	if err != nil {
		return -1, err
	}
	p.lastOpened.Close()
	p.lastOpened, p.lastOpenedPID = opened, pid
	return unix.PidfdGetfd(int(opened.Fd()), fd, 0)
}
