package control

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAsksOverTheSocket(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("XDG_RUNTIME_DIR", filepath.Join(t.TempDir(), strings.Repeat("long", 30)))
	ws := must(assembly.Open(assembly.Options{Dir: t.TempDir(), Name: "a.b"}))
	defer ws.Close()
	socket := must(Serve(must(ws.NewSession(assembly.SessionOptions{}))))
	ask := must(ws.Asks().Enqueue([]policy.Question{{Rule: "r"}}, chain.Subject{
		Changes: func() []policy.Change { return []policy.Change{{Path: "/f", After: []byte("text")}} },
	}))

	c := must(Find(ws.Settings().Dirs))[0]
	if mode := must(os.Stat(c.path)).Mode().Perm(); c.Name != "a.b" || mode != 0o600 {
		t.Errorf("found %q with mode %o", c.Name, mode)
	}
	listed, whole := must(c.Asks(t.Context(), false))[0], must(c.Ask(t.Context(), ask.ID))
	if listed.Changes[0].After != nil || string(whole.Changes[0].After) != "text" {
		t.Errorf("listed %v; fetched %v", listed.Changes, whole.Changes)
	}
	for _, step := range []struct {
		id      string
		outcome approval.Outcome
		status  int
	}{
		{"../x", approval.Allow, http.StatusNotFound}, {ask.ID, "maybe", http.StatusUnprocessableEntity},
		{ask.ID, approval.Outcome(strings.Repeat("x", 1<<17)), http.StatusRequestEntityTooLarge},
		{ask.ID, approval.Deny, 0}, {ask.ID, approval.Allow, http.StatusConflict},
	} {
		_, err := c.Answer(t.Context(), step.id, approval.Answer{Outcome: step.outcome})
		if failure, failed := errors.AsType[*api.Failure](err); failed && failure.Status != step.status || !failed && (err != nil || step.status != 0) {
			t.Errorf("answering %s with %.9s: %v, want status %d", step.id, step.outcome, err, step.status)
		}
	}

	if err := socket.Close(); err != nil || len(must(os.ReadDir(ws.Settings().Dirs.Runtime))) > 0 {
		t.Errorf("the socket is left behind: %v", err)
	}
	if requests, err := c.Asks(t.Context(), false); requests != nil || err != nil {
		t.Errorf("a process that ended after it was found has %v, %v", requests, err)
	}
}

func TestAReplyUnderWayOutlivesTheSocket(t *testing.T) {
	dirs := state.Dirs{Runtime: filepath.Join(t.TempDir(), "run")}
	if err := dirs.MakeRuntime(); err != nil {
		t.Fatal(err)
	}
	taken := make(chan struct{})
	socket := must(serve(filepath.Join(dirs.Runtime, "w.1"+socketSuffix), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(taken)
		<-r.Context().Done()
		time.Sleep(20 * time.Millisecond) // long enough to lose to a Close that does not wait
		fmt.Fprint(w, `{"id":"a"}`)
	})))
	closed := make(chan error)
	go func() {
		<-taken
		closed <- socket.Close()
	}()
	if request, err := must(Find(dirs))[0].Ask(t.Context(), "a"); err != nil || request.ID != "a" {
		t.Errorf("the reply is %+v, %v", request, err)
	}
	if err := <-closed; err != nil {
		t.Error(err)
	}
}

func TestOtherUsersAreTurnedAway(t *testing.T) {
	for uid, served := range map[int]bool{os.Geteuid(): true, os.Geteuid() + 1: false} {
		c := &Client{path: filepath.Join(t.TempDir(), "s")}
		c.http.Transport = &http.Transport{DialContext: c.dial}
		server := http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
		listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: c.path}))
		go func() { _ = server.Serve(ownerOnly{listener, uid}) }()
		if _, err := c.send(t.Context(), http.MethodGet, "/", nil); (err == nil) != served {
			t.Errorf("the owner is %d and we are %d: %v", uid, os.Geteuid(), err)
		}
		server.Close()
	}
}
