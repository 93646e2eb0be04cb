package datetime

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// FullISO is the format of ls --full-time and of stat.
const FullISO = "%Y-%m-%d %H:%M:%S.%N %z"

// maxWidth bounds the padding that a format can ask for.
const maxWidth = 1 << 16

// Listing writes a time as ls -l does: with the year, unless it lies in the last six months.
func Listing(t, now time.Time) string {
	if IsRecent(t, now) {
		return t.Format("Jan _2 15:04")
	}
	return t.Format("Jan _2  2006")
}

// IsRecent reports whether t lies in the last six months.
func IsRecent(t, now time.Time) bool {
	const halfYear = 31556952 / 2 * time.Second
	return t.After(now.Add(-halfYear)) && !t.After(now)
}

// Format is strftime with GNU's flags, in the C locale.
func Format(format string, t time.Time) string {
	var b strings.Builder
	for {
		literal, rest, found := strings.Cut(format, "%")
		b.WriteString(literal)
		if !found {
			return b.String()
		}
		var d directive
		d, format = cutDirective(rest)
		text, ok := d.expand(t)
		if !ok {
			text = d.text("%" + rest[:len(rest)-len(format)])
		}
		b.WriteString(text)
	}
}

type directive struct {
	pad           byte // '-', '_', '0', '+' or 0
	upper, swap   bool
	width, colons int
	letter        byte
}

func cutDirective(text string) (d directive, rest string) {
	flags, rest := cutWhile(text, func(c byte) bool { return strings.IndexByte("-_0+^#", c) >= 0 })
	if i := strings.LastIndexAny(flags, "-_0+"); i >= 0 {
		d.pad = flags[i]
	}
	d.upper, d.swap = strings.Contains(flags, "^"), strings.Contains(flags, "#")
	digits, rest := cutWhile(rest, isDigit)
	d.width, _ = strconv.Atoi(digits)
	d.width = min(d.width, maxWidth)
	colons, rest := cutWhile(rest, func(c byte) bool { return c == ':' })
	d.colons = len(colons)
	if strings.IndexAny(rest, "EO") == 0 {
		rest = rest[1:]
	}
	if rest != "" {
		d.letter, rest = rest[0], rest[1:]
	}
	return d, rest
}

func (d directive) expand(t time.Time) (string, bool) {
	switch {
	case d.letter == 'z':
		return d.offset(t), d.colons <= 3
	case d.colons > 0:
		return "", false
	case d.letter == 'N':
		return d.fraction(t), true
	}
	if n, digits, pad := numeric(d.letter, t); digits > 0 {
		return d.number(n, digits, pad), true
	}
	text := textual(d.letter, t)
	return d.text(text), text != ""
}

func numeric(letter byte, t time.Time) (n, digits int, pad byte) {
	isoYear, isoWeek := t.ISOWeek()
	sinceMonday := (int(t.Weekday()) + 6) % 7
	switch letter {
	case 'C':
		return t.Year() / 100, 2, '0'
	case 'd':
		return t.Day(), 2, '0'
	case 'e':
		return t.Day(), 2, '_'
	case 'g':
		return isoYear % 100, 2, '0'
	case 'G':
		return isoYear, 4, '0'
	case 'H':
		return t.Hour(), 2, '0'
	case 'I':
		return (t.Hour()+11)%12 + 1, 2, '0'
	case 'j':
		return t.YearDay(), 3, '0'
	case 'k':
		return t.Hour(), 2, '_'
	case 'l':
		return (t.Hour()+11)%12 + 1, 2, '_'
	case 'm':
		return int(t.Month()), 2, '0'
	case 'M':
		return t.Minute(), 2, '0'
	case 'q':
		return (int(t.Month()) + 2) / 3, 1, '0'
	case 's':
		return int(t.Unix()), 1, '0'
	case 'S':
		return t.Second(), 2, '0'
	case 'u':
		return sinceMonday + 1, 1, '0'
	case 'U':
		return (t.YearDay() + 6 - int(t.Weekday())) / 7, 2, '0'
	case 'V':
		return isoWeek, 2, '0'
	case 'w':
		return int(t.Weekday()), 1, '0'
	case 'W':
		return (t.YearDay() + 6 - sinceMonday) / 7, 2, '0'
	case 'y':
		return t.Year() % 100, 2, '0'
	case 'Y':
		return t.Year(), 4, '0'
	}
	return 0, 0, 0
}

func textual(letter byte, t time.Time) string {
	switch letter {
	case 'a':
		return t.Format("Mon")
	case 'A':
		return t.Format("Monday")
	case 'b', 'h':
		return t.Format("Jan")
	case 'B':
		return t.Format("January")
	case 'c':
		return t.Format(time.ANSIC)
	case 'D', 'x':
		return t.Format("01/02/06")
	case 'F':
		return t.Format(time.DateOnly)
	case 'n':
		return "\n"
	case 'p':
		return t.Format("PM")
	case 'P':
		return t.Format("pm")
	case 'r':
		return t.Format("03:04:05 PM")
	case 'R':
		return t.Format("15:04")
	case 't':
		return "\t"
	case 'T', 'X':
		return t.Format(time.TimeOnly)
	case 'Z':
		return t.Format("MST")
	case '%':
		return "%"
	}
	return ""
}

func (d directive) number(n, digits int, pad byte) string {
	switch size := cmp.Or(d.width, digits); cmp.Or(d.pad, pad) {
	case '-':
		return strconv.Itoa(n)
	case '_':
		return fmt.Sprintf("%*d", size, n)
	default:
		return fmt.Sprintf("%0*d", size, n)
	}
}

func (d directive) text(s string) string {
	switch {
	case d.letter == 'P':
	case d.swap && (d.letter == 'p' || d.letter == 'Z'):
		s = strings.ToLower(s)
	case d.upper || d.swap:
		s = strings.ToUpper(s)
	}
	switch missing := max(0, d.width-len(s)); d.pad {
	case '-':
		return s
	case '0', '+':
		return strings.Repeat("0", missing) + s
	default:
		return strings.Repeat(" ", missing) + s
	}
}

func (d directive) fraction(t time.Time) string {
	digits := cmp.Or(d.width, 9)
	return (fmt.Sprintf("%09d", t.Nanosecond()) + strings.Repeat("0", digits))[:digits]
}

func (d directive) offset(t time.Time) string {
	_, seconds := t.Zone()
	layout := "-0700"
	switch {
	case d.colons == 3 && seconds%3600 == 0:
		layout = "-07"
	case d.colons == 2 || d.colons == 3 && seconds%60 != 0:
		layout = "-07:00:00"
	case d.colons > 0:
		layout = "-07:00"
	}
	text := t.Format(layout)
	if d.pad == '-' && d.colons == 0 {
		return text[:1] + cmp.Or(strings.TrimLeft(text[1:], "0"), "0")
	}
	return text
}
