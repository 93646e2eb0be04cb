package staging

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const hidesName = "hides"

// A hide is a rule that hides, or with Show one that reopens.
type hide struct {
	Pattern string `json:"pattern"`
	Base    string `json:"base,omitempty"`
	Show    bool   `json:"show,omitempty"`
}

// RememberHides adds the hides of some layers to those under which the present changes were
// staged, and returns them all. An apply then honours a flag or profile that it was not given.
func (s *Set) RememberHides(layers []ruleset.Layer) ([]ruleset.Layer, error) {
	if len(s.layers) == 0 {
		return nil, nil
	}
	name := filepath.Join(s.layers[0].dir, hidesName)
	stored, err := readHides(name)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(stored)
	if len(all) > 0 && s.isEmpty() {
		all = nil
	}
	for _, layer := range layers {
		list := hidesOf(layer)
		if len(list) > 0 && !slices.ContainsFunc(all, func(known []hide) bool { return slices.Equal(known, list) }) {
			all = append(all, list)
		}
	}
	if !slices.EqualFunc(all, stored, slices.Equal) {
		err = writeJSON(name, all)
	}
	remembered := make([]ruleset.Layer, len(all))
	for i, list := range all {
		for _, h := range list {
			rule := rules.PathRule{Effect: rules.Hide, Pattern: h.Pattern, Base: h.Base, Source: name}
			if h.Show {
				rule.Effect = rules.Show
			}
			remembered[i].Paths = append(remembered[i].Paths, rule)
		}
	}
	return remembered, err
}

func readHides(name string) (lists [][]hide, err error) {
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		if json.Unmarshal(data, &lists) != nil {
			err = fmt.Errorf("%s is damaged: remove it, and repeat the --hide flags of the staged run", name)
		}
	}
	return lists, err
}

func hidesOf(layer ruleset.Layer) (list []hide) {
	for _, rule := range layer.Paths {
		if rule.Effect == rules.Hide || rule.Effect == rules.Show {
			list = append(list, hide{rule.Pattern, rule.Base, rule.Effect == rules.Show})
		}
	}
	return list
}

// isEmpty reports whether there is known to be no change and no snapshot.
func (s *Set) isEmpty() bool {
	return !slices.ContainsFunc(s.layers, func(l *layer) bool {
		changes, changesErr := l.stage.Changes()
		snapshots, err := l.stage.Snapshots()
		return len(changes)+len(snapshots) > 0 || changesErr != nil || err != nil
	})
}
