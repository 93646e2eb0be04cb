package vfs

import (
	"encoding/binary"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The little of <linux/fuse.h> that go-fuse's ProtocolServer leaves to its transport.

const (
	notifyInvalidateInode = 2
	notifyInvalidateEntry = 3
	notifyStore           = 4
	opcodeGetAttr         = 3
	opcodeSetAttr         = 4
	opcodeRead            = 15
	opcodeWrite           = 16
	opcodeGetXattr        = 22
	opcodeFlush           = 25
	opcodeInit            = 26
	threadOffset          = 32
	requestHeaderSize     = 40
	replyHeaderSize       = 16
)

var opcodeNames = [...]string{
	1: "LOOKUP", 2: "FORGET", 3: "GETATTR", 4: "SETATTR", 5: "READLINK", 6: "SYMLINK", 8: "MKNOD", 9: "MKDIR",
	10: "UNLINK", 11: "RMDIR", 12: "RENAME", 13: "LINK", 14: "OPEN", 15: "READ", 16: "WRITE", 17: "STATFS",
	18: "RELEASE", 20: "FSYNC", 21: "SETXATTR", 22: "GETXATTR", 23: "LISTXATTR", 24: "REMOVEXATTR", 25: "FLUSH",
	26: "INIT", 27: "OPENDIR", 28: "READDIR", 29: "RELEASEDIR", 30: "FSYNCDIR",
	31: "GETLK", 32: "SETLK", 33: "SETLKW", 34: "ACCESS", 35: "CREATE",
	36: "INTERRUPT", 39: "IOCTL", 40: "POLL", 42: "BATCH_FORGET", 43: "FALLOCATE", 44: "READDIRPLUS", 45: "RENAME2",
	46: "LSEEK", 47: "COPY_FILE_RANGE", 51: "TMPFILE", 52: "STATX",
}

// note counts a request, and takes from INIT what go-fuse keeps to itself.
func (c *connection) note(request []byte) {
	opcode := binary.NativeEndian.Uint32(request[4:])
	c.byOpcode[opcode%uint32(len(c.byOpcode))].Add(1)
	thread, discounted := int(binary.NativeEndian.Uint32(request[threadOffset:])), c.discounted.Load()
	if thread != 0 && (discounted == nil || !slices.Contains(*discounted, thread)) {
		c.counted.Add(1)
	}
	if opcode == opcodeInit {
		c.kernelMinor.Store(binary.NativeEndian.Uint32(request[requestHeaderSize+4:]))
	}
}

func (c *connection) counts() map[string]uint64 {
	counts := map[string]uint64{}
	for opcode := range c.byOpcode {
		name := strconv.Itoa(opcode)
		if opcode < len(opcodeNames) && opcodeNames[opcode] != "" {
			name = opcodeNames[opcode]
		}
		if n := c.byOpcode[opcode].Load(); n > 0 {
			counts[name] = n
		}
	}
	return counts
}

func (c *connection) refuse(request []byte) {
	_ = c.send(-int32(syscall.EIO), binary.NativeEndian.Uint64(request[8:]), nil, nil) // some requests take no answer
}

// invalidateAttr drops a node's attributes. It takes no lock in the kernel, so it cannot block.
func (c *connection) invalidateAttr(node uint64) error { return c.invalidateFrom(node, -1) }

// invalidateContent drops a node's pages or listing too. It waits for a read or write in progress.
func (c *connection) invalidateContent(node uint64) error { return c.invalidateFrom(node, 0) }

func (c *connection) invalidateFrom(node uint64, offset int64) error {
	body := binary.NativeEndian.AppendUint64(nil, node)
	body = binary.NativeEndian.AppendUint64(body, uint64(offset))
	return c.notify(notifyInvalidateInode, binary.NativeEndian.AppendUint64(body, 0), nil)
}

// growTo raises a file's size, and waits for a read or write of its last page. The kernel takes a size only
// along with bytes to store, but does so before it looks at them. So it is offered one that cannot be read.
func (c *connection) growTo(node, size uint64) error {
	unreadable, err := unreadablePage()
	if err != nil {
		return err
	}
	body := binary.NativeEndian.AppendUint64(nil, node)
	body = binary.NativeEndian.AppendUint64(body, size-1)
	body = binary.NativeEndian.AppendUint32(body, 1)
	return c.notify(notifyStore, binary.NativeEndian.AppendUint32(body, 0), unreadable)
}

var unreadablePage = sync.OnceValues(func() ([]byte, error) {
	return unix.Mmap(-1, 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
})

// invalidateEntry drops what the kernel knows of a name. It waits for the directory's lock.
func (c *connection) invalidateEntry(dir uint64, name string) error {
	body := binary.NativeEndian.AppendUint64(nil, dir)
	body = binary.NativeEndian.AppendUint32(body, uint32(len(name)))
	body = binary.NativeEndian.AppendUint32(body, 0)
	return c.notify(notifyInvalidateEntry, append(append(body, name...), 0), nil)
}

func (c *connection) notify(code int32, body, data []byte) error {
	c.open.RLock()
	defer c.open.RUnlock()
	if c.closed {
		return syscall.ENODEV
	}
	return c.send(code, 0, body, data)
}

func (c *connection) send(code int32, unique uint64, body, data []byte) error {
	message := make([]byte, 0, replyHeaderSize+len(body))
	message = binary.NativeEndian.AppendUint32(message, uint32(replyHeaderSize+len(body)+len(data)))
	message = binary.NativeEndian.AppendUint32(message, uint32(code))
	message = binary.NativeEndian.AppendUint64(message, unique)
	_, err := unix.Writev(c.fd, [][]byte{append(message, body...), data})
	return err
}
