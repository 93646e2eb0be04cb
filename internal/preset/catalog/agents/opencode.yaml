# opencode
agent: opencode
own: [~/.config/opencode, ~/.local/share/opencode]
copy:
  - ~/.config/opencode/*.json
  - ~/.config/opencode/*.jsonc
  - ~/.config/opencode/*.md
  - ~/.config/opencode/agent*
  - ~/.config/opencode/command*
  - ~/.config/opencode/mode*
  - ~/.config/opencode/plugin*
  - ~/.config/opencode/tool*
  - ~/.config/opencode/themes
  - ~/.config/opencode/skill*/*
  - ~/.agents/skills/*
  - ~/.local/state/opencode/model.json
show: ~/.config/opencode/node_modules
login: ~/.local/share/opencode/auth.json
keep: ~/.local/share/opencode/sessions
files:
  # No hook runs after a tool that throws, so results are added to on their way to the model.
  ~/.config/opencode/plugin/mirage-mount.js: |
    import { execFileSync } from "node:child_process"

    const notes = new Map()

    function why(part) {
      const input = JSON.stringify({ hook_event_name: "PostToolUse", tool_input: part.state.input })
      const output = execFileSync("/run/mirage-mount/bin/mirage-mount", ["hook", "why"], { input }).toString()
      return output ? "\n\n" + JSON.parse(output).hookSpecificOutput.additionalContext : ""
    }

    export default async () => ({
      "experimental.chat.messages.transform": async (_, { messages }) => {
        for (const message of messages) {
          for (const part of message.parts.filter((part) => part.type === "tool")) {
            if (message === messages.at(-1) && !notes.has(part.id)) notes.set(part.id, why(part))
            const field = part.state.status === "error" ? "error" : "output"
            const note = notes.get(part.id)
            if (note && !part.state[field]?.endsWith(note)) part.state[field] += note
          }
        }
      },
    })
variables: [OPENCODE_API_KEY, ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY, OPENROUTER_API_KEY]
env:
  OPENCODE_DB: ~/.local/share/opencode/sessions/opencode.db
  OPENCODE_DISABLE_AUTOUPDATE: 1
hosts:
  - opencode.ai:443
  - models.dev:443
  - models.opencode.ai:443
  - api.anthropic.com:443
  - api.openai.com:443
  - auth.openai.com:443
  - chatgpt.com:443
  - generativelanguage.googleapis.com:443
  - openrouter.ai:443
  - api.githubcopilot.com:443
  - ~/.config/opencode/opencode.json#provider.*.options.baseURL
  - ~/.config/opencode/opencode.jsonc#provider.*.options.baseURL
servers: [~/.config/opencode/opencode.json#mcp, ~/.config/opencode/opencode.jsonc#mcp]
offers:
  - {if: ~/.config/opencode/opencode.json#provider.amazon-bedrock, what: your AWS login, preset: bedrock}
  - {if: ~/.config/opencode/opencode.json#provider.google-vertex, what: your Google Cloud login, preset: vertex}
