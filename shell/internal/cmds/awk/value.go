package awk

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

type valueKind uint8

const (
	kindUnset valueKind = iota // both "" and 0
	kindNumber
	kindString
	kindInput // a string that compares as a number if it looks like one
)

type value struct {
	kind valueKind
	n    float64
	s    string
}

func num(n float64) value  { return value{kind: kindNumber, n: n} }
func str(s string) value   { return value{kind: kindString, s: s} }
func input(s string) value { return value{kind: kindInput, s: s} }

func (v *value) setNumber(n float64) { v.kind, v.n = kindNumber, n }

func (v value) number() float64 {
	if v.kind <= kindNumber {
		return v.n
	}
	return parseNumber(v.s)
}

// numeric returns v as a number, if that is how it compares.
func (v value) numeric() (float64, bool) {
	if v.kind != kindInput {
		return v.n, v.kind != kindString
	}
	text := trimBlanks(v.s)
	n, size := leadingDecimal(text)
	return n, size > 0 && trimBlanks(text[size:]) == ""
}

func (v value) truth() bool {
	if n, ok := v.numeric(); ok {
		return n != 0
	}
	return v.s != ""
}

func trimBlanks(text string) string {
	for text != "" && (text[0] == ' ' || '\t' <= text[0] && text[0] <= '\r') {
		text = text[1:]
	}
	return text
}

// parseNumber returns the number that text starts with, or 0.
func parseNumber(text string) float64 {
	text = trimBlanks(text)
	n, size := leadingDecimal(text)
	if n == 0 && size+1 < len(text) && text[size]|0x20 == 'x' && strings.TrimLeft(text[:size], "+-") == "0" {
		digits := text[size+1:]
		digits = strings.TrimSuffix(digits, strings.TrimLeft(digits, "0123456789abcdefABCDEF"))
		n, _ = strconv.ParseFloat(text[:size]+"x"+digits+"p0", 64)
	}
	return n
}

func leadingDecimal(text string) (n float64, size int) {
	// Most numbers are short runs of digits.
	var whole int64
	for ; size < len(text) && size < 15 && isDigit(text[size]); size++ {
		whole = 10*whole + int64(text[size]-'0')
	}
	if size == len(text) {
		return float64(whole), size
	}
	if size = decimalLength(text); size > 0 {
		n, _ = strconv.ParseFloat(text[:size], 64) // one out of range is infinite
	}
	return n, size
}

// decimalLength measures a leading number such as -1.5e3.
func decimalLength(text string) int {
	sign := func(at int) int {
		if at < len(text) && (text[at] == '+' || text[at] == '-') {
			at++
		}
		return at
	}
	digits := func(at int) int {
		for at < len(text) && isDigit(text[at]) {
			at++
		}
		return at
	}
	start := sign(0)
	end := digits(start)
	if end < len(text) && text[end] == '.' {
		start, end = start+1, digits(end+1)
	}
	if end == start {
		return 0
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		if exponent := sign(end + 1); digits(exponent) > exponent {
			return digits(exponent)
		}
	}
	return end
}

// asInteger reports whether n is printed as an integer.
func asInteger(n float64) (int64, bool) {
	return int64(n), float64(int64(n)) == n && math.Abs(n) < 1<<63
}

// truncate converts to an int that arithmetic on positions cannot overflow.
func truncate(n float64) int {
	const limit = 1 << 53
	if n > -limit && n < limit {
		return int(n)
	}
	return limit * cmp.Compare(n, 0)
}

func boolean(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
