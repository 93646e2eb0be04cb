package integration

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const ramConfig = `{"mounts": {"/": {"vfs": "ram"}}}`

// A client calls a server that the test started. It is copied to change its token or headers.
type client struct {
	t       *testing.T
	process *exec.Cmd
	web     *http.Client
	url     string
	token   string
	header  map[string]string
}

// serve starts a server on a free loopback port, with a token of its own making.
func (p *project) serve(flags ...string) client {
	p.t.Helper()
	return p.serveWith(binary, flags...)
}

func (p *project) serveWith(program string, flags ...string) client {
	p.t.Helper()
	cmd := p.command(program, append([]string{"serve", "--listen", "127.0.0.1:0", "--grace", "1m"}, flags...)...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	must(p.t, err)
	must(p.t, cmd.Start())
	p.t.Cleanup(func() {
		if cmd.ProcessState == nil {
			must(p.t, cmd.Process.Signal(syscall.SIGTERM))
			must(p.t, cmd.Wait())
		}
	})
	lines := bufio.NewScanner(stdout)
	lastWord := func() string {
		lines.Scan()
		return lines.Text()[strings.LastIndex(lines.Text(), " ")+1:]
	}
	c := client{t: p.t, process: cmd, web: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, url: lastWord()}
	if source := lastWord(); source != "MIRAGE_AUTH_TOKEN" {
		c.token = strings.TrimSpace(p.read(source))
	}
	return c
}

// RoundTrip adds the token and the headers.
func (c client) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.token)
	for name, value := range c.header {
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	return c.web.Do(request)
}

// open sends a request such as "GET /health", and leaves the reply to be read.
func (c client) open(route, body string) (status int, reply io.ReadCloser) {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	must(c.t, err)
	response, err := c.RoundTrip(request)
	must(c.t, err)
	return response.StatusCode, response.Body
}

// expect sends a request, and ends the test unless the reply has the status and holds each text.
func (c client) expect(route, body string, status int, texts ...string) string {
	c.t.Helper()
	got, stream := c.open(route, body)
	defer stream.Close()
	reply, err := io.ReadAll(stream)
	must(c.t, err)
	for _, text := range append(texts, "") {
		if got != status || !bytes.Contains(reply, []byte(text)) {
			c.t.Fatalf("%s %.300s\ngave %d %.2000s\nwant %d with %q", route, body, got, reply, status, text)
		}
	}
	return string(reply)
}

func (c client) create(id, config string) {
	c.t.Helper()
	c.expect("POST /workspaces", `{"id": "`+id+`", "config": `+config+`}`, http.StatusCreated)
}

// prints runs a line at a place such as "w/shell?session_id=s", and checks all that it printed.
func (c client) prints(place, line, want string) {
	c.t.Helper()
	c.expect("POST /workspaces/"+place, `{"command": `+quoted(line)+`}`, http.StatusOK, `"stdout":`+quoted(want))
}

func (c client) load(request, snapshot string, status int, texts ...string) {
	c.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(c.t, form.WriteField("request", request))
	must(c.t, form.WriteField("snapshot", snapshot))
	must(c.t, form.Close())
	c.header = map[string]string{"Content-Type": form.FormDataContentType()}
	c.expect("POST /workspaces/load", body.String(), status, texts...)
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}

// field returns the first string in a reply that has the given key.
func field(reply, key string) string {
	_, rest, _ := strings.Cut(reply, `"`+key+`":"`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}
