package ssh

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func put(t *testing.T, name, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func (k key) line() string { return string(ssh.MarshalAuthorizedKey(k.PublicKey())) }

// certify has ssh-keygen write the certificate beside the key.
func (k key) certify(t *testing.T, authority key, options ...string) {
	put(t, k.file+".pub", k.line())
	args := append(append([]string{"-s", authority.file, "-I", "test"}, options...), k.file+".pub")
	if out, err := exec.Command("ssh-keygen", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestCertificatesAndConfigWithOpenSSH(t *testing.T) {
	testenv.NeedPrograms(t, service.SSHD, "ssh", "ssh-keygen")
	s, authority, stranger, me := newSite(t), newKey(t), newKey(t), must(user.Current()).Username
	s.host.certify(t, authority, "-h", "-n", "127.0.0.1,fleet")
	s.user.certify(t, authority, "-n", me)
	server, err := service.SSH(t.TempDir(), s.host.file, tempFile(t, []byte("cert-authority "+authority.line())), "HostCertificate="+s.host.file+"-cert.pub")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	_, port, _ := net.SplitHostPort(server.Address)
	vouching := func(k key, host string) string { return "@cert-authority " + host + " " + k.line() }
	recorded := knownhosts.Normalize(server.Address)

	keyring := agent.NewKeyring()
	socket := must(net.Listen("unix", filepath.Join(must(os.MkdirTemp("", "")), "agent")))
	defer os.RemoveAll(filepath.Dir(socket.Addr().String()))
	defer socket.Close()
	if err := keyring.Add(agent.AddedKey{PrivateKey: s.user.private}); err != nil {
		t.Fatal(err)
	}
	go acceptAll(socket, func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) })

	home := t.TempDir()
	put(t, home+"/.ssh/known_hosts", vouching(authority, recorded)+vouching(authority, "fleet")+vouching(authority, "impostor"))
	put(t, home+"/.ssh/key_"+me, string(must(os.ReadFile(s.user.file))))
	put(t, home+"/.ssh/more", fmt.Sprintf("Host *\r\n HostName 127.0.0.1\r\n Port %s\r\n CertificateFile %s-cert.pub\r\n", port, s.user.file))
	put(t, home+"/.ssh/config", fmt.Sprintf(`Host plain alias impostor
  IdentityFile ~/.ssh/key_%%r
Host alias
  HostKeyAlias fleet
Host impostor
  HostKeyAlias impostor
Match originalhost agent
  IdentityAgent %s
Host jump
  ProxyJump 127.0.0.1
Host *
  IdentityFile ~/.ssh/missing
  Include %s/.ssh/more
`, socket.Addr(), home))
	configured := func(host string) func(*Options) {
		return func(o *Options) {
			*o = Options{RemoteOptions: o.RemoteOptions, Root: o.Root, Host: host, Home: home, Config: home + "/.ssh/config"}
		}
	}
	trusting := func(record string) func(*Options) {
		return func(o *Options) { o.KnownHosts = tempFile(t, []byte(record)) }
	}

	for name, c := range map[string]struct {
		change  func(*Options)
		errno   syscall.Errno
		refusal string
	}{
		"the host's own key":        {change: func(*Options) {}},
		"the host's authority":      {change: trusting(vouching(authority, recorded))},
		"its key, another's word":   {change: trusting(vouching(stranger, recorded) + recorded + " " + s.host.line())},
		"another authority":         {trusting(vouching(stranger, recorded)), syscall.EACCES, "certificate that is not good"},
		"a revoked key":             {trusting(vouching(authority, recorded) + "@revoked * " + s.host.line()), syscall.EACCES, "the host's key"},
		"a key without certificate": {func(o *Options) { o.IdentityFile = home + "/.ssh/key_" + me }, syscall.EACCES, "refused to sign us in"},
		"config":                    {change: configured("plain")},
		"config with an alias":      {change: configured("alias")},
		"config with an agent":      {change: configured("agent")},
		"a name not certified":      {configured("impostor"), syscall.EACCES, "principal"},
		"a jump":                    {configured("jump"), syscall.EIO, "ProxyJump"},
		"our user wins":             {func(o *Options) { configured("agent")(o); o.User = "no-such-user" }, syscall.EACCES, "refused to sign us in"},
		"a broken config":           {func(o *Options) { o.Config = tempFile(t, []byte("Prot 22\n")) }, syscall.EIO, "line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := s.options(t, server.Address)
			c.change(&opts)
			if err := remotetest.List(Open(opts)); c.refusal != "" {
				remotetest.Fails(t, err, c.errno, c.refusal)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}
