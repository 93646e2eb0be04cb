package format

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Single quotes text as ${x@Q} does.
func Single(text string) string {
	if unprintable(text) {
		return ansi(text)
	}
	return Plain(text)
}

// Plain puts text in single quotes whatever it holds, as alias and trap do.
func Plain(text string) string {
	if text == "'" {
		return `\'`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// IfNeeded quotes text only if the shell would not read it back as it is, as set -x does.
func IfNeeded(text string) string {
	if text == "" || HasMeta(text) {
		return Plain(text)
	}
	if unprintable(text) {
		return ansi(text)
	}
	return text
}

// Value quotes text as set lists it.
func Value(text string) string {
	if unprintable(text) || HasMeta(text) {
		return Single(text)
	}
	return text
}

// Double quotes text as declare -p does.
func Double(text string) string {
	if unprintable(text) {
		return ansi(text)
	}
	return `"` + Escape(text, "\"$`\\") + `"`
}

// Key quotes the key of an associative array as declare -p does.
func Key(text string) string {
	if text == "@" || unprintable(text) || HasMeta(text) {
		return Double(text)
	}
	return text
}

// Backslashed quotes text as printf %q does.
func Backslashed(text string) string {
	if text == "" || unprintable(text) {
		return Single(text)
	}
	escaped := strings.NewReplacer(":~", `:\~`, "=~", `=\~`).Replace(Escape(text, meta+","))
	if text[0] == '#' || text[0] == '~' {
		return `\` + escaped
	}
	return escaped
}

const meta = " \t\n'\"\\|&;()<>!{}*[?]^$`"

// HasMeta reports whether text holds a character that is special to the shell.
func HasMeta(text string) bool {
	return strings.ContainsAny(text, meta) || strings.HasPrefix(text, "#") || strings.HasPrefix(text, "~") ||
		strings.Contains(text, "=~") || strings.Contains(text, ":~")
}

// Escape puts a backslash before each byte of text that is in special.
func Escape(text, special string) string {
	if !strings.ContainsAny(text, special) {
		return text
	}
	var b strings.Builder
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

func unprintable(text string) bool {
	return !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl)
}

func ansi(text string) string {
	var b strings.Builder
	b.WriteString("$'")
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if i := strings.Index("\a\b\x1b\f\n\r\t\v\\'", char); i >= 0 {
			b.WriteString(`\` + `abEfnrtv\'`[i:i+1])
		} else if unprintable(char) {
			for _, c := range []byte(char) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
		} else {
			b.WriteString(char)
		}
		text = text[size:]
	}
	return b.String() + "'"
}
