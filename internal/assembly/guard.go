package assembly

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const guardSource = "built in"

// guard returns the layer that keeps the agent from changing its own rules. Nothing carves
// out of it.
func (t *tree) guard(settings *config.Settings) (ruleset.Layer, error) {
	fixed := rules.PathRule{Effect: rules.DenyWrite, Reason: "the configuration cannot be changed from inside", Source: guardSource}
	hidden := rules.PathRule{Effect: rules.Hide, Reason: "mirage-mount keeps its own state there", Source: guardSource}
	var pins, list []rules.PathRule
	// A link on the way must stay, or the next workspace would guard another place. What
	// lies beneath it is free, so these rules go first, where the exception cancels no other.
	pinBy := func(model rules.PathRule) func(link string) bool {
		return func(link string) bool {
			for _, rule := range t.throughWindows(link, model) {
				beneath := rule
				beneath.Pattern = "!" + rule.Pattern + "/*"
				pins = append(pins, rule, beneath)
			}
			return true
		}
	}
	pin := pinBy(fixed)

	host := newResolver(os.Readlink)
	for _, dir := range []string{settings.Dirs.State, settings.Dirs.Runtime} {
		for _, name := range host.names(dir, pin) {
			if i := slices.IndexFunc(t.windows.All(), func(w window) bool { return posix.Holds(name, w.root) }); i >= 0 {
				w := t.windows.All()[i]
				return ruleset.Layer{}, config.Errorf(w.source, "%s lies in %s, which no workspace may see: use another directory", w.root, dir)
			}
			list = append(list, t.throughWindows(name, hidden)...)
		}
	}
	// The rules in force are read from the host, so a configuration can await review like any file. The
	// other files are read-only: a hook's program is run again at each call, and the user's own need no trust.
	reviewed := rules.PathRule{Effect: rules.Review, Reason: "the next run would take its rules from it", Source: guardSource}
	configurations := []string{settings.Path, settings.LocalPath()}
	for _, file := range settings.Above {
		configurations = append(configurations, filepath.Join(file.Dir, config.FileName))
	}
	for _, file := range settings.Files() {
		rule := fixed
		if slices.Contains(configurations, file) {
			rule = reviewed
		}
		for _, name := range host.names(file, pinBy(rule)) {
			list = append(list, t.throughWindows(name, rule)...)
		}
	}
	secret := rules.PathRule{Effect: rules.Deny, Reason: "it holds credentials", Source: guardSource}
	for _, file := range settings.CredentialFiles() {
		if t.isMaskedByFile(settings, file) {
			continue
		}
		for _, name := range host.names(file, pin) {
			list = append(list, t.throughWindows(name, secret)...)
		}
	}
	for _, w := range t.windows.All() {
		for _, name := range []string{config.FileName, config.LocalFileName} {
			byName := reviewed
			byName.Pattern, byName.Base = name, w.prefix
			list = append(list, byName)
		}
	}
	return ruleset.Layer{Paths: append(pins, list...)}, nil
}

// throughWindows applies a rule to a host path under each name that the workspace has for it.
func (t *tree) throughWindows(hostPath string, rule rules.PathRule) []rules.PathRule {
	var list []rules.PathRule
	for _, w := range t.windows.All() {
		if inner, ok := posix.Within(w.root, hostPath); ok {
			rule.Pattern = ruleset.Escape(path.Join(w.prefix, inner))
			list = append(list, rule)
		}
	}
	return list
}
