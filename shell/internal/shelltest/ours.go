package shelltest

import (
	"context"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

// Run checks every table in testdata against our shell, with all the built-in commands and
// the real dispatcher. The worker runs in this process.
func Run(t *testing.T) {
	worker.RunInProcess()
	sh, err := shell.New(shell.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { sh.Close() })
	ours := func(ctx context.Context, base, line string) (result, error) { return runOnOurs(ctx, sh, base, line) }
	eachTable(t, func(t *testing.T, name string, tab *table) {
		if *update {
			t.Skip("the results are being recorded")
		}
		eachRow(t, tab, func(t *testing.T, r *row) { r.check(t, name, r.run(t, ours)) })
	})
}

func runOnOurs(ctx context.Context, sh *shell.Shell, base, line string) (result, error) {
	files, err := disk.Open(base)
	if err != nil {
		return result{}, err
	}
	defer files.Close()
	tree, err := mounttable.New(mounts.Mount{Prefix: root, FS: files, Mode: mounts.Exec})
	if err != nil {
		return result{}, err
	}
	opts := shell.SessionOptions{View: dispatcher.New(tree, nil).View(dispatcher.Session{}), Dir: root + "/row"}
	for _, pair := range environment(root) {
		name, value, _ := strings.Cut(pair, "=")
		opts.Vars = append(opts.Vars, shell.Var{Name: name, Value: value, Export: true})
	}
	session, err := sh.NewSession(opts)
	if err != nil {
		return result{}, err
	}
	if posix.Umask() != 0o022 { // another test read it before eachTable set it
		if _, err := session.Run(ctx, shell.Line{Text: "umask 022"}); err != nil {
			return result{}, err
		}
	}
	got, err := session.Run(ctx, shell.Line{Text: line, Args: []string{"bash"}, Runtime: shell.Workspace, Final: true})
	return result{string(got.Stdout), string(got.Stderr), got.ExitCode}, err
}
