package regex

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A literal is text to search for, by way of its rarest byte.
type literal struct {
	text []byte // in lower case if fold is set
	fold bool   // of ASCII letters
	rare int
}

// frequency guesses how many of 1000 bytes of prose or code are b.
func frequency(b byte) int {
	const commonFirst = " etaoinsr\nlcdu\tpmhf.g,_b()y\"=/v-w0:1kx2"
	if rank := strings.IndexByte(commonFirst, b); rank >= 0 {
		return 300/(rank+3) - 3
	}
	return 2
}

// requiredLiteral returns the longest text that it can show to be in every match, and
// whether the pattern is nothing else.
func requiredLiteral(tree *node, bytewise bool) (best *literal, plain bool) {
	f := literalFinder{plain: true, bytewise: bytewise}
	f.visit(tree)
	plain = f.plain
	f.cut()
	if len(f.best.text) == 0 {
		return nil, false
	}
	for i, b := range f.best.text {
		if frequency(b) < frequency(f.best.text[f.best.rare]) {
			f.best.rare = i
		}
	}
	// One common byte would rule out too little to pay for its search.
	if !plain && len(f.best.text) == 1 && frequency(f.best.text[0]) > 10 {
		return nil, false
	}
	return &f.best, plain
}

type literalFinder struct {
	run, best       literal
	plain, bytewise bool
}

func (f *literalFinder) cut() {
	if len(f.run.text) > len(f.best.text) {
		f.best = f.run
	}
	f.run, f.plain = literal{}, false
}

func (f *literalFinder) visit(n *node) {
	switch {
	case n.kind == nodeConcat || n.kind == nodeGroup:
		for _, sub := range n.subs {
			f.visit(sub)
		}
	case n.kind == nodeChar && n.set.only >= 0:
		f.char(n.set.only, n.set.fold)
	case n.kind == nodeRepeat && n.min > 0:
		f.visit(n.subs[0])
		f.cut()
	case n.kind == nodeAssert:
		f.plain = false
	default:
		f.cut()
	}
}

func (f *literalFinder) char(c rune, fold bool) {
	switch {
	case c >= rawBase:
		f.run.text = append(f.run.text, byte(c-rawBase))
		f.plain = f.plain && f.bytewise // or it could match part of a character
	case c >= utf8.RuneSelf && fold && unicode.SimpleFold(c) != c:
		f.cut()
	case c < utf8.RuneSelf && unicode.IsLetter(c):
		if fold != f.run.fold && bytes.ContainsFunc(f.run.text, asciiOnly(unicode.IsLetter)) {
			f.cut()
		}
		if f.run.fold = fold; fold {
			c = unicode.ToLower(c)
		}
		fallthrough
	default:
		f.run.text = utf8.AppendRune(f.run.text, c)
	}
}

// index returns where l first occurs in text, or -1.
func (l *literal) index(text []byte) int {
	last := len(text) - len(l.text)
	if last < 0 {
		return -1
	}
	candidates := text[l.rare : last+l.rare+1]
	if l.fold {
		return l.indexFolded(text, candidates)
	}
	for at, misses := 0, 0; ; at, misses = at+1, misses+1 {
		i := bytes.IndexByte(candidates[at:], l.text[l.rare])
		if i < 0 {
			return -1
		}
		at += i
		if bytes.Equal(text[at:at+len(l.text)], l.text) {
			return at
		}
		if misses > 8+at/16 { // The byte is not rare in this text.
			if i = bytes.Index(text[at:], l.text); i < 0 {
				return -1
			}
			return at + i
		}
	}
}

func (l *literal) indexFolded(text, candidates []byte) int {
	// A window keeps the search for one case from running far past a match in the other.
	const window = 512
	lower := l.text[l.rare]
	upper := lower
	if 'a' <= lower && lower <= 'z' {
		upper -= 'a' - 'A'
	}
	for from := 0; from < len(candidates); from += window {
		to := min(from+window, len(candidates))
		found := l.indexBy(text, candidates[:to], from, lower)
		if found >= 0 {
			to = found
		}
		if earlier := l.indexBy(text, candidates[:to], from, upper); earlier >= 0 {
			return earlier
		}
		if found >= 0 {
			return found
		}
	}
	return -1
}

// indexBy returns the first folded match whose rare byte is spelled b.
func (l *literal) indexBy(text, candidates []byte, at int, b byte) int {
	for ; ; at++ {
		i := bytes.IndexByte(candidates[at:], b)
		if i < 0 {
			return -1
		}
		if at += i; hasFoldedPrefix(text[at:], l.text) {
			return at
		}
	}
}

func hasFoldedPrefix(text, lower []byte) bool {
	for i, want := range lower {
		if got := text[i]; got != want && (got < 'A' || got > 'Z' || got+'a'-'A' != want) {
			return false
		}
	}
	return true
}
