package interp

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/pattern"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// A purpose is what a word is expanded for. All but asFields give one string.
type purpose uint8

const (
	asFields purpose = iota
	asText
	// In the next three, what was quoted comes out escaped.
	asPattern
	asRegex
	asReplacement
	// In arithmetic, and in a name for unset or [[ -v ]], what is expanded within a subscript
	// comes out escaped. It is thus taken as it stands when the subscript is resolved.
	asArithmetic
)

// A builder expands words.
type builder struct {
	sh      *shell
	purpose purpose
	fields  []string
	// size is that of fields.
	size int

	// text is the current field, and quoted the stretches of it that were quoted.
	text   strings.Builder
	quoted [][2]int
	// started is set once the field exists, though it may be empty.
	started bool
	// afterBlank is set if IFS white space ended the last field.
	afterBlank bool
	mayGlob    bool
	// emptyList is set if "$@" or the like gave nothing.
	emptyList bool
	// brackets counts the open subscripts of arithmetic.
	brackets int
}

// expandFields expands words as the arguments of a command are.
func (sh *shell) expandFields(words ...*tree.Word) []string {
	b := builder{sh: sh, fields: make([]string, 0, len(words))}
	for _, word := range words {
		b.word(word)
	}
	return b.fields
}

// expandText expands a word as the value of an assignment is.
func (sh *shell) expandText(word *tree.Word) string { return sh.expandAs(word, asText) }

func (sh *shell) expandAs(word *tree.Word, purpose purpose) string {
	if word == nil {
		return ""
	}
	if word.Constant && (purpose == asText || purpose == asArithmetic) {
		return word.Value
	}
	b := builder{sh: sh, purpose: purpose}
	b.parts(word.Parts, false, false)
	return b.text.String()
}

func (b *builder) word(word *tree.Word) {
	if word.Constant {
		b.emit(word.Value)
		return
	}
	if !word.Braces || !b.sh.opts.braceexpand {
		b.unbraced(word)
		return
	}
	for _, text := range b.sh.expandBraces(word) {
		if text != "" && !strings.ContainsAny(text, "\\'\"$`~*?[(") {
			b.emit(text)
			continue
		}
		fragment, err := tree.ReadFragment(text, b.sh.reading())
		b.sh.mustRead(err)
		b.unbraced(fragment)
	}
}

func (sh *shell) expandBraces(word *tree.Word) []string {
	texts, err := tree.ExpandBraces(word.Raw, sh.runner.config.Limits.ValueSize, sh.reading())
	sh.mustRead(err)
	return texts
}

func (b *builder) unbraced(word *tree.Word) {
	b.parts(word.Parts, false, false)
	b.endField()
	b.afterBlank = false
}

// parts expands the parts of a word. In the operand of ${x-...}, plain text is split too.
func (b *builder) parts(parts []tree.Part, quoted, operand bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *tree.Text:
			b.literal(part, operand)
		case *tree.Quoted:
			b.emptyList = false
			b.parts(part.Parts, true, false)
			b.started = b.started || !b.emptyList
		case *tree.Tilde:
			b.add(b.sh.tilde(part.User), true)
		case *tree.Param:
			b.param(part, quoted)
		case *tree.Arith:
			b.sh.nest()
			b.expansion(strconv.FormatInt(b.sh.mustEvaluate(part.Expr), 10), quoted)
			b.sh.unnest()
		case *tree.Subst:
			if part.Direction == 0 {
				b.expansion(b.sh.substituteCommand(part), quoted)
			} else {
				b.add(b.sh.substituteProcess(part), true)
			}
		case *tree.Bad:
			b.sh.abandon(errors.New(part.Message))
		}
	}
}

func (b *builder) literal(text *tree.Text, operand bool) {
	switch {
	case b.purpose == asArithmetic:
		b.brackets += strings.Count(text.Value, "[") - strings.Count(text.Value, "]")
		b.add(text.Value, true)
	case operand && !text.Quoted:
		b.expansion(text.Value, false)
	default:
		b.started = true
		b.add(text.Value, text.Quoted)
	}
}

// add appends text that is not to be split.
func (b *builder) add(text string, quoted bool) {
	if text == "" {
		return
	}
	switch {
	case b.purpose == asFields && !quoted:
		b.mayGlob = b.mayGlob || strings.ContainsAny(text, "*?[(")
	case !quoted:
	case b.purpose == asFields:
		if strings.ContainsAny(text, pattern.Special) {
			b.quoted = append(b.quoted, [2]int{b.text.Len(), b.text.Len() + len(text)})
		}
	case b.purpose == asPattern:
		text = format.Escape(text, pattern.Special)
	case b.purpose == asRegex && !inBracketExpression(b.text.String()):
		text = regex.QuoteMeta(text)
	case b.purpose == asReplacement:
		text = format.Escape(text, `\&`)
	}
	b.sh.checkSize(b.size + b.text.Len() + len(text))
	b.text.WriteString(text)
	b.started = true
}

// inBracketExpression reports whether a regular expression stops within [...].
func inBracketExpression(expr string) bool {
	open := -1
	for i := 0; i < len(expr); i++ {
		switch c := expr[i]; {
		case open < 0 && c == '\\':
			i++
		case open < 0 && c == '[':
			open = i
		case open >= 0 && c == ']' && expr[i-1] != ':' && strings.TrimPrefix(expr[open+1:i], "^") != "":
			open = -1
		}
	}
	return open >= 0
}

// expansion appends the result of an expansion, and splits it unless it is quoted.
func (b *builder) expansion(text string, quoted bool) {
	if b.brackets > 0 {
		text = format.Escape(text, "[]$`\\'\"~")
	}
	if quoted || b.purpose != asFields {
		b.add(text, quoted)
		return
	}
	ifs := b.sh.ifs()
	for {
		i := strings.IndexAny(text, ifs)
		if i < 0 {
			b.add(text, false)
			return
		}
		b.add(text[:i], false)
		blank := isIFSBlank(text[i])
		if b.started {
			b.endField()
			b.afterBlank = blank
		} else if !blank {
			if !b.afterBlank {
				b.emit("")
			}
			b.afterBlank = false
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		text = text[i+size:]
	}
}

func isIFSBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }

// list appends the elements of $@ or $*, which sigil tells apart.
func (b *builder) list(elements []string, sigil byte, quoted bool) {
	separator := b.sh.separator()
	if b.purpose != asFields && sigil == '@' {
		separator = " "
	}
	joined := b.purpose != asFields || quoted && sigil == '*' || !quoted && separator != ""
	b.emptyList = b.emptyList || !joined && len(elements) == 0
	for i, element := range elements {
		if i > 0 && joined {
			b.expansion(separator, quoted)
		} else if i > 0 {
			b.endField()
		}
		b.started = b.started || quoted
		b.expansion(element, quoted)
	}
}

// separator returns what joins the elements of "$*".
func (sh *shell) separator() string {
	ifs := sh.ifs()
	_, size := utf8.DecodeRuneInString(ifs)
	return ifs[:size]
}

func (b *builder) endField() {
	if !b.started {
		return
	}
	text := b.text.String()
	if b.mayGlob && !b.sh.opts.noglob {
		b.glob(text)
	} else {
		b.emit(text)
	}
	b.text.Reset()
	b.quoted, b.started, b.mayGlob = b.quoted[:0], false, false
}

func (b *builder) emit(field string) {
	b.size += len(field) + tree.WordCost
	b.sh.checkSize(b.size)
	b.fields = append(b.fields, field)
}

func (b *builder) glob(text string) {
	var escaped strings.Builder
	done := 0
	for _, span := range b.quoted {
		escaped.WriteString(text[done:span[0]])
		escaped.WriteString(format.Escape(text[span[0]:span[1]], pattern.Special))
		done = span[1]
	}
	matches, isPattern := b.sh.glob(escaped.String() + text[done:])
	switch {
	case len(matches) > 0:
		b.fields = slices.Grow(b.fields, len(matches))
		for _, match := range matches {
			b.emit(match)
		}
	case isPattern && b.sh.opts.failglob:
		b.sh.abandon(errors.New("no match: " + text))
	case !isPattern || !b.sh.opts.nullglob:
		b.emit(text)
	}
}

// tilde expands ~user. Of the users' homes, only one's own is known.
func (sh *shell) tilde(user string) string {
	name, machine := "", sh.runner.config.Machine
	switch user {
	case "", machine.UserNames[machine.UID]:
		name = "HOME"
	case "+":
		name = "PWD"
	case "-":
		name = "OLDPWD"
	default:
		dirs := sh.directories()
		if i, ok := stackIndex(user, len(dirs)); ok && 0 <= i && i < len(dirs) {
			return dirs[i]
		}
		if slices.Contains(slices.Collect(maps.Values(machine.UserNames)), user) {
			sh.abandon(errors.New("~" + user + ": another user's home is not supported"))
		}
	}
	if dir, ok := sh.vars[name].get(zeroKey); ok {
		return dir
	}
	return "~" + user
}
