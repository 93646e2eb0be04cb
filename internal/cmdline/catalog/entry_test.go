package catalog

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// eachEntry visits every entry, with the words that lead to it.
func eachEntry(entries []entry, before []string, visit func(e *entry, words []string)) {
	for i := range entries {
		for name := range strings.FieldsSeq(entries[i].names) {
			words := append(slices.Clip(before), name)
			visit(&entries[i], words)
			eachEntry(entries[i].sub, words, visit)
		}
	}
}

func TestNoCommandHasTwoEntries(t *testing.T) {
	seen := map[string]bool{}
	eachEntry(slices.Concat(tables()...), nil, func(_ *entry, words []string) {
		name := strings.Join(words, " ")
		if seen[name] {
			t.Errorf("%s is described twice", name)
		}
		seen[name] = true
	})
}

// An option is reported under its first spelling, so any other in a list or a pattern never matches.
func TestEntriesNameOptionsByTheirFirstSpelling(t *testing.T) {
	eachEntry(slices.Concat(tables()...), nil, func(e *entry, words []string) {
		var first, others []string
		for option := range strings.FieldsSeq(string(e.options)) {
			spellings := strings.Split(strings.TrimRight(option, "=?"), "|")
			first, others = append(first, spellings[0]), append(others, spellings[1:]...)
		}
		for name := range strings.FieldsSeq(strings.Join([]string{e.reads, e.writes, e.keys, e.chdir, e.scripts, e.code}, " ")) {
			if !slices.Contains(first, name) {
				t.Errorf("%s takes the value of %s, which its options lack", words, name)
			}
		}
		patterns := []string{e.spares, e.inspects}
		for _, h := range e.destroys {
			patterns = append(patterns, h.patterns)
		}
		for term := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(patterns, " "), ",", " ")) {
			if term = strings.TrimPrefix(term, "!"); term[0] != '-' {
				if term != strings.ToLower(term) {
					t.Errorf("%s: %s has capitals, and so matches nothing", words, term)
				}
				continue
			}
			names := strings.Split(term, "|")
			for i := range names {
				names[i], _, _ = strings.Cut(strings.TrimLeft(names[i], "-"), "=")
			}
			if !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(others, name) }) {
				t.Errorf("%s: %s is not a first spelling", words, term)
			}
		}
	})
}

func TestEveryEntrySurvivesOddArguments(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	odd := []string{"", "-", "--", "=", "a", "a=", "a:", "/", ".", "-x", "-c", "--x=", "-h", ":::", "-exec", ";", "{}", "+", Unknown, Splits + "$flags", Filled}
	eachEntry(slices.Concat(tables()...), nil, func(e *entry, words []string) {
		choices := slices.Clone(odd)
		for option := range strings.FieldsSeq(string(e.options)) {
			name, _, _ := strings.Cut(strings.TrimRight(option, "=?"), "|")
			choices = append(choices, "--"[:min(2, len(name))]+name)
		}
		for range 40 {
			argv := slices.Clone(words)
			for range random.IntN(5) {
				argv = append(argv, choices[random.IntN(len(choices))])
			}
			before := slices.Clone(argv)
			if Describe(argv); !slices.Equal(argv, before) {
				t.Errorf("%q was changed to %q", before, argv)
			}
		}
	})
}
