package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestCurlReachesOnlyWhatTheWorkspaceAllows(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, "hello")
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	allowed := fmt.Sprintf("network: {allowed_domains: [%q]}\n", address)
	p := newProject(t, map[string]string{
		"open.yaml":    allowed + "profiles: {offline: {network: false}}\n",
		"small.yaml":   allowed + "max_body_bytes: 3\n",
		"profile.yaml": "profiles: {default: {network: true}}\n",
		"denied.yaml":  "network: {denied_domains: [127.0.0.0/8]}\n",
	})
	curl := func(flags string) result {
		line := "curl -sS http://me:secret@" + address + "/page?token=secret"
		return p.run(append(strings.Fields("sh --runtime workspace "+flags), "-c", line)...)
	}
	for _, flags := range []string{"", "-f open.yaml --profile offline", "-f profile.yaml", "-f denied.yaml --allow-net " + address} {
		curl(flags).exits(7)
	}
	if requests.Load() != 0 {
		t.Error("a refused request reached the server")
	}
	curl("--allow-net " + address).ok().prints("hello")
	curl("-f open.yaml").ok().prints("hello")
	curl("-f small.yaml").exits(63)

	if log := p.run("log", "--json").ok().Stdout; strings.Count(log, "GET http://"+address+"/page") != 7 || strings.Contains(log, "secret") {
		t.Errorf("the log holds:\n%s", log)
	}
}

func TestExplainNet(t *testing.T) {
	p := newProject(t, map[string]string{"mirage.yaml": "network:\n  denied_domains: [bad.example.com]\n"})
	explain := func(host string) result { return p.run("explain", "net", "--allow-net", "*.example.com:443", host) }
	explain("API.example.com.").ok().prints("allow: connect to api.example.com:443\n  rule:   *.example.com:443 (--allow-net)\n")
	for host, want := range map[string]string{"bad.example.com": "mirage.yaml:2", "http://a.example.com/": "allowed on port 443"} {
		if got := explain(host).ok().Stdout; !strings.HasPrefix(got, "deny: ") || !strings.Contains(got, want) {
			t.Errorf("%s: %s", host, got)
		}
	}
	explain("a b").exits(2)
	p.run("explain", "net", "--allow-net", "https://example.com", "example.com").exits(2)
}

func TestWgetWorksWithoutATimeZoneVariable(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	p := newProject(t, nil)
	line := "unset TZ; wget " + server.URL + "/page && cat page"
	p.run("sh", "--runtime", "workspace", "-c", line).exits(4)
	p.run("sh", "--runtime", "workspace", "--allow-net", server.Listener.Addr().String(), "-c", line).ok().prints("hello")
}
