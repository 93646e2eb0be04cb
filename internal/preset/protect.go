package preset

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Git's directories, and the files that its settings name, are no matter of patterns: package border guards those
// wherever this preset is in use.

func init() { Register(Protect, protect) }

const (
	trackedHooks = `**/.husky/* **/.githooks/* !**/.husky/_/`
	// agentDirs are covered with all that they hold.
	agentDirs     = `.claude/hooks .claude/commands .claude/agents .claude/skills .codex .gemini .agents .opencode`
	agentSettings = `**/.claude/settings.json **/.claude/settings.local.json **/.cursor/hooks.json **/.cursor/mcp.json
		.mcp.json opencode.json opencode.jsonc`
	// These matter where the project is the home directory, or holds what they link to.
	homeFiles = `~/.bashrc ~/.bash_profile ~/.bash_login ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile
		~/.config/fish ~/.gitconfig ~/.config/git`
)

// DependencyDirs returns the names of the directories in which no preset applies.
func DependencyDirs() []string {
	return strings.Fields(strings.NewReplacer("!", "", "/", "").Replace(dependencyDirs))
}

func protect(site Site) []ruleset.Layer {
	reviewing := func(reason string) rules.PathRule {
		return rules.PathRule{Effect: rules.Review, Reason: reason, Source: Source(Protect)}
	}
	hook, agent := reviewing("git would run it outside the workspace"), reviewing("an agent's settings can run commands outside the workspace")
	var whole, within []string
	for dir := range strings.FieldsSeq(agentDirs) {
		whole = append(whole, "**/"+dir)
		within = append(within, "**/"+dir+"/**/{"+strings.Join(DependencyDirs(), ",")+"}")
	}
	list := slices.Concat(
		inEach(site.Trees, hook, trackedHooks),
		inEach(site.Trees, agent, agentSettings+" "+strings.Join(whole, " ")+" "+dependencyDirs),
		// A skill called "vendor" is a skill.
		inEach(site.Trees, agent, strings.Join(within, " ")),
	)
	if site.Home != "" {
		list = append(list, expand(reviewing("it runs by itself outside the workspace"), homeFiles)...)
	}
	return []ruleset.Layer{{Paths: list}}
}
