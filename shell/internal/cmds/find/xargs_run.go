package find

import (
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A runner runs the commands of xargs, several at a time if so asked.
type runner struct {
	job      *job.Job
	template command.Child
	parallel int
	running  int
	results  chan result
	halted   bool
}

type result struct {
	name   string
	status int
}

func newRunner(j *job.Job, parallel int, passInput bool) *runner {
	r := &runner{job: j, template: j.Child(), parallel: parallel, results: make(chan result, parallel)}
	if !passInput {
		r.template.Stdin = emptyInput{}
	}
	if parallel > 1 {
		var mu sync.Mutex
		r.template.Stdout, r.template.Stderr = sharedWriter{&mu, j.Stdout}, sharedWriter{&mu, j.Stderr}
	}
	return r
}

// start reports whether further commands may be started.
func (r *runner) start(args []string) bool {
	if r.running == r.parallel {
		r.collect()
	}
	if r.halted || r.job.Ctx.Err() != nil {
		return false
	}
	child := r.template
	if child.Args = args; r.job.Flags.Has("t") {
		quoted := make([]string, len(args))
		for i, arg := range args {
			quoted[i] = command.QuoteIfNeeded(arg)
		}
		fmt.Fprintln(child.Stderr, strings.Join(quoted, " "))
	}
	if r.parallel == 1 {
		r.judge(result{args[0], r.job.Spawn(child)})
		return !r.halted
	}
	r.running++
	go func() { r.results <- result{args[0], r.job.Spawn(child)} }()
	return true
}

func (r *runner) collect() {
	r.running--
	r.judge(<-r.results)
}

func (r *runner) wait() {
	for r.running > 0 {
		r.collect()
	}
}

func (r *runner) judge(done result) {
	status := someFailed
	switch done.status {
	case 0:
		return
	case math.MaxUint8:
		status = aborted
		fmt.Fprintf(r.template.Stderr, "xargs: %s: exited with status 255; aborting\n", done.name)
	case command.StatusBrokenPipe:
		status = killed
		fmt.Fprintf(r.template.Stderr, "xargs: %s: terminated by signal %d\n", done.name, int(syscall.SIGPIPE))
	case cannotRun:
		status = cannotRun
	case notFound:
		// A shell that ran, and could not find something, gives the same status.
		if _, exists := r.job.LookPath(done.name); !exists {
			status = notFound
		}
	}
	r.job.Status = max(r.job.Status, status)
	r.halted = r.halted || status != someFailed
}

type emptyInput struct{}

func (emptyInput) Read([]byte) (int, error) { return 0, io.EOF }

// A sharedWriter lets commands that run side by side write to one stream.
type sharedWriter struct {
	mu *sync.Mutex
	w  io.Writer
}

func (s sharedWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
