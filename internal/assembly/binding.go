package assembly

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A binding is the policy of one profile, and what it was compiled from. It never changes.
type binding struct {
	inforce.Policy
	profile *config.Profile
	// layers runs from the farthest file to the flags.
	layers     []config.Layer
	pathLayers []ruleset.Layer
	// masks hides, as it were, what is masked.
	masks []ruleset.Layer
	// modes are the profile's own.
	modes map[string]mounts.Mode
}

// ownLayers returns the path rules that the files and the flags give. The guard's come just before them.
func (b *binding) ownLayers() []ruleset.Layer { return b.pathLayers[1 : 1+len(b.layers)] }

// A seat is what the sessions of one profile share: the slot that their doors read, and the binding
// that is in it.
type seat struct {
	slot    *inforce.Slot
	binding atomic.Pointer[binding]
}

func newSeat(b *binding) *seat {
	s := &seat{slot: inforce.NewSlot(b.Policy)}
	s.binding.Store(b)
	return s
}

var errClosed = errors.New("the workspace is closed")

// seatOf returns the seat of a profile, or with "" that of the default one.
func (w *Workspace) seatOf(profile string) (*seat, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errClosed
	}
	if w.seats[profile] == nil {
		b, err := w.compile(w.source, profile)
		if err != nil {
			return nil, err
		}
		w.bindReviews(profile, b)
		w.seats[profile] = newSeat(b)
		w.allSeats.Add(w.seats[profile])
		w.withholdFromGit()
	}
	return w.seats[profile], nil
}

func (w *Workspace) compile(from source, profile string) (b *binding, err error) {
	b = &binding{}
	b.Permissions, b.Secrets = from.checker, from.secrets
	if b.profile, b.layers, err = from.settings.Layers(profile); err != nil {
		return nil, err
	}
	if b.modes, err = w.modes(b.profile); err != nil {
		return nil, err
	}
	if w.isGuest(b.profile) {
		w.tree.guestModes(b.modes)
	}
	b.Modes, b.Published = w.tree.withExposedModes(b.modes, from.exposed), slices.Clone(w.opts.Publish)
	for _, ports := range from.settings.File.Publish {
		b.Published = append(b.Published, ports.Text)
	}
	if b.Vars, err = compileVars(b.layers); err != nil {
		return nil, err
	}
	if b.Commands, err = compileCommands(b.layers); err != nil {
		return nil, &config.Error{Err: err}
	}
	if b.Hooks, err = w.policiesOf(from, profile); err != nil {
		return nil, err
	}
	if b.Network, err = w.compileNetwork(b.layers, b.Secrets); err != nil {
		return nil, &config.Error{Err: err}
	}
	if b.masks, err = w.tree.masksOf(b.layers); err != nil {
		return nil, &config.Error{Err: err}
	}
	if b.pathLayers, err = w.pathLayers(from, b.layers); err == nil {
		b.Paths, err = ruleset.Compile(w.settings.Roots(), b.pathLayers...)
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

func (w *Workspace) pathLayers(from source, layers []config.Layer) ([]ruleset.Layer, error) {
	links := newResolver(w.tree.readlink)
	all := []ruleset.Layer{from.guard}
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
		own := ruleset.Layer{Paths: layer.Paths, Profile: layer.Profile}
		if slices.ContainsFunc(own.Paths, widens) {
			own.Waiver = w.tree.saveWaiver(own)
		}
		all = append(all, own)
		exceptions = append(exceptions, layer.Exceptions()...)
	}
	for _, layer := range from.presets {
		if layer.Paths = append(w.tree.coverLinks(layer.Paths, links), exceptions...); preset.IsSecrets(layer) {
			layer.Paths = append(layer.Paths, w.tree.liftedByMasks(layers, links)...)
		}
		layer.Waiver = waivers{homeWaiver{w.tree}, layer.Waiver, w.tree.saveWaiver(layer)}
		all = append(all, layer)
	}
	if all = append(all, w.tree.exposureRules(from.exposed), w.tree.askInstead(all), from.committed); from.readsHide {
		all = readsAsHides(all)
	}
	return all, nil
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
		for _, entry := range layer.Commands.Unasked {
			compiled.Unasked = append(compiled.Unasked, entry.Text)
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
