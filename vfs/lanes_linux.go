package vfs

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/oldcall"
)

// A directory that may become a lane has no cached attributes, so a path that leads through it asks for them. That request holds
// no lock, and can wait for the bind. The path has passed the mount point by then, and ESTALE has the kernel walk it again.

// Lanes binds some directories past the mount, each at its first use.
type Lanes interface {
	// Considers tells by the name alone whether a directory may become one.
	Considers(name string) bool
	// Enter returns once it is settled whether the directory is a lane, and then whether this thread has yet to hear of it.
	Enter(ctx context.Context, name string, thread int) (isLane, isNews bool)
}

func (f *filesystem) considerLane(n *node, name string) {
	n.dir.mayBeLane.Store(f.lanes != nil && f.lanes.Considers(name))
}

// followLane follows a rename, as by which cargo makes its directory.
func (f *filesystem) followLane(n *node) {
	if n == nil || n.dir == nil {
		return
	}
	if f.considerLane(n, f.tree.path(n, "")); n.dir.mayBeLane.Load() {
		f.stale.dropAttr(n)
	}
}

// isDiverted reports whether the caller is to walk its path again, which now leads to a lane.
func (r *request) isDiverted() bool {
	dir, thread := r.node.dir, r.callContext.pid
	if dir == nil || !dir.mayBeLane.Load() || thread == 0 {
		return false
	}
	call, known := r.processes.blockedIn(thread)
	name := r.tree.path(r.node, "")
	if !known || !call.walksAgain() || name == "" {
		return false
	}
	isLane, isNews := r.lanes.Enter(&r.callContext, name, thread)
	if !isLane {
		dir.mayBeLane.Store(false)
	}
	return isNews
}

// walksAgain reports whether the kernel repeats the call after ESTALE, and first asks for attributes with no lock held.
func (c systemCall) walksAgain() bool {
	switch c.number {
	case unix.SYS_NEWFSTATAT:
		return c.args[3]&unix.AT_EMPTY_PATH == 0
	case unix.SYS_STATX:
		return c.args[2]&unix.AT_EMPTY_PATH == 0
	case unix.SYS_OPENAT, unix.SYS_OPENAT2, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT, unix.SYS_EXECVE, unix.SYS_CHDIR,
		unix.SYS_MKDIRAT, unix.SYS_SYMLINKAT, unix.SYS_STATFS,
		oldcall.Open, oldcall.Creat, oldcall.Stat, oldcall.Lstat, oldcall.Access, oldcall.Readlink, oldcall.Mkdir, oldcall.Symlink:
		return true
	}
	return false
}
