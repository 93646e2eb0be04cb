package assembly

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A binding is all that binds the sessions of one profile, compiled once for them all.
type binding struct {
	profile *config.Profile
	// layers runs from the farthest file to the flags.
	layers     []config.Layer
	paths      *ruleset.Set
	pathLayers []ruleset.Layer // what paths was compiled from
	commands   *ruleset.Commands
	vars       *ruleset.Vars
	policies   *chain.Chain
	gate       *netgate.Gate
	modes      map[string]mounts.Mode
}

var errClosed = errors.New("the workspace is closed")

// bind returns the binding of a profile, or with "" that of the default one.
func (w *Workspace) bind(profile string) (*binding, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errClosed
	}
	if b := w.bindings[profile]; b != nil {
		return b, nil
	}
	b, err := w.compile(profile)
	if err != nil {
		return nil, err
	}
	w.bindings[profile] = b
	return b, nil
}

func (w *Workspace) compile(profile string) (b *binding, err error) {
	b = &binding{}
	if b.profile, b.layers, err = w.settings.Layers(profile); err != nil {
		return nil, err
	}
	if b.modes, err = w.modes(b.profile); err != nil {
		return nil, err
	}
	if b.vars, err = compileVars(b.layers); err != nil {
		return nil, err
	}
	if b.commands, err = compileCommands(b.layers); err != nil {
		return nil, &config.Error{Err: err}
	}
	if b.policies, err = w.policiesOf(b.profile); err != nil {
		return nil, err
	}
	if b.gate, err = w.compileGate(b.layers, b.policies); err != nil {
		return nil, &config.Error{Err: err}
	}
	if b.pathLayers, err = w.pathLayers(b.layers); err == nil {
		b.paths, err = ruleset.Compile(w.settings.Roots(), b.pathLayers...)
	}
	if err != nil {
		return nil, &config.Error{Err: err}
	}
	return b, nil
}

func (w *Workspace) modes(profile *config.Profile) (map[string]mounts.Mode, error) {
	modes := map[string]mounts.Mode{}
	for _, section := range profile.Sections {
		if prefixes := w.tree.prefixes(); !slices.Contains(prefixes, section.Prefix) {
			return nil, config.Errorf(section.Source, "there is no mount at %s: %s", section.Prefix, suggest.Fix(section.Prefix, prefixes))
		}
		if section.Mode != 0 {
			modes[section.Prefix] = section.Mode
		}
	}
	return modes, nil
}

func (w *Workspace) pathLayers(layers []config.Layer) ([]ruleset.Layer, error) {
	links := newResolver(w.tree.readlink)
	all := []ruleset.Layer{w.guard}
	var exceptions []rules.PathRule
	for _, layer := range layers {
		bound, err := commandPaths(layer)
		if err != nil {
			return nil, err
		}
		if layer.Paths = slices.Concat(layer.Paths, bound); layer.Base != "" {
			layer.Paths = w.tree.rebase(layer.Paths)
		}
		layer.Paths = w.tree.coverLinks(layer.Paths, links)
		all = append(all, ruleset.Layer{Paths: layer.Paths, Profile: layer.Profile})
		exceptions = append(exceptions, layer.Exceptions()...)
	}
	for _, layer := range w.presets {
		layer.Paths = append(w.tree.coverLinks(layer.Paths, links), exceptions...)
		all = append(all, layer)
	}
	return append(all, w.tree.host.Layer), nil
}

// commandPaths turns the command rules that have paths into path rules.
func commandPaths(layer config.Layer) ([]rules.PathRule, error) {
	var list []rules.PathRule
	for _, rule := range layer.Commands.Rules {
		if len(rule.Paths) == 0 {
			continue
		}
		command, err := cmdmatch.Parse(rule.Pattern)
		if err != nil {
			return nil, &config.Error{Source: rule.Source, Err: err}
		}
		for _, pattern := range rule.Paths {
			list = append(list, rules.PathRule{
				Effect: rule.Effect, Pattern: pattern.Text, Reason: rule.Reason, Source: pattern.Source,
				Base: cmp.Or(rule.Mount, layer.Base), Command: command.Accepts, StopsLine: true,
			})
		}
	}
	return list, nil
}

func compileCommands(layers []config.Layer) (*ruleset.Commands, error) {
	var all []ruleset.CommandLayer
	for _, layer := range layers {
		var compiled ruleset.CommandLayer
		if layer.Commands.HasAllow {
			compiled.Allow = &ruleset.AllowList{Source: layer.Commands.AllowSource}
			for _, entry := range layer.Commands.Allow {
				compiled.Allow.Patterns = append(compiled.Allow.Patterns, entry.Text)
			}
		}
		for _, rule := range layer.Commands.Rules {
			if len(rule.Paths) == 0 {
				compiled.Rules = append(compiled.Rules, ruleset.CommandRule{
					Effect: rule.Effect, Pattern: rule.Pattern, Reason: rule.Reason, Source: rule.Source, Mount: rule.Mount,
				})
			}
		}
		all = append(all, compiled)
	}
	return ruleset.CompileCommands(all...)
}

func compileVars(layers []config.Layer) (*ruleset.Vars, error) {
	var patterns []string
	for _, layer := range layers {
		for _, entry := range layer.HiddenVars {
			if _, err := ruleset.CompileVars(entry.Text); err != nil {
				return nil, &config.Error{Source: entry.Source, Err: err}
			}
			patterns = append(patterns, entry.Text)
		}
	}
	return ruleset.CompileVars(patterns...)
}
