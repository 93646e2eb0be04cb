package format

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A Printer is one run of printf.
type Printer struct {
	// Time formats the argument of %(...)T.
	Time func(layout string, t time.Time) string
	// Limit bounds the output. Past it, Run stops and sets TooLarge.
	Limit    int
	TooLarge bool
	// Problems holds the messages for bad formats and arguments.
	Problems []string
	// Failed is set if any problem is more than a warning.
	Failed bool

	out     []byte
	args    []string
	stopped bool
}

// A spec is what comes between % and its verb.
type spec struct {
	flags string
	// precision is negative if there is none.
	width, precision int
}

func (s spec) has(flag byte) bool { return strings.IndexByte(s.flags, flag) >= 0 }

// Run returns the output for a format, which is reused while arguments are left.
func (p *Printer) Run(format string, args []string) []byte {
	p.args = args
	for {
		before := len(p.args)
		p.pass(format)
		if p.stopped || len(p.args) == 0 || len(p.args) == before {
			return p.out
		}
	}
}

func (p *Printer) pass(format string) {
	for format != "" && !p.stopped {
		i := strings.IndexAny(format, `%\`)
		if i < 0 {
			i = len(format)
		}
		p.out, format = append(p.out, format[:i]...), format[i:]
		switch {
		case strings.HasPrefix(format, "%%"):
			p.out, format = append(p.out, '%'), format[2:]
		case strings.HasPrefix(format, "%"):
			format = p.conversion(format)
		case format != "":
			p.out, format = appendEscape(p.out, format[1:], inFormat)
		}
		p.fits(0)
	}
}

func (p *Printer) fits(more int) bool {
	if more > p.Limit-len(p.out) {
		p.TooLarge, p.stopped = true, true
	}
	return !p.TooLarge
}

func (p *Printer) fail(format string, args ...any) {
	p.Problems, p.Failed = append(p.Problems, fmt.Sprintf(format, args...)), true
}

func (p *Printer) next() string {
	if len(p.args) == 0 {
		return ""
	}
	arg := p.args[0]
	p.args = p.args[1:]
	return arg
}

// conversion prints the conversion that format starts with, and returns the rest.
func (p *Printer) conversion(format string) string {
	s, rest := p.spec(format[1:])
	if rest == "" {
		p.fail("`%s': missing format character", format)
		p.stopped = true
		return ""
	}
	verb := rest[0]
	if !p.fits(s.width) || strings.IndexByte("sbqQ(", verb) < 0 && !p.fits(s.precision) {
		return ""
	}
	switch verb {
	case 's':
		p.text(s, p.next())
	case 'c':
		p.text(spec{flags: s.flags, width: s.width, precision: 1}, p.next()+"\x00")
	case 'b':
		var expanded []byte
		expanded, p.stopped = unescape(nil, p.next(), inArgument)
		p.text(s, string(expanded))
	case 'q':
		p.text(s, Backslashed(p.next()))
	case 'Q':
		p.pad(s, "", Backslashed(s.cut(p.next())), false)
	case 'd', 'i', 'u', 'o', 'x', 'X':
		p.integer(s, verb)
	case 'e', 'E', 'f', 'F', 'g', 'G':
		p.float(s, verb)
	case 'a', 'A', 'n':
		p.fail("%%%c is not supported", verb)
		p.stopped = true
	default:
		if layout, after, ok := strings.Cut(rest[1:], ")T"); ok && verb == '(' {
			p.time(s, layout)
			return after
		}
		p.fail("`%c': invalid format character", verb)
		p.stopped = true
	}
	return rest[1:]
}

func (p *Printer) spec(format string) (s spec, rest string) {
	rest = strings.TrimLeft(format, "-+ #0'")
	s.flags, s.precision = format[:len(format)-len(rest)], -1
	if s.width, rest = p.count(rest); s.width < 0 {
		s.flags, s.width = s.flags+"-", -s.width
	}
	if after, ok := strings.CutPrefix(rest, "."); ok {
		s.precision, rest = p.count(after)
	}
	return s, strings.TrimLeft(rest, "hjlLtz")
}

// count reads a width or a precision.
func (p *Printer) count(format string) (n int, rest string) {
	const most = 1<<31 - 1
	if rest, ok := strings.CutPrefix(format, "*"); ok {
		return int(max(min(p.signed(p.next()), most), -most)), rest
	}
	rest = strings.TrimLeft(format, "0123456789")
	if len(rest) < len(format) {
		n, _ = strconv.Atoi(format[:len(format)-len(rest)]) // out of range gives the largest
	}
	return min(n, most), rest
}

func (s spec) cut(text string) string {
	if 0 <= s.precision && s.precision < len(text) {
		return text[:s.precision]
	}
	return text
}

func (p *Printer) text(s spec, text string) { p.pad(s, "", s.cut(text), false) }

func (p *Printer) pad(s spec, prefix, body string, zeros bool) {
	room := max(s.width-len(prefix)-len(body), 0)
	switch {
	case s.has('-'):
		prefix, body = prefix+body, strings.Repeat(" ", room)
	case zeros && s.has('0'):
		prefix += strings.Repeat("0", room)
	default:
		prefix = strings.Repeat(" ", room) + prefix
	}
	p.out = append(append(p.out, prefix...), body...)
}

func (p *Printer) time(s spec, layout string) {
	t := time.Now()
	if len(p.args) > 0 {
		// -1 is now, and -2 is when the shell started, which is not long ago.
		if seconds := p.signed(p.next()); seconds != -1 && seconds != -2 {
			t = time.Unix(seconds, 0)
		}
	}
	if layout == "" {
		layout = "%X"
	}
	p.text(s, p.Time(layout, t))
}

// charCode returns the value of an argument such as 'a.
func charCode(arg string) (code uint64, ok bool) {
	if arg == "" || arg[0] != '\'' && arg[0] != '"' {
		return 0, false
	}
	switch r, size := utf8.DecodeRuneInString(arg[1:]); size {
	case 0:
		return 0, true
	case 1:
		return uint64(arg[1]), true
	default:
		return uint64(r), true
	}
}
