# The link to the editor in whose terminal the agent starts. The editor acts for the agent outside the sandbox.
moved: {~/.claude: $CLAUDE_CONFIG_DIR}
copy:
  # Without its process id, which means nothing inside and would get the file removed.
  path: ~/.claude/ide/$CLAUDE_CODE_SSE_PORT.lock
  keys: [workspaceFolders, ideName, transport, authToken]
variables: GEMINI_CLI_IDE_AUTH_TOKEN
hosts: [127.0.0.1:$CLAUDE_CODE_SSE_PORT, 127.0.0.1:$GEMINI_CLI_IDE_SERVER_PORT]
