package ssh

import (
	"context"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// A session is one connection. It ends by itself after a timeout's silence, idle or not.
type session struct {
	*sftp.Client
	conn  *ssh.Client
	ended chan struct{}
}

func (c *session) end() {
	c.conn.Close()
	<-c.ended
}

func (c *session) isLive() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// session returns the connection, and whether it was there before. Callers that arrive during an
// attempt to connect share its outcome.
func (s *store) session() (c *session, reused bool, err error) {
	arrived := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, false, syscall.EBADF
	case s.current != nil && s.current.isLive():
		return s.current, true, nil
	case s.refusal == nil || arrived.After(s.attempted):
		s.current, s.refusal = s.connect()
		s.attempted = time.Now()
	}
	return s.current, false, s.refusal
}

func (s *store) connect() (*session, error) {
	conn, err := s.signIn()
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(conn, sftp.UseConcurrentWrites(true))
	if err != nil {
		conn.Close()
		return nil, remote.Unreachable(s.label, err)
	}
	c := &session{Client: client, conn: conn, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		_ = client.Wait() // the calls that it ends report the error
		conn.Close()
	}()
	root, err := client.Stat(s.opts.Root)
	if err != nil || !root.IsDir() {
		c.end()
		return nil, remote.Failf(syscall.EIO, "%s: cannot use %q as a directory: check the mount's root", s.label, s.opts.Root)
	}
	return c, nil
}

func (s *store) signIn() (*ssh.Client, error) {
	t, err := s.target()
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{User: t.user}
	if err := s.requireKnownKey(config, t); err != nil {
		return nil, err
	}
	dial := remote.Dialer(remote.Timeout(s.opts.RemoteOptions))
	var held []ssh.Signer
	if t.agent != "" {
		// An agent that is gone leaves the other ways to try.
		if socket, err := dial(context.Background(), "unix", t.agent); err == nil {
			defer socket.Close()
			held, _ = agent.NewClient(socket).Signers()
		}
	}
	signers, err := s.signers(t, held)
	if err != nil {
		return nil, err
	}
	if len(signers) == 0 && s.opts.Password == "" {
		return nil, remote.Failf(syscall.EACCES, "%s: there is no way to sign in: give an identity file or a password, or start ssh-agent", s.label)
	}
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signers...)}
	if s.opts.Password != "" {
		config.Auth = append(config.Auth, ssh.Password(s.opts.Password))
	}

	socket, err := dial(context.Background(), "tcp", t.address)
	if err != nil {
		return nil, remote.Unreachable(s.label, err)
	}
	conn, channels, requests, err := ssh.NewClientConn(socket, t.address, config)
	switch {
	case err == nil:
		return ssh.NewClient(conn, channels, requests), nil
	case strings.Contains(err.Error(), "unable to authenticate"): // the library has no type for it
		return nil, remote.Failf(syscall.EACCES, "%s refused to sign us in: check the user, and the key, agent or password", s.label)
	}
	return nil, remote.Unreachable(s.label, err)
}

func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.current != nil {
		s.current.end()
	}
	return nil
}
