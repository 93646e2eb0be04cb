package tree

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
)

// A context says what ends a word and what is special within it.
type context uint8

const (
	inWord          context = iota // a word of a command
	inPattern                      // the same on the right of == in [[ ]], where globs are always extended
	inEvalWord                     // the same after let or eval, which take name=(...)
	inValue                        // the value of an assignment
	inRegex                        // the right side of =~
	inOperand                      // all of the text, with quotes: ${x-here}
	inQuotes                       // up to a closing "
	inQuotedOperand                // all of the text: "${x-here}"
	inDocument                     // all of the text, in which quotes are plain
	inArithmetic                   // all of the text, from which " is dropped
)

func (c context) quoted() bool { return c >= inQuotes }

// escapable lists what a backslash escapes in a quoted context.
func (c context) escapable() string {
	switch c {
	case inDocument:
		return "$`\\"
	case inQuotedOperand:
		return "$`\\\"}"
	}
	return "$`\\\""
}

func constant(text string) *Word {
	return &Word{Raw: text, Parts: []Part{&Text{Value: text, Quoted: true}}, Constant: true, Value: text}
}

func (sc *scanner) word(context context) *Word {
	start := sc.pos
	word := &Word{Parts: sc.parts(context)}
	word.Raw = sc.text[start:sc.pos]
	if !context.quoted() {
		word.Braces = mayHaveBraces(word.Parts)
	}
	if value, ok := plainText(word.Parts); ok && !word.Braces && (context.quoted() || !mayGlob(word.Parts)) {
		word.Constant, word.Value = len(word.Parts) > 0 || context.quoted(), value
	}
	return word
}

// plainText joins the literal text of parts, and reports whether that is all they hold.
func plainText(parts []Part) (text string, plain bool) {
	if len(parts) == 1 {
		if only, ok := parts[0].(*Text); ok {
			return only.Value, true
		}
	}
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *Text:
			b.WriteString(part.Value)
		case *Quoted:
			inner, ok := plainText(part.Parts)
			if !ok {
				return "", false
			}
			b.WriteString(inner)
		default:
			return "", false
		}
	}
	return b.String(), true
}

func hasUnquoted(parts []Part, chars string) bool {
	for _, part := range parts {
		if text, ok := part.(*Text); ok && !text.Quoted && strings.ContainsAny(text.Value, chars) {
			return true
		}
	}
	return false
}

func mayHaveBraces(parts []Part) bool {
	return hasUnquoted(parts, "{") && hasUnquoted(parts, "}") && hasUnquoted(parts, ",.")
}

func mayGlob(parts []Part) bool {
	return hasUnquoted(parts, "*?(") || hasUnquoted(parts, "[") && hasUnquoted(parts, "]")
}

// A partList gathers the parts of a word.
type partList struct {
	*scanner
	context context
	list    []Part
	// plain is the offset at which the current run of plain text began.
	plain int
	// parens counts the open parentheses of an extended glob or a regular expression.
	parens int
	// assigns is set if a tilde counts after a colon.
	assigns bool
}

func (sc *scanner) parts(context context) []Part {
	sc.enter()
	defer sc.leave()
	p := partList{scanner: sc, context: context, plain: sc.pos, assigns: context == inValue}
	start := sc.pos
	if !context.quoted() {
		p.tilde()
	}
	for !sc.done() && !p.ends() {
		c := sc.text[sc.pos]
		if p.special(c) {
			continue
		}
		sc.pos++
		if c == '=' && context == inWord && !p.assigns && IsName(sc.text[start:sc.pos-1]) {
			p.assigns = true
			p.tilde()
		} else if c == ':' && p.assigns {
			p.tilde()
		}
	}
	p.flush()
	return p.list
}

// ends reports whether the word ends here, and keeps count of parentheses.
func (p *partList) ends() bool {
	c := p.text[p.pos]
	switch {
	case p.context == inQuotes:
		return c == '"'
	case p.context >= inOperand || !isMeta(c):
		return false
	case c == '(':
		p.parens++
		return p.parens == 1 && !p.opensGroup()
	case c == ')':
		p.parens--
		return p.parens < 0
	case c == '<' || c == '>':
		return p.parens == 0 && p.at(p.pos+1) != '('
	}
	return p.parens == 0 && (c != '|' || p.context != inRegex)
}

func (p *partList) opensGroup() bool {
	if p.context == inRegex {
		return true
	}
	if p.pos == 0 {
		return false
	}
	before := p.text[p.pos-1]
	if !isGlobOperator(before) {
		return before == '=' && p.context == inEvalWord
	}
	if p.plainGlobs && p.context != inPattern {
		p.fail(p.pos, "`%c(` needs `shopt -s extglob` on an earlier line", before)
	}
	return true
}

func isGlobOperator(c byte) bool { return strings.IndexByte("?*+@!", c) >= 0 }

func (p *partList) flush() {
	if p.plain < p.pos {
		p.list = append(p.list, &Text{Value: p.text[p.plain:p.pos], Quoted: p.context.quoted()})
	}
	p.plain = p.pos
}

// add appends a part, if there is one, for the text from here to end.
func (p *partList) add(part Part, end int) {
	p.flush()
	if part != nil {
		p.list = append(p.list, part)
	}
	p.pos, p.plain = end, end
}

// special reads the construct that starts with c, if c starts one.
func (p *partList) special(c byte) bool {
	switch c {
	case '\\':
		return p.backslash()
	case '$':
		return p.dollar()
	case '`':
		p.backquotes()
	case '\'':
		if p.context.quoted() {
			return false
		}
		end := p.quoteEnd(p.pos, false)
		p.add(&Text{Value: p.text[p.pos+1 : end-1], Quoted: true}, end)
	case '"':
		if p.context == inDocument {
			return false
		}
		p.doubleQuotes(p.pos)
	case '<', '>':
		if p.context.quoted() || p.parens > 0 || p.at(p.pos+1) != '(' {
			return false
		}
		p.substitution(c)
	default:
		return false
	}
	return true
}

func (p *partList) backslash() bool {
	next := p.pos + 1
	switch {
	case next == len(p.text):
		p.add(&Text{Value: `\`, Quoted: true}, next)
	case p.text[next] == '\n':
		p.add(nil, next+1)
	case !p.context.quoted() || strings.IndexByte(p.context.escapable(), p.text[next]) >= 0:
		p.add(&Text{Value: p.text[next : next+1], Quoted: true}, next+1)
	default:
		return false
	}
	return true
}

func (p *partList) doubleQuotes(open int) {
	inner := p.scan(open+1, len(p.text))
	parts := inner.parts(inQuotes)
	if inner.done() && p.context != inQuotedOperand {
		p.unclosed(open, 1)
	}
	p.add(&Quoted{Parts: parts}, min(inner.pos+1, len(p.text)))
}

func (p *partList) tilde() {
	if p.at(p.pos) != '~' {
		return
	}
	end := p.pos + 1
	for ; end < len(p.text) && p.text[end] != '/' && p.text[end] != ':' && !isMeta(p.text[end]); end++ {
		if strings.IndexByte("\\'\"$`*?[{", p.text[end]) >= 0 {
			return
		}
	}
	p.add(&Tilde{User: p.text[p.pos+1 : end]}, end)
}

func (p *partList) dollar() bool {
	start, next := p.pos, p.pos+1
	for strings.HasPrefix(p.text[next:], "\\\n") {
		next += 2
	}
	takesQuotes := !p.context.quoted() || p.context == inQuotedOperand
	switch c := p.at(next); {
	case isLetter(c) || c == '_':
		end := next + NameLength(p.text[next:])
		p.add(&Param{Name: p.text[next:end]}, end)
	case isDigit(c) || isSpecialParam(c):
		p.add(&Param{Name: p.text[next : next+1]}, next+1)
	case next > start+1:
		return false
	case c == '\'' && takesQuotes:
		end := p.skip(start)
		p.add(&Text{Value: format.UnescapeQuoted(p.text[start+2 : end-1]), Quoted: true}, end)
	case c == '"' && takesQuotes:
		p.doubleQuotes(next)
	case c == '{':
		end := p.skip(start)
		p.add(p.scan(start+2, end-1).param(p.context.quoted()), end)
	case c == '[':
		end := p.skip(start)
		p.add(&Arith{Expr: p.scan(start+2, end-1).word(inArithmetic)}, end)
	case c == '(':
		if end := p.arithmeticEnd(next); end >= 0 {
			p.add(&Arith{Expr: p.scan(start+3, end).word(inArithmetic)}, end+2)
		} else {
			p.substitution(0)
		}
	default:
		return false
	}
	return true
}

func isSpecialParam(c byte) bool { return c != 0 && strings.IndexByte("@*#?-$!", c) >= 0 }

func (p *partList) substitution(direction byte) {
	start, end := p.pos+2, p.parenthesisEnd(p.pos+1)
	if end < 0 {
		p.unclosed(p.pos, 2)
	}
	text := p.text[start:end]
	p.add(&Subst{Direction: direction, Text: text, Body: p.nested(text, start).whole()}, end+1)
}

func (p *partList) backquotes() {
	start, end := p.pos+1, p.quoteEnd(p.pos, true)
	escapable := "$`\\"
	if p.context == inQuotes {
		escapable += `"`
	}
	var text strings.Builder
	for i := start; i < end-1; i++ {
		if p.text[i] == '\\' && strings.IndexByte(escapable, p.text[i+1]) >= 0 {
			i++
		}
		text.WriteByte(p.text[i])
	}
	subst := &Subst{Text: text.String()}
	// A syntax error in backquotes is reported when they run.
	_ = p.try(func() { subst.Body = p.nested(subst.Text, start).whole() })
	p.add(subst, end)
}
