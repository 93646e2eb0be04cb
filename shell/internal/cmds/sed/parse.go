package sed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// A part of the script is one -e or one -f.
type part struct{ text, file string }

const endOfScript = -1

type parser struct {
	regex   regex.Options
	sandbox bool

	source string // the parts, joined by newlines
	at     int
	blocks []int // the open "{" commands

	script []instruction
	quiet  bool
}

func (p *parser) parse(parts []part) error {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.text
	}
	p.source = strings.Join(texts, "\n")
	p.quiet = p.source == "#n" || strings.HasPrefix(p.source, "#n\n")
	for p.skip(" \t\n\r\v\f;"); p.at < len(p.source); p.skip(" \t\n\r\v\f;") {
		if err := p.instruction(); err != nil {
			return locate(parts, p.at, err)
		}
	}
	if len(p.blocks) > 0 {
		return locate(parts, 0, errors.New("unmatched `{'"))
	}
	return p.resolveLabels()
}

// locate words an error met after reading so many bytes of the script.
func locate(parts []part, read int, err error) error {
	var f failure
	if errors.As(err, &f) {
		return err
	}
	expression := 0
	for i, part := range parts {
		if part.file == "" {
			expression++
		}
		if read > len(part.text)+1 && i < len(parts)-1 {
			read -= len(part.text) + 1
			continue
		}
		read = min(read, len(part.text))
		f = failure{statusBadUsage, fmt.Sprintf("-e expression #%d, char %d: %v", expression, read, err)}
		if part.file != "" {
			f.message = fmt.Sprintf("file %s line %d: %v", part.file, strings.Count(part.text[:read], "\n")+1, err)
		}
		break
	}
	return f
}

func (p *parser) resolveLabels() error {
	labels := map[string]int{"": len(p.script)}
	for i, in := range p.script {
		if in.name == ':' {
			labels[in.text] = i
		}
	}
	for i := range p.script {
		if in := &p.script[i]; in.name == 'b' || in.name == 't' || in.name == 'T' {
			var known bool
			if in.target, known = labels[in.text]; !known {
				return failure{statusPanic, fmt.Sprintf("can't find label for jump to `%s'", in.text)}
			}
		}
	}
	return nil
}

func (p *parser) peek() int {
	if p.at == len(p.source) {
		return endOfScript
	}
	return int(p.source[p.at])
}

func (p *parser) next() int {
	c := p.peek()
	if c != endOfScript {
		p.at++
	}
	return c
}

func (p *parser) skip(set string) {
	p.at = len(p.source) - len(strings.TrimLeft(p.source[p.at:], set))
}

func (p *parser) skipBlanks() { p.skip(" \t") }

// eat consumes blanks, and then c if it is there.
func (p *parser) eat(c byte) bool {
	if p.skipBlanks(); p.peek() != int(c) {
		return false
	}
	p.at++
	return true
}

// until consumes blanks, and returns what follows up to any byte of set.
func (p *parser) until(set string) string {
	p.skipBlanks()
	rest := p.source[p.at:]
	if i := strings.IndexAny(rest, set); i >= 0 {
		rest = rest[:i]
	}
	p.at += len(rest)
	return rest
}

func (p *parser) number() (n int, found bool) {
	p.skipBlanks()
	start := p.at
	p.skip("0123456789")
	n, _ = strconv.Atoi(p.source[start:p.at]) // one too large reads as the largest
	return min(n, 1<<60), p.at > start
}

func (p *parser) instruction() error {
	in := instruction{number: -1}
	if err := p.addresses(&in); err != nil {
		return err
	}
	in.negated = p.eat('!')
	p.skipBlanks()
	c := p.next()
	in.name = byte(c)
	if in.from != nil && in.from.kind == atLine && in.from.line == 0 {
		if in.prepends = c == 'r' && in.to == nil; in.prepends {
			in.from.line = 1
		} else if in.to == nil || in.to.kind != atMatch {
			return errors.New("invalid usage of line address 0")
		}
	}
	if c == endOfScript {
		return errors.New("missing command")
	}
	if err := p.arguments(&in); err != nil {
		return err
	}
	if c != '#' && c != 'v' && c != '}' {
		p.script = append(p.script, in)
	}
	return nil
}

func (p *parser) addresses(in *instruction) (err error) {
	if in.from, err = p.address(); in.from == nil || err != nil {
		return err
	}
	if in.from.kind == atOffset || in.from.kind == atMultiple {
		return errors.New("invalid usage of +N or ~N as first address")
	}
	if p.eat(',') {
		if in.to, err = p.address(); in.to == nil && err == nil {
			p.next()
			return errors.New("unexpected `,'")
		}
	}
	return err
}

func (p *parser) address() (*address, error) {
	if line, found := p.number(); found {
		a := &address{kind: atLine, line: line}
		if p.eat('~') {
			if a.step, _ = p.number(); a.step > 0 {
				a.kind = atEvery
			}
		}
		return a, nil
	}
	switch {
	case p.eat('$'):
		return &address{kind: atLast}, nil
	case p.eat('+'):
		step, _ := p.number()
		return &address{kind: atOffset, step: step}, nil
	case p.eat('~'):
		step, _ := p.number()
		return &address{kind: atMultiple, step: step}, nil
	case p.peek() != '/' && !p.eat('\\'):
		return nil, nil
	}
	pattern, closed := p.delimited(p.next(), true)
	if !closed {
		return nil, errors.New("unterminated address regex")
	}
	opts := p.regex
	for {
		switch {
		case p.eat('I'):
			opts.IgnoreCase = true
		case p.eat('M'):
			opts.Multiline = true
		default:
			re, err := p.compile(pattern, opts)
			return &address{kind: atMatch, re: re}, err
		}
	}
}

func (p *parser) compile(pattern string, opts regex.Options) (*regex.Regexp, error) {
	if pattern != "" {
		re, err := regex.Compile(unescape(pattern, inRegex), opts)
		if err != nil && strings.HasPrefix(err.Error(), "character class syntax") {
			err = failure{statusPanic, err.Error()}
		}
		return re, err
	}
	if opts.IgnoreCase || opts.Multiline {
		return nil, errors.New("cannot specify modifiers on empty regexp")
	}
	return nil, nil
}

func (p *parser) arguments(in *instruction) error {
	switch in.name {
	case '#':
		if in.from != nil {
			return errors.New("comments don't accept any addresses")
		}
		p.until("\n")
	case '!':
		return errors.New("multiple `!'s")
	case '{':
		p.blocks = append(p.blocks, len(p.script))
	case '}':
		return p.closeBlock(in)
	case ':':
		if in.from != nil {
			return errors.New(": doesn't want any addresses")
		}
		if in.text = p.until(" \t\n\r;"); in.text == "" {
			return errors.New(`":" lacks a label`)
		}
	case 'b', 't', 'T', 'v':
		in.text = p.until(" \t\n\r;}")
	case 'a', 'i', 'c':
		return p.text(in)
	case 'e':
		in.text = unescape(p.until("\n"), inText)
		return p.checkSandbox()
	case 'r', 'R', 'w', 'W':
		return p.fileName(in)
	case 's':
		return p.substitution(in)
	case 'y':
		return p.transliteration(in)
	case 'q', 'Q', 'l':
		if in.to != nil && in.name != 'l' {
			return errors.New("command only uses one address")
		}
		if n, found := p.number(); found {
			in.number = n
		}
		return p.endOfCommand()
	case '=', 'd', 'D', 'F', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z':
		return p.endOfCommand()
	default:
		return fmt.Errorf("unknown command: `%s'", []byte{in.name})
	}
	return nil
}

func (p *parser) closeBlock(in *instruction) error {
	last := len(p.blocks) - 1
	if last < 0 {
		return errors.New("unexpected `}'")
	}
	if in.from != nil {
		return errors.New("`}' doesn't want any addresses")
	}
	p.script[p.blocks[last]].target, p.blocks = len(p.script), p.blocks[:last]
	return p.endOfCommand()
}

func (p *parser) atEndOfCommand() bool {
	p.skipBlanks()
	c := p.peek()
	return c == endOfScript || c == '\n' || c == ';' || c == '}' || c == '#'
}

func (p *parser) endOfCommand() error {
	if !p.atEndOfCommand() {
		p.next()
		return errors.New("extra characters after command")
	}
	return nil
}

func (p *parser) checkSandbox() error {
	if p.sandbox {
		return errors.New("e/r/w commands disabled in sandbox mode")
	}
	return nil
}

func (p *parser) fileName(in *instruction) error {
	if err := p.checkSandbox(); err != nil {
		return err
	}
	if in.file = p.until("\n"); in.file == "" {
		return errors.New("missing filename in r/R/w/W commands")
	}
	return nil
}

// text reads the argument of a, i or c, on the same line or after "\" and a newline.
func (p *parser) text(in *instruction) error {
	if p.skipBlanks(); p.peek() == endOfScript {
		return errors.New("expected \\ after `a', `c' or `i'")
	}
	var text []byte
	if p.eat('\\') {
		if c := p.next(); c == endOfScript {
			return nil
		} else if c != '\n' {
			text = append(text, byte(c))
		}
	}
	for c := p.next(); c != endOfScript && c != '\n'; c = p.next() {
		if c == '\\' {
			if c = p.next(); c == endOfScript {
				break
			}
			text = append(text, '\\')
		}
		text = append(text, byte(c))
	}
	in.text = unescape(string(text), inText) + "\n"
	return nil
}
