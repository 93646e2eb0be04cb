package ruleset

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
)

// Vars is the compiled names of hidden variables. A nil value hides none.
type Vars struct {
	patterns []string
	names    []segment
}

// CompileVars takes names, or globs such as AWS_*.
func CompileVars(patterns ...string) (*Vars, error) {
	v := &Vars{patterns: slices.Clone(patterns)}
	for _, pattern := range patterns {
		if err := v.add(pattern); err != nil {
			return nil, fmt.Errorf("variable pattern %q: %w", pattern, err)
		}
	}
	return v, nil
}

func (v *Vars) add(pattern string) error {
	alternatives, err := fnmatch.ExpandBraces(pattern, maxAlternatives)
	if err != nil {
		return err
	}
	for _, text := range alternatives {
		if text == "" || text[0] == '!' || strings.ContainsAny(text, "$=/, ") {
			return errors.New("no variable has such a name: write a bare name, or a glob such as AWS_*")
		}
		name, err := parseSegment(text)
		if err != nil {
			return err
		}
		v.names = append(v.names, name)
	}
	return nil
}

// Hides reports whether the variable is hidden.
func (v *Vars) Hides(name string) bool {
	return v != nil && slices.ContainsFunc(v.names, func(s segment) bool { return s.matches(name) })
}

// Patterns returns what v was compiled from.
func (v *Vars) Patterns() []string {
	if v == nil {
		return nil
	}
	return slices.Clone(v.patterns)
}
