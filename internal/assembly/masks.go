package assembly

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// asHides returns a layer's masks in a form that can be matched, with the targets of the links that they name.
func (t *tree) asHides(layer config.Layer, links *resolver) []rules.PathRule {
	hides := slices.Clone(layer.Masks)
	for i := range hides {
		hides[i].Effect, hides[i].Base = rules.Hide, cmp.Or(hides[i].Base, layer.Base)
	}
	if layer.Base != "" {
		hides = t.rebase(hides)
	}
	return t.coverLinks(hides, links)
}

// masksOf fails if one could match on a mount that cannot mask.
func (t *tree) masksOf(layers []config.Layer) (all []ruleset.Layer, err error) {
	for _, layer := range layers {
		if len(layer.Masks) > 0 {
			all = append(all, ruleset.Layer{Paths: t.asHides(layer, newResolver(t.readlink))})
		}
	}
	if all == nil {
		return nil, nil
	}
	set, err := ruleset.Compile(t.settings.Roots(), all...)
	if err != nil {
		return nil, err
	}
	for _, prefix := range t.unmaskable {
		if !set.Beneath(ruleset.Query{Path: prefix, Dir: true}).Allows() {
			return nil, fmt.Errorf(`%s: only a directory of the host can be masked, and %s is none: start the pattern with "./"`, all[0].Paths[0].Source, prefix)
		}
	}
	return all, nil
}

// liftedByMasks returns the exceptions that trusted masks make to the secrets preset.
func (t *tree) liftedByMasks(layers []config.Layer, links *resolver) (exceptions []rules.PathRule) {
	for _, layer := range layers {
		isCarved := slices.ContainsFunc(layer.Masks, func(rule rules.PathRule) bool { return strings.HasPrefix(rule.Pattern, "!") })
		for _, rule := range t.asHides(layer, links) {
			if rule.Pattern = "!" + rule.Pattern; layer.Trusted && !isCarved {
				exceptions = append(exceptions, rule)
			}
		}
	}
	return exceptions
}

// isMaskedByFile reports whether every profile sees a file of the project masked.
func (t *tree) isMaskedByFile(s *config.Settings, file string) bool {
	_, layers, _ := s.Layers("") // the first session reports it
	masks, _ := t.masksOf(slices.DeleteFunc(layers, func(l config.Layer) bool { return l.Profile }))
	set, err := ruleset.Compile(s.Roots(), masks...)
	isSource := slices.ContainsFunc(s.File.Secrets, func(secret config.Secret) bool { return secret.Dotenv == file })
	actual, _ := symlink.Real(file)
	isMasked := func(name string) bool {
		return posix.Holds(s.Project, name) && set.Judge(ruleset.Query{Path: name}).Hidden != nil
	}
	return err == nil && isSource && !s.WholeTree && isMasked(file) && isMasked(actual)
}

func (t *tree) committedSecrets(s *config.Settings) (layer ruleset.Layer) {
	for _, name := range survey.Tracked(s) {
		if !standin.IsDotenv(name) {
			continue
		}
		if content, err := t.git.HostContent(name); err == nil && !standin.IsHarmless(name, content) {
			layer.Paths = append(layer.Paths, rules.PathRule{
				Effect: rules.Review, Pattern: ruleset.Escape(name), Reason: "its secrets are masked", Source: preset.Source(preset.Secrets),
			})
		}
	}
	return layer
}
