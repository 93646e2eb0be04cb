package getopt

import (
	"slices"
	"strings"
)

// Skimmed is a command line that was read with only some of its options known.
type Skimmed struct {
	// Args has each unknown option under the name that was typed, without dashes. Unless a value
	// is attached to it, its Value is the operand that follows, and HasValue is not set.
	Args
	// Doubtful says of each operand whether it may as well be the value of an unknown option.
	Doubtful []bool
	// Before counts the operands that precede each option.
	Before []int
	// Dashes counts the operands that precede "--", or is -1.
	Dashes int
}

// Skim reads the arguments of a real program, for which s need list only the options that
// matter and those that take a value. It never fails. Three more entries are special here:
// "!" allows no abbreviations, "-" makes -abc one long option, and with "=" every unknown
// option takes a value.
func (s Spec) Skim(args []string) Skimmed {
	k := skimmer{parser: parser{rest: args}, dashes: -1}
	for entry := range strings.FieldsSeq(string(s)) {
		if len(entry) == 1 && strings.ContainsAny(entry, "+!-=") {
			k.marks += entry
		} else {
			k.entries = append(k.entries, entry)
		}
	}
	for len(k.rest) > 0 {
		switch arg := k.next(); {
		case arg == "--":
			k.dashes, k.open = len(k.Operands), false
			k.takeRest()
		case len(arg) < 2 || arg[0] != '-':
			k.operand(arg)
			if k.marked("+") {
				k.takeRest()
			}
		case arg[1] == '-' || k.marked("-"):
			k.long(strings.TrimLeft(arg, "-"))
		default:
			k.cluster(arg[1:])
		}
	}
	return Skimmed{k.Args, k.doubtful, k.before, k.dashes}
}

type skimmer struct {
	parser
	marks    string
	doubtful []bool
	before   []int
	dashes   int
	// open is set after an unknown option, which may still want a value.
	open bool
}

func (k *skimmer) marked(mark string) bool { return strings.Contains(k.marks, mark) }

func (k *skimmer) operand(word string) {
	if k.open {
		k.Options[len(k.Options)-1].Value = word
	}
	k.Operands, k.doubtful, k.open = append(k.Operands, word), append(k.doubtful, k.open), false
}

func (k *skimmer) takeRest() {
	for len(k.rest) > 0 {
		k.operand(k.next())
	}
}

func (k *skimmer) long(arg string) {
	word, value, attached := strings.Cut(arg, "=")
	found := k.find(func(s string) bool { return s == word && (len(s) > 1 || k.marked("-")) })
	if len(found) == 0 && word != "" && !k.marked("!") {
		if found = k.find(func(s string) bool { return len(s) > 1 && strings.HasPrefix(s, word) }); len(found) > 1 {
			found = nil
		}
	}
	k.option(word, found, value, attached)
}

func (k *skimmer) cluster(letters string) {
	for letters != "" {
		letter := letters[:1]
		letters = letters[1:]
		found := k.find(func(s string) bool { return s == letter })
		takes := slices.ContainsFunc(found, func(m match) bool { return m.takes != 0 }) || len(found) == 0 && k.marked("=")
		if takes && letters != "" {
			k.option(letter, found, letters, true)
			return
		}
		k.option(letter, found, "", false)
	}
}

func (k *skimmer) option(typed string, found []match, value string, attached bool) {
	m := match{name: typed}
	if len(found) > 0 {
		m = found[0]
	} else if k.marked("=") {
		m.takes = '='
	}
	if m.takes == '=' && !attached && len(k.rest) > 0 {
		value, attached = k.next(), true
	}
	k.Options, k.before = append(k.Options, Option{m.name, value, attached}), append(k.before, len(k.Operands))
	k.open = len(found) == 0 && !attached
}
