package datetime

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// A token is a number, or else a word in lower case or a mark.
type token struct {
	word         string
	value, nanos int // both carry the sign
	digits       int
	signed       bool
}

func (t token) isNumber() bool { return t.digits > 0 }
func (t token) isPlain() bool  { return t.isNumber() && !t.signed && t.nanos == 0 }

// maxDigits keeps every product of a count and a unit within 63 bits.
const maxDigits = 14

func scan(text string) (tokens []token, ok bool) {
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		var t token
		switch c := text[0]; {
		case isLetter(c):
			t.word, text = cutWhile(text, func(c byte) bool { return isLetter(c) || c == '.' })
			t.word = strings.ToLower(strings.ReplaceAll(t.word, ".", ""))
		case isDigit(c) || c == '+' || c == '-':
			if t, text = scanNumber(text); !t.isNumber() {
				continue // a sign with no number is ignored, as in 1-Mar-2024
			}
		default:
			t.word, text = text[:1], text[1:]
		}
		if t.digits > maxDigits {
			return nil, false
		}
		tokens = append(tokens, t)
	}
	return tokens, true
}

func scanNumber(text string) (t token, rest string) {
	negative := text[0] == '-'
	if t.signed = !isDigit(text[0]); t.signed {
		text = strings.TrimSpace(text[1:])
	}
	digits, rest := cutWhile(text, isDigit)
	t.digits = len(digits)
	t.value, _ = strconv.Atoi(digits)
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && isDigit(rest[1]) {
		digits, rest = cutWhile(rest[1:], isDigit)
		t.nanos, _ = strconv.Atoi((digits + "00000000")[:9])
	}
	if negative {
		t.value, t.nanos = -t.value, -t.nanos
	}
	return t, rest
}

// A span is a relative time. Months and days have no fixed length.
type span struct{ months, days, seconds, nanos int }

func unitNamed(word string) (span, bool) {
	switch strings.TrimSuffix(word, "s") {
	case "year":
		return span{months: 12}, true
	case "month":
		return span{months: 1}, true
	case "fortnight":
		return span{days: 14}, true
	case "week":
		return span{days: 7}, true
	case "day":
		return span{days: 1}, true
	case "hour":
		return span{seconds: 3600}, true
	case "minute", "min":
		return span{seconds: 60}, true
	case "second", "sec":
		return span{seconds: 1}, true
	}
	return span{}, false
}

func dayShift(word string) (days int, ok bool) {
	i := slices.Index([]string{"yesterday", "today", "tomorrow"}, word)
	if word == "now" {
		i = 1
	}
	return i - 1, i >= 0
}

func ordinalNamed(word string) (int, bool) {
	// "second" is missing because it is a unit.
	i := slices.Index([]string{
		"last", "this", "next", "first", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth",
		"tenth", "eleventh", "twelfth",
	}, word)
	if word == "first" {
		return 1, true
	}
	return i - 1, i >= 0
}

func abbreviates(word, name string) bool {
	return strings.EqualFold(word, name) || strings.EqualFold(word, name[:3])
}

func monthNamed(word string) (time.Month, bool) {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return month, true
		}
	}
	return time.September, word == "sept"
}

func weekdayNamed(word string) (time.Weekday, bool) {
	if slices.Contains([]string{"tues", "wednes", "thur", "thurs"}, word) {
		word = word[:3]
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			return day, true
		}
	}
	return 0, false
}

var zoneNames = [...]struct {
	names   string
	minutes int
}{
	{"z ut utc gmt wet", 0}, {"bst cet met west wat", 60}, {"cest mest eet sast cat", 120}, {"eest msk eat", 180},
	{"ist", 330}, {"sgt", 480}, {"jst kst", 540}, {"nzst", 720}, {"nzdt", 780},
	{"adt brt art", -180}, {"ast edt", -240}, {"est cdt", -300}, {"cst mdt", -360}, {"mst pdt", -420},
	{"pst akdt", -480}, {"akst", -540}, {"hst", -600},
}

func zoneNamed(word string) (minutes int, ok bool) {
	for _, zone := range zoneNames {
		if slices.Contains(strings.Fields(zone.names), word) {
			return zone.minutes, true
		}
	}
	return 0, false
}
