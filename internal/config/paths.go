package config

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// pathKeys reads "paths". The mount is the prefix of the section that holds it, or "".
func (l *Layer) pathKeys(mount string) keys {
	known := keys{rules.Show.String(): func(v value) { l.readShows(v, mount) }}
	for _, effect := range []rules.Effect{rules.Hide, rules.Deny, rules.DenyWrite, rules.Ask, rules.AskWrite, rules.Review} {
		known[effect.String()] = func(v value) {
			for _, item := range v.list() {
				l.readPathEntry(item, rules.PathRule{Effect: effect, Base: mount})
			}
		}
	}
	return known
}

// readPathEntry reads a pattern, or {patterns, reason}.
func (l *Layer) readPathEntry(v value, rule rules.PathRule) {
	if v.kind != kindMap {
		l.addPath(v, rule)
		return
	}
	var patterns []value
	if isBareBraces(v.node) {
		v.fail(`YAML reads a leading "{" as a map: put the pattern in quotes`)
	}
	v.fields(keys{
		"patterns": func(v value) { patterns = v.list() },
		"reason":   func(v value) { rule.Reason = v.str() },
	})
	if len(patterns) == 0 {
		v.fail(`an entry has no "patterns": add them or remove it`)
	}
	for _, pattern := range patterns {
		l.addPath(pattern, rule)
	}
}

// isBareBraces reports whether a map was written as {a,b}.
func isBareBraces(n *node) bool {
	for _, p := range n.pairs {
		if p.value.kind != kindBlank {
			return false
		}
	}
	return len(n.pairs) > 1
}

// readShows reads a list of patterns, or a map from pattern to mode.
func (l *Layer) readShows(v value, mount string) {
	v.needTrust()
	for _, item := range v.list() {
		if item.kind != kindMap {
			l.addPath(item, rules.PathRule{Effect: rules.Show, Base: mount})
			continue
		}
		for _, p := range item.node.pairs {
			rule := rules.PathRule{Effect: rules.Show, Base: mount}
			if mode := (value{node: p.value, doc: v.doc, key: v.key}); !mode.absent() {
				rule.Mode = mode.mode()
			}
			l.addPath(value{node: p.key, doc: v.doc, key: v.key}, rule)
		}
	}
}

func (l *Layer) addPath(v value, rule rules.PathRule) {
	entry := v.pathPattern(rule.Base)
	rule.Pattern, rule.Source = entry.Text, entry.Source
	l.Paths = append(l.Paths, rule)
}

// pathPattern reads a pattern that must lie inside the mount, if one is given.
func (v value) pathPattern(mount string) Entry {
	entry := v.entry()
	if v.kind == kindText && v.plain && strings.Contains(entry.Text, ", ") {
		v.fail("%q is one pattern: write several as [a, b], or put it in quotes if it is one name", entry.Text)
	}
	pattern := strings.TrimPrefix(entry.Text, "!")
	if first, _, _ := strings.Cut(pattern, "/"); isBareVariable(first) {
		v.fail(`%s is not filled in: write ${%s}, or "~" for HOME, or \%[1]s if that is the name`, first, first[1:])
	}
	if escapesALetter(pattern) {
		v.fail(`%s has a backslash, which only makes the next character plain: write "/" between names`, pattern)
	}
	if mount != "" && path.IsAbs(pattern) {
		if !posix.Holds(mount, path.Clean(pattern)) {
			v.fail("%s lies outside the mount %s: move the rule out of this section", pattern, mount)
		}
	}
	return entry
}

// isBareVariable is true of $HOME, but not of a route's $id.tsx.
func isBareVariable(name string) bool {
	return len(name) > 1 && strings.TrimRight(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "$"
}

func escapesALetter(pattern string) bool {
	pieces := strings.Split(strings.ReplaceAll(pattern, `\\`, "/"), `\`)
	return slices.ContainsFunc(pieces[1:], startsWithLetter)
}

func startsWithLetter(text string) bool { return strings.IndexFunc(text, unicode.IsLetter) == 0 }
