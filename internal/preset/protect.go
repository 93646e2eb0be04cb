package preset

import (
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func init() { Register(Protect, protect) }

// The patterns within a git directory, for which GITDIR stands.
const (
	gitHooks    = `GITDIR/hooks/* GITDIR/modules/**/hooks/* !GITDIR/hooks/*.sample !GITDIR/modules/**/hooks/*.sample`
	gitSettings = `GITDIR/config GITDIR/config.worktree GITDIR/commondir
		GITDIR/worktrees/*/config.worktree GITDIR/worktrees/*/commondir
		GITDIR/modules/**/config GITDIR/modules/**/config.worktree GITDIR/modules/**/commondir`
)

const (
	// gitPointers matches a .git that is a file.
	gitPointers   = `**/.git !**/.git/`
	trackedHooks  = `**/.husky/* **/.githooks/* !**/.husky/_/`
	agentSettings = `**/.claude/settings.json **/.claude/settings.local.json **/.claude/hooks **/.claude/commands
		**/.claude/agents **/.claude/skills **/.cursor/hooks.json **/.cursor/mcp.json .mcp.json .codex .gemini .agents
		.opencode opencode.json opencode.jsonc`
	// These matter where the project is the home directory, or holds what they link to.
	homeFiles = `~/.bashrc ~/.bash_profile ~/.bash_login ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile
		~/.config/fish ~/.gitconfig ~/.config/git`
)

func protect(site Site) []ruleset.Layer {
	asking := func(reason string) rules.PathRule {
		return rules.PathRule{Effect: rules.AskWrite, Reason: reason, Source: Source(Protect)}
	}
	hook := asking("git would run it outside the workspace")
	setting := asking("git's settings can name programs that run outside the workspace")
	repo, inRepo := site.hostRepo()

	fixed := slices.Concat(
		inEach(site.Trees, hook, trackedHooks),
		inEach(site.Trees, asking("an agent's settings can run commands outside the workspace"), agentSettings),
		site.inGitDirs(repo, hook, gitHooks),
		// With this, the project could pass for a bare repository, with settings to match.
		inEach(site.Trees, setting, "./HEAD"),
	)
	if inRepo {
		fixed = append(fixed, site.namedByRepo(repo, hook, setting)...)
	}
	if site.Home != "" {
		fixed = append(fixed, expand(asking("it runs by itself outside the workspace"), homeFiles)...)
	}

	waiver := &settingsWaiver{ownWork: ownWork{site: site}, commonDir: repo.CommonDir}
	return []ruleset.Layer{
		{Paths: fixed},
		{Paths: inEach(site.Trees, setting, gitPointers), Waiver: waiver},
		{Paths: site.inGitDirs(repo, setting, gitSettings), Waiver: waiver},
	}
}

// inGitDirs applies patterns in bare repositories, then exempts dependency directories from all
// earlier rules, and then applies them in each .git. Those are never exempt: git on the host
// enters a submodule wherever it lies, and vendor/ is a common place for one.
func (s Site) inGitDirs(repo gitindex.Repo, model rules.PathRule, patterns string) []rules.PathRule {
	list := inEach(s.Trees, model, strings.ReplaceAll(patterns, "GITDIR", "**/*.git")+" "+dependencyDirs+" "+
		strings.ReplaceAll(patterns, "GITDIR", "**/.git"))
	if repo.CommonDir == "" {
		return list
	}
	// The project's own may have any name and lie anywhere.
	for _, rule := range expand(model, patterns) {
		rule.Pattern = strings.Replace(rule.Pattern, "GITDIR", ruleset.Escape(repo.CommonDir), 1)
		list = append(list, rule)
	}
	return list
}

// namedByRepo protects the hooks and included files of the project's repository, wherever
// its settings put them.
func (s Site) namedByRepo(repo gitindex.Repo, hook, include rules.PathRule) []rules.PathRule {
	var list []rules.PathRule
	settings, _ := repo.Settings() // git stops at settings that it cannot read, and so runs nothing
	for _, setting := range settings {
		switch {
		case setting.Value == "":
		case setting.Key == gitconfig.Key{Section: "core", Name: "hookspath"} && !strings.HasSuffix(setting.Value, ".husky/_"):
			hook.Pattern = ruleset.Escape(s.absolute(setting.Value, repo.WorkTree)) + "/*"
			samples := hook
			samples.Pattern = "!" + hook.Pattern + ".sample"
			list = append(list, hook, samples)
		case setting.Name == "path" && (setting.Section == "include" || setting.Section == "includeif"):
			include.Pattern = ruleset.Escape(s.absolute(setting.Value, repo.CommonDir))
			list = append(list, include)
		}
	}
	return list
}

func (s Site) absolute(name, from string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return path.Join("/", s.Home, rest)
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(from, name)
}
