package awk

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const maxWidth = 1_000_000

// A conversion is one % of a format.
type conversion struct {
	flags            string
	width, precision int // precision is negative if none is given
	verb             byte
}

// A formatter works through a format and its arguments.
type formatter struct {
	*machine
	caller, format, rest string
	args                 []value
}

func (m *machine) appendFormatted(buffer []byte, caller, format string, args []value) []byte {
	f := formatter{m, caller, format, format, args}
	for count := 1; ; count++ {
		i := strings.IndexByte(f.rest, '%')
		if i < 0 {
			return append(buffer, f.rest...)
		}
		buffer, f.rest = append(buffer, f.rest[:i]...), f.rest[i+1:]
		switch c := f.conversion(); c.verb {
		case '%':
			buffer = append(buffer, '%')
		case 's':
			text := m.text(f.argument())
			if c.precision >= 0 {
				text = text[:min(c.precision, len(text))]
			}
			buffer = c.appendPadded(buffer, text)
		case 'c':
			buffer = c.appendPadded(buffer, character(f.argument()))
		case 'd', 'i', 'o', 'u', 'x', 'X':
			buffer = c.appendInteger(buffer, f.argument().number())
		case 'e', 'E', 'f', 'F', 'g', 'G':
			buffer = c.appendFloat(buffer, f.argument().number())
		default:
			f.argument()
			m.fail("improper conversion(number %d) in %s(\"%s\")", count, caller, format)
		}
	}
}

func (f *formatter) argument() value {
	if len(f.args) == 0 {
		f.fail("not enough arguments passed to %s(\"%s\")", f.caller, f.format)
	}
	v := f.args[0]
	f.args = f.args[1:]
	return v
}

// span consumes any bytes of set.
func (f *formatter) span(set string) string {
	i := 0
	for i < len(f.rest) && strings.IndexByte(set, f.rest[i]) >= 0 {
		i++
	}
	taken := f.rest[:i]
	f.rest = f.rest[i:]
	return taken
}

func (f *formatter) size() (n int) {
	if rest, starred := strings.CutPrefix(f.rest, "*"); starred {
		f.rest, n = rest, truncate(f.argument().number())
	} else if digits := f.span("0123456789"); digits != "" {
		n, _ = strconv.Atoi(digits) // one too large reads as the largest
	}
	if max(n, -n) > maxWidth {
		f.fail("a width or precision in %s is over %d", f.caller, maxWidth)
	}
	return n
}

func (f *formatter) conversion() conversion {
	c := conversion{flags: strings.ReplaceAll(f.span("-+ #0'"), "'", ""), precision: -1}
	if c.width = f.size(); c.width < 0 {
		c.flags, c.width = c.flags+"-", -c.width
	}
	if rest, found := strings.CutPrefix(f.rest, "."); found {
		f.rest = rest
		c.precision = f.size()
	}
	if f.span("hlL"); f.rest != "" {
		c.verb, f.rest = f.rest[0], f.rest[1:]
	}
	return c
}

func character(v value) string {
	if n, ok := v.numeric(); ok {
		return string([]byte{byte(truncate(n))})
	}
	if v.s == "" {
		return "\x00"
	}
	return v.s[:1]
}

func (c conversion) appendPadded(buffer []byte, text string) []byte {
	if c.width <= len(text) {
		return append(buffer, text...)
	}
	padding := strings.Repeat(" ", c.width-len(text))
	if strings.Contains(c.flags, "-") {
		text, padding = padding, text
	}
	return append(append(buffer, padding...), text...)
}

// plain reports whether padding is all that the conversion adds to a number.
func (c conversion) plain() bool { return c.flags == "" || c.flags == "-" }

// inGo returns the conversion for package fmt, whose flags mean what C's do.
func (c conversion) inGo() string {
	format := "%" + c.flags
	if c.width > 0 {
		format += strconv.Itoa(c.width)
	}
	if c.precision >= 0 {
		format += "." + strconv.Itoa(c.precision)
	}
	return format + string(rune(c.verb))
}

func (c conversion) appendInteger(buffer []byte, n float64) []byte {
	whole, fits := asInteger(math.Trunc(n))
	signed := c.verb == 'd' || c.verb == 'i'
	if signed || c.verb == 'u' {
		c.verb = 'd'
	}
	switch {
	case !fits:
		c.verb, c.precision = 'f', 0
		return c.appendFloat(buffer, n)
	case !signed:
		return fmt.Appendf(buffer, c.inGo(), uint64(whole))
	case c.plain() && c.precision < 0:
		return c.appendPadded(buffer, string(strconv.AppendInt(make([]byte, 0, 24), whole, 10)))
	}
	return fmt.Appendf(buffer, c.inGo(), whole)
}

func (c conversion) appendFloat(buffer []byte, n float64) []byte {
	if c.precision < 0 {
		c.precision = 6
	}
	switch {
	case math.IsNaN(n):
		return c.appendPadded(buffer, "-nan")
	case math.IsInf(n, 1):
		return c.appendPadded(buffer, "inf")
	case math.IsInf(n, -1):
		return c.appendPadded(buffer, "-inf")
	case c.plain() && c.verb != 'F':
		return c.appendPadded(buffer, string(strconv.AppendFloat(make([]byte, 0, 32), n, c.verb, c.precision, 64)))
	}
	return fmt.Appendf(buffer, c.inGo(), n)
}
