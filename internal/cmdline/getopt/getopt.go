// Package getopt parses the options of commands as GNU getopt_long does:
// clusters, attached and separate values, unambiguous abbreviations, options after
// operands, and "--".
package getopt

import (
	"fmt"
	"slices"
	"strings"
)

// A Spec lists a command's options, separated by spaces. Each is its spellings joined
// by "|", then "=" if it takes a value or "?" if a value may be attached to it. A
// spelling of one character is a short option, and the first is the option's name:
//
//	"n|lines= q|quiet|silent color?"
//
// Two entries are special. "+" ends the options at the first operand. "#" accepts a
// number as an option, as in head -5, and gives its digits as the value of "#".
//
// A Spec is a constant, so that commands cost nothing until they run.
type Spec string

// An Option is one option as it was given.
type Option struct {
	Name, Value string
	HasValue    bool
}

// Args is a parsed command line.
type Args struct {
	Options  []Option
	Operands []string
}

// Has reports whether any of the named options was given.
func (a Args) Has(names ...string) bool { return a.Last(names...) != "" }

// Last returns which of the named options was given last, or "".
func (a Args) Last(names ...string) string {
	for _, o := range slices.Backward(a.Options) {
		if slices.Contains(names, o.Name) {
			return o.Name
		}
	}
	return ""
}

// Value returns the last value given to an option.
func (a Args) Value(name string) (value string, ok bool) {
	values := a.Values(name)
	if len(values) == 0 {
		return "", false
	}
	return values[len(values)-1], true
}

// Values returns every value given to an option, in order.
func (a Args) Values(name string) []string {
	var values []string
	for _, o := range a.Options {
		if o.Name == name {
			values = append(values, o.Value)
		}
	}
	return values
}

// A Request is the error for --help or --version, where a Spec does not list them.
type Request struct {
	Version bool
	Spec    Spec
}

func (*Request) Error() string { return "--help and --version do not apply here" }

// Unsupported is the error for an option that a Spec lacks, and the real program may have.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

func unsupported(format string, args ...any) error { return Unsupported(fmt.Sprintf(format, args...)) }

func cutValueMark(entry string) (spellings string, takes byte) {
	if last := entry[len(entry)-1]; last == '=' || last == '?' {
		return entry[:len(entry)-1], last
	}
	return entry, 0
}

// Parse reads args, which do not include the command's name. An error has GNU's wording,
// or is a [*Request].
func (s Spec) Parse(args []string) (Args, error) {
	p := parser{spec: s, entries: strings.Fields(string(s)), rest: args}
	for len(p.rest) > 0 {
		arg := p.next()
		var err error
		switch {
		case arg == "--":
			p.Operands, p.rest = append(p.Operands, p.rest...), nil
		case strings.HasPrefix(arg, "--"):
			err = p.long(arg[2:])
		case len(arg) > 1 && arg[0] == '-':
			err = p.cluster(arg[1:])
		case slices.Contains(p.entries, "+"):
			p.Operands, p.rest = append([]string{arg}, p.rest...), nil
		default:
			p.Operands = append(p.Operands, arg)
		}
		if err != nil {
			return p.Args, err
		}
	}
	return p.Args, nil
}

type parser struct {
	Args
	spec    Spec
	entries []string
	rest    []string
}

type match struct {
	name, spelling string
	takes          byte // '=', '?' or 0
}

func (p *parser) next() string {
	arg := p.rest[0]
	p.rest = p.rest[1:]
	return arg
}

// find returns the options that have a spelling which fits, one match for each.
func (p *parser) find(fits func(spelling string) bool) []match {
	var found []match
	for _, entry := range p.entries {
		if entry == "+" || entry == "#" {
			continue
		}
		entry, takes := cutValueMark(entry)
		name, _, _ := strings.Cut(entry, "|")
		for spelling := range strings.SplitSeq(entry, "|") {
			if fits(spelling) {
				found = append(found, match{name, spelling, takes})
				break
			}
		}
	}
	return found
}

func (p *parser) long(arg string) error {
	word, value, attached := strings.Cut(arg, "=")
	found := p.find(func(s string) bool { return len(s) > 1 && s == word })
	if len(found) == 0 && (arg == "help" || arg == "version") {
		return &Request{Version: arg == "version", Spec: p.spec}
	}
	if len(found) == 0 && word != "" {
		found = p.find(func(s string) bool { return len(s) > 1 && strings.HasPrefix(s, word) })
	}
	if len(found) == 0 {
		return unsupported("unrecognized option '--%s'", arg)
	}
	if len(found) > 1 {
		var choices strings.Builder
		for _, m := range found {
			fmt.Fprintf(&choices, " '--%s'", m.spelling)
		}
		return unsupported("option '--%s' is ambiguous; possibilities:%s", arg, choices.String())
	}
	switch m := found[0]; {
	case m.takes == 0 && attached:
		return unsupported("option '--%s' doesn't allow an argument", m.spelling)
	case m.takes != '=' || attached:
		p.Options = append(p.Options, Option{m.name, value, attached})
	case len(p.rest) == 0:
		return fmt.Errorf("option '--%s' requires an argument", m.spelling)
	default:
		p.Options = append(p.Options, Option{m.name, p.next(), true})
	}
	return nil
}

func (p *parser) cluster(letters string) error {
	for letters != "" {
		if after := strings.TrimLeft(letters, "0123456789"); after != letters && slices.Contains(p.entries, "#") {
			p.Options = append(p.Options, Option{"#", strings.TrimSuffix(letters, after), true})
			letters = after
			continue
		}
		letter := letters[:1]
		letters = letters[1:]
		found := p.find(func(s string) bool { return s == letter })
		if len(found) == 0 {
			return unsupported("invalid option -- '%s'", letter)
		}
		switch m := found[0]; {
		case m.takes != 0 && letters != "":
			p.Options, letters = append(p.Options, Option{m.name, letters, true}), ""
		case m.takes != '=':
			p.Options = append(p.Options, Option{Name: m.name})
		case len(p.rest) == 0:
			return fmt.Errorf("option requires an argument -- '%s'", letter)
		default:
			p.Options = append(p.Options, Option{m.name, p.next(), true})
		}
	}
	return nil
}
