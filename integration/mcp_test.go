package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// connectMCP connects the SDK's client, and returns a function that calls a tool.
func connectMCP(t *testing.T, transport mcp.Transport) func(tool, arguments string) (text string, isError bool) {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	t.Cleanup(func() { must(t, session.Close()) })
	list, err := session.ListTools(t.Context(), nil)
	must(t, err)
	if len(list.Tools) != 8 {
		t.Fatalf("the server lists %d tools, want 8", len(list.Tools))
	}
	return func(tool, arguments string) (string, bool) {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		must(t, err)
		return result.Content[0].(*mcp.TextContent).Text, result.IsError
	}
}

func TestMCPOnStdio(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{".env": "KEY=1\n", "schema.sql": "old\n"})
	call := connectMCP(t, &mcp.CommandTransport{Command: p.command(binary, "mcp", "--ask-write", "*.sql"), TerminateDuration: patience})
	if text, failed := call("shell", `{"command":"ls -A"}`); failed || text != "schema.sql\n" {
		t.Errorf("ls gave %q", text)
	}

	const edit = `{"path":"schema.sql","old_string":"old","new_string":"new"}`
	if text, failed := call("edit", edit); !failed || !strings.Contains(text, "requires approval") || p.read("schema.sql") != "old\n" {
		t.Fatalf("the edit gave %q", text)
	}
	var asks []approval.Request
	must(t, json.Unmarshal([]byte(p.run("asks", "--json").ok().Stdout), &asks))
	p.run("allow", asks[0].ID).ok()
	if text, failed := call("edit", edit); failed || p.read("schema.sql") != "new\n" {
		t.Errorf("the retry gave %q", text)
	}
}

func TestMCPAnswersRequestsThatWerePipedIn(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"notes": ""})
	cmd := p.command(binary, "mcp")
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"shell","arguments":{"command":"ls"}}}
`)
	if replies := p.finish(cmd).ok().Stdout; !strings.Contains(replies, `"text":"notes\n"`) {
		t.Errorf("the replies are %s", replies)
	}
}

func TestMCPOutlivesLinesThatAreNoMessages(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"notes": ""})
	cmd := p.command(binary, "mcp")
	cmd.Stdin = strings.NewReader(strings.Join([]string{
		"junk", `{"jsonrpc":"2.0",`, "", `{"a":1}`, "[]", "7", strings.Repeat("x", mcp.DefaultMaxLineLength+1),
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}} ` + "\r",
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"ls"}}`,
	}, "\n"))
	replies := p.finish(cmd).ok().Stdout
	for part, want := range map[string]int{`"id":null,"error":{"code":-32700`: 2, `"id":null,"error":{"code":-32600`: 4, `"text":"notes\n"`: 1} {
		if got := strings.Count(replies, part); got != want {
			t.Errorf("%s occurs %d times, want %d, in %s", part, got, want, replies)
		}
	}
}
