package control

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/shell"
)

// A Query asks a live workspace what its session would meet. One field is set, but for Write, Dir and Runtime.
type Query struct {
	Path, Host, Line    string
	Method              string
	Write, Check, Lanes bool
	Dir, Runtime        string
}

// liveRoutes are for the commands on this machine, and are no part of the HTTP API.
func liveRoutes(session *assembly.Session, rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, route, _ := strings.Cut(r.URL.Path, "/live/"); {
		case r.Method != http.MethodPost:
			rest.ServeHTTP(w, r)
		case route == "reload":
			unapplied, err := session.Workspace().Reload()
			answer(w, unapplied, err)
		case route == "presence":
			session.Workspace().Asks().Present()
			answer(w, true, nil)
		case route == "query":
			serveQuery(w, r, session)
		case route == "exec":
			serveVisit(w, session)
		default:
			rest.ServeHTTP(w, r)
		}
	})
}

func serveQuery(w http.ResponseWriter, r *http.Request, session *assembly.Session) {
	var q Query
	switch err := json.NewDecoder(r.Body).Decode(&q); {
	case err != nil:
		answer(w, "", err)
	case q.Lanes:
		answer(w, session.Lanes(), nil)
	case q.Check:
		report, err := session.Check()
		answer(w, report, err)
	case q.Host != "":
		verdict, err := session.ExplainNet(q.Method, q.Host)
		answer(w, verdict, err)
	case q.Path != "":
		verdict, err := session.ExplainPath(q.Dir, q.Path, q.Write)
		answer(w, verdict, err)
	default:
		verdict, err := session.ExplainLine(r.Context(), shell.Line{Text: q.Line, Dir: q.Dir, Runtime: q.Runtime})
		answer(w, verdict, err)
	}
}

func answer[T any](w http.ResponseWriter, value T, err error) {
	if err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		_ = json.NewEncoder(w).Encode(api.Failure{Detail: err.Error()}) // a client that has left needs no answer
		return
	}
	_ = json.NewEncoder(w).Encode(value)
}

// A Live is a process that an agent works through.
type Live struct {
	*Client
	state.Instance
}

func (l Live) String() string {
	return fmt.Sprintf("%s (%s, pid %d)", l.Instance.Name, l.Command, l.PID)
}

// FindLive returns those of a workspace, or else of its project, newest first. A broken file does not stand in the way.
func FindLive(id assembly.Identity) ([]Live, error) {
	instances, dirs, err := id.Running()
	if err != nil {
		return nil, err
	}
	clients, err := Find(dirs)
	var all []Live
	for _, i := range slices.Backward(instances) {
		if c := clientOf(clients, i); c != nil {
			all = append(all, Live{c, i})
		}
	}
	return all, err
}

// Reload is [assembly.Workspace.Reload].
func (c *Client) Reload(ctx context.Context) (unapplied []string, err error) {
	return Call[[]string, struct{}](ctx, c, http.MethodPost, "/live/reload", nil)
}

// Ask puts a query to a live workspace.
func Ask[Verdict any](ctx context.Context, c *Client, q Query) (Verdict, error) {
	return Call[Verdict](ctx, c, http.MethodPost, "/live/query", &q)
}

// AddLanes asks each of the processes that can run real programs for its lanes.
func AddLanes(ctx context.Context, instances []state.Instance) {
	const patience = 3 * time.Second // it may be suspended
	dirs, _ := state.Find()          // then there are no instances
	clients, _ := Find(dirs)
	var asking sync.WaitGroup
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i := range instances {
		if c := clientOf(clients, instances[i]); c != nil && instances[i].Mountpoint == "" {
			asking.Go(func() { instances[i].Lanes, _ = Ask[[]state.Lane](ctx, c, Query{Lanes: true}) })
		}
	}
	asking.Wait()
}

func clientOf(clients []*Client, i state.Instance) *Client {
	for _, c := range clients {
		if filepath.Base(c.path) == socketName(i.Name, i.PID) {
			return c
		}
	}
	return nil
}
