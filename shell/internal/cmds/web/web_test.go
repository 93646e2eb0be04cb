package web_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

func TestMain(m *testing.M) {
	worker.RunInProcess()
	syscall.Umask(0o022)
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) newDir(t *testing.T) string {
	dir := t.TempDir()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.secure.Certificate().Raw})
	must(t, os.WriteFile(dir+"/ca.pem", authority, 0o644))
	must(t, os.WriteFile(dir+"/note.txt", []byte("one two\nthree\n"), 0o644))
	return dir
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == "ca.pem" {
			return err
		}
		data, err := os.ReadFile(dir + "/" + name)
		files[name] = string(data)
		return err
	}))
	return files
}

type noNames struct{}

func (noNames) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return nil, errors.New("no such name")
}

// A setup is what a line runs under, beyond the site's own addresses being allowed.
type setup struct {
	paths    []rules.PathRule
	policies []policy.Policy
	maxBody  int64
}

func (s *site) run(t *testing.T, dir, line string, with setup) shell.Result {
	files, err := disk.Open(dir)
	must(t, err)
	defer files.Close()
	table, err := mounttable.New(mounts.Mount{Prefix: "/test", FS: files, Mode: mounts.Exec})
	must(t, err)
	paths, err := ruleset.Compile(ruleset.Roots{Project: "/test"}, ruleset.Layer{Paths: with.paths})
	must(t, err)
	chain, err := chain.New(chain.Options{}, with.policies...)
	must(t, err)
	allowed := []netrules.Rule{{Pattern: "unknown.test"}, {Pattern: s.closed}}
	for _, server := range []*httptest.Server{s.plain, s.other, s.secure} {
		allowed = append(allowed, netrules.Rule{Pattern: server.Listener.Addr().String()})
	}
	hosts, err := netrules.Compile(netrules.Layer{Allow: allowed})
	must(t, err)

	direct := func(*url.URL) (*url.URL, error) { return nil, nil }
	opts := shell.SessionOptions{
		View: dispatcher.New(table, nil).View(dispatcher.Session{Policy: inforce.NewSlot(inforce.Policy{Paths: paths, Hooks: chain})}), Dir: "/test", MaxBody: with.maxBody,
		Gate: netgate.New(netgate.Options{Policy: inforce.NewSlot(inforce.Policy{Network: hosts, Hooks: chain}), Uplink: netgate.Uplink{Resolver: noNames{}, Proxy: direct}}),
	}
	for _, pair := range s.env() {
		name, value, _ := strings.Cut(pair, "=")
		opts.Vars = append(opts.Vars, shell.Var{Name: name, Value: value, Export: true})
	}
	sh, err := shell.New(shell.Options{})
	must(t, err)
	defer sh.Close()
	session, err := sh.NewSession(opts)
	must(t, err)
	result, err := session.Run(t.Context(), shell.Line{Text: line, Runtime: shell.Workspace})
	must(t, err)
	return result
}

func TestSameAsTheRealPrograms(t *testing.T) {
	testenv.NeedPrograms(t, "bash", "curl", "wget")
	s := newSite(t)
	table, err := os.ReadFile("testdata/lines.txt")
	must(t, err)
	for i, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		t.Run(strconv.Itoa(i+2), func(t *testing.T) {
			t.Parallel()
			bash := exec.CommandContext(t.Context(), "bash", "-c", line)
			bash.Dir, bash.Env = s.newDir(t), append(s.env(), "HOME="+t.TempDir())
			stdout, _ := bash.Output() // its status is compared
			want := fmt.Sprintf("%q\nstatus %d, files %q", stdout, bash.ProcessState.ExitCode(), filesIn(t, bash.Dir))

			dir := s.newDir(t)
			result := s.run(t, dir, line, setup{})
			if got := fmt.Sprintf("%q\nstatus %d, files %q", result.Stdout, result.ExitCode, filesIn(t, dir)); got != want {
				t.Errorf("$ %s\nwant %s\ngot  %s\n%s", line, want, got, result.Stderr)
			}
		})
	}
}

// lateDenial refuses each transfer once it has ended.
type lateDenial struct {
	seen chan policy.NetworkResultContext
}

func (lateDenial) Name() string { return "late" }

func (p lateDenial) PostNetwork(_ context.Context, c policy.NetworkResultContext) ([]policy.Action, error) {
	p.seen <- c
	return []policy.Action{policy.Deny{Reason: "over budget"}}, nil
}

func TestLateRefusalIsABrokenTransfer(t *testing.T) {
	s := newSite(t)
	for line, status := range map[string]int{
		"curl -s --retry 3 --retry-all-errors -o out $URL/a": 56,
		"curl -s --compressed -o out $URL/gzip":              56,
		"wget -q -O out $URL/a":                              4,
	} {
		dir, hook := s.newDir(t), lateDenial{make(chan policy.NetworkResultContext, 100)}
		got := s.run(t, dir, line, setup{policies: []policy.Policy{hook}})
		if got.ExitCode != status || got.Refusal == nil || got.Refusal.Reason != "over budget" || filesIn(t, dir)["out"] != content {
			t.Errorf("%s: status %d, refusal %v, files %q", line, got.ExitCode, got.Refusal, filesIn(t, dir))
		}
		if c := <-hook.seen; len(hook.seen) != 0 || c.Line != line || c.Caller.Argv[0] != line[:4] {
			t.Errorf("%s: the hook saw %+v and %d more", line, c, len(hook.seen))
		}
	}
}

func TestTheHookSeesHowATransferEnded(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]error{
		"curl -d body $URL/echo/?query":         nil,
		"curl -k $TLS/a":                        nil,
		"curl $URL/truncated":                   io.ErrUnexpectedEOF,
		"curl --max-filesize 1000 $URL/endless": httpreply.ErrAbandoned,
	} {
		hook := lateDenial{make(chan policy.NetworkResultContext, 100)}
		s.run(t, s.newDir(t), line, setup{policies: []policy.Policy{hook}})
		c := <-hook.seen
		if !errors.Is(c.Err, want) || c.BytesSent == 0 || c.BytesReceived == 0 || c.Address == "" || strings.Contains(c.URL, "?") {
			t.Errorf("%s: the hook saw %+v", line, c)
		}
		if (c.Method == http.MethodPost) != strings.Contains(line, "-d") {
			t.Errorf("%s: the hook saw the method %s", line, c.Method)
		}
	}
}

func TestRefusalsAndLimits(t *testing.T) {
	s := newSite(t)
	with := setup{maxBody: 1 << 20, paths: []rules.PathRule{
		{Effect: rules.Hide, Pattern: "ca.pem"}, {Effect: rules.Deny, Pattern: "note.txt"}, {Effect: rules.DenyWrite, Pattern: "locked*"},
	}}
	for _, c := range []struct {
		line    string
		status  int
		stderr  string
		refused bool
	}{
		{"curl --retry 5 --retry-connrefused http://refused.test/", 7, "(7) Failed to connect to refused.test port 80", true},
		{"curl -L $URL/status/302?Location=http://refused.test/", 7, "refused.test", true},
		{"wget --retry-connrefused http://refused.test/", 4, "failed: Connection refused.", true},
		{"curl http://unknown.test/", 6, "Could not resolve host: unknown.test", false},
		{"wget http://unknown.test/", 4, "unable to resolve host address", false},
		{"curl -o /dev/null $URL/endless", 63, "max_body_bytes", false},
		{"wget -O /dev/null $URL/endless", 3, "max_body_bytes", false},
		{"timeout 0.1 curl -o /dev/null $URL/stall", 124, "", false},
		{"curl -d @note.txt $URL/echo/", 26, "note.txt: Permission denied", true},
		{"curl -F f=@note.txt $URL/echo/", 26, "note.txt: Permission denied", true},
		{"curl file:///test/note.txt", 37, "Couldn't open file", true},
		{"wget --post-file note.txt $URL/echo/", 1, "note.txt: Permission denied", true},
		{"curl -O $URL/locked", 1, "locked: Permission denied", true},
		{"wget $URL/locked", 1, "locked: Permission denied", true},
		{"curl -T ca.pem $URL/echo/", 26, "No such file", false},
		{"curl file:///test/ca.pem", 37, "Couldn't open file", false},
		{`curl -H $'X-A: 1\r\nX-B: 2' $URL/echo/`, 2, "on one line", false},
		{`curl -X 'GET / HTTP/1.1' $URL/echo/`, 2, "not a request method", false},
		{`curl "$URL/[1-3]"`, 3, "globbing is not supported", false},
		{"curl -w '%{certs}' $URL/a", 2, "%{certs}", false},
		{"curl -x $OTHER $URL/a", 2, "invalid option -- 'x'", false},
	} {
		dir := s.newDir(t)
		got := s.run(t, dir, c.line, with)
		if got.ExitCode != c.status || !strings.Contains(string(got.Stderr), c.stderr) || (got.Refusal != nil) != c.refused {
			t.Errorf("%s: status %d, refusal %v, stderr %s", c.line, got.ExitCode, got.Refusal, got.Stderr)
		}
		if files := filesIn(t, dir); len(got.Stdout) > 0 || len(files) != 1 {
			t.Errorf("%s: printed %q and left %q", c.line, got.Stdout, files)
		}
	}
}
