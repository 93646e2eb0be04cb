package api

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A swapper is consulted after the guard, and then puts a link in the place of a directory.
type swapper struct{ dir, target string }

func (swapper) Name() string { return "swapper" }

func (s swapper) PreWorkspace(context.Context, policy.WorkspaceContext) ([]policy.Action, error) {
	return nil, errors.Join(os.Remove(s.dir), os.Symlink(s.target, s.dir))
}

func TestALinkSwappedInAfterTheGuardLeavesNothingOutside(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	root, err := filepath.EvalSymlinks(t.TempDir())
	swap := swapper{dir: root + "/d", target: t.TempDir()}
	s, newErr := New(Options{Token: "token", Limits: DefaultLimits(), Guard: admission.Guard{Roots: []string{root}}, Policies: []policy.Policy{swap}})
	if err := errors.Join(err, newErr, os.Mkdir(swap.dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	reply := send(s, "POST /workspaces", `{"config": {"mounts": {"/": {"vfs": "disk", "config": {"root": "`+swap.dir+`/new"}}}}}`)
	_, notSwapped := os.Readlink(swap.dir)
	if left, err := os.ReadDir(swap.target); reply.Code != http.StatusForbidden || len(left) > 0 || err != nil || notSwapped != nil {
		t.Errorf("the reply is %d %s, and outside there is %v (%v, %v)", reply.Code, reply.Body, left, err, notSwapped)
	}
}
