// Package service runs real servers on loopback, for tests and benchmarks.
package service

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

const startLimit = 2 * time.Minute

// A Server is a process that listens at Address.
type Server struct {
	Address string
	cmd     *exec.Cmd
	ended   chan struct{}
}

// Kill ends the server at once, and waits for that.
func (s *Server) Kill() {
	_ = s.cmd.Process.Kill() // it may have ended already
	<-s.ended
}

// start runs a program in dir, and waits until ready stops failing.
func start(dir, port string, ready func(address string) error, argv ...string) (*Server, error) {
	log, err := os.Create(filepath.Join(dir, "server.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s := &Server{Address: "127.0.0.1:" + port, cmd: exec.Command(argv[0], argv[1:]...), ended: make(chan struct{})}
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = dir, log, log
	s.cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(s.ended)
		_ = s.cmd.Wait() // its log says more
	}()
	for deadline := time.After(startLimit); ; {
		if err = ready(s.Address); err == nil {
			return s, nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-s.ended:
		case <-deadline:
		}
		s.Kill()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not start: %w\n%s", argv[0], err, output[max(0, len(output)-2000):])
	}
}

func accepts(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// Redis starts redis-server, with nothing saved to disk.
func Redis(dir string) (*Server, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	return start(dir, ports[0], accepts, "redis-server", "--bind", "127.0.0.1", "--port", ports[0], "--save", "")
}

// SSHD is where OpenSSH's server is installed. It must be run by its absolute path.
const SSHD = "/usr/sbin/sshd"

// SSH starts sshd for SFTP alone, with the host's private key and the users' public keys in those files.
func SSH(dir, hostKey, authorizedKeys string, options ...string) (*Server, error) {
	ports, err := freePorts(1)
	if os.Geteuid() == 0 { // then it insists on the directory that its system service would make
		err = errors.Join(err, os.MkdirAll("/run/sshd", 0o755))
	}
	if err != nil {
		return nil, err
	}
	argv := []string{SSHD, "-D", "-e", "-f", os.DevNull, "-h", hostKey}
	for _, option := range append(options,
		"ListenAddress=127.0.0.1:"+ports[0], "AuthorizedKeysFile="+authorizedKeys, "StrictModes=no", "PidFile=none",
		"PasswordAuthentication=no", "KbdInteractiveAuthentication=no", "DisableForwarding=yes",
		"Subsystem=sftp internal-sftp", "ForceCommand=internal-sftp",
	) {
		argv = append(argv, "-o", option)
	}
	return start(dir, ports[0], accepts, argv...)
}
