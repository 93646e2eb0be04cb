package confine

import (
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
)

// A Lane is a directory of the [Kept] one, bound over the same path of the FUSE filesystem.
type Lane struct {
	box   *Box
	mount *os.File
}

// OpenLane binds e.Path, if that is still the directory with the given inode number. Programs may be running.
func (b *Box) OpenLane(e Entry, inode uint64) (*Lane, error) {
	reply, err := b.call(message{Op: opOpenLane, Entries: []Entry{e}, Inode: inode}, nil)
	if err != nil {
		return nil, err
	}
	return &Lane{b, os.NewFile(uintptr(reply.fds[0]), e.Path)}, nil
}

// IsBound is false once the lane is closed, or the kernel has dropped the name that it covered.
func (l *Lane) IsBound() bool {
	at, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(l.mount.Fd()))) // then it is closed
	return len(at) > 1
}

// Seal makes the lane read-only. It fails if a file there is open for writing, or the lane is no longer bound.
func (l *Lane) Seal() error { return l.ask(opSeal) }

// Unbind takes the lane away. Landlock lets a program that is still in it open nothing more there.
func (l *Lane) Unbind() { _ = l.ask(opUnbind) } // It fails only if it is gone already.

// Close ends the use of the value, and leaves the bind as it is.
func (l *Lane) Close() { l.mount.Close() }

func (l *Lane) ask(op operation) error {
	defer runtime.KeepAlive(l.mount)
	_, err := l.box.call(message{Op: op, fds: []int{int(l.mount.Fd())}}, nil)
	return err
}

// openLane asks the FUSE filesystem nothing about the directory itself, since that would wait for this very call.
func (r *root) openLane(e Entry, inode uint64) (mount int, err error) {
	inner, isKept := posix.Within(r.keptPath, e.Path)
	if !isKept || r.keptPath == "" {
		return -1, unix.EXDEV
	}
	source, err := openPlain(r.kept, "."+inner)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	var st unix.Stat_t
	if err := unix.Fstat(source, &st); err != nil || st.Ino != inode || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return -1, unix.ESTALE
	}
	target, err := r.open(e.Path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(target)
	if mount, err = cloneTree(source, attributesOf(e)); err != nil {
		return -1, err
	}
	if err := moveMount(mount, target); err != nil {
		unix.Close(mount)
		return -1, err
	}
	return mount, nil
}

func unbind(mount int) error {
	return unix.Unmount("/proc/self/fd/"+strconv.Itoa(mount), unix.MNT_DETACH)
}
