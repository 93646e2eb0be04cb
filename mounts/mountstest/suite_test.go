package mountstest_test

import (
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
)

// The suite must hold for a backend that we did not write, with the host as the oracle.
func TestAferoBasePathFs(t *testing.T) {
	mountstest.Run(t, func(t *testing.T) afero.Fs {
		return mountstest.Fill(t, afero.NewBasePathFs(afero.NewOsFs(), t.TempDir()))
	}, map[string]string{
		"ModesAsGiven":        "OsFs applies the process's umask",
		"RenameOntoDirectory": "os.Rename refuses any directory as the new name",
		"RootStays":           "the root is an ordinary directory of the host",
		"SymlinkTargetIsText": "BasePathFs rewrites targets as host paths",
	})
}
