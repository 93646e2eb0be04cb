//go:build services

package redis

import (
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestService(t *testing.T) {
	testenv.NeedPrograms(t, "redis-server")
	server, err := service.Redis(t.TempDir())
	check(t, err)
	t.Cleanup(server.Kill)
	remotetest.Run(t, remotetest.Service{Address: server.Address, Open: open, Kill: server.Kill})
}
