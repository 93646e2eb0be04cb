package ssh

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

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
	config := &ssh.ClientConfig{User: s.opts.User}
	if err := s.requireKnownKey(config); err != nil {
		return nil, err
	}
	signers, err := s.identity()
	if err != nil {
		return nil, err
	}
	dial := remote.Dialer(remote.Timeout(s.opts.RemoteOptions))
	if s.opts.AgentSocket != "" {
		// An agent that is gone leaves the other ways to try.
		if socket, err := dial(context.Background(), "unix", s.opts.AgentSocket); err == nil {
			defer socket.Close()
			held, _ := agent.NewClient(socket).Signers()
			signers = append(signers, held...)
		}
	}
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signers...)}
	if s.opts.Password != "" {
		config.Auth = append(config.Auth, ssh.Password(s.opts.Password))
	}

	socket, err := dial(context.Background(), "tcp", s.address)
	if err != nil {
		return nil, remote.Unreachable(s.label, err)
	}
	conn, channels, requests, err := ssh.NewClientConn(socket, s.address, config)
	switch {
	case err == nil:
		return ssh.NewClient(conn, channels, requests), nil
	case strings.Contains(err.Error(), "unable to authenticate"): // the library has no type for it
		return nil, remote.Failf(syscall.EACCES, "%s refused to sign us in: check the user, and the key, agent or password", s.label)
	}
	return nil, remote.Unreachable(s.label, err)
}

func (s *store) identity() ([]ssh.Signer, error) {
	if s.opts.IdentityFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(s.opts.IdentityFile)
	if err != nil {
		return nil, remote.Failf(syscall.EACCES, "%s: %v: check the mount's identity_file", s.label, err)
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(s.opts.Passphrase))
	}
	if err != nil {
		return nil, remote.Failf(syscall.EACCES, "%s: cannot use the key in %s: check the file and its passphrase", s.label, s.opts.IdentityFile)
	}
	return []ssh.Signer{signer}, nil
}

func (s *store) requireKnownKey(config *ssh.ClientConfig) error {
	check, err := knownhosts.New(s.opts.KnownHosts)
	if err != nil {
		return remote.Failf(syscall.EACCES, "%s: cannot check the host's key: %v: connect once with ssh, or set known_hosts", s.label, err)
	}
	config.HostKeyAlgorithms = knownAlgorithms(check, s.address)
	config.HostKeyCallback = func(host string, address net.Addr, key ssh.PublicKey) error {
		err := check(host, address, key)
		if err == nil {
			return nil
		}
		problem := "does not match"
		if mismatch, ok := errors.AsType[*knownhosts.KeyError](err); ok && len(mismatch.Want) == 0 {
			problem = "is not in"
		}
		return remote.Failf(syscall.EACCES, "%s: the host's key %s %s %s: verify the key, then record it there",
			s.label, ssh.FingerprintSHA256(key), problem, s.opts.KnownHosts)
	}
	return nil
}

// knownAlgorithms puts first the kinds of key that are on record for a host, since it may have
// others. The record is read from the complaint about a key that no host has.
func knownAlgorithms(check ssh.HostKeyCallback, address string) []string {
	nobody, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil
	}
	var algorithms []string
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](check(address, &net.TCPAddr{}, nobody)); ok {
		for _, known := range mismatch.Want {
			if kind := known.Key.Type(); kind == ssh.KeyAlgoRSA {
				algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
			} else {
				algorithms = append(algorithms, kind)
			}
		}
	}
	return append(algorithms, ssh.SupportedAlgorithms().HostKeys...)
}

func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.current != nil {
		s.current.end()
	}
	return nil
}
