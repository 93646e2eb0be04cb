package preset

import (
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/gitindex"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func init() { Register(Protect, protect) }

const (
	// The names "*.git" take in bare repositories too.
	gitHooks = `**/*.git/hooks/* **/*.git/modules/**/hooks/* **/.husky/* **/.githooks/* !**/.husky/_/`
	// A HEAD at the top would let the project pass for a bare repository, with settings to match.
	gitLayout     = `**/*.git/commondir ./HEAD`
	agentSettings = `**/.claude/settings.json **/.claude/settings.local.json **/.claude/hooks **/.claude/commands
		**/.claude/agents **/.claude/skills **/.cursor/hooks.json **/.cursor/mcp.json .mcp.json .codex .gemini .agents`
	// These matter where the project is the home directory, or holds what they link to.
	homeFiles = `~/.bashrc ~/.bash_profile ~/.bash_login ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile
		~/.config/fish ~/.gitconfig ~/.config/git`

	gitSettings = `**/.git !**/.git/ **/*.git/config **/*.git/config.worktree
		**/*.git/worktrees/*/config.worktree **/*.git/worktrees/*/commondir
		**/*.git/modules/**/config **/*.git/modules/**/config.worktree **/*.git/modules/**/commondir`
)

func protect(site Site) []rules.Layer {
	asking := func(reason string) rules.PathRule {
		return rules.PathRule{Effect: rules.AskWrite, Reason: reason, Source: Source(Protect)}
	}
	hook := asking("git would run it outside the workspace")
	setting := asking("git's settings can name programs that run outside the workspace")
	exempt := inEach(site.Trees, hook, dependencyDirs)

	fixed := slices.Concat(
		inEach(site.Trees, hook, gitHooks),
		inEach(site.Trees, setting, gitLayout),
		inEach(site.Trees, asking("an agent's settings can run commands outside the workspace"), agentSettings),
		exempt,
	)
	if site.Home != "" {
		fixed = append(fixed, expand(asking("it runs by itself outside the workspace"), homeFiles)...)
	}
	judged := append(inEach(site.Trees, setting, gitSettings), exempt...)

	waiver := &settingsWaiver{ownWork: ownWork{site: site}}
	if repo, ok := site.hostRepo(); ok {
		waiver.commonDir = repo.CommonDir
		fixed = append(fixed, site.namedByRepo(repo, hook, setting)...)
		for _, name := range []string{"config", "config.worktree", "worktrees/*/config.worktree", "worktrees/*/commondir"} {
			setting.Pattern = rules.Escape(repo.CommonDir) + "/" + name
			judged = append(judged, setting)
		}
	}
	fixed = append(fixed, expand(hook, "!*.sample")...)
	return []rules.Layer{{Paths: fixed}, {Paths: judged, Waiver: waiver}}
}

// namedByRepo protects the hooks and included files of the project's repository, wherever
// its settings put them.
func (s Site) namedByRepo(repo gitindex.Repo, hook, include rules.PathRule) []rules.PathRule {
	hook.Pattern = rules.Escape(repo.CommonDir) + "/hooks/*"
	list := []rules.PathRule{hook}
	settings, _ := repo.Settings() // git stops at settings that it cannot read, and so runs nothing
	for _, setting := range settings {
		switch {
		case setting.Value == "":
		case setting.Key == gitconfig.Key{Section: "core", Name: "hookspath"} && !strings.HasSuffix(setting.Value, ".husky/_"):
			hook.Pattern = rules.Escape(s.absolute(setting.Value, repo.WorkTree)) + "/*"
			list = append(list, hook)
		case setting.Name == "path" && (setting.Section == "include" || setting.Section == "includeif"):
			include.Pattern = rules.Escape(s.absolute(setting.Value, repo.CommonDir))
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
