package sed

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// A space is the pattern space or the hold space.
type space struct {
	text         []byte
	unterminated bool // it came from a last line with no newline
}

// An ending says how a cycle ends.
type ending uint8

const (
	goOn ending = iota // it does not
	printed
	deleted
	restarted // D: run again without reading
	quit
	quitSilently
)

// A machine runs a script.
type machine struct {
	proc                               *command.Proc
	script                             []instruction
	quiet, posix, unbuffered, bytewise bool
	terminator                         byte
	lineLength                         int

	input  input
	stdout output
	out    *output // stdout, or the file being edited in place
	files  sideFiles

	pattern, hold space
	scratch       []byte
	appended      []appendix
	lastRegex     *regex.Regexp
	replaced      bool
	status        int
	err           error // the first; it ends the run
}

func (m *machine) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

func (m *machine) run() error {
	m.stdout.name, m.stdout.To, m.out = "stdout", m.proc.Stdout, &m.stdout
	m.openOutputs()
	m.resetRanges()
	for end := goOn; m.err == nil && end < quit && (end == restarted || m.readLine(false)); {
		if end = m.cycle(); (end == printed || end == quit) && m.err == nil {
			m.autoprint()
		}
		if end == quit {
			m.out.finishLine(m.terminator)
		}
		if end != restarted && end != quitSilently {
			m.writeAppended()
		}
	}
	m.closeInput()
	m.closeFiles()
	return m.err
}

func (m *machine) resetRanges() {
	for i := range m.script {
		in := &m.script[i]
		if in.span = spanAhead; in.from != nil && in.from.kind == atLine && in.from.line == 0 {
			in.span = spanOpen
		}
	}
}

func (m *machine) autoprint() {
	if !m.quiet {
		m.print(m.out, m.pattern)
	}
}

// cycle runs the script once over the pattern space.
func (m *machine) cycle() ending {
	for next := 0; next < len(m.script) && m.err == nil; {
		in := &m.script[next]
		next++
		if (in.from == nil || m.selects(in)) == in.negated {
			if in.name == '{' {
				next = in.target
			}
			continue
		}
		switch in.name {
		case '{', ':':
		case 's':
			m.substitute(in)
		case 'b', 't', 'T':
			if in.name == 'b' || m.replaced == (in.name == 't') {
				next = in.target
				m.fail(m.proc.Ctx.Err())
			}
			m.replaced = m.replaced && in.name == 'b'
		default:
			if end := m.execute(in); end != goOn {
				return end
			}
		}
	}
	return printed
}

func (m *machine) selects(in *instruction) bool {
	if in.to == nil {
		return m.matches(in.from)
	}
	row := m.input.row
	if in.span != spanOpen {
		// A numbered start counts even if that line was passed over.
		if in.from.kind == atLine && (in.span == spanClosed || row < in.from.line) || in.from.kind != atLine && !m.matches(in.from) {
			return false
		}
		switch in.span = spanOpen; in.to.kind {
		case atMatch:
			return true
		case atLine:
			if row >= in.to.line {
				in.span = spanClosed
			}
			return row <= in.to.line || in.from.kind != atLine || row == in.from.line
		case atOffset:
			in.lastRow = row + in.to.step
		case atMultiple:
			if in.lastRow = row; in.to.step > 0 {
				in.lastRow += in.to.step - row%in.to.step
			}
		}
	}
	var ends bool
	switch in.to.kind {
	case atLine:
		ends = row >= in.to.line
	case atOffset, atMultiple:
		ends = row >= in.lastRow
	default:
		ends = m.matches(in.to)
	}
	if ends {
		in.span = spanClosed
	}
	return in.to.kind != atLine || row <= in.to.line
}

func (m *machine) matches(a *address) bool {
	switch row := m.input.row; a.kind {
	case atLine:
		return row == a.line
	case atEvery:
		return row >= a.line && (row-a.line)%a.step == 0
	case atLast:
		return m.atLastLine()
	}
	re := m.use(a.re)
	if re == nil {
		return false
	}
	matched, err := re.Match(m.pattern.text)
	m.fail(err)
	return matched
}

// use returns re or, for an empty expression, the last one used.
func (m *machine) use(re *regex.Regexp) *regex.Regexp {
	if re != nil {
		m.lastRegex = re
	} else if m.lastRegex == nil {
		m.fail(failure{statusBadUsage, "-e expression #1, char 0: no previous regular expression"})
	}
	return m.lastRegex
}

// execute runs a command that may end the cycle.
func (m *machine) execute(in *instruction) ending {
	switch in.name {
	case 'c':
		if in.span != spanOpen {
			m.insert(in.text)
		}
		return deleted
	case 'd':
		return deleted
	case 'D':
		_, rest, found := bytes.Cut(m.pattern.text, []byte{m.terminator})
		if !found {
			return deleted
		}
		m.pattern.text = rest
		m.fail(m.proc.Ctx.Err())
		return restarted
	case 'n':
		if m.atLastLine() {
			return printed
		}
		m.autoprint()
		m.readLine(false)
	case 'N':
		if m.atLastLine() && m.posix {
			return deleted
		} else if m.atLastLine() {
			return printed
		}
		m.readLine(true)
	case 'q':
		m.status = max(in.number, 0) % 256
		return quit
	case 'Q':
		m.status = max(in.number, 0) % 256
		return quitSilently
	case 'g', 'G', 'h', 'H', 'x', 'y', 'z', 'e':
		m.change(in)
	default:
		m.emit(in)
	}
	return goOn
}

// change runs a command that changes a space.
func (m *machine) change(in *instruction) {
	switch in.name {
	case 'g':
		m.pattern = space{append(m.pattern.text[:0], m.hold.text...), m.hold.unterminated}
	case 'G':
		m.pattern = space{append(append(m.pattern.text, m.terminator), m.hold.text...), m.hold.unterminated}
	case 'h':
		m.hold = space{append(m.hold.text[:0], m.pattern.text...), m.pattern.unterminated}
	case 'H':
		m.hold = space{append(append(m.hold.text, m.terminator), m.pattern.text...), m.pattern.unterminated}
	case 'x':
		m.pattern, m.hold = m.hold, m.pattern
	case 'y':
		m.transliterate(in)
	case 'z':
		m.pattern.text = m.pattern.text[:0]
	case 'e':
		if in.text == "" {
			m.evaluatePattern()
		} else {
			m.writeText(m.shell(in.text))
		}
	}
}

// emit runs a command that only makes output.
func (m *machine) emit(in *instruction) {
	switch in.name {
	case 'p':
		m.print(m.out, m.pattern)
	case 'P':
		m.print(m.out, m.firstLine())
	case 'w':
		m.print(in.output, m.pattern)
	case 'W':
		m.print(in.output, m.firstLine())
	case 'i':
		m.insert(in.text)
	case 'a':
		m.appended = append(m.appended, appendix{text: in.text})
	case 'r':
		if in.prepends {
			m.writeFile(in.file)
		} else {
			m.appended = append(m.appended, appendix{file: in.file})
		}
	case 'R':
		m.appendLineOf(in.file)
	case '=':
		m.print(m.out, space{text: strconv.AppendInt(nil, int64(m.input.row), 10)})
	case 'F':
		m.print(m.out, space{text: []byte(m.input.name)})
	case 'l':
		m.list(in.number)
	}
}

func (m *machine) insert(text string) {
	if text != "" {
		m.print(m.out, space{text: []byte(text[:len(text)-1])})
	}
}

func (m *machine) firstLine() space {
	first, _, found := bytes.Cut(m.pattern.text, []byte{m.terminator})
	return space{first, m.pattern.unterminated && !found}
}

// list prints the pattern space with escapes, folded at a width.
func (m *machine) list(width int) {
	if width < 0 {
		width = m.lineLength
	}
	var text []byte
	column := 0
	for _, b := range m.pattern.text {
		shown := string(rune(b))
		if i := bytes.IndexByte([]byte("\\\a\b\f\n\r\t\v"), b); i >= 0 {
			shown = `\` + `\abfnrtv`[i:i+1]
		} else if b < ' ' || b > '~' {
			shown = fmt.Sprintf(`\%03o`, b)
		}
		if column += len(shown); width > 0 && column >= width {
			text, column = append(text, '\\', m.terminator), len(shown)
		}
		text = append(text, shown...)
	}
	m.print(m.out, space{text: append(text, '$')})
}

func (m *machine) evaluatePattern() {
	m.pattern.text = bytes.TrimSuffix(m.shell(string(m.pattern.text)), []byte{m.terminator})
}

// shell returns the output of a line.
func (m *machine) shell(line string) []byte {
	m.flush()
	var stdout bytes.Buffer
	child := m.proc.Child("sh", "-c", line)
	child.Stdout = &stdout
	m.proc.Spawn(child)
	return stdout.Bytes()
}
