package encoding

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// An odFormat is one type of -t, such as x1z.
type odFormat struct {
	kind        byte
	size, width int
	showsText   bool
}

func odFormats(args getopt.Args) ([]odFormat, error) {
	shorthands := map[string]string{
		"a": "a", "b": "o1", "c": "c", "d": "u2", "f": "f4", "h": "x2", "i": "d4", "l": "d8", "o": "o2", "s": "d2", "x": "x2",
	}
	var formats []odFormat
	for _, option := range args.Options {
		spec := shorthands[option.Name]
		if option.Name == "t" {
			spec = option.Value
		}
		for rest := spec; rest != ""; {
			f, after, err := cutFormat(rest, spec)
			if err != nil {
				return nil, err
			}
			formats, rest = append(formats, f), after
		}
	}
	if formats == nil {
		formats = []odFormat{{kind: 'o', size: 2, width: 6}}
	}
	return formats, nil
}

func cutFormat(text, whole string) (f odFormat, rest string, err error) {
	f, rest = odFormat{kind: text[0], size: 1}, text[1:]
	switch f.kind {
	case 'a', 'c':
		f.width = 3
	case 'f':
		if f.size, rest = cutSize(rest, map[byte]int{'F': 4, 'D': 8, 'L': 16}, 8); f.size != 4 && f.size != 8 {
			return f, "", command.Lacksf("floating-point numbers of %d bytes are not supported", f.size)
		}
		f.width = map[int]int{4: 15, 8: 24}[f.size]
	case 'd', 'o', 'u', 'x':
		if f.size, rest = cutSize(rest, map[byte]int{'C': 1, 'S': 2, 'I': 4, 'L': 8}, 4); f.size == 0 || 8%f.size != 0 {
			return f, "", job.Fatalf("invalid type string %s;\nthis system doesn't provide a %d-byte integral type", job.Curly(whole), f.size)
		}
		f.width = max(len(f.spell(math.MaxUint64>>(64-8*f.size))), len(f.spell(1<<(8*f.size-1))))
	default:
		return f, "", job.Fatalf("invalid character '%c' in type string %s", f.kind, job.Curly(whole))
	}
	rest, f.showsText = strings.CutPrefix(rest, "z")
	return f, rest, nil
}

func cutSize(text string, letters map[byte]int, fallback int) (size int, rest string) {
	if text != "" && letters[text[0]] != 0 {
		return letters[text[0]], text[1:]
	}
	rest = strings.TrimLeft(text, "0123456789")
	size, err := strconv.Atoi(text[:len(text)-len(rest)])
	if err != nil {
		return fallback, text
	}
	return size, rest
}

func (f odFormat) spell(value uint64) string {
	switch f.kind {
	case 'a':
		return characterName(byte(value) & 0x7f)
	case 'c':
		return cEscape(byte(value))
	case 'd':
		spare := 64 - 8*f.size
		return strconv.FormatInt(int64(value)<<spare>>spare, 10)
	case 'u':
		return strconv.FormatUint(value, 10)
	case 'o':
		return fmt.Sprintf("%0*o", f.width, value)
	case 'x':
		return fmt.Sprintf("%0*x", f.width, value)
	}
	if f.size == 4 {
		return spellFloat(float64(math.Float32frombits(uint32(value))), value>>31 == 1, 32, 6)
	}
	return spellFloat(math.Float64frombits(value), value>>63 == 1, 64, 15)
}

// spellFloat is %g with the least precision, from digits up, that reads back the same.
func spellFloat(value float64, negative bool, size, digits int) string {
	var text string
	switch value = math.Abs(value); {
	case math.IsNaN(value):
		text = "nan"
	case math.IsInf(value, 0):
		text = "inf"
	default:
		shortest, _, _ := strings.Cut(strconv.FormatFloat(value, 'e', -1, size), "e")
		if value < 1e-30 {
			digits = 1
		}
		text = strconv.FormatFloat(value, 'g', max(digits, len(shortest)-1), size)
	}
	if negative {
		return "-" + text
	}
	return text
}

func characterName(c byte) string {
	const names = "nulsohstxetxeotenqackbel bs ht nl vt ff cr so sidledc1dc2dc3dc4naksynetbcan emsubesc fs gs rs us sp"
	switch at := 3 * int(c); {
	case at < len(names):
		return names[at : at+3]
	case c == 0x7f:
		return "del"
	}
	return string(rune(c))
}

func cEscape(c byte) string {
	if i := strings.IndexByte("\x00\a\b\t\n\v\f\r", c); i >= 0 {
		return `\` + "0abtnvfr"[i:i+1]
	}
	if c < ' ' || c > '~' {
		return fmt.Sprintf("%03o", c)
	}
	return string(rune(c))
}
