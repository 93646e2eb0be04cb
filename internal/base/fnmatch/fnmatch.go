// Package fnmatch matches the wildcards that commands take as arguments, as in
// find -name and grep --include. They are those of fnmatch(3), not of path rules. It also spells
// out the braces of any glob but the shell's own, whose quoting and sequences belong to its grammar.
package fnmatch

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Flags change what matches.
type Flags uint8

// The flags, as fnmatch(3) has them.
const (
	Fold       Flags = 1 << iota // ignore case
	Pathname                     // no wildcard matches a slash
	Period                       // no wildcard matches a leading dot
	LeadingDir                   // the pattern may also match just the part before a slash
)

// HasWildcard reports whether pattern can match anything but itself.
func HasWildcard(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

// Match reports whether the whole of name matches pattern. Its time is at most the
// product of their lengths.
func Match(pattern, name string, flags Flags) bool {
	if flags&Period != 0 && strings.HasPrefix(name, ".") && strings.IndexAny(pattern, "*?[") == 0 {
		return false
	}
	// Only the last star is ever retried: it can absorb whatever an earlier one could.
	var afterStar, retry string
	starred := false
	for {
		if strings.HasPrefix(pattern, "*") {
			pattern = pattern[1:]
			afterStar, retry, starred = pattern, name, true
			continue
		}
		if pattern == "" && (name == "" || flags&LeadingDir != 0 && name[0] == '/') {
			return true
		}
		if pattern != "" && name != "" {
			c, size := decode(name)
			if rest, ok := matchOne(pattern, c, flags); ok {
				pattern, name = rest, name[size:]
				continue
			}
		}
		if !starred || retry == "" || flags&Pathname != 0 && retry[0] == '/' {
			return false
		}
		_, size := decode(retry)
		retry = retry[size:]
		pattern, name = afterStar, retry
	}
}

// decode returns the first character. Invalid bytes stay distinct, as negative numbers.
func decode(s string) (rune, int) {
	c, size := utf8.DecodeRuneInString(s)
	if c == utf8.RuneError && size == 1 {
		return -rune(s[0]), 1
	}
	return c, size
}

func fold(c rune, flags Flags) rune {
	if flags&Fold != 0 && c > 0 {
		return unicode.ToLower(c)
	}
	return c
}

// matchOne matches c against the first element of pattern, which is not a star.
func matchOne(pattern string, c rune, flags Flags) (rest string, ok bool) {
	wild := c != '/' || flags&Pathname == 0
	switch pattern[0] {
	case '?':
		return pattern[1:], wild
	case '[':
		if rest, ok, closed := matchBracket(pattern[1:], c, flags); closed {
			return rest, ok && wild
		}
	case '\\':
		if pattern = pattern[1:]; pattern == "" {
			return "", false
		}
	}
	want, size := decode(pattern)
	return pattern[size:], fold(want, flags) == fold(c, flags)
}

// matchBracket matches c against a set, given without its opening bracket.
func matchBracket(set string, c rune, flags Flags) (rest string, ok, closed bool) {
	negated := strings.IndexAny(set, "!^") == 0
	if negated {
		set = set[1:]
	}
	for first := true; set != ""; first = false {
		if set[0] == ']' && !first {
			return set[1:], ok != negated, true
		}
		if name, after, found := strings.Cut(set, ":]"); found && strings.HasPrefix(name, "[:") {
			ok, set = ok || InClass(name[2:], c), after
			continue
		}
		var low, high rune
		low, set = member(set)
		high = low
		if len(set) > 1 && set[0] == '-' && set[1] != ']' {
			high, set = member(set[1:])
		}
		ok = ok || fold(low, flags) <= fold(c, flags) && fold(c, flags) <= fold(high, flags)
	}
	return "", false, false
}

func member(set string) (c rune, rest string) {
	if len(set) > 1 && set[0] == '\\' {
		set = set[1:]
	}
	c, size := decode(set)
	return c, set[size:]
}
