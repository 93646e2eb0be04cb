package regex

import (
	"unicode"
	"unicode/utf8"
)

// rawBase plus a byte above ASCII is the character for that byte when it stands alone.
const rawBase = unicode.MaxRune + 1

// decode returns the first character of text, which is not empty.
func decode(text []byte, bytewise bool) (c rune, size int) {
	if text[0] < utf8.RuneSelf {
		return rune(text[0]), 1
	}
	if c, size = utf8.DecodeRune(text); size > 1 && !bytewise {
		return c, size
	}
	return rawBase + rune(text[0]), 1
}

// decodeLast returns the last character of text, which is not empty.
func decodeLast(text []byte, bytewise bool) (c rune, size int) {
	last := text[len(text)-1]
	if last < utf8.RuneSelf {
		return rune(last), 1
	}
	if c, size = utf8.DecodeLastRune(text); size > 1 && !bytewise {
		return c, size
	}
	return rawBase + rune(last), 1
}

func byteChar(b byte) rune {
	if b < utf8.RuneSelf {
		return rune(b)
	}
	return rawBase + rune(b)
}

// A byteSet holds one bit for each byte.
type byteSet [4]uint64

func (s *byteSet) add(b byte)      { s[b/64] |= 1 << (b % 64) }
func (s *byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

// A charSet is a set of characters. Fill in its description, then call seal.
type charSet struct {
	ranges  [][2]rune
	classes []func(rune) bool
	negated bool
	fold    bool

	bytes byteSet // the members that are one byte long
	only  rune    // the character that the set was made from, or -1
}

func (s *charSet) addRange(low, high rune) { s.ranges = append(s.ranges, [2]rune{low, high}) }

func (s *charSet) seal(bytewise bool) *charSet {
	s.only = -1
	for b := range 256 {
		c := byteChar(byte(b))
		if c < rawBase || bytewise {
			if s.describes(c) {
				s.bytes.add(byte(b))
			}
		} else if !s.negated && s.lists(c) {
			s.bytes.add(byte(b))
		}
	}
	return s
}

func (s *charSet) has(c rune) bool {
	switch {
	case c < utf8.RuneSelf:
		return s.bytes.has(byte(c))
	case c >= rawBase:
		return s.bytes.has(byte(c - rawBase))
	}
	return s.describes(c)
}

func (s *charSet) describes(c rune) bool {
	found := s.lists(c)
	if s.fold && c < rawBase {
		for other := unicode.SimpleFold(c); other != c && !found; other = unicode.SimpleFold(other) {
			// The Kelvin sign is no k: that keeps folded ASCII one byte long.
			found = (other < utf8.RuneSelf) == (c < utf8.RuneSelf) && s.lists(other)
		}
	}
	return found != s.negated
}

func (s *charSet) lists(c rune) bool {
	for _, r := range s.ranges {
		if r[0] <= c && c <= r[1] {
			return true
		}
	}
	for _, class := range s.classes {
		if class(c) {
			return true
		}
	}
	return false
}

// mayBeWide reports whether the set can hold a character of several bytes.
func (s *charSet) mayBeWide() bool {
	for _, r := range s.ranges {
		if r[1] >= utf8.RuneSelf {
			return true
		}
	}
	return s.negated || len(s.classes) > 0
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }
func isHex(c rune) bool   { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isAlnum(c rune) bool { return isAlpha(c) || isDigit(c) }
func isWord(c rune) bool  { return c == '_' || isAlnum(c) }
func isGraph(c rune) bool { return isPrint(c) && !isSpace(c) }
func isPunct(c rune) bool { return isGraph(c) && !isAlnum(c) }
func isPrint(c rune) bool { return unicode.IsGraphic(c) || unicode.In(c, unicode.Cf, unicode.Co) }
func isBlank(c rune) bool { return c == '\t' || isSpace(c) && unicode.Is(unicode.Zs, c) }

func isAlpha(c rune) bool {
	return unicode.IsLetter(c) || c >= utf8.RuneSelf && unicode.In(c, unicode.Nd, unicode.Nl, unicode.Other_Alphabetic)
}

// isSpace leaves out the spaces that do not break, as the C library does.
func isSpace(c rune) bool {
	return unicode.IsSpace(c) && c != 0x85 && c != 0xa0 && c != 0x2007 && c != 0x202f
}

func asciiOnly(class func(rune) bool) func(rune) bool {
	return func(c rune) bool { return c < utf8.RuneSelf && class(c) }
}

// namedClass returns the class written [:name:], or nil.
func namedClass(name string) func(rune) bool {
	switch name {
	case "alpha":
		return isAlpha
	case "digit":
		return isDigit
	case "alnum":
		return isAlnum
	case "upper":
		return unicode.IsUpper
	case "lower":
		return unicode.IsLower
	case "space":
		return isSpace
	case "blank":
		return isBlank
	case "punct":
		return isPunct
	case "print":
		return isPrint
	case "graph":
		return isGraph
	case "cntrl":
		return unicode.IsControl
	case "xdigit":
		return isHex
	}
	return nil
}

// A side is what an assertion can tell of the character on one side of a position.
type side uint8

const (
	sideOther side = iota
	sideWord
	sideNewline
	sideEdge
)

// An alphabet says how text divides into characters, and which of them make words.
type alphabet struct{ bytewise, asciiWords bool }

func alphabetOf(opts Options) alphabet { return alphabet{opts.Bytes, opts.Syntax == Perl} }

func (a alphabet) sideOf(c rune) side {
	switch {
	case c == '\n':
		return sideNewline
	case c >= utf8.RuneSelf && a.asciiWords || !isWord(c):
		return sideOther
	}
	return sideWord
}

func (a alphabet) before(text []byte, at int) side {
	if at == 0 {
		return sideEdge
	}
	c, _ := decodeLast(text[:at], a.bytewise)
	return a.sideOf(c)
}

func (a alphabet) after(text []byte, at int) side {
	if at == len(text) {
		return sideEdge
	}
	c, _ := decode(text[at:], a.bytewise)
	return a.sideOf(c)
}

// An assertion has bit 4*before+after set for each pair of sides that satisfies it.
type assertion uint16

const (
	textStart    assertion = 0xf000
	textEnd      assertion = 0x8888
	lineStart    assertion = 0xff00
	lineEnd      assertion = 0xcccc
	noWordBefore assertion = 0xff0f
	noWordAfter  assertion = 0xdddd
	wordStart              = noWordBefore &^ noWordAfter
	wordEnd                = noWordAfter &^ noWordBefore
	wordEdge               = wordStart | wordEnd
	notWordEdge            = ^wordEdge
)

func (a assertion) holds(before, after side) bool { return a>>(4*before+after)&1 != 0 }
