package workspace_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/workspace"
)

type noKeys struct{}

var _ policy.PostVFSHook = noKeys{} // a mistyped method then fails to compile

func (noKeys) Name() string                    { return "no-keys" }
func (noKeys) TakesCall(call policy.Call) bool { return call == policy.CallRead }

func (noKeys) PostVFS(_ context.Context, in policy.VFSResultContext) ([]policy.Action, error) {
	if bytes.Contains(in.Data, []byte("PRIVATE KEY")) {
		return []policy.Action{policy.Deny{Reason: "it holds a private key"}}, nil
	}
	return nil, nil
}

// A workspace with a policy and a filesystem of one's own. Without Mounts and OnlyMounts,
// it would be the project around the working directory.
func Example() {
	ws, err := workspace.Open(workspace.Options{
		Policies:   []policy.Policy{noKeys{}},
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
	for _, content := range []string{"hello", "-----BEGIN PRIVATE KEY-----"} {
		if err := afero.WriteFile(session.FS(), "/data/file", []byte(content), 0o644); err != nil {
			log.Println(err)
		}
		data, err := afero.ReadFile(session.FS(), "/data/file")
		fmt.Printf("%q %v\n", data, err)
	}
	// Output:
	// "hello" <nil>
	// "" read /data/file: policy denied: it holds a private key
}
