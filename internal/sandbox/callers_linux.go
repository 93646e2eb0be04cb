package sandbox

import (
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/refusals"
)

// maxFamily is more processes than lie between an agent and its helper.
const maxFamily = 6

// Describe returns what a log of refusals must know of this sandbox.
func (s *Sandbox) Describe() refusals.Run {
	run := refusals.Run{Project: s.config.Host.Settings.Roots().Project, Family: s.family}
	run.Agents, run.Quiet = s.config.Host.Agents()
	return run
}

func (s *Sandbox) family(pid int) (lines [][]string) {
	for name := strconv.Itoa(pid); len(lines) < maxFamily; {
		line, err := fs.ReadFile(s.proc.Load().FS(), name+"/cmdline")
		if err != nil {
			break
		}
		lines = append(lines, strings.Split(string(line), "\x00"))
		status, _ := fs.ReadFile(s.proc.Load().FS(), name+"/status") // then there is no parent
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		name, _, _ = strings.Cut(rest, "\n")
	}
	return lines
}

// Listen listens at an abstract socket's name in the sandbox's network.
func (s *Sandbox) Listen(name string) (net.Listener, error) {
	fd, err := s.box.Socket(unix.AF_UNIX, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: name}); err != nil {
		return nil, err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return nil, err
	}
	return net.FileListener(file)
}
