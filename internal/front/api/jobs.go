package api

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/shell"
)

// Past either bound, the oldest jobs that have ended are forgotten.
const (
	maxJobs     = 1024
	maxJobBytes = 128 << 20
)

type jobReply struct {
	ID        string `json:"job_id"`
	Workspace string `json:"workspace_id"`
	Session   string `json:"session_id"`
	Command   string `json:"command"`
	// Status is running, done, cancelled or failed.
	Status string     `json:"status"`
	Result *lineReply `json:"result,omitempty"`
	Error  string     `json:"error,omitempty"`
}

// A job is a line that runs on after its request.
type job struct {
	ws     *hosted
	bearer *bearer
	cancel context.CancelFunc
	ended  chan struct{}
	state  jobReply // guarded by jobs.mu
}

type jobs struct {
	running sync.WaitGroup

	mu   sync.Mutex
	list []*job // the oldest first
}

func (s *Server) startJob(h *hosted, c *call, line shell.Line) jobReply {
	first := jobReply{ID: randomID(), Workspace: h.id, Session: c.ID(), Command: line.Text, Status: "running"}
	j := &job{ws: h, bearer: c.bearer, cancel: c.cancel, ended: make(chan struct{}), state: first}
	s.jobs.mu.Lock()
	defer s.jobs.mu.Unlock()
	s.jobs.list = append(s.jobs.list, j)
	s.jobs.running.Go(func() {
		defer close(j.ended)
		result, err := s.run(c, line)
		s.jobs.finish(j, result, err)
	})
	return first
}

func (all *jobs) finish(j *job, result lineReply, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case err == nil:
		j.state.Status, j.state.Result = "done", &result
	case failureOf(err).Status == statusCancelled:
		j.state.Status = "cancelled"
	default:
		j.state.Status, j.state.Error = "failed", err.Error()
	}
	count, bytes := len(all.list), 0
	for _, other := range all.list {
		bytes += other.size()
	}
	all.list = slices.DeleteFunc(all.list, func(other *job) bool {
		if count <= maxJobs && bytes <= maxJobBytes || other == j || other.state.Status == "running" {
			return false
		}
		count, bytes = count-1, bytes-other.size()
		return true
	})
}

func (j *job) size() int {
	size := len(j.state.Command)
	if result := j.state.Result; result != nil {
		size += len(result.Stdout) + len(result.Stderr)
	}
	return size
}

func (all *jobs) forget(h *hosted) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.list = slices.DeleteFunc(all.list, func(j *job) bool { return j.ws == h })
}

func (r *request) sees(j *job) bool { return r.bearer == nil || r.bearer == j.bearer }

func listJobs(r *request) error {
	all, list := &r.server.jobs, []jobReply{}
	all.mu.Lock()
	for _, j := range all.list {
		if brief := j.state; r.sees(j) {
			brief.Result = nil
			list = append(list, brief)
		}
	}
	all.mu.Unlock()
	return reply(r.w, http.StatusOK, list)
}

// withJob replies with the job that the path names, as it stands after act.
func (r *request) withJob(act func(*job)) error {
	all, id := &r.server.jobs, r.PathValue("id")
	all.mu.Lock()
	i := slices.IndexFunc(all.list, func(j *job) bool { return j.state.ID == id && r.sees(j) })
	if i < 0 {
		all.mu.Unlock()
		return failure(http.StatusNotFound, "there is no job %q", id)
	}
	j := all.list[i]
	all.mu.Unlock()

	act(j)
	all.mu.Lock()
	state := j.state
	all.mu.Unlock()
	return reply(r.w, http.StatusOK, state)
}

func (j *job) wait(ctx context.Context) {
	select {
	case <-j.ended:
	case <-ctx.Done():
	}
}

func getJob(r *request) error { return r.withJob(func(*job) {}) }

func cancelJob(r *request) error {
	return r.withJob(func(j *job) {
		j.cancel()
		j.wait(r.Context())
	})
}

type waitBody struct {
	Timeout *float64 `json:"timeout_s"`
}

func waitForJob(r *request) error {
	body, err := readBody[waitBody](r, maxSmallBody)
	if err != nil {
		return err
	}
	wait := 24 * time.Hour
	if body.Timeout != nil && *body.Timeout < wait.Seconds() {
		wait = time.Duration(max(0, *body.Timeout) * float64(time.Second))
	}
	ctx, stop := context.WithTimeout(r.Context(), wait)
	defer stop()
	return r.withJob(func(j *job) { j.wait(ctx) })
}
