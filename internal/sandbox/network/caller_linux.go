package network

import (
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
)

// Process returns the process that holds the other end, or 0. The gate asks only about a connection
// that it refuses, since finding out takes a millisecond.
func (c *inboundConn) Process() (pid int, program string) {
	return holderOf(c.Proc(), "tcp", c.RemoteAddr())
}

// holderOf finds the process whose socket has an address. It cannot see into one that has made itself undumpable.
func holderOf(proc fs.FS, protocol string, address net.Addr) (pid int, program string) {
	socket := "socket:[" + inodeOf(proc, protocol, address) + "]"
	entries, _ := fs.ReadDir(proc, ".") // then nobody is found
	for _, entry := range slices.Backward(entries) {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		descriptors, _ := fs.ReadDir(proc, entry.Name()+"/fd")
		for _, fd := range descriptors {
			if target, _ := fs.ReadLink(proc, entry.Name()+"/fd/"+fd.Name()); target == socket {
				name, _ := fs.ReadFile(proc, entry.Name()+"/comm")
				return pid, strings.TrimSuffix(string(name), "\n")
			}
		}
	}
	return 0, ""
}

func inodeOf(proc fs.FS, protocol string, address net.Addr) string {
	_, port, _ := net.SplitHostPort(address.String()) // it is a socket's own
	number, _ := strconv.Atoi(port)
	suffix := fmt.Sprintf(":%04X", number)
	const local, inode = 1, 9
	for _, table := range []string{protocol, protocol + "6"} {
		text, _ := fs.ReadFile(proc, "1/net/"+table)
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) > inode && strings.HasSuffix(words[local], suffix) && words[inode] != "0" {
				return words[inode]
			}
		}
	}
	return ""
}

// scopeOf is the bridge's scope with the process that sent a query.
func (b *Bridge) scopeOf(from net.Addr) policy.Scope {
	scope := b.Scope
	scope.Caller.PID, scope.Caller.Program = holderOf(b.Proc(), "udp", from)
	return scope
}
