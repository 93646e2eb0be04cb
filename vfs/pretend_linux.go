package vfs

import (
	"io/fs"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/vfs/internal/replay"
)

// An act is a call that repeats one of the host's changes.
type act struct {
	op detail.Op
	// subject is the event that it tells of, and from that of the old name in a rename.
	subject, from event
	pid           uint32
	// shown is set once the kernel has been told that the name which goes is still there, and done once
	// the change is made.
	shown, done atomic.Bool
}

func (a *act) takesName(at link) bool {
	return a.op == detail.Removed && at == a.subject.at || a.op == detail.MovedHere && at == a.from.at
}

func (a *act) givesName(at link) bool {
	return (a.op == detail.Created || a.op == detail.MovedHere) && at == a.subject.at
}

func (a *act) setsAttributes() bool {
	return a.op == detail.Written || a.op == detail.Touched || a.op == detail.Closed
}

// A pretence answers the replayer as if its change had yet to be made, and makes none. Nothing that it says
// is cached. It overrides every request by which the replayer's calls could change a file.
type pretence struct{ *filesystem }

// actOf returns the act that a request belongs to, or nil.
func (p pretence) actOf(header *fuse.InHeader) *act {
	if a := p.relay.act.Load(); a != nil && a.pid == header.Pid {
		return a
	}
	return nil
}

func (p pretence) linkOf(header *fuse.InHeader, entry string) link {
	return link{p.tree.get(header.NodeId), entry}
}

func (p pretence) GetXAttr(interrupted <-chan struct{}, header *fuse.InHeader, attr string, dest []byte) (uint32, fuse.Status) {
	if attr == replay.Password && p.actOf(header) != nil {
		return 0, fuse.OK
	}
	return p.filesystem.GetXAttr(interrupted, header, attr, dest)
}

func (p pretence) Lookup(interrupted <-chan struct{}, header *fuse.InHeader, entry string, out *fuse.EntryOut) fuse.Status {
	a := p.actOf(header)
	if a == nil || a.done.Load() {
		return p.filesystem.Lookup(interrupted, header, entry, out)
	}
	switch at := p.linkOf(header, entry); {
	case a.takesName(at):
		gone := a.subject
		if a.op == detail.MovedHere {
			gone = a.from
		}
		if !p.showOld(gone, out) {
			p.showGhost(gone.IsDir, out)
		}
		a.shown.Store(true)
		return fuse.OK
	case !a.givesName(at):
		return p.filesystem.Lookup(interrupted, header, entry, out)
	case a.op == detail.MovedHere && p.showOld(a.subject, out):
		return fuse.OK
	}
	return fuse.ENOENT
}

// showOld answers with the node that has lost the name, if the kernel has it: it may be watched itself.
func (p pretence) showOld(e event, out *fuse.EntryOut) bool {
	n := e.old
	if n == nil || !n.nameless.Load() || n.kind.IsDir() != e.IsDir {
		return false
	}
	seen, known := p.tree.recall(n)
	if !known {
		return false
	}
	entry := dispatcher.Entry{Attr: mounts.NewAttr(n.kind|0o700, time.Unix(0, seen.mtime))}
	entry.Attr.Size = seen.size
	if file, release := p.files.any(n); file != nil {
		defer release()
		if open, err := file.Entry(); err == nil {
			entry = open
		}
	}
	entry.Attr.Nlink, out.NodeId = 1, n.id
	p.fill(&out.Attr, n, entry)
	return true
}

func (p pretence) showGhost(isDir bool, out *fuse.EntryOut) {
	attr := mounts.NewAttr(0o700, time.Now())
	if isDir {
		attr.Mode |= fs.ModeDir
	}
	n := p.tree.addNameless(newNode(attr))
	out.NodeId = n.id
	p.fill(&out.Attr, n, dispatcher.Entry{Attr: attr})
}

func (p pretence) make(a *act, at link, out *fuse.EntryOut) fuse.Status {
	if !a.givesName(at) {
		return fuse.EPERM
	}
	p.showGhost(a.subject.IsDir, out)
	a.done.Store(true)
	return fuse.OK
}

// take refuses unless the kernel is about to take the name from the node that it was shown.
func (a *act) take(at link) fuse.Status {
	a.done.Store(true)
	if !a.takesName(at) || !a.shown.Load() {
		return fuse.Status(syscall.EPERM)
	}
	return fuse.OK
}

func (p pretence) Mknod(interrupted <-chan struct{}, in *fuse.MknodIn, entry string, out *fuse.EntryOut) fuse.Status {
	if a := p.actOf(&in.InHeader); a != nil {
		return p.make(a, p.linkOf(&in.InHeader, entry), out)
	}
	return p.filesystem.Mknod(interrupted, in, entry, out)
}

func (p pretence) Mkdir(interrupted <-chan struct{}, in *fuse.MkdirIn, entry string, out *fuse.EntryOut) fuse.Status {
	if a := p.actOf(&in.InHeader); a != nil {
		return p.make(a, p.linkOf(&in.InHeader, entry), out)
	}
	return p.filesystem.Mkdir(interrupted, in, entry, out)
}

func (p pretence) Unlink(interrupted <-chan struct{}, header *fuse.InHeader, entry string) fuse.Status {
	if a := p.actOf(header); a != nil {
		return a.take(p.linkOf(header, entry))
	}
	return p.filesystem.Unlink(interrupted, header, entry)
}

func (p pretence) Rmdir(interrupted <-chan struct{}, header *fuse.InHeader, entry string) fuse.Status {
	if a := p.actOf(header); a != nil {
		return a.take(p.linkOf(header, entry))
	}
	return p.filesystem.Rmdir(interrupted, header, entry)
}

func (p pretence) Rename(interrupted <-chan struct{}, in *fuse.RenameIn, oldEntry, newEntry string) fuse.Status {
	a := p.actOf(&in.InHeader)
	switch {
	case a == nil:
		return p.filesystem.Rename(interrupted, in, oldEntry, newEntry)
	case !a.givesName(link{p.tree.get(in.Newdir), newEntry}):
		return fuse.EPERM
	}
	return a.take(p.linkOf(&in.InHeader, oldEntry))
}

func (p pretence) SetAttr(interrupted <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if p.actOf(&in.InHeader) == nil {
		return p.filesystem.SetAttr(interrupted, in, out)
	}
	defer out.SetTimeout(0)
	return p.serve(interrupted, &in.InHeader, func(r *request) error { return r.describe(r.lookAfter(), out) })
}

func (p pretence) Open(interrupted <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if p.actOf(&in.InHeader) == nil || p.plan.cached() {
		return p.filesystem.Open(interrupted, in, out)
	}
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH // and no handle
	return fuse.OK
}
