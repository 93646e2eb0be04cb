package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestCurlShowsProgressOnATerminal(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	p := newProject(t, nil)
	cmd := p.command(binary, "sh", "--allow-net", server.Listener.Addr().String(), "-c", "curl -o page "+server.URL)
	terminal, err := pty.Start(cmd)
	must(t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // a terminal ends with an error
	must(t, cmd.Wait())
	if !strings.Contains(string(screen), "100% [###") || p.read("page") != "hello" {
		t.Errorf("the terminal showed %q", screen)
	}
}
