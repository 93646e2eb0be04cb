package vfs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

// In the cached mode the kernel puts a write in its pages before it sends it, where readers would see
// what is then refused. But first it asks whether the file has capabilities, and removes them if so. So
// a file whose writes a rule bears on claims to have some, and the removal is where the write is judged.

const capabilitiesAttr = "security.capability"

// foretellsWrite reports whether a request for the size of an extended attribute is such a question.
func (f *filesystem) foretellsWrite(header *fuse.InHeader, attr string) bool {
	if attr != capabilitiesAttr || !f.plan.cached() {
		return false
	}
	n := f.tree.get(header.NodeId)
	if n == nil || !n.guarded.Load() {
		return false
	}
	call, known := f.processes.blockedIn(int(header.Pid))
	return !known || call.writes()
}

func (r *request) admitWrite() error {
	defer occupy(r.node)()
	return r.withFile(0, true, func(file *dispatcher.File) error {
		data, offset := r.foreseenWrite(file)
		return file.AdmitWrite(data, offset)
	})
}

// foreseenWrite returns what the caller is about to write, if that is easy to tell.
func (r *request) foreseenWrite(file *dispatcher.File) (data []byte, offset int64) {
	tid := r.callContext.pid
	call, known := r.processes.blockedIn(tid)
	if !known || call.number != unix.SYS_WRITE && call.number != unix.SYS_PWRITE64 {
		return nil, 0
	}
	info, _ := r.processes.descriptor(tid, int(call.args[0]))
	switch attr, _ := file.Attr(); {
	case info.flags&unix.O_APPEND != 0:
		offset = attr.Size
	case call.number == unix.SYS_PWRITE64:
		offset = int64(call.args[3])
	default:
		offset = int64(info.position)
	}
	return r.processes.memory(tid, call.args[1], min(call.args[2], maxTransfer)), max(offset, 0)
}
