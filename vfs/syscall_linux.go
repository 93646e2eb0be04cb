package vfs

import (
	"encoding/binary"
	"io"
	"io/fs"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A request says little of the system call behind it. Its caller's procfs says more, if we may trace it.
// What is learnt there only ever makes a call more exact: no verdict rests on it.

type systemCall struct {
	number int
	args   [6]uint64
}

// blockedIn returns the call in which a thread waits for our answer.
func (p *processes) blockedIn(tid int) (call systemCall, known bool) {
	const eagerTries = 20
	text := p.read(strconv.Itoa(tid), "syscall")
	for try, start := 0, time.Now(); strings.HasPrefix(text, "running") && time.Since(start) < longPatience; try++ {
		if runtime.Gosched(); try > eagerTries { // it has yet to go to sleep
			time.Sleep(recheckPause)
		}
		text = p.read(strconv.Itoa(tid), "syscall")
	}
	fields := strings.Fields(text)
	if len(fields) <= len(call.args) {
		return call, false
	}
	call.number, _ = strconv.Atoi(fields[0]) // the kernel's own numbers parse
	for i := range call.args {
		call.args[i], _ = strconv.ParseUint(fields[i+1], 0, 64)
	}
	return call, true
}

// memory returns bytes of a thread's memory, or nil.
func (p *processes) memory(tid int, address, size uint64) []byte {
	file, err := p.proc.Open(strconv.Itoa(tid) + "/mem")
	if err != nil {
		return nil
	}
	defer file.Close()
	memory, ok := file.(io.ReaderAt)
	if !ok {
		return nil
	}
	data := make([]byte, size)
	if _, err := memory.ReadAt(data, int64(address)); err != nil {
		return nil
	}
	return data
}

// writeLength returns how many bytes a call writes, or 0 if that is unknown.
func (p *processes) writeLength(tid int, call systemCall) (total uint64) {
	const vectorSize, maxVectors = 16, 1024
	switch call.number {
	case unix.SYS_WRITE, unix.SYS_PWRITE64:
		return call.args[2]
	case unix.SYS_WRITEV, unix.SYS_PWRITEV, unix.SYS_PWRITEV2:
		vectors := p.memory(tid, call.args[1], min(call.args[2], maxVectors)*vectorSize)
		for ; len(vectors) >= vectorSize; vectors = vectors[vectorSize:] {
			total += binary.NativeEndian.Uint64(vectors[vectorSize/2:])
		}
	}
	return total
}

func (c systemCall) reads() bool {
	switch c.number {
	case unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_READV, unix.SYS_PREADV, unix.SYS_PREADV2:
		return true
	}
	return false
}

func (c systemCall) writes() bool {
	switch c.number {
	case unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_WRITEV, unix.SYS_PWRITEV, unix.SYS_PWRITEV2,
		unix.SYS_SENDFILE, unix.SYS_SPLICE, unix.SYS_COPY_FILE_RANGE:
		return true
	}
	return false
}

// A descriptorInfo describes one of a process's open files. Before Linux 5.14, inode is 0.
type descriptorInfo struct{ position, flags, inode uint64 }

func (p *processes) descriptor(pid, fd int) (info descriptorInfo, open bool) {
	text := "\n" + p.read(strconv.Itoa(pid), "fdinfo/"+strconv.Itoa(fd))
	number := func(field string, base int) uint64 {
		value, _ := strconv.ParseUint(statusField(text, field), base, 64) // 0 if the field is missing
		return value
	}
	return descriptorInfo{number("pos", 10), number("flags", 8), number("ino", 10)}, text != "\n"
}

// familyHasOpen reports whether a process, or one just above it, has a file open to write. A shell does while it redirects.
func (p *processes) familyHasOpen(pid int, inode uint64) bool {
	const generations = 3
	for range generations {
		if p.proc == nil || pid <= 1 {
			break
		}
		descriptors, _ := fs.ReadDir(p.proc, strconv.Itoa(pid)+"/fdinfo") // one that is ending has none
		for _, entry := range descriptors {
			fd, _ := strconv.Atoi(entry.Name())
			if info, _ := p.descriptor(pid, fd); info.inode == inode && info.flags&unix.O_ACCMODE != unix.O_RDONLY {
				return true
			}
		}
		pid, _ = strconv.Atoi(statusField(p.read(strconv.Itoa(pid), "status"), "PPid"))
	}
	return false
}
