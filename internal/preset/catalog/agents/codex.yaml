# Codex
agent: codex
own: ~/.codex
moved: {~/.codex: $CODEX_HOME}
copy:
  - {path: ~/.codex/config.toml, by_project: projects}
  - {path: ~/.codex/*.config.toml, by_project: projects}
  - ~/.codex/.env
  - ~/.codex/AGENTS*.md
  - ~/.codex/hooks.json
  - ~/.codex/agents
  - ~/.codex/hooks
  - ~/.codex/prompts
  - ~/.codex/rules
  - ~/.codex/themes
  - ~/.codex/skills/*
  - ~/.agents/skills/*
show: [~/.codex/plugins/cache/*, ~/.codex/packages]
login: ~/.codex/auth.json
accounts:
  - hosts:
      - api.openai.com:443
      - auth.openai.com:443
      - chatgpt.com:443
      - $OPENAI_BASE_URL
      - ~/.codex/config.toml#openai_base_url
      - ~/.codex/config.toml#chatgpt_base_url
      - ~/.codex/config.toml#model_providers.*.base_url
    variables: [OPENAI_API_KEY, CODEX_API_KEY, CODEX_ACCESS_TOKEN, ~/.codex/config.toml#model_providers.*.env_key]
    keys:
      - ~/.codex/auth.json#*
      - ~/.codex/.env#OPENAI_API_KEY
      - ~/.codex/.env#CODEX_API_KEY
      - ~/.codex/config.toml#model_providers.*.experimental_bearer_token
    refresh: https://auth.openai.com/oauth/token
    open_if: [~/.codex/config.toml#model_providers.*.auth, ~/.codex/config.toml#model_providers.*.http_headers]
keep: [~/.codex/sessions, ~/.codex/memories, ~/.codex/sqlite]
transcripts: {path: ~/.codex/sessions, first_line: payload.cwd}
files:
  # Codex calls no hook after a patch that failed, so that one is asked about beforehand.
  /etc/codex/managed_config.toml: |
    sandbox_mode = "danger-full-access"
    check_for_update_on_startup = false
    features.daemon_auto_start = false
    hooks.PreToolUse = [{matcher = "apply_patch", hooks = [{type = "command", command = "/run/mirage-mount/bin/mirage-mount hook why"}]}]
    hooks.PostToolUse = [{hooks = [{type = "command", command = "/run/mirage-mount/bin/mirage-mount hook why"}]}]
arguments:
  -s workspace-write: -s danger-full-access
  --sandbox workspace-write: -s danger-full-access
  --sandbox=workspace-write: -s danger-full-access
env: {CODEX_SQLITE_HOME: ~/.codex/sqlite}
quiet: [ab.chatgpt.com, "*.sentry.io"]
servers: ~/.codex/config.toml#mcp_servers
runs: [~/.codex/config.toml#hooks, ~/.codex/config.toml#notify, ~/.codex/hooks.json#hooks]
