# Gemini CLI
agent: gemini
own: ~/.gemini
moved: {~/.gemini: $GEMINI_CLI_HOME/.gemini}
copy:
  - ~/.gemini/settings.json
  - ~/.gemini/keybindings.json
  - ~/.gemini/google_accounts.json
  - ~/.gemini/.env
  - ~/.gemini/*.md
  - ~/.gemini/agents
  - ~/.gemini/commands
  - ~/.gemini/hooks
  - ~/.gemini/policies
  - ~/.gemini/extensions/*
  - ~/.gemini/skills/*
  - ~/.agents/skills/*
  - {path: ~/.gemini/trustedFolders.json, by_project: .}
  - {path: ~/.gemini/projects.json, by_project: projects}
login: ~/.gemini/oauth_creds.json
accounts:
  - hosts:
      - cloudcode-pa.googleapis.com:443
      - generativelanguage.googleapis.com:443
      - oauth2.googleapis.com:443
      - www.googleapis.com:443
      - $GOOGLE_GEMINI_BASE_URL
    variables: [GEMINI_API_KEY, GOOGLE_API_KEY]
    keys: [~/.gemini/oauth_creds.json#*, ~/.gemini/.env#GEMINI_API_KEY, ~/.gemini/.env#GOOGLE_API_KEY]
    refresh: https://oauth2.googleapis.com/token
    open_if: $GOOGLE_GENAI_USE_VERTEXAI
keep: ~/.gemini/tmp
transcripts: {path: ~/.gemini/tmp/*, marker: .project_root}
files:
  # Gemini takes system settings only from a file that root owns, and there is no root inside.
  ~/.gemini/extensions/mirage-mount/gemini-extension.json: |
    {"name": "mirage-mount", "version": "1.0.0"}
  ~/.gemini/extensions/mirage-mount/hooks/hooks.json: |
    {"hooks": {"AfterTool": [{"hooks": [{"type": "command", "command": "/run/mirage-mount/bin/mirage-mount hook why"}]}]}}
arguments: {--sandbox: '', -s: ''}
env: {GEMINI_SANDBOX: false, NO_BROWSER: true}
quiet: play.googleapis.com
servers: ~/.gemini/settings.json#mcpServers
runs: ~/.gemini/settings.json#hooks
offers:
  - {if: $GEMINI_CLI_IDE_SERVER_PORT, what: the link to your editor, preset: editor}
  - {if: $GOOGLE_GENAI_USE_VERTEXAI, what: your Google Cloud login, preset: vertex}
