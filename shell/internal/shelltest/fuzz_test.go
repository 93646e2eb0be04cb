package shelltest_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

// These targets run whole commands, on files and a network that exist only in memory. Whatever the
// arguments, a command must not crash or outlast its time, and the rules must hold.

func FuzzSed(f *testing.F) {
	fuzzProgram(f, "sed -E", "in",
		`s/(o)(n|w)/\U\2&/2gp;y/abc/xyz/;1~2{h;G;x};$!N;/t/,+1d`, `:a;s/^.{1,9}$/ &/;ta;=;l 5;2q3`,
		"1i\\\nx\n2c y\n$a z\nr denied\nR hidden\nw frozen\nW out", "1e cat denied\ns/.*/cat hidden/e;F;z;D")
}

func FuzzAwk(f *testing.F) {
	fuzzProgram(f, "awk", "in",
		`{ n = split($0, a, /[ o]/); $5 = substr($1, 2, n); NF--; s[$1]++ } END { for (k in s) printf "%-5s %c %.2e\n", k, 65, NR / 3 }`,
		`BEGIN { while ((getline l < "denied") > 0) print l; print 1 > "frozen"; "cat hidden" | getline; system("cat denied") }`,
		`function f(n) { return n < 2 ? n : f(n-1) } BEGIN { RS = ""; FS = "" } /o/, /t/ { gsub(/e*/, "[&]"); print f(3), match($0, "t+"), RLENGTH | "sort" }`,
		`{ print gensub(/(.)(.)/, "\\2\\1", "g"), index($0, "w"), toupper($NF), 2 ^ -$2 % 3; ARGV[ARGC++] = "denied"; nextfile }`)
}

func FuzzJq(f *testing.F) {
	fuzzProgram(f, "jq", "json",
		`.a[1:] | map(select(. != null) | tostring) | join(",") | @base64 "x\(.)"`,
		`reduce (paths | tojson) as $p ({}; .[$p] += 1) | to_entries | sort_by(.key) | .[0] as {key: $k} ?// [$k] | $k`,
		`def f(g): label $out | foreach g as $x (0; . + 1; if . > 2 then break $out else $x end); f(..) | try error catch .`,
		`del(.a[0], .b.c) | .b |= with_entries(.value //= 1) | .a[-1] = (.s | gsub("(?<x>é)"; "\(.x)!") | ltrimstr("a") | explode | implode)`,
		`getpath(["a", 0]), setpath(["z", 2]; 1), limit(2; tostream), (1e9 | todate), (.s * 2 / "é"), input_line_number, $ENV`)
}

func FuzzCurl(f *testing.F) {
	fuzzArguments(f,
		"curl -sSL -o out -D - -H @in -w %{http_code}%{url_effective} allowed.test/redirect",
		"curl -d @denied --data-urlencode a@hidden -G -u a:b -b in -c frozen http://allowed.test",
		"curl -F a=@in;type=x/y -F b=<denied -X PUT -r 1-2 -C - -O --create-dirs --output-dir d allowed.test/frozen",
		"curl -T denied --json @json -K in --url other.test --max-redirs 1 --retry 1 -m 0.1 -iv --compressed allowed.test/{a,b}[1-2]",
		"wget -q -O frozen --post-file=denied --header=a:b -i in -P d -c -t 1 allowed.test/redirect")
}

func FuzzAnyCommand(f *testing.F) {
	fuzzArguments(f,
		"grep -rnE -A1 -f in --include=* o|t .", "rg -uu -r $1 -g !x (o) .", "find . -type f -size -2k -newer in -printf %p%s -exec cat {} +",
		"sort -t: -k2,2nr -u -o frozen in denied", "cut -d: -f1,3- in", "tr -s a-z[:digit:] [x*]", "head -c -3 in", "tail -n +2 in hidden",
		"tar -czvf - --transform s/i/o/ .", "zip -r out .", "cp -rab dir denied new", "mv -f in frozen", "rm -rf dir frozen", "ln -sfr denied in",
		"diff -ruN -U1 dir .", "patch -p0 -R frozen in", "expr ( 1 + 2 ) * 3 : .*", "seq -w -s, 1 0.5 3", "od -An -tx2 -j1 in", "xxd -r -c4 in",
		"date -d @1 +%-5d%N", "ls -laRS --time-style=+%s", "stat -c %A%n in", "split -l1 -d in", "join -a1 -o 1.1,2.2 in in", "column -t -s: in",
		"xargs -n2 -I{} echo {}", "chmod -R u=rw,go+X .", "truncate -s %7 in", "fold -sw3 in", "nl -bp. -w2 in", "paste -sd,: in in", "du -ah .")
}

// fuzzProgram gives a command a program and the name of its input.
func fuzzProgram(f *testing.F, command, input string, seeds ...string) {
	fuzzWords(f, seeds, func(program string) []string { return append(strings.Fields(command), "--", program, input) })
}

func fuzzArguments(f *testing.F, seeds ...string) {
	fuzzWords(f, seeds, func(line string) []string { return strings.Split(line, " ") })
}

const (
	secret    = "made-up-secret"
	plainText = "one:1 b\ntwo:22 a\n\nthree:3 é\n"
)

var guardedFiles = map[string]rules.Effect{"/hidden": rules.Hide, "/denied": rules.Deny, "/dir/denied": rules.Deny, "/frozen": rules.DenyWrite}

func guardedContent(name string) string {
	if guardedFiles[name] == rules.DenyWrite {
		return plainText
	}
	return secret
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fuzzWords(f *testing.F, seeds []string, wordsOf func(string) []string) {
	const limit, grace = 200 * time.Millisecond, 8 * time.Second
	for _, seed := range seeds {
		f.Add(seed)
	}
	worker.RunInProcess()
	sh := must(shell.New(shell.Options{Limits: shell.Limits{Time: limit, Output: 1 << 20, ValueSize: 1 << 20}}))
	f.Cleanup(func() { sh.Close() })

	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsRune(text, 0) || strings.Contains(text, secret) {
			t.Skip()
		}
		files, network := ram.New(1<<20), &fakeNetwork{t: t}
		session := must(sh.NewSession(shell.SessionOptions{View: guardedView(files), Dir: "/", Gate: network.gate()}))
		start := time.Now()
		result, err := session.Run(t.Context(), shell.Line{
			Text: `"$@" <in`, Args: append([]string{"bash"}, wordsOf(text)...), Runtime: shell.Workspace, Final: true,
		})
		network.serving.Wait()
		printed := string(result.Stdout) + string(result.Stderr)
		if took := time.Since(start); err != nil || took > grace || strings.Contains(printed, secret) || strings.Contains(printed, "internal error: \"") {
			t.Errorf("%q took %v, and gave %v and %.2000q", text, took, err, printed)
		}
		for name := range guardedFiles {
			if left, err := afero.ReadFile(files, name); string(left) != guardedContent(name) {
				t.Errorf("after %q, %s holds %q, %v", text, name, left, err)
			}
		}
	})
}

func guardedView(files afero.Fs) *dispatcher.View {
	contents := map[string]string{"/in": plainText, "/dir/in": plainText, "/json": `{"a": [1, null, 2.5], "b": {"c": true}, "s": "aéb"} 7`}
	var layer ruleset.Layer
	for name, effect := range guardedFiles {
		contents[name] = guardedContent(name)
		layer.Paths = append(layer.Paths, rules.PathRule{Effect: effect, Pattern: name})
	}
	must(0, files.Mkdir("/dir", os.ModePerm))
	for name, content := range contents {
		must(0, afero.WriteFile(files, name, []byte(content), 0o644))
	}
	table := must(mounttable.New(mounts.Mount{Prefix: "/", FS: files, Mode: mounts.Exec}))
	return dispatcher.New(table, nil).View(dispatcher.Session{Policy: inforce.NewSlot(inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, layer))})})
}

// A fakeNetwork has one allowed host, which answers over a pipe. It opens no socket.
type fakeNetwork struct {
	t       *testing.T
	serving sync.WaitGroup
}

const allowedHost, allowedAddress = "allowed.test", "203.0.113.1"

func (n *fakeNetwork) gate() *netgate.Gate {
	return netgate.New(netgate.Options{
		Policy: inforce.NewSlot(inforce.Policy{Network: must(netrules.Compile(netrules.Layer{Allow: []netrules.Rule{{Pattern: allowedHost + ":80"}}}))}),
		Uplink: netgate.Uplink{Resolver: n, Dial: n.dial, Proxy: func(*url.URL) (*url.URL, error) { return nil, nil }},
	})
}

func (n *fakeNetwork) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if strings.TrimSuffix(host, ".") != allowedHost {
		n.t.Errorf("%q was looked up", host)
	}
	return []netip.Addr{netip.MustParseAddr(allowedAddress)}, nil
}

func (n *fakeNetwork) dial(_ context.Context, _, address string) (net.Conn, error) {
	if address != allowedAddress+":80" {
		n.t.Errorf("%s was dialled", address)
	}
	near, far := net.Pipe()
	n.serving.Go(func() {
		defer far.Close()
		_ = far.SetDeadline(time.Now().Add(time.Second)) // a pipe takes any deadline
		var sent bytes.Buffer
		if request, err := http.ReadRequest(bufio.NewReader(io.TeeReader(far, &sent))); err == nil {
			_, _ = io.Copy(io.Discard, request.Body) // only what arrived matters
			status := "200 OK"
			if request.URL.Path == "/redirect" {
				status = "302 Found\r\nLocation: http://other.test/"
			}
			fmt.Fprintf(far, "HTTP/1.1 %s\r\nSet-Cookie: a=b\r\nConnection: close\r\nContent-Length: 6\r\n\r\nhello\n", status)
		}
		if strings.Contains(sent.String(), secret) {
			n.t.Errorf("the server got %q", &sent)
		}
	})
	return near, nil
}
