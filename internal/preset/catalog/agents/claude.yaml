# Claude Code
agent: claude
own: [~/.claude, ~/.claude.json]
moved:
  ~/.claude: $CLAUDE_CONFIG_DIR
  ~/.claude.json: $CLAUDE_CONFIG_DIR/.claude.json
copy:
  - ~/.claude/settings.json
  - ~/.claude/settings.local.json
  - ~/.claude/remote-settings.json
  - ~/.claude/keybindings.json
  - ~/.claude/*.md
  - ~/.claude/*.sh
  - ~/.claude/*.py
  - ~/.claude/*.js
  - ~/.claude/agents
  - ~/.claude/commands
  - ~/.claude/hooks
  - ~/.claude/output-styles
  - ~/.claude/rules
  - ~/.claude/scripts
  - ~/.claude/themes
  - ~/.claude/workflows
  - ~/.claude/skills/*
  - ~/.claude/plugins/*.json
  - path: ~/.claude.json
    by_project: projects
    keys: [
      hasCompletedOnboarding, lastOnboardingVersion, theme, editorMode, verbose, preferredNotifChannel, autoCompactEnabled, diffTool,
      installMethod, autoUpdates, bypassPermissionsModeAccepted, oauthAccount, primaryApiKey, customApiKeyResponses, env, mcpServers,
      projects.*.hasTrustDialogAccepted, projects.$PROJECT.hasCompletedProjectOnboarding, projects.$PROJECT.allowedTools,
      projects.$PROJECT.mcpServers, projects.$PROJECT.disabledMcpServers, projects.$PROJECT.enabledMcpjsonServers,
      projects.$PROJECT.disabledMcpjsonServers, projects.$PROJECT.hasClaudeMdExternalIncludesApproved]
show: [~/.claude/plugins/cache/*, ~/.claude/plugins/marketplaces/*]
login: ~/.claude/.credentials.json
refresh_lock: ~/.claude/.oauth_refresh.lock
accounts:
  - hosts:
      - api.anthropic.com:443
      - platform.claude.com:443
      - claude.ai:443
      - claude.com:443
      - mcp-proxy.anthropic.com:443
      - $ANTHROPIC_BASE_URL
      - ~/.claude/settings.json#env.ANTHROPIC_BASE_URL
    variables: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN]
    keys:
      - ~/.claude/.credentials.json#claudeAiOauth
      - ~/.claude.json#primaryApiKey
      - ~/.claude.json#env.ANTHROPIC_API_KEY
      - ~/.claude/settings.json#env.ANTHROPIC_API_KEY
      - ~/.claude/settings.json#env.ANTHROPIC_AUTH_TOKEN
      - ~/.claude/settings.json#env.CLAUDE_CODE_OAUTH_TOKEN
    refresh: https://platform.claude.com/v1/oauth/token
    open_if: [~/.claude/settings.json#apiKeyHelper, $ANTHROPIC_CUSTOM_HEADERS]
keep: ~/.claude/projects
transcripts:
  - ~/.claude/projects/$PROJECT_SLUG
  - ~/.claude/projects/$WORKDIR_SLUG
  - ~/.claude/projects/${PROJECT_SLUG}--claude-worktrees-*
files:
  /etc/claude-code/managed-settings.d/mirage-mount.json: |
    {
      "sandbox": {"enabled": false},
      "hooks": {
        "PostToolUse": [{"hooks": [{"type": "command", "command": "/run/mirage-mount/bin/mirage-mount hook why"}]}],
        "PostToolUseFailure": [{"hooks": [{"type": "command", "command": "/run/mirage-mount/bin/mirage-mount hook why"}]}]
      }
    }
variables: ANTHROPIC_CUSTOM_HEADERS
env: {DISABLE_AUTOUPDATER: 1, CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: 1}
quiet: ["*.datadoghq.com", "*.sentry.io", "*.statsig.com", statsig.anthropic.com, downloads.claude.ai]
routine: raw.githubusercontent.com
servers: [~/.claude.json#mcpServers, ~/.claude.json#projects.$PROJECT.mcpServers]
runs:
  - ~/.claude/settings.json#hooks
  - ~/.claude/settings.json#statusLine
  - ~/.claude/settings.json#fileSuggestion
  - ~/.claude/settings.json#apiKeyHelper
offers:
  - {if: $CLAUDE_CODE_SSE_PORT, what: the link to your editor, preset: editor}
  - {if: $CLAUDE_CODE_USE_BEDROCK, what: your AWS login, preset: bedrock}
  - {if: ~/.claude/settings.json#env.CLAUDE_CODE_USE_BEDROCK, what: your AWS login, preset: bedrock}
  - {if: $CLAUDE_CODE_USE_VERTEX, what: your Google Cloud login, preset: vertex}
  - {if: ~/.claude/settings.json#env.CLAUDE_CODE_USE_VERTEX, what: your Google Cloud login, preset: vertex}
  - {if: $CLAUDE_CODE_USE_FOUNDRY, what: your Azure login, preset: foundry}
  - {if: ~/.claude/settings.json#env.CLAUDE_CODE_USE_FOUNDRY, what: your Azure login, preset: foundry}
