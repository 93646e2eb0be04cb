package command

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// QuoteIfNeeded is [Quote] for a name that a shell would not read back as it stands.
func QuoteIfNeeded(name string) string {
	special := func(r rune) bool { return !printable(r) || strings.ContainsRune(" !\"$&'()*:;<=>?[\\^`|", r) }
	if name == "" || name[0] == '#' || name[0] == '~' || strings.ContainsFunc(name, special) {
		return Quote(name)
	}
	return name
}

// Quote quotes a name for a message, as coreutils does.
func Quote(name string) string {
	needsSingle := func(r rune) bool { return !printable(r) || strings.ContainsRune("!\"$&()*;<=>?[\\^`|", r) }
	if strings.Contains(name, "'") && !strings.ContainsFunc(name, needsSingle) {
		return `"` + name + `"`
	}
	var b strings.Builder
	b.WriteByte('\'')
	escaping := false
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		switch {
		case r == '\'':
			b.WriteString(`'\''`)
		case printable(r) && escaping:
			b.WriteString("''" + name[:size])
		case printable(r):
			b.WriteString(name[:size])
		case escaping:
			b.WriteString(escape(name[:size]))
		default:
			b.WriteString("'$'" + escape(name[:size]))
		}
		escaping = !printable(r)
		name = name[size:]
	}
	return b.String() + "'"
}

func printable(r rune) bool { return r != utf8.RuneError && unicode.IsGraphic(r) }

func escape(bytes string) string {
	if i := strings.Index("\a\b\t\n\v\f\r", bytes); i >= 0 {
		return `\` + "abtnvfr"[i:i+1]
	}
	var b strings.Builder
	for _, c := range []byte(bytes) {
		fmt.Fprintf(&b, `\%03o`, c)
	}
	return b.String()
}
