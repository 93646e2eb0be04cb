// Puts each tool call to mirage-mount. Written by: mirage-mount hook install opencode
import { execFile } from "node:child_process"

const program = "mirage-mount"

// A hook that cannot be started, fails or prints nonsense rejects, which blocks the tool.
const judge = (call) =>
  new Promise((resolve, reject) => {
    const options = { cwd: call.cwd, maxBuffer: 64 << 20 }
    const child = execFile(program, ["hook", "opencode"], options, (error, stdout, stderr) =>
      error ? reject(new Error(stderr || error.message)) : resolve(stdout),
    )
    child.stdin.on("error", () => {}) // the exit status tells
    child.stdin.end(JSON.stringify(call))
  }).then(JSON.parse)

export const MirageMount = async ({ directory }) => {
  let servers = []
  // An MCP tool is called SERVER_TOOL.
  const mcpContext = (tool) => {
    const prefix = (server) => server.replace(/[^\w-]/g, "_") + "_"
    const server = servers.find((server) => tool.startsWith(prefix(server)))
    return server && { server_name: server, tool_name: tool.slice(prefix(server).length) }
  }
  return {
    config: async (config) => {
      servers = Object.keys(config.mcp ?? {}).sort((a, b) => b.length - a.length)
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const answer = await judge({
        session_id: sessionID,
        cwd: directory,
        tool_name: tool,
        tool_input: args,
        mcp_context: mcpContext(tool),
      })
      if (answer.decision === "deny") throw new Error(answer.reason)
      Object.assign(args, answer.hookSpecificOutput?.tool_input)
    },
  }
}
