// Package vercmp orders names by the version numbers in them, as ls -v and sort -V do.
package vercmp

import (
	"cmp"
	"slices"
	"strings"
)

// Compare returns a negative number if a comes first, and 0 for a tie such as 1 and 01.
func Compare(a, b string) int {
	if order := rank(a) - rank(b); order != 0 {
		return order
	}
	return cmp.Or(compareRuns(stem(a), stem(b)), compareRuns(a, b))
}

func rank(name string) int {
	if i := slices.Index([]string{"", ".", ".."}, name); i >= 0 {
		return i
	}
	if name[0] == '.' {
		return 3
	}
	return 4
}

// stem cuts off extensions such as .tar.gz.
func stem(name string) string {
	for {
		dot := strings.LastIndexByte(name, '.')
		if dot < 1 || dot == len(name)-1 || isDigit(name[dot+1]) {
			return name
		}
		for _, c := range []byte(name[dot+1:]) {
			if !isLetter(c) && !isDigit(c) && c != '~' {
				return name
			}
		}
		name = name[:dot]
	}
}

func compareRuns(a, b string) int {
	for a != "" || b != "" {
		for a != "" && !isDigit(a[0]) || b != "" && !isDigit(b[0]) {
			if order := weight(a) - weight(b); order != 0 {
				return order
			}
			a, b = a[1:], b[1:]
		}
		var x, y string
		x, a = cutNumber(a)
		y, b = cutNumber(b)
		if order := cmp.Or(len(x)-len(y), strings.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}

func cutNumber(text string) (digits, rest string) {
	text = strings.TrimLeft(text, "0")
	rest = strings.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}

// weight puts a tilde before the end, and that before digits, letters and the rest.
func weight(text string) int {
	switch {
	case text == "":
		return -1
	case text[0] == '~':
		return -2
	case isDigit(text[0]):
		return 0
	case isLetter(text[0]):
		return int(text[0])
	}
	return int(text[0]) + 256
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
