package workspace

import (
	"os"
	"path"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const guardSource = "built in"

// guard returns the layer that keeps the agent from changing its own rules. Nothing carves
// out of it.
func (t *tree) guard() (rules.Layer, error) {
	dirs, host := t.settings.Dirs, newResolver(os.Readlink)
	fixed := rules.PathRule{Effect: rules.DenyWrite, Reason: "the configuration cannot be changed from inside", Source: guardSource}
	hidden := rules.PathRule{Effect: rules.Hide, Reason: "mirage-mount keeps its own state there", Source: guardSource}

	var layer rules.Layer
	for _, dir := range []string{dirs.State, dirs.Runtime} {
		for _, name := range host.names(dir, everyLink) {
			for _, w := range t.windows {
				if within(name, w.root) {
					return layer, config.Errorf(w.source, "%s lies in %s, which no workspace may see: use another directory", w.root, dir)
				}
			}
			layer.Paths = append(layer.Paths, t.throughWindows(name, hidden)...)
		}
	}
	for _, file := range t.settings.Files() {
		for _, name := range host.names(file, everyLink) {
			layer.Paths = append(layer.Paths, t.throughWindows(name, fixed)...)
		}
	}
	for _, w := range t.windows {
		fixed.Pattern, fixed.Base = config.FileName, w.prefix
		layer.Paths = append(layer.Paths, fixed)
	}
	return layer, nil
}

// throughWindows applies a rule to a host path under each name that the workspace has for it.
func (t *tree) throughWindows(hostPath string, rule rules.PathRule) []rules.PathRule {
	var list []rules.PathRule
	for _, w := range t.windows {
		if inner, ok := mounts.Within(w.root, hostPath); ok {
			rule.Pattern = rules.Escape(path.Join(w.prefix, inner))
			list = append(list, rule)
		}
	}
	return list
}
