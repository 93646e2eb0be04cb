package api

import (
	"encoding/json"
	"net/http"

	"github.com/mirage-mount/mirage-mount/internal/front/mcp"
	"github.com/mirage-mount/mirage-mount/policy"
)

func listTools(r *request) error {
	s, err := r.session()
	if err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, s.tools.List())
}

func callTool(r *request) error {
	arguments, err := readBody[json.RawMessage](r, r.server.opts.Limits.Body)
	if err != nil {
		return err
	}
	c, err := r.beginLine(r.Context())
	if err != nil {
		return err
	}
	result, err := c.tools.Call(c.ctx, policy.DoorHTTP, r.PathValue("tool"), arguments)
	c.end()
	if err != nil {
		return failure(http.StatusNotFound, "%v", err)
	}
	return reply(r.w, http.StatusOK, result)
}

func serveMCP(r *request) error {
	limit := r.server.opts.Limits.Body
	message, err := readBody[json.RawMessage](r, limit)
	if err != nil {
		return err
	}
	c, err := r.beginLine(r.Context())
	if err != nil {
		return err
	}
	defer c.end()
	mcp.ServeHTTP(c.ctx, r.w, r.Request, message, c.tools, r.server.opts.Version)
	return nil
}

// noMCPStream is how the protocol says that the server starts no messages of its own.
func noMCPStream(r *request) error {
	r.w.Header().Set("Allow", http.MethodPost)
	return failure(http.StatusMethodNotAllowed, "send MCP messages with POST")
}
