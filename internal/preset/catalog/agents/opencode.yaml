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
accounts:
  - hosts: [opencode.ai:443]
    variables: [OPENCODE_API_KEY]
    keys: [~/.local/share/opencode/auth.json#opencode, ~/.config/opencode/opencode.json#provider.opencode.options.apiKey,
      ~/.config/opencode/opencode.jsonc#provider.opencode.options.apiKey]
  - hosts: [api.anthropic.com:443, ~/.config/opencode/opencode.json#provider.anthropic.options.baseURL,
      ~/.config/opencode/opencode.jsonc#provider.anthropic.options.baseURL]
    variables: [ANTHROPIC_API_KEY]
    keys: [~/.local/share/opencode/auth.json#anthropic, ~/.config/opencode/opencode.json#provider.anthropic.options.apiKey,
      ~/.config/opencode/opencode.jsonc#provider.anthropic.options.apiKey]
  - hosts: [api.openai.com:443, auth.openai.com:443, chatgpt.com:443, ~/.config/opencode/opencode.json#provider.openai.options.baseURL,
      ~/.config/opencode/opencode.jsonc#provider.openai.options.baseURL]
    variables: [OPENAI_API_KEY]
    keys: [~/.local/share/opencode/auth.json#openai, ~/.config/opencode/opencode.json#provider.openai.options.apiKey,
      ~/.config/opencode/opencode.jsonc#provider.openai.options.apiKey]
    refresh: https://auth.openai.com/oauth/token
  - hosts: [generativelanguage.googleapis.com:443]
    variables: [GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY]
    keys: [~/.local/share/opencode/auth.json#google, ~/.config/opencode/opencode.json#provider.google.options.apiKey,
      ~/.config/opencode/opencode.jsonc#provider.google.options.apiKey]
  - hosts: [openrouter.ai:443]
    variables: [OPENROUTER_API_KEY]
    keys: [~/.local/share/opencode/auth.json#openrouter, ~/.config/opencode/opencode.json#provider.openrouter.options.apiKey,
      ~/.config/opencode/opencode.jsonc#provider.openrouter.options.apiKey]
  - hosts: [api.githubcopilot.com:443]
    keys: [~/.local/share/opencode/auth.json#github-copilot]
  # Other providers, at the addresses that the settings give.
  - hosts: [~/.config/opencode/opencode.json#provider.$EACH.options.baseURL, ~/.config/opencode/opencode.jsonc#provider.$EACH.options.baseURL]
    keys: [~/.local/share/opencode/auth.json#$EACH, ~/.config/opencode/opencode.json#provider.$EACH.options.apiKey,
      ~/.config/opencode/opencode.jsonc#provider.$EACH.options.apiKey]
    each: [~/.config/opencode/opencode.json#provider.*, ~/.config/opencode/opencode.jsonc#provider.*]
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
env:
  OPENCODE_DB: ~/.local/share/opencode/sessions/opencode.db
  OPENCODE_DISABLE_AUTOUPDATE: 1
hosts:
  - models.dev:443
  - models.opencode.ai:443
  - ~/.config/opencode/opencode.json#provider.*.options.baseURL
  - ~/.config/opencode/opencode.jsonc#provider.*.options.baseURL
servers: [~/.config/opencode/opencode.json#mcp, ~/.config/opencode/opencode.jsonc#mcp]
offers:
  - {if: ~/.config/opencode/opencode.json#provider.amazon-bedrock, what: your AWS login, preset: bedrock}
  - {if: ~/.config/opencode/opencode.json#provider.google-vertex, what: your Google Cloud login, preset: vertex}
