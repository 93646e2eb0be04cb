package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/permission/classifier"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/workspace"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// start opens a workspace, in memory unless opts has a file or mounts, and one session of it.
func start(opts workspace.Options) (*workspace.Workspace, *workspace.Session) {
	if opts.OnlyMounts = opts.File == ""; opts.OnlyMounts && opts.Mounts == nil {
		opts.Mounts = []mounts.Mount{{Prefix: "/", FS: ram.New(0), Mode: mounts.Write}}
	}
	ws, err := workspace.Open(opts)
	check(err)
	session, err := ws.NewSession(workspace.SessionOptions{})
	check(err)
	return ws, session
}

// Go code reaches the network through the session's gate: as an HTTP client, a dialer, a proxy or a relay.
func ExampleSession_Gate() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	ws, session := start(workspace.Options{AllowNet: []string{server.Listener.Addr().String()}})
	defer ws.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	gate := session.Gate()
	get := func(client *http.Client) {
		response, err := client.Get(server.URL)
		check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		fmt.Println(string(body), err)
	}

	get(&http.Client{Transport: &netgate.Transport{Gate: gate}})

	_, err := gate.DialContext(ctx, "tcp", "db.example.com:5432")
	refusal, _ := errors.AsType[*policy.Refusal](err)
	fmt.Println(refusal.Kind, refusal.Policy)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go func() { _ = gate.Serve(ctx, listener) }()
	get(&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()})}})

	get(&http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, conn := net.Pipe()
		go func() { _ = gate.Splice(ctx, conn, "127.0.0.1", server.Listener.Addr().(*net.TCPAddr).Port) }()
		return near, nil
	}}})
	// Output:
	// hello <nil>
	// deny network
	// hello <nil>
	// hello <nil>
}

// Go functions can answer asks, or only be told of them.
func ExampleWorkspace_Asks() {
	ws, session := start(workspace.Options{Rules: []rules.PathRule{{Effect: rules.AskWrite, Pattern: "*.sql"}}})
	defer ws.Close()
	told := make(chan string, 1)
	ws.Asks().Handlers.AddObserver("log", func(_ context.Context, r approval.Request) (approval.Answer, error) {
		told <- r.Tool + " " + r.Resource
		return approval.Answer{}, nil
	})
	ws.Asks().Handlers.AddDecider("always", func(context.Context, approval.Request) (approval.Answer, error) {
		return approval.Answer{Outcome: approval.Allow, Scope: approval.Session}, nil
	})
	fmt.Println(afero.WriteFile(session.FS(), "/001.sql", nil, 0o644), <-told)
	// Output: <nil> write /001.sql
}

// After three approvals of one kind a rule is proposed, and the program decides whether to add it.
func ExampleSession_Permissions() {
	ws, session := start(workspace.Options{PermissionMode: permission.ModeDefault})
	defer ws.Close()
	ws.Asks().Handlers.AddDecider("once", func(_ context.Context, r approval.Request) (approval.Answer, error) {
		fmt.Println("asked:", r.Resource)
		return approval.Answer{Outcome: approval.Allow}, nil
	})
	for i := range 5 {
		_, err := session.Run(context.Background(), fmt.Sprint("mkdir /d", i))
		check(err)
		for _, rule := range session.Permissions().Learned() {
			fmt.Println(rule, session.Permissions().AddRule(rule))
		}
	}
	// Output:
	// asked: mkdir /d0
	// asked: mkdir /d1
	// asked: mkdir /d2
	// Bash(prefix:mkdir) <nil>
}

type offline struct{}

func (offline) Complete(context.Context, classifier.Prompt) (classifier.Reply, error) {
	return classifier.Reply{}, errors.New("offline")
}

// A provider that is registered in Go can be named in the configuration.
func Example_classifier() {
	classifier.Register("own", func(classifier.Endpoint) (classifier.Model, error) { return offline{}, nil })
	dir, err := os.MkdirTemp("", "example-")
	check(err)
	defer os.RemoveAll(dir)
	check(os.WriteFile(dir+"/own.yaml", []byte("permissions: {classifier: {provider: own, model: small}}"), 0o644))
	ws, session := start(workspace.Options{Dir: dir, File: "own.yaml"})
	defer ws.Close()
	result, err := session.Run(context.Background(), "mkdir d")
	check(err)
	fmt.Println(result.Refusal.Reason)
	// Output: no rule allows `mkdir` (the classifier gave no answer: the fast model: offline)
}

// A stage over any backend keeps the changes, and leaves the backend as it was.
func Example_stage() {
	dir, err := os.MkdirTemp("", "example-")
	check(err)
	defer os.RemoveAll(dir)
	base := afero.NewMemMapFs()
	staged, err := stage.Open(base, dir)
	check(err)
	defer staged.Close()
	ws, session := start(workspace.Options{Mounts: []mounts.Mount{{Prefix: "/", FS: staged, Mode: mounts.Write}}})
	defer ws.Close()

	result, err := session.Run(context.Background(), "echo new > /note; cat /note")
	check(err)
	_, err = base.Stat("/note")
	fmt.Printf("%q %v\n", result.Stdout, os.IsNotExist(err))
	// Output: "new\n" true
}

// A counter is a runtime with one program, which prints the size of a file.
type counter struct{}

func (counter) LookPath(name, _ string) (string, bool) { return "/bin/size", name == "size" }

func (counter) Run(_ context.Context, call *shell.Invocation) (int, error) {
	data, err := afero.ReadFile(call.FS, call.Args[1])
	fmt.Fprintln(call.Stdout, len(data))
	return 0, err
}

// A runtime serves the programs of a line, and the language stays the shell's.
func Example_runtime() {
	ws, session := start(workspace.Options{Runtimes: map[string]shell.Runtime{"counter": counter{}}})
	defer ws.Close()
	_, err := session.Shell().Run(context.Background(), shell.Line{Text: "echo abc > /f; size /f", Runtime: "counter", Stdout: os.Stdout})
	check(err)
	// Output: 4
}
