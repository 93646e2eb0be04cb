//go:build services

package ssh

import (
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestService(t *testing.T) {
	testenv.NeedPrograms(t, service.SSHD)
	s := newSite(t)
	server, err := service.SSH(t.TempDir(), s.host.file, tempFile(t, ssh.MarshalAuthorizedKey(s.user.PublicKey())))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	remotetest.Run(t, remotetest.Service{Address: server.Address, Open: s.open, Kill: server.Kill, WeakVersions: true})
}
