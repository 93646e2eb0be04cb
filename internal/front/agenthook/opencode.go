package agenthook

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// opencode has no hooks that run a command, so a plugin of ours starts the hook and obeys it.
//
//go:embed opencode.js
var opencodePlugin string

func opencodeUses(r *Request) ([]use, error) {
	if r.MCP.Server != "" {
		return r.mcp(r.Tool), nil
	}
	switch r.Tool {
	case "bash":
		return r.lineIn("workdir")
	case "read", "lsp":
		return r.on(permission.Read, "", "filePath")
	case "glob", "list":
		return r.on("Glob", r.Dir, "path")
	case "grep":
		return r.on("Grep", r.Dir, "path")
	case "write":
		return r.edit("Write", "filePath")
	case "edit", "multiedit":
		return r.edit(permission.Edit, "filePath")
	case "apply_patch", "patch":
		return r.patch("patchText")
	case "webfetch":
		return r.on(permission.WebFetch, "", "url")
	case "websearch", "codesearch":
		return []use{r.call("WebSearch")}, nil
	case "task":
		return []use{r.call("Agent")}, nil
	}
	return []use{r.call(r.Tool)}, nil
}

// withPlugin returns the plugin's text, or nil if the file has that already.
func withPlugin(_ Agent, old []byte, program string) ([]byte, error) {
	quoted, err := json.Marshal(program)
	text := []byte(strings.Replace(opencodePlugin, `"mirage-mount"`, string(quoted), 1))
	heading, _, _ := bytes.Cut(text, []byte("\n"))
	switch {
	case err != nil || bytes.Equal(old, text):
		return nil, err
	case len(old) > 0 && !bytes.HasPrefix(old, heading):
		return nil, errors.New("it is some other plugin")
	}
	return text, nil
}
