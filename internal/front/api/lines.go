package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell"
)

type lineBody struct {
	Command *string `json:"command"`
	Stdin   *string `json:"stdin"`
	Dir     string  `json:"cwd"`
	Runtime string  `json:"runtime"`
	// Record has no effect: a session keeps no history, and the audit log cannot be switched off.
	Record bool `json:"record"`
}

type lineReply struct {
	Kind     string          `json:"kind"`
	ExitCode int             `json:"exit_code"`
	Stdout   string          `json:"stdout"`
	Stderr   string          `json:"stderr"`
	Refusal  *policy.Refusal `json:"refusal"`
}

func runLine(r *request) error {
	line, err := readLine(r)
	if err != nil {
		return err
	}
	manner, err := chooseManner(r)
	if err != nil {
		return err
	}
	ctx := r.Context()
	if manner == "background" {
		ctx = context.WithoutCancel(ctx)
	}
	c, err := r.beginLine(ctx)
	if err != nil {
		return err
	}
	switch manner {
	case "background":
		return reply(r.w, http.StatusAccepted, r.server.startJob(r.ws, c, line))
	case "stream":
		streamLine(r, c, line)
		return nil
	case "explain":
		defer c.end()
		return explainLine(r, c, line)
	}
	result, err := r.server.run(c, line)
	if err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, result)
}

func readLine(r *request) (shell.Line, error) {
	body, err := readBody[lineBody](r, r.server.opts.Limits.Body)
	if err != nil {
		return shell.Line{}, err
	}
	if body.Command == nil {
		return shell.Line{}, failure(http.StatusUnprocessableEntity, `send {"command": LINE}`)
	}
	s, err := r.session()
	if err != nil {
		return shell.Line{}, err
	}
	if body.Runtime != "" {
		if err := s.Shell().CheckRuntime(body.Runtime); err != nil {
			return shell.Line{}, unprocessable(err)
		}
	}
	line := shell.Line{Text: *body.Command, Dir: body.Dir, Runtime: body.Runtime, ForAgent: true, Caller: policy.Caller{Door: policy.DoorHTTP}}
	if body.Stdin != nil {
		line.Stdin = strings.NewReader(*body.Stdin)
	}
	return line, nil
}

// chooseManner returns the one query flag that is set, or "".
func chooseManner(r *request) (manner string, err error) {
	for _, name := range []string{"explain", "stream", "background"} {
		switch set, err := r.flag(name); {
		case err != nil:
			return "", err
		case set && manner != "":
			return "", failure(http.StatusBadRequest, "%s and %s do not go together", manner, name)
		case set:
			manner = name
		}
	}
	return manner, nil
}

// run runs a line, and ends its call.
func (s *Server) run(c *call, line shell.Line) (lineReply, error) {
	defer c.end()
	started := time.Now()
	result, err := c.Shell().Run(c.ctx, line)
	s.metrics.timeLine(time.Since(started))
	return lineReply{"io", result.ExitCode, string(result.Stdout), string(result.Stderr), result.Refusal}, err
}

func explainLine(r *request, c *call, line shell.Line) error {
	explanation, err := c.Shell().Explain(c.ctx, line)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case err != nil:
		return unprocessable(err)
	}
	return reply(r.w, http.StatusOK, explanation)
}

// A streamPart is a line of a streamed reply. The last is a lineReply, or of the kind "error".
type streamPart struct {
	Kind string `json:"kind"`
	Data string `json:"data"`
}

func streamLine(r *request, c *call, line shell.Line) {
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	stdout, stderr := &stream{w: r.w, kind: "stdout"}, &stream{w: r.w, kind: "stderr"}
	line.Stdout, line.Stderr = stdout, stderr
	_ = push(r.w, nil) // here and below, a client that has left has ended the call's context
	result, err := r.server.run(c, line)
	_, _ = stdout.send(len(stdout.held)), stderr.send(len(stderr.held))
	if err != nil {
		_ = pushJSON(r.w, streamPart{"error", failureOf(err).Detail})
	} else {
		_ = pushJSON(r.w, result)
	}
}

func pushJSON[T any](w http.ResponseWriter, part T) error {
	encoded, err := json.Marshal(part)
	if err != nil {
		return err
	}
	return push(w, append(encoded, '\n'))
}

// A stream sends output as it comes, but never half a character.
type stream struct {
	w    http.ResponseWriter
	kind string
	held []byte
}

func (s *stream) Write(p []byte) (int, error) {
	s.held = append(s.held, p...)
	whole := len(s.held)
	for i := max(0, whole-utf8.UTFMax+1); i < whole; i++ {
		if !utf8.FullRune(s.held[i:]) {
			whole = i
		}
	}
	return len(p), s.send(whole)
}

func (s *stream) send(n int) error {
	if n == 0 {
		return nil
	}
	part := streamPart{s.kind, string(s.held[:n])}
	s.held = s.held[:copy(s.held, s.held[n:])]
	return pushJSON(s.w, part)
}
