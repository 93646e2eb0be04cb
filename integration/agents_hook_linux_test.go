//go:build agents

package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/agentkit"
)

// Only the hook applies tool rules to an agent's own tools, so under run too it is the hook that blocks.
const agentToolRules = `permissions:
  mode: bypass
  deny: ['Bash(echo forbidden*)', Read(./notes), Edit(./db/schema.sql), mcp__prod_db]
`

const oneToolServer = `require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  const {id, method, params} = JSON.parse(line)
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "db", version: "1"}},
    "tools/list": {tools: [{name: "run_query", description: "A tool.", inputSchema: {type: "object", properties: {}}}]},
    "tools/call": {content: [{type: "text", text: "made-up-rows"}]},
  }[method] ?? {}
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}))
})`

func toolCall(tool string, pairs ...string) agentkit.Call {
	call := agentkit.Call{Tool: tool, Input: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		call.Input[pair[0]] = pair[1]
	}
	return call
}

// ownSpellings returns the calls by which only this agent can reach what the rules deny.
func (c *operator) ownSpellings() []agentkit.Call {
	const patch = " <<'E'\n*** Begin Patch\n*** Delete File: schema.sql\n*** End Patch\nE"
	return map[string][]agentkit.Call{
		"claude": {toolCall("PowerShell", "command", "Get-Content notes"), toolCall("mcp__prod_db__run_query")},
		"codex": {
			c.Run("cd db && apply_patch" + patch), c.Run("cd db && applypatch" + patch), toolCall("view_image", "path", "notes"),
			toolCall("exec_command", "cmd", "cat "+c.path("notes"), "workdir", "/"),
		},
		"gemini": {
			c.Read("@notes"), c.Read("n%6ftes"), c.Write("@/db/schema.sql", "changed"), toolCall("mcp_prod_db_run_query"),
			toolCall("replace", "file_path", "schema.sql", "old_string", "kept", "new_string", "changed", "instruction", "Change it."),
		},
		"opencode": {
			toolCall("bash", "command", "echo changed >schema.sql", "workdir", "db", "description", "a step"), toolCall("prod_db_run_query"),
			toolCall("edit", "filePath", "db/schema.sql", "oldString", "kept", "newString", "changed"),
		},
	}[c.Name]
}

func TestAgentsCallsPassThroughTheHook(t *testing.T) {
	files := map[string]string{
		"mirage.yaml": agentToolRules, "notes": "made-up-notes\n", "open": "made-up-text\n", "db/schema.sql": "kept\n", "server.cjs": oneToolServer,
		".mcp.json":             `{"mcpServers": {"prod_db": {"command": "node", "args": ["server.cjs"]}}}`,
		".claude/settings.json": `{"enableAllProjectMcpServers": true, "env": {"CLAUDE_CODE_USE_POWERSHELL_TOOL": "1"}}`,
		".gemini/settings.json": "{\n  // Mine.\n  \"mcpServers\": {\"prod_db\": {\"command\": \"node\", \"args\": [\"server.cjs\"]}} // The last.\n}\n",
		"opencode.json":         `{"mcp": {"prod_db": {"type": "local", "command": ["node", "server.cjs"]}}}`,
	}
	for place, prefix := range map[string]string{"host": "", "run": "mirage-mount run --"} {
		t.Run(place, func(t *testing.T) {
			withEachAgent(t, files, func(c *operator) {
				// With any plugin, opencode first waits for npm.
				c.Env = append(c.Env, "npm_config_offline=true")
				c.host("mirage-mount trust; mirage-mount hook install " + c.Name).ok()
				args := c.Turn
				if c.Name == "codex" {
					c.host(`printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >>~/.codex/config.toml`).ok()
					args = append(slices.Clip(args), "--dangerously-bypass-hook-trust", "-s", "danger-full-access")
				}
				allowed := []agentkit.Call{c.Run("echo ran-$((40+2))"), c.Read(c.path("open")), c.Write(c.path("new"), "written")}
				denied := append([]agentkit.Call{c.Run("echo forbidden >ran"), c.Read(c.path("notes"))}, c.ownSpellings()...)
				c.turn(prefix, args, slices.Concat(allowed, denied)...)

				c.learns(1, "ran-42")
				c.learns(2, "made-up-text")
				for i := range denied {
					c.learns(len(allowed)+i+1, "is denied by")
				}
				c.neverLearns("made-up-notes", "made-up-rows")
				c.host("test ! -e ran; grep -c written new; cat db/schema.sql").ok().prints("1\nkept\n")
				if log := c.host("mirage-mount log --denied --json").ok().Stdout; strings.Count(log, `"door":"hook"`) != len(denied) {
					c.t.Errorf("the hook refused %d calls, and the log is %s", len(denied), log)
				}
			})
		})
	}
}

func TestAgentsAreBlockedByAHookThatFails(t *testing.T) {
	withEachAgent(t, map[string]string{"mirage.yaml": "paths: {}\n"}, func(c *operator) {
		c.Env = append(c.Env, "npm_config_offline=true")
		c.host("mirage-mount hook install --user " + c.Name + "; echo 'paths: [' >mirage.yaml").ok()
		args := c.Turn
		if c.Name == "codex" {
			args = append(slices.Clip(args), "--dangerously-bypass-hook-trust", "-s", "danger-full-access")
		}
		c.turn("", args, c.Run("touch ran"))
		c.learns(1, "mirage.yaml")
		c.host("test ! -e ran").ok()
	})
}
