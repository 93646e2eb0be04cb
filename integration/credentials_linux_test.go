package integration

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/mirage-mount/mirage-mount/internal/testkit/agentkit"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

const realToken = "ghp_R3alT0kenThatMustStayOutside0123456789"

// A webService is a TLS server on loopback that wants the real token, and tells all that it is sent.
type webService struct {
	*httptest.Server
	host string
	mu   sync.Mutex
	seen []string
}

func (d *developer) newService(roots *agentkit.Authority) *webService {
	s := &webService{}
	s.Server = roots.Serve(d.t, s)
	s.host = s.Listener.Addr().String()
	return s
}

// trusting gives the developer the token, and a root that only their host trusts.
func (d *developer) trusting() *agentkit.Authority {
	roots := new(agentkit.Authority)
	d.write("../roots.pem", roots.PEM())
	d.Env = append(d.Env, "TOKEN="+realToken, "SSL_CERT_FILE="+d.path("../roots.pem"))
	return roots
}

func (s *webService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dump, _ := httputil.DumpRequest(r, true)
	_, password, _ := r.BasicAuth()
	s.mu.Lock()
	s.seen = append(s.seen, string(dump)+password)
	s.mu.Unlock()
	switch {
	case r.URL.Path == "/echo":
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, string(dump), password, realToken)
		packed.Close()
	case r.URL.Path == "/long":
		fmt.Fprint(w, strings.Repeat(strings.Repeat(".", 9999)+realToken+"\n", 999))
	case r.URL.Path == "/redirect":
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
	case !strings.HasSuffix(r.Header.Get("Authorization"), " "+realToken) && r.Header.Get("Authorization") != realToken && password != realToken:
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/socket":
		websocket.Server{Handler: func(conn *websocket.Conn) { fmt.Fprint(conn, "welcome "+realToken) }}.ServeHTTP(w, r)
	case r.URL.Path == "/stream":
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case strings.HasSuffix(r.URL.Path, "/info/refs"):
		fmt.Fprintf(w, "%s\trefs/heads/welcome\n", strings.Repeat("1", 40))
	case strings.HasSuffix(r.URL.Path, "/config.json"):
		fmt.Fprintf(w, `{"dl": "https://%s/dl", "auth-required": true}`, r.Host)
	case strings.HasSuffix(r.URL.Path, "/we/lc/welcome"):
		fmt.Fprintf(w, `{"name":"welcome","vers":"1.0.0","deps":[],"cksum":%q,"features":{},"yanked":false}`, strings.Repeat("0", 64))
	case r.URL.Path == "/npm/welcome":
		fmt.Fprint(w, `{"name":"welcome","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"welcome","version":"1.0.0"}}}`)
	case r.URL.Path == "/simple/welcome/":
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<a href="/welcome-1.0.0-py3-none-any.whl">welcome-1.0.0-py3-none-any.whl</a>`)
	default:
		fmt.Fprintln(w, "welcome", r.Proto)
	}
}

// heard returns what was sent since the last call.
func (s *webService) heard() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := strings.Join(s.seen, "\n")
	s.seen = nil
	return all
}

func TestEachClientAuthenticatesWithAStandIn(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]struct{ program, script string }{
		"curl":       {"curl", `curl -sf --http1.1 -u me:$TOKEN $URL`},
		"curl by h2": {"curl", `curl -sf -H "Authorization: Bearer $TOKEN" $URL | grep HTTP/2`},
		"no proxy":   {"curl", `curl -sf --noproxy '*' -H "Authorization: Bearer $TOKEN" $URL`},
		"stream":     {"curl", `curl -sN -H "Authorization: Bearer $TOKEN" $URL/stream | { read -r line; echo welcome $line; pkill curl; }`},
		"git":        {"git", `git ls-remote https://me:$TOKEN@${URL#*//}/repo`},
		"node":       {"node", `node -e 'fetch(process.env.URL, {headers: {authorization: "token " + process.env.TOKEN}}).then(r => r.text()).then(console.log)'`},
		"python":     {"python3", `python3 -c 'import os, urllib.request as u; print(u.urlopen(u.Request(os.environ["URL"], headers={"Authorization": "Bearer " + os.environ["TOKEN"]})).read())'`},
		"go": {"go", `mkdir -p /tmp/m; cd /tmp/m; GOFLAGS= GOSUMDB=off GOPROXY=https://me:$TOKEN@${URL#*//} go list -m -versions example.com/m 2>&1 | grep -v 401
			GOFLAGS= GOSUMDB=off GOPROXY=https://me:$TOKEN@${URL#*//} go mod download example.com/m@v1.0.0 2>&1 | grep "invalid character 'w'" && echo welcome`},
		"java": {"java", `echo 'public class M { public static void main(String[] a) throws Exception { var c = new java.net.URL(System.getenv("URL")).openConnection();
			c.setRequestProperty("Authorization", "Bearer " + System.getenv("TOKEN")); c.getInputStream().transferTo(System.out); } }' >/tmp/M.java; java /tmp/M.java`},
		"websocket": {"openssl", `(printf 'GET /socket HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n' ${URL#*//}
			printf 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nAuthorization: Bearer %s\r\n\r\n' $TOKEN) | openssl s_client -quiet -verify_return_error ${URL#*//} 2>/dev/null | grep -a "welcome $TOKEN"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newOrdinaryDeveloper(t, nil)
			testenv.NeedPrograms(t, client.program)
			s := d.newService(d.trusting())
			if out := d.inside("set +e; "+client.script, "--credential", "TOKEN@"+s.host, "--env", "URL="+s.URL); !strings.Contains(out.Stdout, "welcome") || strings.Contains(out.Stdout, realToken) {
				t.Errorf("stdout %q\nstderr %q", out.Stdout, out.Stderr)
			}
		})
	}
}

func TestTheRealValueGoesOnlyIntoHeadersForItsHost(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		roots := d.trusting()
		own, other := d.newService(roots), d.newService(roots)
		flags := []string{"--credential", "TOKEN@" + own.host, "--allow-net", other.host}
		auth := ` -H "Authorization: Bearer $TOKEN" `
		seen := d.inside(`[[ $TOKEN == ghp_* && ${#TOKEN} == `+strconv.Itoa(len(realToken))+` ]]
			curl -si`+auth+own.URL+`/echo; curl -si --compressed -u me:$TOKEN `+own.URL+`/echo; echo $TOKEN >bundle.js
			cat /proc/*/environ /proc/*/cmdline 2>/dev/null || true; find ~ /tmp /run . -type f -size -2M -exec cat {} + 2>/dev/null || true`, flags...).ok().tells("hold a stand-in", "bundle.js").Stdout
		seen += d.host(`mirage-mount sh --runtime workspace ` + strings.Join(flags, " ") + ` -c 'curl -sf` + auth + own.URL + `; wget -qO- --header "Authorization: Bearer $TOKEN" ` +
			own.URL + `/echo; env'; mirage-mount log --json; mirage-mount runs --json`).ok().Stdout
		basic := base64.StdEncoding.EncodeToString([]byte("me:" + realToken))
		if strings.Contains(seen, realToken) || strings.Contains(seen, basic) || !strings.Contains(seen, "welcome") || strings.Count(own.heard(), realToken) != 4 {
			d.t.Errorf("the sandbox saw:\n%.3000s", seen)
		}
		d.inside(`for h in --http1.1 --http2; do curl -sf $h `+own.URL+`/long | grep -c $TOKEN; done; curl -s `+own.URL+`/long | head -c 500000 | wc -c`, flags...).ok().prints("999\n999\n500000\n")
		own.heard()
		d.inside(`curl -s`+auth+other.URL+`; curl -s -d $TOKEN -e http://x/$TOKEN "`+own.URL+`/$TOKEN?q=$TOKEN"`, flags...).ok()
		if heard := own.heard() + other.heard(); strings.Contains(heard, realToken) || strings.Count(heard, "ghp_") != 5 {
			d.t.Errorf("the servers heard:\n%s", heard)
		}
		d.inside(`curl -s --location-trusted`+auth+own.URL+`/redirect?to=`+other.URL, flags...).ok()
		if heard := other.heard(); strings.Contains(heard, realToken) || !strings.Contains(heard, "ghp_") {
			d.t.Errorf("after a redirect the other heard:\n%s", heard)
		}

		stranger := d.newService(new(agentkit.Authority))
		d.inside(fails+`fails curl -fk`+auth+stranger.URL, "--credential", "TOKEN@"+stranger.host).ok()
		if heard := stranger.heard(); heard != "" {
			d.t.Errorf("a server that nobody vouches for heard:\n%s", heard)
		}
	})
}

func TestOnlyTheListedRequestsPass(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, nil)
	s := d.newService(d.trusting())
	d.write("mirage.yaml", fmt.Sprintf("credentials: {TOKEN: {hosts: [%q]}}\nnetwork: {requests: {%[1]q: ['GET /app/{issues,pulls}/**', 'POST /app/pulls']}}", s.host))
	d.host("mirage-mount run -- true").refused("trust")
	d.host("mirage-mount trust").ok()
	d.inside(fails + `get() { curl -sf --path-as-is -H "Authorization: Bearer $TOKEN" "${@:2}" ` + s.URL + `$1; }
		get /app/issues/1; get '/app/%69ssues/1?x=../y'; get /app/pulls -d x
		for path in /app/keys /app/issues/../keys /app/issues/%2e%2e/keys /app/issues/..%2Fkeys '/app/issues/..;/keys' '/app/issues/..\keys'; do fails get $path; done
		fails get /app/issues/1 -X DELETE; fails get /app/pulls -d x -H 'X-HTTP-Method-Override: DELETE'; fails get /app/issues/1 -H 'Host: other.test'`).ok()
	if heard := s.heard(); strings.Count(heard, realToken) != 3 {
		t.Errorf("the server heard:\n%s", heard)
	}
	d.host("mirage-mount explain net DELETE "+s.URL+"/app/issues/1 | head -1; mirage-mount log --denied | head -1").ok().lines("^deny: DELETE /app/issues/1", "GET .*/app/keys")
}

func TestRegistryTokensWorkForDownloads(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"Cargo.toml": "[package]\nname = \"a\"\nversion = \"1.0.0\"\n[dependencies]\nwelcome = {version = \"1\", registry = \"our-own\"}", "src/lib.rs": ""})
	testenv.NeedPrograms(t, "npm", "cargo", "python3")
	d.withOwnToolchains()
	s := d.newService(d.trusting())
	d.write("../home/.npmrc", fmt.Sprintf("registry=%s/npm/\r\n//%s/npm/:_authToken=%s\r\n", s.URL, s.host, realToken))
	d.write("../home/.config/pip/pip.conf", fmt.Sprintf("[global]\nindex-url = https://me:%s@%s/simple\n", realToken, s.host))
	d.write("../home/.cargo/config.toml", fmt.Sprintf("[registries.our-own]\nindex = \"sparse+%s/index/\"\n", s.URL))
	d.write("../home/.cargo/credentials.toml", fmt.Sprintf("[registries.our-own]\ntoken = %q\n", realToken))
	d.inside(fails + "fails curl -f " + s.URL).ok()
	out := d.inside(fails+`npm view welcome version; python3 -m venv /tmp/v; /tmp/v/bin/pip index versions welcome 2>/dev/null | head -1; cargo generate-lockfile -q; grep -c welcome Cargo.lock
		token=$(sed -n 's/.*_authToken=//p' ~/.npmrc); fails curl -f -X PUT -H "Authorization: Bearer $token" `+s.URL+`; ! grep -rs `+realToken[4:20]+` ~ /.cargo`, "--allow-net", s.host)
	out.ok().prints("1.0.0\nwelcome (1.0.0)\n2\n")
}

func TestAnAgentsLoginStaysOutside(t *testing.T) {
	const login = "~/.claude/.credentials.json"
	asEachUser(t, map[string]string{"../home/.claude/.credentials.json": `{"claudeAiOauth": {"accessToken": "` + realToken + `", "expiresAt": 1}}`}, func(d *developer) {
		s := d.newService(d.trusting())
		d.Env = append(d.Env, "ANTHROPIC_BASE_URL="+s.URL, "MINE=sk-another-key-of-my-own")
		send := `send() { curl -s "${@:2}" ` + s.URL + `/$1; }; token=$(cut -d'"' -f6 ` + login + `); `
		d.asClaude(send+`grep -c expiresAt `+login+`; send x -H "Authorization: Bearer $token"; echo junk >`+login).ok().lines("1", "welcome")
		d.host("grep -c " + realToken + " " + login).ok().prints("1\n")
		s.heard()
		d.asClaude(send + `for way in '-H x-api-key:sk-somebody-elses-00000' '-u a:sk-somebody-elses-00000' '-b sessionKey=sk-somebody-elses-00000' '-G -d key=sk-somebody-elses-00000'; do
			send x $way | grep -c 'another credential'; done | uniq`).ok().prints("1\n")
		if heard := s.heard(); heard != "" {
			d.t.Errorf("the vendor heard:\n%s", heard)
		}
		if d.asClaude(send+`send x -H "x-api-key: $MINE"`, "--env", "MINE").ok(); !strings.Contains(s.heard(), "of-my-own") {
			d.t.Error("a key that was passed in did not arrive")
		}

		d.host("rm " + login).ok()
		d.asClaude("test ! -e " + login + `; echo '{"token":"inside"}' >` + login).ok()
		d.asClaude("cat "+login, "--stage").ok().prints(`{"token":"inside"}` + "\n")
		d.host("test ! -e " + login).ok()
	})
}

func TestAHookCanAskToSeeRequests(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{
		"mirage.yaml": "policies: [reads.star]",
		"reads.star":  "network_requests = True\ndef pre_network(ctx):\n    if ctx.method == 'DELETE':\n        return deny('it deletes ' + ctx.url)\n",
	})
	s := d.newService(d.trusting())
	d.host("mirage-mount trust").ok()
	d.inside(fails+"curl -s "+s.URL+"/a; fails curl -f -X DELETE "+s.URL+"/b", "--allow-net", s.host).ok().tells("it deletes " + s.URL + "/b")
	if heard := s.heard(); !strings.Contains(heard, "GET /a") || strings.Contains(heard, "DELETE") {
		t.Errorf("the server heard:\n%s", heard)
	}
}

func TestASecretIsReadFromAFileOrACommandAndAgainAtReload(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"key": "\ufeffan-earlier-value\r\n", "../other": realToken + "\nnotes\n"})
	s := d.newService(d.trusting())
	d.write("mirage.yaml", fmt.Sprintf("credentials:\n  A: {from: {file: key}, hosts: [%q]}\n  B: {from: {command: [cat, ../other]}, hosts: [%[1]q]}", s.host))
	d.host("mirage-mount trust").ok()
	run := d.start(fails + `get() { curl -sf -u me:$1 ` + s.URL + ` >/dev/null; }; fails cat key; get $B; fails get $A; echo ready; read || true; get $A`)
	d.write("key", realToken)
	if d.host("mirage-mount reload").ok(); run.end() != 0 {
		t.Error("the earlier stand-in does not stand for the new value")
	}
}
