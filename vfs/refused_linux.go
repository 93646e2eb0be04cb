package vfs

import (
	"encoding/binary"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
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
	const amd64Open, amd64Creat = 2, 85
	call, known := p.blockedIn(tid)
	var flags uint64
	switch isAMD64 := runtime.GOARCH == "amd64"; {
	case !known:
	case call.number == unix.SYS_TRUNCATE || isAMD64 && call.number == amd64Creat:
		return true
	case isAMD64 && call.number == amd64Open:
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
