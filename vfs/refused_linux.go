package vfs

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/oldcall"
)

// noteRefusedOpen puts on record what the kernel is about to refuse by itself, for lack of write bits. It
// sends no open, but asks for the file's attributes once more before it gives up.
func (r *request) noteRefusedOpen() {
	if !r.plan.cached() || !r.node.guarded.Load() {
		return
	}
	if !r.processes.opensToWrite(r.callContext.pid) {
		return
	}
	_ = r.at(r.node, "", func(name string) error { // the refusal is the point
		if e, err := r.view.Lookup(name); err != nil || !e.ReadOnly {
			return err
		}
		file, err := r.view.OpenHandle(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

func (p *processes) opensToWrite(tid int) bool {
	call, known := p.blockedIn(tid)
	var flags uint64
	switch {
	case !known:
	case call.number == unix.SYS_TRUNCATE || call.number == oldcall.Creat:
		return true
	case call.number == oldcall.Open:
		flags = call.args[1]
	case call.number == unix.SYS_OPENAT:
		flags = call.args[2]
	case call.number == unix.SYS_OPENAT2:
		if how := p.memory(tid, call.args[2], 8); how != nil {
			flags = binary.NativeEndian.Uint64(how)
		}
	}
	return flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0
}
