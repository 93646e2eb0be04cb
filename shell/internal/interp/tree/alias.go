package tree

import (
	"slices"
	"strings"
)

// An aliasSite is a word that an alias might replace.
type aliasSite struct {
	offset int
	text   string
	// first is set for the name of a command.
	first bool
}

// An expansion is the stretch of text that an alias gave.
type expansion struct {
	name       string
	start, end int
}

// aliasedLine is firstLine with aliases replaced in the text, one at a time.
func (s *source) aliasedLine(aliases map[string]string) (line Line, length int) {
	if len(aliases) == 0 {
		return s.firstLine()
	}
	var expansions []expansion
	for {
		err := s.try(func() { line, length = s.firstLine() })
		if err != nil {
			// An alias may supply the missing syntax.
			s.sites = likelyCommandNames(s.text, err.offset)
		}
		slices.SortFunc(s.sites, func(a, b aliasSite) int { return a.offset - b.offset })
		next := slices.IndexFunc(s.sites, func(site aliasSite) bool {
			_, ok := aliases[site.text]
			return ok && s.eligible(site, expansions)
		})
		switch {
		case next >= 0:
			expansions = s.replaceAlias(s.sites[next], aliases[s.sites[next].text], expansions)
		case err != nil:
			panic(failure{err})
		default:
			return line, length
		}
	}
}

// eligible reports whether a word names a command or follows an alias that ends in a
// blank, and is not within its own expansion.
func (s *source) eligible(site aliasSite, expansions []expansion) bool {
	s.spend(len(expansions))
	eligible := site.first
	for _, e := range expansions {
		if e.name == site.text && e.start <= site.offset && site.offset < e.end {
			return false
		}
		if e.start < e.end && e.end <= site.offset && isBlank(s.text[e.end-1]) {
			eligible = eligible || strings.Trim(s.text[e.end:site.offset], " \t\\\n") == ""
		}
	}
	return eligible
}

func (s *source) replaceAlias(site aliasSite, value string, expansions []expansion) []expansion {
	s.spend(len(value))
	s.replace(site.offset, site.offset+len(site.text), value)
	growth := len(value) - len(site.text)
	for i := range expansions {
		if expansions[i].start > site.offset {
			expansions[i].start += growth
		}
		if expansions[i].end > site.offset {
			expansions[i].end += growth
		}
	}
	return append(expansions, expansion{name: site.text, start: site.offset, end: site.offset + len(value)})
}

func (s *source) replace(start, end int, text string) {
	s.lineAt(0)
	s.text, s.edited = s.text[:start]+text+s.text[end:], true
}

// likelyCommandNames guesses at the command names of text that does not parse, up to
// the end of the line that holds offset.
func likelyCommandNames(text string, offset int) []aliasSite {
	if end := strings.IndexByte(text[offset:], '\n'); end >= 0 {
		text = text[:offset+end]
	}
	var sites []aliasSite
	first := true
	for i := 0; i < len(text); i++ {
		if isMeta(text[i]) {
			first = first || strings.IndexByte(";&|(\n", text[i]) >= 0
			continue
		}
		start := i
		for i+1 < len(text) && !isMeta(text[i+1]) {
			i++
		}
		sites = append(sites, aliasSite{offset: start, text: text[start : i+1], first: first})
		first = false
	}
	return sites
}
