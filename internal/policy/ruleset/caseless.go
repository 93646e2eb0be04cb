package ruleset

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Caseless returns the same rules for a directory that ignores case: each matches every spelling of
// its pattern. A path has to satisfy both sets.
func (s *Set) Caseless() *Set {
	if s == nil {
		return nil
	}
	return s.caseless()
}

func (s *Set) compileCaseless(roots Roots) *Set {
	folded := &Set{layers: s.layers, project: s.project, anchored: &node{}, names: &node{loops: true}, folds: true, forReviews: s.forReviews}
	folded.reviews = func() *Set { return s.reviews().Caseless() }
	roots.Project, roots.Home = foldText(roots.Project), foldText(roots.Home)
	for l, layer := range s.layers {
		for i := range layer.Paths {
			rule := &layer.Paths[i]
			// A range such as [Z-a] does not survive folding. Its rule still holds as it is written.
			_ = folded.add(rule, foldText(rule.Pattern), foldText(rule.Base), l, i, roots)
		}
	}
	return folded
}

// Fold returns the same text for any two names that some filesystem takes for one.
func Fold(name string) string {
	folded := foldText(name)
	if trimmed := strings.TrimRight(folded, ". "); trimmed != "" { // as FAT and Windows do
		return trimmed
	}
	if folded == "" {
		return name
	}
	return folded
}

func foldText(text string) string {
	lower := func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return -1 // ext4 and HFS+ skip these
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}
	return norm.NFC.String(strings.ReplaceAll(strings.Map(lower, norm.NFKD.String(text)), "ß", "ss"))
}
