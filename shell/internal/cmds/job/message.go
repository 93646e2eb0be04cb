package job

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

type usageError struct {
	text   string
	status int // 0 for the command's own
	// lack is set if the real program may accept what was given.
	lack error
}

func (e usageError) Unwrap() error { return e.lack }

func (e usageError) Error() string { return e.text }

// Usagef returns an error that is reported with a pointer to --help.
func Usagef(format string, args ...any) error { return usageError{text: fmt.Sprintf(format, args...)} }

// Fatalf returns an error whose text is a message for the user, in the words of the tool
// that the command stands for.
func Fatalf(format string, args ...any) error { return fmt.Errorf(format, args...) }

// Cannot returns the error that [Job.Check] would report.
func Cannot(err error, doing, file string) error {
	return Fatalf("%s %s: %s", doing, command.Quote(file), command.Describe(err))
}

// WantOperands returns an error unless there are from least to most operands. A negative
// most sets no limit.
func (j *Job) WantOperands(least, most int) error {
	switch n := len(j.Operands); {
	case n == 0 && least > 0:
		return Usagef("missing operand")
	case n < least:
		return Usagef("missing operand after %s", Curly(j.Operands[n-1]))
	case most >= 0 && n > most:
		return Usagef("extra operand %s", Curly(j.Operands[most]))
	}
	return nil
}

// Choose matches the value of an option, which may be abbreviated, against choices such
// as "none|off simple|never". It returns the first spelling of the choice.
func Choose(option, value, choices string) (string, error) {
	var matches []string
	for choice := range strings.FieldsSeq(choices) {
		spellings := strings.Split(choice, "|")
		if slices.Contains(spellings, value) {
			return spellings[0], nil
		}
		if slices.ContainsFunc(spellings, func(s string) bool { return strings.HasPrefix(s, value) }) {
			matches = append(matches, spellings[0])
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	problem := "invalid"
	if len(matches) > 1 {
		problem = "ambiguous"
	}
	valid := strings.NewReplacer("|", "’, ‘", " ", "’\n  - ‘").Replace(choices)
	text := fmt.Sprintf("%s argument %s for %s\nValid arguments are:\n  - ‘%s’", problem, Curly(value), Curly(option), valid)
	return "", usageError{text, 1, command.Lacksf("%s", option)}
}

// Curly quotes text for a message, as the GNU tools do in a UTF-8 locale.
func Curly(text string) string { return "‘" + Escape(text, "") + "’" }

// Escape writes what cannot be printed as C does, and puts a backslash before each
// backslash and each character of special.
func Escape(text, special string) string {
	var b strings.Builder
	for char, printable := range chars(text) {
		switch named := strings.Index("\a\b\t\n\v\f\r", char); {
		case named >= 0:
			b.WriteString(`\` + "abtnvfr"[named:named+1])
		case !printable:
			for _, c := range []byte(char) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
		case char == `\` || strings.Contains(special, char):
			b.WriteString(`\` + char)
		default:
			b.WriteString(char)
		}
	}
	return b.String()
}

// Mask replaces what cannot be printed with question marks.
func Mask(text string) string {
	var b strings.Builder
	for char, printable := range chars(text) {
		if !printable {
			char = "?"
		}
		b.WriteString(char)
	}
	return b.String()
}

// chars yields each character or invalid byte, and whether it can be printed.
func chars(text string) func(yield func(string, bool) bool) {
	return func(yield func(string, bool) bool) {
		for text != "" {
			r, size := utf8.DecodeRuneInString(text)
			if !yield(text[:size], unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1)) {
				return
			}
			text = text[size:]
		}
	}
}

// Unescape reads the C escape at the start of text, which follows a backslash. It returns
// a length of 0 if there is none.
func Unescape(text string) (c byte, length int) {
	if text == "" {
		return 0, 0
	}
	if i := strings.IndexByte(`abtnvfr\`, text[0]); i >= 0 {
		return "\a\b\t\n\v\f\r\\"[i], 1
	}
	for ; length < min(3, len(text)) && '0' <= text[length] && text[length] <= '7'; length++ {
		c = c<<3 | (text[length] - '0')
	}
	return c, length
}
