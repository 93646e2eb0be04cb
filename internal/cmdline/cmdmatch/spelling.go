package cmdmatch

import (
	"path"
	"slices"
	"strings"
)

// A spelling is a command's arguments, sorted into options and operands.
type spelling struct {
	dialect  dialect
	options  []option
	operands []operand
	// clusters holds the words such as -rf, which may as well be one option, as -delete is.
	clusters []string
}

type option struct {
	// name is as typed, with its dashes: "-f" or "--force".
	name     string
	value    string
	hasValue bool
	// attached is what follows an unknown short option in its word, and may be its value.
	attached string
	// cluster is the word that the option was split from.
	cluster string
}

type operand struct {
	text string
	// doubtful is set if it may be the value of the option before it.
	doubtful bool
}

func spell(program string, args []string) spelling {
	s := spelling{dialect: dialectOf(program)}
	first, ended, doubtful := true, false, false
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		switch {
		case word == "--" && !ended:
			ended, doubtful = true, false
		case ended || len(word) < 2 || word[0] != '-':
			if first {
				word, args = s.enterSubcommand(program, word, args)
			}
			first = first && doubtful
			s.addOperand(word, doubtful)
			doubtful = false
		default:
			s.addOptions(word)
			last := &s.options[len(s.options)-1]
			if s.dialect.takesValue(last.name) && !last.hasValue && len(args) > 0 {
				last.value, last.hasValue, args = args[0], true, args[1:]
			}
			doubtful = !last.hasValue && !s.dialect.knows(last.name)
		}
	}
	return s
}

// enterSubcommand resolves an alias in the first operand, and turns to the options of the
// subcommand that it names, if it names one.
func (s *spelling) enterSubcommand(program, word string, rest []string) (string, []string) {
	for _, o := range s.options {
		key, text, _ := strings.Cut(o.value, "=")
		if words := strings.Fields(text); program == "git" && strings.EqualFold(key, "alias."+word) && len(words) > 0 {
			word, rest = words[0], slices.Concat(words[1:], rest)
		}
	}
	word = s.dialect.subcommand(word)
	if dialectOf(program).hasSubcommands {
		s.dialect = dialectOf(program + " " + word)
	}
	return word, rest
}

func (s *spelling) addOperand(word string, doubtful bool) {
	if s.dialect.plusForces && strings.HasPrefix(word, "+") {
		s.options, word = append(s.options, option{name: "--force"}), word[1:]
	}
	s.operands = append(s.operands, operand{word, doubtful})
}

func (s *spelling) addOptions(word string) {
	if strings.HasPrefix(word, "--") || s.dialect.wholeWords {
		name, value, hasValue := strings.Cut(word, "=")
		if s.dialect.wholeWords {
			name = "-" + strings.TrimLeft(name, "-")
		}
		s.options = append(s.options, option{name: name, value: value, hasValue: hasValue})
		return
	}
	whole, _, _ := strings.Cut(word, "=")
	s.clusters = append(s.clusters, whole)
	for i := 1; i < len(word); i++ {
		o := option{name: "-" + word[i:i+1], attached: word[i+1:], cluster: whole}
		if s.dialect.takesValue(o.name) {
			o.value, o.hasValue = o.attached, o.attached != ""
			s.options = append(s.options, o)
			return
		}
		s.options = append(s.options, o)
	}
}

// includes reports whether s says all that pattern does.
func (s spelling) includes(pattern spelling) bool {
	for _, want := range pattern.options {
		if !s.hasOption(want) {
			return false
		}
	}
	rest := s.operands
	for _, want := range pattern.operands {
		if want.doubtful && s.hasValue(want.text) {
			continue
		}
		i := slices.IndexFunc(rest, func(got operand) bool { return sameWord(want.text, got.text) })
		switch {
		case i < 0:
			return false
		case s.dialect.anyOrder || want.doubtful:
			rest = slices.Delete(slices.Clone(rest), i, i+1)
		case slices.ContainsFunc(rest[:i], func(got operand) bool { return !got.doubtful }):
			return false
		default:
			rest = rest[i+1:]
		}
	}
	return true
}

func (s spelling) hasOption(want option) bool {
	// A word such as -auto-approve is one option, whatever letters other words hold.
	const longestCluster = len("-abcde")
	if len(want.cluster) > longestCluster && !s.dialect.knows(want.name) {
		return slices.Contains(s.clusters, want.cluster) ||
			slices.ContainsFunc(s.options, func(got option) bool { return got.name == "-"+want.cluster })
	}
	for _, meaning := range s.dialect.meanings(want.name) {
		if !slices.ContainsFunc(s.options, func(got option) bool {
			return s.dialect.means(got.name, meaning) && (!want.hasValue || s.gives(got, want.value))
		}) {
			return false
		}
	}
	return true
}

// gives reports whether an option has the value, or may have it in a word of its own.
func (s spelling) gives(got option, value string) bool {
	if got.hasValue {
		return sameWord(value, got.value)
	}
	return sameWord(value, got.attached) ||
		slices.ContainsFunc(s.operands, func(o operand) bool { return o.doubtful && sameWord(value, o.text) })
}

func (s spelling) hasValue(value string) bool {
	return slices.ContainsFunc(s.options, func(o option) bool {
		return o.hasValue && sameWord(value, o.value) || o.attached == value
	})
}

func sameWord(want, got string) bool {
	return want == AnyWord || want == got || want != "" && got != "" && path.Clean(want) == path.Clean(got)
}
