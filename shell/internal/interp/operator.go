package interp

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/pattern"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// operate applies an operator that does not depend on whether the parameter is set.
func (sh *shell) operate(p *tree.Param, value parameter) parameter {
	switch p.Op {
	case "", "@", "*":
		return value
	case ":":
		return sh.slice(p, value)
	case "@A", "@a", "@K", "@k":
		return sh.describeParameter(p.Op, value)
	}
	if !value.set {
		return value
	}
	return sh.mapped(value, sh.operator(p))
}

func (sh *shell) mapped(value parameter, change func(string) string) parameter {
	if value.sigil == 0 {
		value.text = change(value.text)
		return value
	}
	changed, size := make([]string, len(value.list)), 0
	for i, element := range value.list {
		changed[i] = change(element)
		size += len(changed[i])
		sh.checkSize(size)
	}
	value.list = changed
	return value
}

func (sh *shell) operator(p *tree.Param) func(string) string {
	switch p.Op[0] {
	case '@':
		return sh.transformation(p.Op[1])
	case '/':
		return sh.replacer(p)
	}
	matcher := sh.compile(sh.expandAs(p.Word, asPattern), sh.opts.extglob, false)
	longest := len(p.Op) == 2
	switch p.Op[0] {
	case '#':
		return func(text string) string { return text[max(matcher.Prefix(text, longest), 0):] }
	case '%':
		return func(text string) string {
			if start := matcher.Suffix(text, longest); start >= 0 {
				return text[:start]
			}
			return text
		}
	}
	if len(p.Word.Parts) == 0 {
		matcher = nil
	}
	return func(text string) string { return sh.mapCase(text, p.Op, matcher) }
}

func (sh *shell) compile(text string, extended, fold bool) *pattern.Pattern {
	return pattern.Compile(text, pattern.Options{Extended: extended, Fold: fold, Bytes: sh.bytewise(), Poll: sh.poll})
}

// mapCase applies ^, ^^, ",", ",,", ~ or ~~ to the characters that match, or with no
// matcher to all.
func (sh *shell) mapCase(text, op string, matcher *pattern.Pattern) string {
	var b strings.Builder
	bytewise := sh.bytewise()
	for first := true; text != "" && (first || len(op) == 2); first = false {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError || bytewise && size > 1 || matcher != nil && !matcher.Match(text[:size]):
			b.WriteString(text[:size])
		case op[0] == '^' || op[0] == '~' && unicode.IsLower(r):
			b.WriteRune(unicode.ToUpper(r))
		default:
			b.WriteRune(unicode.ToLower(r))
		}
		text = text[size:]
	}
	return b.String() + text
}

// replacer returns the function for ${x/pattern/replacement} and its kin.
func (sh *shell) replacer(p *tree.Param) func(string) string {
	op, source := p.Op, sh.expandAs(p.Word, asPattern)
	if op == "/" && source != "" && (source[0] == '#' || source[0] == '%') && strings.HasPrefix(p.Word.Raw, "$") {
		op, source = op+source[:1], source[1:]
	}
	matcher := sh.compile(source, sh.opts.extglob, sh.opts.nocasematch)
	pieces := sh.replacementPieces(p.With)
	find := matcher.Find
	switch op {
	case "/#":
		find = func(text string) (int, int) { end := matcher.Prefix(text, true); return min(end, 0), end }
	case "/%":
		find = func(text string) (int, int) { return matcher.Suffix(text, true), len(text) }
	default:
		if source == "" {
			return func(text string) string { return text }
		}
	}
	return func(text string) string { return sh.replace(text, find, pieces, op == "//") }
}

// replacementPieces expands a replacement, and splits it at each & that stands for the match.
func (sh *shell) replacementPieces(word *tree.Word) []string {
	if !sh.opts.on("patsub_replacement") {
		return []string{sh.expandText(word)}
	}
	template := sh.expandAs(word, asReplacement)
	var pieces []string
	var piece []byte
	for i := 0; i < len(template); i++ {
		switch rest := template[i:]; {
		case strings.HasPrefix(rest, `\&`), strings.HasPrefix(rest, `\\`):
			i++
			piece = append(piece, template[i])
		case rest[0] == '&':
			pieces, piece = append(pieces, string(piece)), piece[:0]
		default:
			piece = append(piece, rest[0])
		}
	}
	return append(pieces, string(piece))
}

func (sh *shell) replace(text string, find func(string) (start, end int), pieces []string, all bool) string {
	var b strings.Builder
	for {
		start, end := find(text)
		if start < 0 {
			break
		}
		b.WriteString(text[:start])
		for i, piece := range pieces {
			if i > 0 {
				b.WriteString(text[start:end])
			}
			b.WriteString(piece)
			sh.checkSize(b.Len())
		}
		if text = text[end:]; all && start == end {
			_, size := utf8.DecodeRuneInString(text)
			b.WriteString(text[:size])
			text = text[size:]
		}
		if !all || text == "" {
			break
		}
	}
	return b.String() + text
}

func (sh *shell) transformation(letter byte) func(string) string {
	switch letter {
	case 'Q':
		return format.Single
	case 'E':
		return format.UnescapeQuoted
	case 'P':
		return sh.expandPrompt
	}
	op := [...]string{"^^", "^", ",,"}[strings.IndexByte("UuL", letter)]
	return func(text string) string { return sh.mapCase(text, op, nil) }
}

// describeParameter carries out @A, @a, @K and @k.
func (sh *shell) describeParameter(op string, value parameter) parameter {
	v, name := value.variable, value.target.Name
	wholeArray := value.sigil != 0 && v.is(Indexed|Associative)
	switch {
	case op == "@a":
		return sh.mapped(value, func(string) string { return attributeLetters(v) })
	case op == "@A" && wholeArray:
		value.list = []string{declaration(name, v)}
	case op == "@A" && v != nil:
		text := name
		if value.set {
			text += "=" + format.Single(value.text+strings.Join(value.list, ""))
		}
		if letters := attributeLetters(v); letters != "" {
			text = "declare -" + letters + " " + text
		} else if !value.set {
			text = ""
		}
		return parameter{text: text}
	case op == "@A" && value.sigil != 0 && value.set:
		return parameter{text: "set -- " + strings.Join(sh.mapped(value, format.Single).list, " ")}
	case op == "@A":
		return parameter{}
	case wholeArray:
		value.list = keysAndValues(v, op == "@K")
	case value.set:
		return sh.mapped(value, format.Single)
	}
	return value
}

func keysAndValues(v *variable, quote bool) []string {
	var words []string
	values := v.values()
	for i, key := range v.keys() {
		if quote {
			words = append(words, format.Key(key), format.Double(values[i]))
		} else {
			words = append(words, key, values[i])
		}
	}
	if !quote || words == nil {
		return words
	}
	if v.is(Associative) {
		words = append(words, "")
	}
	return []string{strings.Join(words, " ")}
}

// expandPrompt expands text as a prompt, such as PS4.
func (sh *shell) expandPrompt(text string) string {
	var b strings.Builder
	for {
		plain, rest, found := strings.Cut(text, `\`)
		if b.WriteString(plain); !found {
			break
		}
		var value string
		value, text = sh.promptEscape(rest)
		b.WriteString(format.Escape(value, "$`\\"))
	}
	word, err := tree.ReadDocument(b.String(), sh.reading())
	if err != nil {
		sh.report(err)
		return b.String()
	}
	return sh.expandText(word)
}

// promptEscape expands the escape whose backslash came just before text.
func (sh *shell) promptEscape(text string) (value, rest string) {
	if text == "" {
		return `\`, ""
	}
	if len(text) >= 3 && strings.Trim(text[:3], "01234567") == "" {
		return format.UnescapeQuoted(`\` + text[:3]), text[3:]
	}
	if layout, rest, ok := strings.Cut(text, "}"); ok && strings.HasPrefix(text, "D{") {
		return sh.formatNow(layout[2:]), rest
	}
	machine := sh.runner.config.Machine
	switch c := text[0]; c {
	case 'a', 'e', 'n', 'r', '\\':
		value = format.UnescapeQuoted(`\` + text[:1])
	case '[', ']':
	case '$':
		if value = "$"; sh.runner.config.UID == 0 {
			value = "#"
		}
	case 'h':
		value, _, _ = strings.Cut(machine.Nodename, ".")
	case 'H':
		value = machine.Nodename
	case 'u':
		value = machine.UserName(machine.UID)
	case 's':
		value = path.Base(sh.name)
	case 'v':
		value = bashVersion[:len("5.2")]
	case 'V':
		value, _, _ = strings.Cut(bashVersion, "(")
	case 'w':
		value = sh.abbreviate(sh.dir)
	case 'W':
		value = path.Base(sh.abbreviate(sh.dir))
	case 'd', 't', 'T', '@', 'A':
		value = sh.formatNow([...]string{"%a %b %d", "%T", "%I:%M:%S", "%I:%M %p", "%R"}[strings.IndexByte("dtT@A", c)])
	default:
		value = `\` + text[:1]
	}
	return value, text[1:]
}
