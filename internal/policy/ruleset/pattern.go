package ruleset

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
)

const (
	maxPatternBytes = 4096
	maxAlternatives = 256
)

// A pattern is one alternative of a rule, free of braces, as a list of components.
type pattern struct {
	segments []segment
	byName   bool
	dirOnly  bool
}

func (p pattern) depth() int {
	if p.byName {
		return 0
	}
	if i := slices.IndexFunc(p.segments, func(s segment) bool { return !s.isLiteral() }); i >= 0 {
		return i
	}
	return len(p.segments)
}

// Literal returns the one path that a pattern without wildcards names. For a bare name
// that is its place at the top of the project.
func Literal(text string, roots Roots) (string, bool) {
	patterns, err := parse(text, "", roots)
	if err != nil || len(patterns) != 1 || strings.HasPrefix(text, "!") {
		return "", false
	}
	name := "/"
	if patterns[0].byName {
		name += roots.Project
	}
	for _, s := range patterns[0].segments {
		if !s.isLiteral() {
			return "", false
		}
		name += "/" + s.prefix
	}
	return path.Clean(name), true
}

// Escape returns text with every character that is special in a pattern made plain.
func Escape(text string) string {
	var b strings.Builder
	for i := range len(text) {
		if strings.IndexByte(`\*?[]{},`, text[i]) >= 0 || i == 0 && (text[i] == '!' || text[i] == '~') {
			b.WriteByte('\\')
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

func parse(text, base string, roots Roots) ([]pattern, error) {
	switch {
	case len(text) > maxPatternBytes:
		return nil, fmt.Errorf("it is longer than %d bytes", maxPatternBytes)
	case strings.ContainsRune(text, 0):
		return nil, errors.New("it holds a NUL byte, which no path does")
	}
	alternatives, err := fnmatch.ExpandBraces(text, maxAlternatives)
	if err != nil {
		return nil, err
	}
	var patterns []pattern
	for _, alternative := range alternatives {
		more, err := parseAlternative(alternative, base, roots)
		if err != nil {
			return nil, err
		}
		if patterns = append(patterns, more...); len(patterns) > maxAlternatives {
			return nil, errTooManyAlternatives
		}
	}
	return patterns, nil
}

func parseAlternative(text, base string, roots Roots) ([]pattern, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty: name a file or a directory")
	}
	body := strings.TrimRight(text, "/")
	p := pattern{dirOnly: body != text}
	anchor, crossing := base, false
	if anchor == "" {
		anchor = roots.Project
	}
	switch {
	case text[0] == '/':
		anchor, crossing = "/", roots.StarCrossesSlash
	case body == "~" || strings.HasPrefix(body, "~/"):
		if roots.Home == "" {
			return nil, errors.New("HOME is not set: write the absolute path")
		}
		anchor, body = roots.Home, body[1:]
	case !strings.Contains(body, "/") && body != "." && body != "..":
		name, err := parseSegment(body)
		p.byName, p.segments = true, []segment{name}
		if base != "" {
			p.segments = append(literalSegments(base), anyDepth, name)
		}
		return []pattern{p}, err
	}
	p.segments = literalSegments(anchor)
	return p.extend(strings.Split(body, "/"), crossing)
}

// extend appends the parts to p. There are several results if a star may cross directories.
func (p pattern) extend(parts []string, crossing bool) ([]pattern, error) {
	for i, part := range parts {
		last := len(p.segments) - 1
		switch part {
		case "", ".":
		case "..":
			if last >= 0 && !p.segments[last].isLiteral() {
				return nil, errors.New(`".." follows a wildcard: spell the directory out`)
			}
			p.segments = p.segments[:max(last, 0)]
		case "**":
			if last < 0 || !p.segments[last].deep {
				p.segments = append(p.segments, anyDepth)
			}
		default:
			spellings, err := crossings(part, crossing)
			if err != nil {
				return nil, err
			}
			if len(spellings) > 1 {
				return p.branch(spellings, parts[i+1:], crossing)
			}
			p.segments = append(p.segments, spellings[0]...)
		}
	}
	return p.finish(), nil
}

func (p pattern) branch(spellings [][]segment, rest []string, crossing bool) ([]pattern, error) {
	var patterns []pattern
	for _, spelling := range spellings {
		fork := p
		fork.segments = slices.Concat(p.segments, spelling)
		more, err := fork.extend(rest, crossing)
		if err != nil {
			return nil, err
		}
		if patterns = append(patterns, more...); len(patterns) > maxAlternatives {
			return nil, errTooManyAlternatives
		}
	}
	return patterns, nil
}

// finish drops a final "**": a directory's rule covers its subtree anyway.
func (p pattern) finish() []pattern {
	last := len(p.segments) - 1
	if last < 0 || !p.segments[last].deep {
		return []pattern{p}
	}
	p.segments, p.dirOnly = p.segments[:last], true
	return []pattern{p}
}

func literalSegments(dir string) []segment {
	var segments []segment
	for name := range strings.SplitSeq(path.Clean("/"+dir), "/") {
		if name != "" {
			segments = append(segments, literal(name))
		}
	}
	return segments
}

var errTooManyAlternatives = fmt.Errorf("it stands for more than %d patterns: split it into simpler ones", maxAlternatives)
