package ruleset

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A Layer is the rules from one place: the presets, a file, a profile or the flags.
type Layer struct {
	Paths  []rules.PathRule
	Waiver Waiver
	// Profile marks the layer whose shows may exceed the modes that it gave to mounts.
	Profile bool
}

// A Waiver lifts the verdict of its layer case by case, on grounds that a pattern
// cannot express. It is consulted only about what the layer would restrict.
type Waiver interface {
	Waives(Query) bool
	// Changed says that the workspace itself has just changed a path that was waived.
	Changed(path string)
}

// Roots says where patterns start.
type Roots struct {
	// Project anchors relative patterns; "" means "/". Name patterns do not apply to the
	// project's own name or to those above it.
	Project string
	Home    string
	// StarCrossesSlash makes "*" in an absolute pattern that restricts also cross
	// directories, as it does in Mirage's files.
	StarCrossesSlash bool
}

// A Set is compiled path rules. It is safe for concurrent use. A nil Set has no rules.
type Set struct {
	layers   []Layer
	project  string
	anchored *node
	names    *node
	// atProject is where the automaton stands in the project, or nil.
	atProject []*node
	// limitsReading is the first rule that can refuse a read of a visible file.
	limitsReading *rules.PathRule
	// Review rules refuse nothing, and are kept in a set of their own, which has forReviews set.
	reviews    func() *Set
	forReviews bool
	// folds is set in the set that caseless returns.
	folds    bool
	caseless func() *Set
}

// An entry is one alternative of a rule's pattern, placed in the automaton.
type entry struct {
	rule         *rules.PathRule
	alone        []*rules.PathRule // just rule, so that reporting one ask allocates nothing
	layer, order int
	exception    bool
	byName       bool
	dirOnly      bool
	depth        int // literal components before the first wildcard; 0 for a name
}

// Compile checks every pattern and indexes the rules.
func Compile(roots Roots, layers ...Layer) (*Set, error) { return compile(roots, layers, false) }

func compile(roots Roots, layers []Layer, forReviews bool) (*Set, error) {
	s := &Set{project: path.Clean("/" + roots.Project), anchored: &node{}, names: &node{loops: true}, forReviews: forReviews}
	s.reviews = sync.OnceValue(func() *Set { return compileReviews(roots, s.layers) })
	for l, layer := range layers {
		layer.Paths = append([]rules.PathRule(nil), layer.Paths...)
		s.layers = append(s.layers, layer)
		for i := range layer.Paths {
			rule := &layer.Paths[i]
			if err := s.add(rule, rule.Pattern, rule.Base, l, i, roots); err != nil {
				if rule.Source == "" {
					return nil, fmt.Errorf("%s pattern %q: %w", rule.Effect, rule.Pattern, err)
				}
				return nil, fmt.Errorf("%s: %s pattern %q: %w", rule.Source, rule.Effect, rule.Pattern, err)
			}
		}
	}
	s.atProject = s.statesAtProject()
	s.caseless = sync.OnceValue(func() *Set { return s.compileCaseless(roots) })
	return s, nil
}

func (s *Set) add(rule *rules.PathRule, pattern, base string, layer, order int, roots Roots) error {
	text, exception := strings.CutPrefix(pattern, "!")
	roots.StarCrossesSlash = roots.StarCrossesSlash && !exception && rule.Effect != rules.Show
	patterns, err := parse(text, base, roots)
	if err != nil || rule.Effect == rules.Review && !s.forReviews {
		return err
	}
	for _, p := range patterns {
		start := s.anchored
		if p.byName && rule.Base == "" {
			start = s.names
		}
		e := &entry{
			rule: rule, alone: []*rules.PathRule{rule}, layer: layer, order: order,
			exception: exception, byName: p.byName, dirOnly: p.dirOnly, depth: p.depth(),
		}
		start.insert(p.segments, e)
	}
	if (rule.Effect == rules.Deny || rule.Effect == rules.Ask) && !exception && rule.Command == nil && s.limitsReading == nil {
		s.limitsReading = rule
	}
	return nil
}

// IsEmpty reports whether there is no rule.
func (s *Set) IsEmpty() bool {
	return s == nil || !slices.ContainsFunc(s.layers, func(l Layer) bool { return len(l.Paths) > 0 })
}

// LimitsReading returns a rule that can refuse any caller the content of a visible
// file, or nil if only hides limit reading.
func (s *Set) LimitsReading() *rules.PathRule {
	if s == nil {
		return nil
	}
	return s.limitsReading
}

// Changed tells the waivers that the workspace has changed a path that one of them waived.
func (s *Set) Changed(path string) {
	for _, layer := range s.layers {
		if layer.Waiver != nil {
			layer.Waiver.Changed(path)
		}
	}
}
