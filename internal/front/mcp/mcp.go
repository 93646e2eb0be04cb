// Package mcp offers a session's tools over the Model Context Protocol.
package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mirage-mount/mirage-mount/internal/front/tools"
	"github.com/mirage-mount/mirage-mount/policy"
)

const instructions = "These tools work in a workspace with rules. A refusal gives its reason: do not look for a way around it."

// ServeStdio serves one client on standard input and output, until it leaves or ctx ends.
func ServeStdio(ctx context.Context, box *tools.Box, version string) error {
	return newServer(ctx, box, version).Run(ctx, lingering{tolerant{os.Stdin, os.Stdout}})
}

// ServeHTTP answers one request of the streamable transport. All state lies in the workspace's
// session, so the transport keeps none. The caller has checked the token, Host and Origin,
// and has read the body.
func ServeHTTP(ctx context.Context, w http.ResponseWriter, r *http.Request, body []byte, box *tools.Box, version string) {
	server := newServer(ctx, box, version)
	r = r.WithContext(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: int64(len(body)) + 1,
	}).ServeHTTP(w, r)
}

// newServer returns a server whose calls end when life does.
func newServer(life context.Context, box *tools.Box, version string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "mirage-mount", Version: version}, &sdk.ServerOptions{Instructions: instructions})
	call := func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		result, err := box.Call(ctx, policy.DoorMCP, request.Params.Name, request.Params.Arguments)
		if err != nil {
			return nil, err
		}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: result.Text}}, IsError: result.IsError}, nil
	}
	for _, tool := range box.List() {
		server.AddTool(&sdk.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema,
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: tool.Access == tools.Reads, OpenWorldHint: new(tool.Access == tools.Runs)},
		}, call)
	}
	return server
}
