package ruleset

import (
	"fmt"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A CommandRule denies a command, or asks about it, whatever files it names. A rule that
// also has paths is a [PathRule] with a Command.
type CommandRule struct {
	// Effect is Deny or Ask.
	Effect rules.Effect
	// Pattern is the first words of the command, such as "git push", and covers any spelling of them.
	// A word "*" stands for any one word. Quotes keep spaces inside a word.
	Pattern string
	Reason  string
	Source  string
	// Mount, if set, limits the rule to commands that run in that directory, name a path
	// in it, or walk down into it.
	Mount string
}

// String names the rule for a person: "deny git push (mirage.yaml:4)".
func (r *CommandRule) String() string {
	return withSource(fmt.Sprintf("%s %s", r.Effect, r.Pattern), r.Source)
}

// An AllowList refuses every command that none of its patterns plainly names.
type AllowList struct {
	Patterns []string
	Source   string
}

// String names the list for a person.
func (l *AllowList) String() string { return withSource("commands.allow", l.Source) }

func withSource(text, source string) string {
	if source == "" {
		return text
	}
	return text + " (" + source + ")"
}

// A CommandLayer is the command rules from one place.
type CommandLayer struct {
	// Allow is nil if the layer allows every command.
	Allow *AllowList
	Rules []CommandRule
	// Unasked holds whole commands, word for word, about which the layer does not ask.
	Unasked []string
}

// Commands is compiled command rules. It is safe for concurrent use. A nil value has no rules.
type Commands struct {
	lists []compiledList
	rules []compiledRule
}

type compiledList struct {
	*AllowList
	patterns []*cmdmatch.Pattern
}

type compiledRule struct {
	*CommandRule
	pattern *cmdmatch.Pattern
	unasked []*cmdmatch.Pattern
}

// CompileCommands checks every pattern. A command must pass all the layers.
func CompileCommands(layers ...CommandLayer) (*Commands, error) {
	c := &Commands{}
	for _, layer := range layers {
		if layer.Allow != nil {
			list := compiledList{AllowList: layer.Allow}
			for _, text := range layer.Allow.Patterns {
				pattern, err := cmdmatch.Parse(text)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", layer.Allow, err)
				}
				list.patterns = append(list.patterns, pattern)
			}
			c.lists = append(c.lists, list)
		}
		var unasked []*cmdmatch.Pattern
		for _, text := range layer.Unasked {
			pattern, err := cmdmatch.Parse(text)
			if err != nil {
				return nil, fmt.Errorf("ask !%s: %w", text, err)
			}
			unasked = append(unasked, pattern)
		}
		for _, rule := range layer.Rules {
			if rule.Effect != rules.Deny && rule.Effect != rules.Ask {
				return nil, fmt.Errorf("%s: a command rule can only deny or ask", &rule)
			}
			pattern, err := cmdmatch.Parse(rule.Pattern)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", &rule, err)
			}
			c.rules = append(c.rules, compiledRule{&rule, pattern, unasked})
		}
	}
	return c, nil
}

// A CommandQuery is an expanded command to be judged.
type CommandQuery struct {
	Argv []string
	// Dir, if it is known, and Paths are clean and absolute. They matter only to rules
	// with a Mount, as does Walks, which is set if the command descends into Paths.
	Dir   string
	Paths []string
	Walks bool
}

// A CommandDecision is what the rules say about a command. At most one field is set; the
// zero value allows it.
type CommandDecision struct {
	// Unlisted is an allow list that does not name the command.
	Unlisted *AllowList
	Deny     *CommandRule
	// Asks holds the rules that each need approval.
	Asks []*CommandRule
}

// Judge decides about one command. Denies and asks also see what it runs through env, xargs and
// their kin; an allow list does not, so judge those commands in their turn.
func (c *Commands) Judge(q CommandQuery) CommandDecision {
	if c == nil || len(q.Argv) == 0 {
		return CommandDecision{}
	}
	for _, list := range c.lists {
		if !slices.ContainsFunc(list.patterns, func(p *cmdmatch.Pattern) bool { return p.Names(q.Argv) }) {
			return CommandDecision{Unlisted: list.AllowList}
		}
	}
	var d CommandDecision
	commands := cmdmatch.Runs(q.Argv)
	if len(commands) > cmdmatch.MaxRuns && len(c.rules) > 0 {
		return CommandDecision{Deny: &CommandRule{Effect: rules.Deny, Pattern: cmdmatch.AnyWord, Reason: "too many nested commands to judge"}}
	}
	for _, rule := range c.rules {
		if rule.Mount != "" && !q.touches(rule.Mount) || !slices.ContainsFunc(commands, rule.pattern.Accepts) {
			continue
		}
		if rule.Effect == rules.Deny {
			return CommandDecision{Deny: rule.CommandRule}
		}
		if !slices.ContainsFunc(rule.unasked, func(p *cmdmatch.Pattern) bool { return p.Is(q.Argv) }) {
			d.Asks = append(d.Asks, rule.CommandRule)
		}
	}
	return d
}

func (q CommandQuery) touches(mount string) bool {
	return q.Dir != "" && posix.Holds(mount, q.Dir) || slices.ContainsFunc(q.Paths, func(name string) bool {
		return posix.Holds(mount, name) || q.Walks && posix.Holds(name, mount)
	})
}

// Empty reports whether there are no rules.
func (c *Commands) Empty() bool { return c == nil || len(c.lists) == 0 && len(c.rules) == 0 }

// Programs returns the programs, without a directory, about which Judge can have anything to say
// wherever a command [cmdmatch.Runs] one, or all if it can for any.
func (c *Commands) Programs() (names []string, all bool) {
	if c.Empty() {
		return nil, false
	}
	for _, rule := range c.rules {
		names = append(names, rule.pattern.Program())
	}
	return names, len(c.lists) > 0 || slices.Contains(names, cmdmatch.AnyWord)
}

// Restricts reports whether any deny or ask, also one bound to a command, covers reads,
// and whether any covers writes.
func (s *Set) Restricts() (reads, writes bool) {
	if s == nil {
		return false, false
	}
	for _, layer := range s.layers {
		for _, rule := range layer.Paths {
			reads = reads || rule.Effect == rules.Deny || rule.Effect == rules.Ask
			writes = writes || rule.Effect != rules.Hide && rule.Effect != rules.Show
		}
	}
	return reads, writes
}

// BindsCommands reports whether any rule has a Command.
func (s *Set) BindsCommands() bool {
	return s != nil && slices.ContainsFunc(s.layers, func(layer Layer) bool {
		return slices.ContainsFunc(layer.Paths, func(rule rules.PathRule) bool { return rule.Command != nil })
	})
}
