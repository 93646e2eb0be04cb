package ssh

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/pkg/sftp"
	"github.com/spf13/afero"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tempFile(t *testing.T, content []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

type key struct {
	ssh.Signer
	private ed25519.PrivateKey
	file    string
}

func newKey(t *testing.T) key {
	private := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	return key{must(ssh.NewSignerFromKey(private)), private, tempFile(t, pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))}
}

// A site is a server's keys and directory.
type site struct {
	host, user key
	root       string
}

func newSite(t *testing.T) site { return site{newKey(t), newKey(t), t.TempDir()} }

func knownHosts(t *testing.T, address string, host key) string {
	return tempFile(t, []byte(knownhosts.Line([]string{address}, host.PublicKey())))
}

func (s site) options(t *testing.T, address string) Options {
	host, port, _ := net.SplitHostPort(address)
	return Options{
		RemoteOptions: backend.RemoteOptions{SpoolDir: t.TempDir()}, Host: host, Port: must(strconv.Atoi(port)), Root: s.root,
		User: must(user.Current()).Username, IdentityFile: s.user.file, KnownHosts: knownHosts(t, address, s.host),
	}
}

func (s site) open(t *testing.T, address, store string, shared backend.RemoteOptions) (afero.Fs, error) {
	opts := s.options(t, address)
	opts.RemoteOptions, opts.Root = shared, filepath.Join(s.root, store)
	if err := os.MkdirAll(opts.Root, 0o755); err != nil {
		return nil, err
	}
	return Open(opts)
}

// serve starts a server that takes the user's key or the password. Beside the host's key it has one
// of a kind that clients prefer.
func (s site) serve(t *testing.T, password string) (address string) {
	allow := func(ok bool) (*ssh.Permissions, error) {
		if !ok {
			return nil, errors.New("refused")
		}
		return nil, nil
	}
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(_ ssh.ConnMetadata, k ssh.PublicKey) (*ssh.Permissions, error) {
			return allow(bytes.Equal(k.Marshal(), s.user.PublicKey().Marshal()))
		},
		PasswordCallback: func(_ ssh.ConnMetadata, p []byte) (*ssh.Permissions, error) { return allow(string(p) == password) },
	}
	config.AddHostKey(s.host)
	config.AddHostKey(must(ssh.NewSignerFromKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))))
	listener := remotetest.Listen(t)
	go acceptAll(listener, func(conn net.Conn) { serveSFTP(conn, config) })
	return listener.Addr().String()
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go serve(conn)
	}
}

func serveSFTP(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		if request := <-requests; request != nil && request.Reply(true, nil) == nil {
			_ = must(sftp.NewServer(channel)).Serve()
		}
	}
}

func TestInProcess(t *testing.T) {
	s := newSite(t)
	remotetest.Run(t, remotetest.Service{
		Address: s.serve(t, rand.Text()), Open: s.open, WeakVersions: true, Racy: "this server's plain rename replaces",
		Skip: map[string]string{"RenameOntoDirectory": "this server renames with os.Rename, which replaces no directory"},
	})
}

func TestSigningIn(t *testing.T) {
	s, stranger := newSite(t), newKey(t)
	password := rand.Text()
	address := s.serve(t, password)
	locked := tempFile(t, pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(s.user.private, "", []byte(password)))))
	keyring := agent.NewKeyring()
	if err := keyring.Add(agent.AddedKey{PrivateKey: s.user.private}); err != nil {
		t.Fatal(err)
	}
	socket := must(net.Listen("unix", filepath.Join(t.TempDir(), "agent")))
	defer socket.Close()
	go acceptAll(socket, func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) })

	for name, c := range map[string]struct {
		change  func(*Options)
		refusal string
	}{
		"password":         {func(o *Options) { o.IdentityFile, o.Password = "", password }, ""},
		"agent":            {func(o *Options) { o.IdentityFile, o.AgentSocket = stranger.file, socket.Addr().String() }, ""},
		"passphrase":       {func(o *Options) { o.IdentityFile, o.Passphrase = locked, password }, ""},
		"no passphrase":    {func(o *Options) { o.IdentityFile = locked }, "passphrase"},
		"wrong password":   {func(o *Options) { o.IdentityFile, o.Password = stranger.file, "hunter2" }, "refused to sign us in"},
		"missing key":      {func(o *Options) { o.IdentityFile += ".missing" }, "identity_file"},
		"changed host key": {func(o *Options) { o.KnownHosts = knownHosts(t, address, stranger) }, "does not match"},
		"unknown host":     {func(o *Options) { o.KnownHosts = tempFile(t, nil) }, "is not in"},
		"no known hosts":   {func(o *Options) { o.KnownHosts += ".missing" }, "cannot check the host's key"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := s.options(t, address)
			c.change(&opts)
			if err := remotetest.List(Open(opts)); c.refusal != "" {
				remotetest.Fails(t, err, syscall.EACCES, c.refusal, "hunter2")
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestWhatIsAlreadyOnTheServer(t *testing.T) {
	s := newSite(t)
	opts := s.options(t, s.serve(t, rand.Text()))
	if err := errors.Join(os.Symlink("..", s.root+"/link"), os.WriteFile(s.root+"/"+uploadPrefix+"X", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	fsys := must(Open(opts))
	_, err := fsys.Open("/" + uploadPrefix + "X")
	remotetest.Fails(t, err, syscall.EACCES, "")
	_, err = fsys.Stat("/link/anything")
	remotetest.Fails(t, err, syscall.ELOOP, "")
	if target, err := fsys.(afero.LinkReader).ReadlinkIfPossible("/link"); target != ".." {
		t.Errorf("the link leads to %q, %v", target, err)
	}
	if infos := must(afero.ReadDir(fsys, "/")); len(infos) != 1 {
		t.Errorf("the listing has %d entries, want the link alone", len(infos))
	}
	opts.Root += "/missing"
	remotetest.Fails(t, remotetest.List(Open(opts)), syscall.EIO, "check the mount's root")
}

func TestTheLockOfADeadWriterIsTakenOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	name := filepath.Join(s.root, "file")
	if err := errors.Join(os.WriteFile(name, []byte("old"), 0o644), os.Mkdir(lockName(name), 0o755)); err != nil {
		t.Fatal(err)
	}
	fsys := must(Open(s.options(t, s.serve(t, rand.Text()))))
	defer fsys.(io.Closer).Close()
	if err := afero.WriteFile(fsys, "/file", []byte("newer"), 0o644); err != nil {
		t.Fatal(err)
	}
	if content, left := must(os.ReadFile(name)), must(os.ReadDir(s.root)); string(content) != "newer" || len(left) != 1 {
		t.Errorf("the file holds %q, and the directory %v", content, left)
	}
}
