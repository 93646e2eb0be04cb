package hostview

import (
	"os"
	"path"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// An agent is what one coding agent needs of the host. Lists are separated by spaces.
type agent struct {
	name string
	// dir is its directory in HOME, unless the variable dirVariable names another.
	dir, dirVariable string
	// beside lists patterns for what else it writes in HOME.
	beside string
	// protected lists what, in its directory, makes it run commands; hidden, what it does without.
	protected, hidden string
	// variables lists those that reach it although they look secret.
	variables string
	// caches maps a variable to a private directory that it is to name.
	caches []cache
	hosts  string
}

const claudeState = ".claude.json"

func agents() []agent {
	return []agent{{
		name: "claude", dir: ".claude", dirVariable: "CLAUDE_CONFIG_DIR",
		beside:    claudeState + " " + claudeState + ".* .claude.lock",
		protected: "settings.json settings.local.json hooks commands agents skills workflows plugins local *.sh",
		hidden:    "ide",
		variables: "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN",
		hosts:     "api.anthropic.com platform.claude.com claude.ai claude.com",
	}, {
		name: "codex", dir: ".codex", dirVariable: "CODEX_HOME",
		protected: "config.toml *.config.toml hooks.json hooks rules skills plugins packages .env",
		// SQLite's locks do not pass through the mount, so a copy on the host could corrupt these.
		hidden:    "*.sqlite *.sqlite-* sqlite",
		variables: "OPENAI_API_KEY CODEX_API_KEY",
		caches:    []cache{{"CODEX_SQLITE_HOME", "codex"}},
		hosts:     "api.openai.com auth.openai.com chatgpt.com",
	}, {
		name: "gemini", dir: ".gemini",
		protected: "settings.json trustedFolders.json policies extensions commands hooks skills agents tmp/bin .env",
		variables: "GEMINI_API_KEY GOOGLE_API_KEY",
		hosts:     "cloudcode-pa.googleapis.com generativelanguage.googleapis.com oauth2.googleapis.com www.googleapis.com",
	}}
}

func init() {
	for _, a := range agents() {
		preset.Register(a.name, a.protect)
	}
}

// AgentOf returns the preset that a program's name chooses, if it chooses one.
func AgentOf(program string) (name string, ok bool) {
	for _, a := range agents() {
		if a.name == path.Base(program) {
			return a.name, true
		}
	}
	return "", false
}

// Hosts returns what the agent of a preset must reach, or nothing for any other preset.
func Hosts(presetName string) []string {
	var hosts []string
	for _, a := range agents() {
		if a.name == presetName {
			for host := range strings.FieldsSeq(a.hosts) {
				hosts = append(hosts, host+":443")
			}
		}
	}
	return hosts
}

// stateDir is "" if there is no place for it.
func (a agent) stateDir(home string) string {
	if dir := os.Getenv(a.dirVariable); path.IsAbs(dir) {
		return realOrSame(dir)
	}
	if home == "" {
		return ""
	}
	return path.Join(home, a.dir)
}

// beneath makes one rule like model for each pattern of a list, in a directory.
func beneath(dir, patterns string, model rules.PathRule) []rules.PathRule {
	var list []rules.PathRule
	for pattern := range strings.FieldsSeq(patterns) {
		model.Pattern = ruleset.Escape(dir) + "/" + pattern
		list = append(list, model)
	}
	return list
}

func (a agent) asking() rules.PathRule {
	return rules.PathRule{
		Effect: rules.AskWrite, Reason: "an agent's settings can run commands outside the workspace", Source: preset.Source(a.name),
	}
}

func (a agent) protect(site preset.Site) []ruleset.Layer {
	home := realOrSame(site.Home)
	dir := a.stateDir(home)
	if dir == "" {
		return nil
	}
	hide := rules.PathRule{Effect: rules.Hide, Reason: "it belongs to the copy that runs outside", Source: preset.Source(a.name)}
	layers := []ruleset.Layer{{Paths: append(beneath(dir, a.protected, a.asking()), beneath(dir, a.hidden, hide)...)}}
	if a.name == "claude" {
		state := beneath(dir, claudeState, a.asking())
		if home != "" {
			state = append(state, beneath(home, claudeState, a.asking())...)
		}
		layers = append(layers, ruleset.Layer{Paths: state, Waiver: stateWaiver{site.Files}})
	}
	return layers
}
