# A preset for an agent called novel, with every key. Save yours as $XDG_CONFIG_HOME/mirage-mount/presets/NAME.yaml.
#
# A path starts with ~/, and * stands for part of a name. An entry with a $NAME that is not set is skipped; $PROJECT, $PROJECT_SLUG and
# $CACHE are always set. In variables, hosts, servers, runs, defaults and if, FILE#KEY.KEY reads the host's JSON or TOML.

agent: novel        # Running it switches the preset on, as "--preset NAME" does.
toolchain: novelc   # So does having this on PATH.
own: ~/.novel       # Covered while the preset is off.
moved: {~/.novel: $NOVEL_HOME}   # Where a variable puts a path on the host.

copy:
  - ~/.novel/skills/*
  - {path: ~/.novel/settings.json, redact: true}   # Drops credentials.
  - {path: ~/.novelrc, redact: true, tokens: true}   # Gives a registry's tokens stand-ins.
  - {path: ~/.novel.json, keys: [theme, projects], by_project: projects}   # Keeps these keys, and in that table only this project.
  - {path: ~/.novel/managed.json, at: /etc/novel/managed.json}   # Puts it there instead.
show: ~/.novel/plugins      # Read-only.
managers: ~/.novel/versions # Read-only, if a tool lies there.
files: {/etc/novel/sandbox.json: '{"enabled": false}'}

keep: ~/.novel/sessions   # It belongs to the project, and all its runs share it.
transcripts:              # What comes into it. The project is named by a key in the first line, or by a file that "marker" names.
  - {path: ~/.novel/sessions/*.jsonl, first_line: cwd}

login: ~/.novel/auth.json
refresh_lock: ~/.novel/auth.lock   # The directory that the agent makes while it refreshes its tokens.
accounts:
  - hosts: [api.example.com:443, $NOVEL_BASE_URL]   # These are allowed, and get the real keys.
    variables: NOVEL_API_KEY                        # These get stand-ins,
    keys: ~/.novel/auth.json#*                      # and so do these.
    refresh: https://api.example.com/oauth/token
    open_if: $NOVEL_KEY_HELPER                      # If it is set, other logins are not refused.
  - each: ~/.novel/settings.json#providers.*        # An account for each of these tables.
    hosts: ~/.novel/settings.json#providers.$EACH.url
    keys: ~/.novel/settings.json#providers.$EACH.key

hosts: docs.example.com:443    # Allowed.
quiet: telemetry.example.com   # A refusal is only logged.
routine: updates.example.com   # The agent's own call waits as pending, and does not take the screen.

variables: NOVEL_KEYMAP   # Passed, although it looks secret.
env: {NOVEL_SANDBOX: "off"}
defaults: {NOVEL_BASE_URL: "https://api.example.com"}   # Assumed for a $NAME that is not set.
arguments: {--sandbox: --no-sandbox}                    # Words of its command line, and what takes their place.

servers: ~/.novel/settings.json#mcpServers    # Tables of MCP servers.
runs: ~/.novel/settings.json#hooks.*.command  # Commands whose scripts are to be shown.
offers:
  - {if: $NOVEL_USE_BEDROCK, what: Bedrock, preset: bedrock}
