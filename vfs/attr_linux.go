package vfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

var ownOwner = fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}

// inodeNumbers keeps the numbers of several devices apart, since the mount is only one.
type inodeNumbers struct {
	rootDevice uint64

	mu     sync.Mutex
	others []uint64
}

func (t *inodeNumbers) of(id identity, otherwise uint64) uint64 {
	switch {
	case id.ino == 0:
		return 1<<62 | otherwise
	case id.dev == t.rootDevice:
		return id.ino
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	index := slices.Index(t.others, id.dev)
	if index < 0 {
		index, t.others = len(t.others), append(t.others, id.dev)
	}
	return uint64(index+1)<<48 ^ id.ino
}

func (f *filesystem) fill(out *fuse.Attr, n *node, e dispatcher.Entry) {
	attr := e.Attr
	// With no opens to refuse, the kernel must do it, or a program would learn of the refusal
	// only at write, and through a shared mapping never.
	if e.ReadOnly && f.plan.cached() && attr.Mode.IsRegular() && !f.plan.readOnly {
		attr.Mode &^= 0o222
	}
	n.guarded.Store(e.ReadOnly || e.AsksFirst)
	*out = fuse.Attr{
		Ino: f.numbers.of(n.identity, n.id), Mode: posix.UnixMode(attr.Mode), Nlink: attr.Nlink,
		Size: uint64(attr.Size), Blocks: uint64(attr.Blocks), Blksize: 4096,
		Owner: fuse.Owner{Uid: attr.UID, Gid: attr.GID},
	}
	if f.sandboxed {
		out.Owner = ownOwner
	}
	out.SetTimes(&attr.Atime, &attr.Mtime, &attr.Ctime)
}

func (f *filesystem) trusted(timeout time.Duration) time.Duration {
	if f.plan.statsHooked {
		return 0
	}
	return timeout
}

func (f *filesystem) GetAttr(interrupted <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		if r.isDiverted() {
			return syscall.ESTALE
		}
		r.awaitReplay()
		if err := r.describe(r.view, out); err != nil || !r.node.kind.IsRegular() {
			return err
		}
		r.noteRefusedOpen()
		now := stampOnWire(&out.Attr)
		if before := r.tree.restamp(r.node, now); before != now {
			r.showChange(before, now)
		}
		return nil
	})
}

// describe answers by the node's name, or from an open file if the name is gone.
func (r *request) describe(view *dispatcher.View, out *fuse.AttrOut) error {
	n := r.node
	err := r.at(n, "", func(name string) error {
		e, err := view.Lookup(name)
		if err != nil {
			return err
		}
		if identify(e.Attr) != n.identity {
			return syscall.ESTALE
		}
		r.fill(&out.Attr, n, r.watchLinked(n, name, e))
		out.SetTimeout(r.trusted(r.tree.timeout(n)))
		return nil
	})
	if !isMisplaced(err) {
		return err
	}

	if file, release := r.files.any(n); file != nil {
		defer release()
		r.doubtNames(n)
		e, err := file.Entry()
		r.fill(&out.Attr, n, e)
		return err
	}
	if n.kind.IsRegular() || r.tree.path(n, "") != "" {
		return syscall.ESTALE // the kernel then looks the name up again
	}
	// A directory, FIFO or socket that was removed while in use. Nothing but its type is left.
	gone := mounts.NewAttr(n.kind|0o700, time.Now())
	gone.Nlink = 0
	r.fill(&out.Attr, n, dispatcher.Entry{Attr: gone})
	return nil
}

func (f *filesystem) SetAttr(interrupted <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		defer occupy(r.node)()
		defer r.stale.dropTwins(r.node)
		r.node.changing.Add(1)
		defer r.node.changing.Add(-1)
		defer func() { r.node.noteOwnChange(stampOnWire(&out.Attr)) }()
		// A file that is being written is mostly still open, which saves resolving its name twice.
		if file, release := r.files.use(r.node, true); file != nil {
			defer release()
			if file.IsUnruled() {
				r.open = file.Via(r.view)
			}
		}
		if err := r.setAttr(in); err != nil {
			r.stale.dropContent(r.node) // part of it may have been done
			return err
		}
		if r.open == nil {
			return r.describe(r.lookAfter(), out)
		}
		e, err := r.open.Entry()
		r.fill(&out.Attr, r.node, e)
		out.SetTimeout(r.tree.timeout(r.node))
		return err
	})
}

// lookAfter returns the view that describes a file after a call on it was judged. Only the
// cached mode needs to know whether the session may write it, and there no hook takes stats.
func (r *request) lookAfter() *dispatcher.View {
	if r.plan.cached() {
		return r.view
	}
	return r.quiet
}

func (r *request) setAttr(in *fuse.SetAttrIn) error {
	if uid, gid := r.newOwner(in); uid != -1 || gid != -1 {
		if err := r.setMetadata(func(s capability.AttrSetter) error { return s.Chown(uid, gid) }); err != nil {
			return err
		}
	}
	if mode, ok := in.GetMode(); ok {
		if err := r.chmod(posix.FileMode(mode)); err != nil {
			return err
		}
	}
	size, resized := in.GetSize()
	if resized {
		if err := r.truncate(in, int64(size)); err != nil {
			return err
		}
	}
	atime, _ := in.GetATime()
	mtime, _ := in.GetMTime()
	if resized && in.Valid&fuse.FATTR_MTIME_NOW != 0 {
		mtime = time.Time{} // the truncate has set it
	}
	if atime.IsZero() && mtime.IsZero() {
		return nil
	}
	return r.setMetadata(func(s capability.AttrSetter) error { return s.Chtimes(atime, mtime) })
}

// newOwner returns -1 for an id that stays, or that is only the one we report for every file.
func (r *request) newOwner(in *fuse.SetAttrIn) (uid, gid int) {
	uid, gid = -1, -1
	if id, ok := in.GetUID(); ok && (!r.sandboxed || id != ownOwner.Uid) {
		uid = int(id)
	}
	if id, ok := in.GetGID(); ok && (!r.sandboxed || id != ownOwner.Gid) {
		gid = int(id)
	}
	return uid, gid
}

func isExecutable(mode fs.FileMode) bool { return mode&0o111 != 0 }

func (r *request) chmod(mode fs.FileMode) error {
	mode &^= fs.ModeType
	if r.plan.cached() && r.node.kind.IsRegular() && needsHandle(mode) {
		// Whoever has it open may go on using it, and we could not open it again.
		if _, release, err := r.hold(r.node, true); err == nil {
			defer release()
			r.files.keep(r.node)
		}
	}
	if isExecutable(mode) {
		r.files.yield(r.node)
	}
	return r.setMetadata(func(s capability.AttrSetter) error { return s.Chmod(mode) })
}

func (r *request) truncate(in *fuse.SetAttrIn, size int64) error {
	handle, hasHandle := in.GetFh()
	if !r.plan.cached() && !hasHandle {
		return r.at(r.node, "", func(name string) error { return r.view.Truncate(name, size) })
	}
	return r.withFile(handle, true, func(file *dispatcher.File) error {
		if err := file.Truncate(size); err != nil || in.Valid&fuse.FATTR_KILL_SUIDGID == 0 {
			return err
		}
		return dropPrivileges(file)
	})
}

// dropPrivileges clears the setuid and setgid bits of a file that a caller without CAP_FSETID
// has changed. The backend does that itself, unless we are root.
func dropPrivileges(file *dispatcher.File) error {
	if ownOwner.Uid != 0 {
		return nil
	}
	attr, err := file.Attr()
	bits := fs.ModeSetuid
	if attr.Mode&0o010 != 0 {
		bits |= fs.ModeSetgid
	}
	if err != nil || attr.Mode&bits == 0 {
		return err
	}
	return file.Chmod(attr.Mode &^ bits)
}

// setMetadata changes the node by its name, or through an open file if the name is gone.
func (r *request) setMetadata(set func(capability.AttrSetter) error) error {
	if r.open != nil {
		if err := set(r.open); !errors.Is(err, syscall.ENOTSUP) {
			return err
		}
	}
	err := r.at(r.node, "", func(name string) error { return set(named{r.view, name}) })
	if errors.Is(err, syscall.ESTALE) {
		if file, release := r.files.any(r.node); file != nil {
			defer release()
			return set(file.Via(r.view))
		}
	}
	return err
}

// named sets the metadata of a path.
type named struct {
	view *dispatcher.View
	name string
}

func (n named) Chmod(mode fs.FileMode) error         { return n.view.Chmod(n.name, mode) }
func (n named) Chown(uid, gid int) error             { return n.view.Lchown(n.name, uid, gid) }
func (n named) Chtimes(atime, mtime time.Time) error { return n.view.Lchtimes(n.name, atime, mtime) }
