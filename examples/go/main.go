// Command go embeds a workspace: it mounts an afero filesystem, adds a policy and runs some lines.
//
//	go run ./examples/go
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/workspace"
)

// sealedReports lets a report be written once, by whatever command.
type sealedReports struct{}

var _ policy.PreVFSHook = sealedReports{}

func (sealedReports) Name() string { return "sealed-reports" }

func (sealedReports) PreVFS(_ context.Context, call policy.VFSContext) ([]policy.Action, error) {
	// A write goes to a file that is open already, and the open has been judged.
	if !call.Write || call.Call == policy.CallWrite {
		return nil, nil
	}
	for _, name := range []string{call.Path, call.Target} {
		if _, err := call.VFS.Stat(name); err == nil && strings.HasSuffix(name, ".report") {
			return []policy.Action{policy.Deny{Reason: "a report cannot be changed"}}, nil
		}
	}
	return nil, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	files := afero.NewMemMapFs()
	if err := afero.WriteFile(files, "/sales.csv", []byte("north,3\nsouth,4\n"), 0o644); err != nil {
		return err
	}
	ws, err := workspace.Open(workspace.Options{
		OnlyMounts: true,
		Mounts:     []mounts.Mount{{Prefix: "/data", FS: files, Mode: mounts.Write}},
		Policies:   []policy.Policy{sealedReports{}},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ws.Close()) }()
	session, err := ws.NewSession(workspace.SessionOptions{})
	if err != nil {
		return err
	}
	for _, line := range []string{
		`cd /data; awk -F, '{ n += $2 } END { print n }' sales.csv > total.report`,
		"echo 70 > total.report",
		"cat total.report",
	} {
		result, err := session.Run(ctx, line)
		if err != nil {
			return err
		}
		fmt.Printf("$ %s\n%s", line, result.Stdout)
		if result.Refusal != nil {
			fmt.Println(result.Refusal)
		}
	}
	return nil
}
