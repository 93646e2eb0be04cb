package remotes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	maxRequest = 16 << 20
	// maxAtOnce bounds the programs that the sandbox can have the host run.
	maxAtOnce = 4
)

// Options describes a [Service].
type Options struct {
	Repo gitindex.Repo
	Host broker.Host
	Dirs state.Dirs
	// Allowed returns what is allowed now.
	Allowed func() config.Git
	// Arrived is called once a fetch has added objects.
	Arrived  func()
	Recorder policy.Recorder
}

// A Service is the supervisor's side.
type Service struct {
	Options
	remotes []Remote
	// settings has those of the user's that say how to reach a remote and how to sign, as NAME and value.
	settings [][2]string
	format   string
	turns    chan struct{}
}

var keptSettings = strings.Fields("url. credential. http. ssh. core.sshcommand core.askpass user. gpg. transfer.fsckobjects fetch.fsck")

// Open reads the settings.
func Open(ctx context.Context, opts Options) (*Service, error) {
	s := &Service{Options: opts, remotes: Of(opts.Repo), format: "sha1", turns: make(chan struct{}, maxAtOnce)}
	listing, err := s.run(ctx, nil, nil, "git", "--git-dir", opts.Repo.GitDir, "config", "--list", "-z")
	if err != nil {
		return nil, fmt.Errorf("cannot read git's settings: %w", err)
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		name, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		if name == "extensions.objectformat" {
			s.format = value
		} else if slices.ContainsFunc(keptSettings, func(start string) bool { return strings.HasPrefix(name, start) }) {
			s.settings = append(s.settings, [2]string{name, value})
		}
	}
	return s, nil
}

func (s *Service) setting(names ...string) (value string) {
	for _, pair := range s.settings {
		if slices.Contains(names, pair[0]) {
			value = pair[1]
		}
	}
	return value
}

// run gives a program no terminal, since the agent has that.
func (s *Service) run(ctx context.Context, env []string, input io.Reader, argv ...string) (string, error) {
	cmd, err := s.Host.Command(ctx, argv...)
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd.Env = slices.DeleteFunc(cmd.Env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(strings.Fields("GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR"), name) || strings.HasPrefix(name, "GIT_TRACE")
	})
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = append(cmd.Env, env...), input, &stderr, &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.Output()
	if err != nil {
		return string(output), errors.New(cmp.Or(standin.WithoutUserinfo(strings.TrimSpace(stderr.String())), err.Error()))
	}
	return string(output), nil
}

// Serve answers until stop is called.
func (s *Service) Serve(listener net.Listener) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			select {
			case s.turns <- struct{}{}:
				serving.Go(func() { s.serve(ctx, conn) })
			case <-ctx.Done():
				conn.Close()
			}
		}
	})
	return func() {
		cancel()
		listener.Close()
		serving.Wait()
	}
}

func (s *Service) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var r request
	decoder := json.NewDecoder(io.LimitReader(conn, maxRequest))
	j := &job{Service: s, ctx: ctx}
	defer j.end()
	var answer reply
	err := decoder.Decode(&r)
	if err == nil {
		answer.Text, err = j.do(r, io.MultiReader(decoder.Buffered(), conn))
		s.record(r, err)
	}
	if <-s.turns; err != nil {
		answer.Error = err.Error()
	}
	if json.NewEncoder(conn).Encode(answer) == nil {
		_, _ = io.Copy(io.Discard, conn) // until the helper has gone
	}
}

// A refusal is the user's policy, and no failure.
type refusal string

func (r refusal) Error() string { return string(r) }

func (s *Service) record(r request, err error) {
	why, refused := errors.AsType[refusal](err)
	e := policy.Event{
		Time: time.Now(), Caller: policy.Caller{Door: policy.DoorExec, Program: "git"}, Action: "command",
		Resource: strings.TrimSpace(fmt.Sprint("git ", r.Action, " ", r.Remote, " ", r.Ref)),
	}
	if refused {
		e.Refusal = &policy.Refusal{Kind: policy.Denied, Reason: string(why), Policy: "git", Scope: policy.WholeCommand}
	}
	if refused || err == nil && !strings.HasPrefix(r.Action, actionList) {
		s.Recorder.Record(e)
	}
}
