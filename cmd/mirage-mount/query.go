package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
)

// consult has the live workspace answer a query, unless there is none or the flags describe another. Then a
// workspace is opened for the purpose.
func consult[Verdict any](c *cli.Context, q control.Query, here func(*assembly.Session) (Verdict, error)) (v Verdict, err error) {
	if live, ok := liveWorkspace(c); ok {
		if v, err = control.Ask[Verdict](c.Context, live.Client, q); !errors.Is(err, control.ErrEnded) {
			warn("answered by the live workspace %s", live)
			return v, err
		}
	}
	err = withSession(lookingOptions(c), func(_ *assembly.Workspace, session *assembly.Session) (err error) {
		v, err = here(session)
		return err
	})
	return v, err
}

func liveWorkspace(c *cli.Context) (control.Live, bool) {
	describes := func(flag string) bool { return !slices.Contains([]string{"C", "name", "json", "runtime"}, flag) }
	if slices.ContainsFunc(c.LocalFlagNames(), describes) {
		return control.Live{}, false
	}
	all, _ := control.FindLive(identity(c)) // opening a workspace meets it too
	if len(all) == 0 {
		return control.Live{}, false
	}
	return all[0], true
}

// workDir is what a live workspace must know of the command's working directory.
func workDir(c *cli.Context) string {
	dir, _ := symlink.Real(cmp.Or(c.String("C"), ".")) // it is as far as it resolves
	return dir
}
