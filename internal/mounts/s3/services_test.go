//go:build services

package s3

import (
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestService(t *testing.T) {
	testenv.NeedPrograms(t, "weed")
	server, err := service.S3(t.TempDir())
	check(t, err)
	t.Cleanup(server.Kill)

	t.Run("WrongKey", func(t *testing.T) {
		opts := options(t, server.Address)
		opts.SecretAccessKey = "a-wrong-secret"
		remotetest.Fails(t, remotetest.List(Open(opts)), syscall.EACCES, "check the credentials", opts.SecretAccessKey)
	})
	t.Run("AnUploadInPartsIsConditional", func(t *testing.T) {
		a, err := Open(options(t, server.Address))
		check(t, err)
		b, err := Open(options(t, server.Address))
		check(t, err)
		for range 2 { // on a name that is free, then on one that is taken
			f, err := a.Create("/contested")
			check(t, err)
			_, err = f.WriteString(strings.Repeat("x", minPartSize+1))
			check(t, err)
			check(t, afero.WriteFile(b, "/contested", []byte(t.TempDir()), 0o644))
			remotetest.Fails(t, f.Close(), syscall.ESTALE, "somebody else")
		}
	})
	remotetest.Run(t, remotetest.Service{Address: server.Address, Open: open, Kill: server.Kill, Skip: skip})
}
