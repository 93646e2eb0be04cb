package workspace_test

import (
	"context"
	"fmt"
	"log"
	"path"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/workspace"
)

type noScripts struct{}

func (noScripts) Name() string { return "no-scripts" }

func (noScripts) PreVFS(_ context.Context, call policy.VFSContext) ([]policy.Action, error) {
	if call.Write && path.Ext(call.Path) == ".sh" {
		return []policy.Action{policy.Deny{Reason: "scripts are written by people"}}, nil
	}
	return nil, nil
}

// A workspace with a policy and a filesystem of one's own. Without Mounts and OnlyMounts,
// it would be the project around the working directory.
func Example() {
	ws, err := workspace.Open(workspace.Options{
		Policies:   []policy.Policy{noScripts{}},
		Mounts:     []mounts.Mount{{Prefix: "/data", FS: ram.New(1 << 20), Mode: mounts.Write}},
		OnlyMounts: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer ws.Close()

	session, err := ws.NewSession(workspace.SessionOptions{})
	if err != nil {
		log.Println(err)
		return
	}
	fmt.Println(afero.WriteFile(session.FS(), "/data/notes.txt", []byte("hello"), 0o644))
	fmt.Println(afero.WriteFile(session.FS(), "/data/deploy.sh", []byte("hello"), 0o755))
	// Output:
	// <nil>
	// open /data/deploy.sh: policy denied: scripts are written by people
}
