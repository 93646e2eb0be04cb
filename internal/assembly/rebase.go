package assembly

import (
	"path"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// rebase adds to the rules of a file further up, which speak of host paths, the same rules
// for each mount that shows those paths under another name.
func (t *tree) rebase(list []rules.PathRule) []rules.PathRule {
	var all []rules.PathRule
	for _, rule := range list {
		all = append(all, rule)
		for _, w := range t.windows.All() {
			if w.prefix != w.root {
				all = append(all, w.translate(rule, t.settings.Home)...)
			}
		}
	}
	return all
}

func (w window) translate(rule rules.PathRule, home string) []rules.PathRule {
	pattern := strings.TrimPrefix(rule.Pattern, "!")
	bang := strings.TrimSuffix(rule.Pattern, pattern)
	body := strings.TrimRight(pattern, "/")
	slash := pattern[len(body):]

	switch {
	case path.IsAbs(pattern):
	case body == "~" || strings.HasPrefix(body, "~/"):
		body = ruleset.Escape(home) + body[1:]
	case strings.Contains(body, "/") || body == "." || body == "..":
		body = ruleset.Escape(rule.Base) + "/" + body
	default:
		// A name pattern must stay one, for it to keep its rank among the other rules.
		if inner, ok := posix.Within(w.root, rule.Base); ok {
			rule.Base = path.Join(w.prefix, inner)
			return []rules.PathRule{rule}
		}
		body = ruleset.Escape(rule.Base) + "/**/" + body
	}

	var list []rules.PathRule
	for _, rest := range remainders(split(path.Clean("/"+body)), split(w.root)) {
		moved := rule
		moved.Base = w.prefix
		if len(rest) == 2 && rest[0] == "**" && !strings.Contains(strings.TrimRight(pattern, "/"), "/") {
			moved.Pattern = bang + rest[1] + slash
		} else {
			moved.Pattern = bang + "./" + strings.Join(rest, "/") + slash
		}
		list = append(list, moved)
	}
	return list
}

func split(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// remainders returns what can be left of a pattern once it has matched the names of a
// directory. Nothing is left of one that covers the directory whole.
func remainders(pattern, names []string) [][]string {
	switch {
	case len(pattern) == 0 || len(names) == 0:
		return [][]string{pattern}
	case pattern[0] == "**":
		rests := [][]string{pattern}
		for i := range names {
			rests = append(rests, remainders(pattern[1:], names[i:])...)
		}
		return unique(rests)
	case matchesName(pattern[0], names[0]):
		return remainders(pattern[1:], names[1:])
	}
	return nil
}

// unique keeps one remainder of each length: they are all ends of the same pattern.
func unique(rests [][]string) [][]string {
	var kept [][]string
	seen := map[int]bool{}
	for _, rest := range rests {
		if !seen[len(rest)] {
			seen[len(rest)], kept = true, append(kept, rest)
		}
	}
	return kept
}

// matchesName errs towards a match for a part that is no pattern by itself, as half of a
// pair of braces is not. What is left then fails to compile, and says so.
func matchesName(part, name string) bool {
	set, err := ruleset.Compile(ruleset.Roots{}, ruleset.Layer{Paths: []rules.PathRule{{Effect: rules.Hide, Pattern: "/" + part}}})
	return err != nil || set.Judge(ruleset.Query{Path: "/" + name, Dir: true}).Hidden != nil
}
