// Package gitignore matches paths against globs in the dialect of .gitignore.
package gitignore

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
)

// maxAlternatives bounds what the braces of one glob may expand to.
const maxAlternatives = 1024

// A Verdict is what a list of globs says of a file.
type Verdict uint8

// The verdicts.
const (
	Unmatched Verdict = iota
	Matched
	Excepted // by a glob that starts with "!"
)

// A glob is one line of an ignore file, or one -g.
type glob struct {
	segments []string
	anchored bool // else its one segment matches a name at any depth
	dirsOnly bool
	verdict  Verdict
	flags    fnmatch.Flags
}

// A List is globs, of which the last that matches decides.
type List []glob

// A Dialect says what braces mean.
type Dialect uint8

// The dialects.
const (
	Git     Dialect = iota // they are plain characters
	Ripgrep                // {a,b} is a choice
)

// Spellings returns the globs that one stands for. One whose braces make no sense stands for itself.
func (d Dialect) Spellings(text string) []string {
	if d == Ripgrep {
		if all, err := fnmatch.ExpandBraces(text, maxAlternatives); err == nil {
			return all
		}
	}
	return []string{text}
}

// Add returns the list with one more of rg's globs.
func (list List) Add(text string, flags fnmatch.Flags) List { return list.add(text, flags, Ripgrep) }

func (list List) add(text string, flags fnmatch.Flags, dialect Dialect) List {
	g := glob{verdict: Matched, flags: flags}
	if rest, negated := strings.CutPrefix(text, "!"); negated {
		text, g.verdict = rest, Excepted
	}
	text, g.dirsOnly = strings.CutSuffix(text, "/")
	g.anchored = strings.Contains(text, "/")
	for _, alternative := range dialect.Spellings(strings.TrimPrefix(text, "/")) {
		g.segments = strings.Split(alternative, "/")
		list = append(list, g)
	}
	return list
}

// Parse reads an ignore file.
func Parse(data []byte, dialect Dialect) (list List) {
	for text := range strings.Lines(strings.TrimPrefix(string(data), "\uFEFF")) {
		if text = strings.TrimRight(text, "\r\n"); !strings.HasSuffix(text, `\ `) {
			text = strings.TrimRight(text, " \t")
		}
		if text != "" && text[0] != '#' {
			list = list.add(text, 0, dialect)
		}
	}
	return list
}

// Judge returns the verdict of the last glob that matches a path, given as its names.
func (list List) Judge(path []string, isDir bool) Verdict {
	for _, g := range slices.Backward(list) {
		names := path
		if !g.anchored {
			names = path[len(path)-1:]
		}
		if (isDir || !g.dirsOnly) && g.matches(names) {
			return g.verdict
		}
	}
	return Unmatched
}

// A Stack is the lists of the directories on the way to a path, from the top.
type Stack []List

// Ignores asks each of them, the nearest first. It does not ask whether a directory on the way is ignored.
func (s Stack) Ignores(path []string, isDir bool) bool {
	for depth, list := range slices.Backward(s[:len(path)]) {
		if verdict := list.Judge(path[depth:], isDir); verdict != Unmatched {
			return verdict == Matched
		}
	}
	return false
}

// matches retries only the last "**", which can absorb whatever an earlier one could.
func (g glob) matches(names []string) bool {
	segments := g.segments
	var afterStars, retry []string
	for len(names) > 0 {
		switch {
		case len(segments) == 1 && segments[0] == "**":
			return true
		case len(segments) > 0 && segments[0] == "**":
			segments = segments[1:]
			afterStars, retry = segments, names
		case len(segments) > 0 && fnmatch.Match(segments[0], names[0], g.flags):
			segments, names = segments[1:], names[1:]
		case len(retry) == 0:
			return false
		default:
			retry = retry[1:]
			segments, names = afterStars, retry
		}
	}
	return len(segments) == 0
}
