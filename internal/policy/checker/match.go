package checker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A part is one thing that the rules are asked about.
type part struct {
	tool  string
	class permission.Class
	// One of these is set, by the class. paths holds a file's name and the one that it leads to.
	command *analysis.Command
	paths   []string
	url     string
	input   string
}

// A matcher is a compiled rule.
type matcher struct {
	permission.Rule
	tool func(string) bool
	// content is nil for a rule about every call.
	content func(part) bool
	// words is what a rule about commands starts with, and exact is set if nothing may follow.
	words []string
	exact bool
}

func (c *Checker) compile(rule permission.Rule) (*matcher, error) {
	m := &matcher{Rule: rule}
	err := m.compileTool()
	if err == nil && rule.Content != "" && rule.Content != "*" {
		err = m.compileContent(c.classOf(rule.Tool), c.opts.Roots)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: rule %s: %w", m.place(), rule, err)
	}
	return m, nil
}

func (m *matcher) compileTool() (err error) {
	switch {
	case strictness(m.Decision) == 0:
		return fmt.Errorf("%q is not allow, ask or deny", m.Decision)
	case m.Untrusted && m.Decision == permission.Allow:
		return errors.New("a file that is not trusted cannot allow")
	}
	pattern := m.Tool
	if server, ok := strings.CutPrefix(m.Tool, "mcp__"); ok && !strings.Contains(server, "__") && !strings.Contains(server, "*") {
		pattern += "__*"
	}
	m.tool, err = wildcard(pattern)
	return err
}

// wildcard compiles a pattern in which only "*" is special, and stands for any text.
func wildcard(pattern string) (func(string) bool, error) {
	if !strings.Contains(pattern, "*") {
		return func(text string) bool { return text == pattern }, nil
	}
	pieces := strings.Split(pattern, "*")
	for i, piece := range pieces {
		pieces[i] = glob.QuoteMeta(piece)
	}
	compiled, err := glob.Compile(strings.Join(pieces, "*"))
	if err != nil {
		return nil, err
	}
	return compiled.Match, nil
}

func (m *matcher) compileContent(class permission.Class, roots ruleset.Roots) error {
	prefix, isPrefix := strings.CutPrefix(m.Content, "prefix:")
	domain, isDomain := strings.CutPrefix(m.Content, "domain:")
	host, isHost := strings.CutPrefix(m.Content, "host:")
	switch {
	case isHost && class == permission.ClassWebFetch:
		return m.compileHosts(netrules.Rule{Pattern: strings.TrimSpace(host), Source: "host"})
	case isPrefix && class == permission.ClassBash:
		return m.compileCommand(prefix + " *")
	case isDomain && class == permission.ClassWebFetch:
		return m.compileDomain(strings.TrimSpace(domain))
	case isPrefix || isDomain || class == permission.ClassWebFetch:
		return errors.New("write Bash(prefix:COMMAND) or WebFetch(domain:HOST)")
	case class == permission.ClassBash:
		if stem, ok := strings.CutSuffix(m.Content, ":*"); ok {
			return m.compileCommand(stem + " *")
		}
		return m.compileCommand(m.Content)
	case class == permission.ClassGeneric:
		return m.compileParameter()
	}
	return m.compilePath(roots)
}

// compileCommand reads words, of which a last "*" stands for any more and any other for any text.
func (m *matcher) compileCommand(text string) error {
	stem, open := strings.CutSuffix(text, " *")
	m.words = strings.Fields(stem)
	if strings.Contains(stem, "*") {
		return m.compileCommandWildcard(strings.Join(m.words, " "), open)
	}
	pattern, err := cmdmatch.Parse(stem)
	if err != nil {
		return err
	}
	m.exact = !open
	m.content = func(p part) bool {
		if m.Decision != permission.Allow {
			return pattern.Accepts(p.command.Argv)
		}
		words := slices.Concat(p.command.Env, p.command.Argv)
		return pattern.Names(words) && (open || !p.command.Open && !pattern.Names(words[:len(words)-1]))
	}
	return nil
}

func (m *matcher) compileCommandWildcard(stem string, open bool) error {
	alone, aloneErr := wildcard(stem)
	followed, followedErr := wildcard(stem + " *")
	restricts := m.Decision != permission.Allow
	m.content = func(p part) bool {
		text := p.command.String()
		if restricts && len(p.command.Argv) > 0 {
			text = strings.Join(append([]string{p.command.Program()}, p.command.Argv[1:]...), " ")
		}
		return alone(text) || alone(p.command.String()) || (open || restricts) && followed(text)
	}
	return cmp.Or(aloneErr, followedErr)
}

// compileDomain covers a name and the names beneath it. The hosts go on a deny list, since
// that is the one whose match no other consideration qualifies.
func (m *matcher) compileDomain(domain string) error {
	hosts := []netrules.Rule{{Pattern: domain, Source: "domain"}}
	if _, err := netip.ParseAddr(strings.Trim(domain, "[]")); err != nil && !strings.ContainsAny(domain, "*/") {
		beneath := netrules.Rule{Pattern: "*." + domain}
		if _, err := netrules.Compile(netrules.Layer{Deny: []netrules.Rule{beneath}}); err == nil {
			hosts = append(hosts, beneath)
		}
	}
	return m.compileHosts(hosts...)
}

func (m *matcher) compileHosts(hosts ...netrules.Rule) error {
	compiled, err := netrules.Compile(netrules.Layer{Deny: hosts})
	m.content = func(p part) bool {
		d, err := compiled.Judge(p.url)
		return err == nil && d.Refusal.Rule != ""
	}
	return err
}

func (m *matcher) compilePath(roots ruleset.Roots) error {
	if strings.HasPrefix(m.Content, "!") {
		return errors.New(`a rule cannot start with "!": write a rule with the other decision`)
	}
	rule := rules.PathRule{Effect: rules.Deny, Pattern: m.Content, Base: m.Base}
	if strings.HasPrefix(m.Content, "//") {
		rule.Pattern = m.Content[1:]
	}
	if m.Decision == permission.Allow { // so that a bare name allows nothing outside the project
		rule.Base, roots.StarCrossesSlash = cmp.Or(m.Base, roots.Project), false
	}
	set, err := ruleset.Compile(roots, ruleset.Layer{Paths: []rules.PathRule{rule}})
	covers := func(name string) bool {
		return set.Judge(ruleset.Query{Path: name, Dir: m.Decision != permission.Allow}).Read.Deny != nil
	}
	m.content = func(p part) bool {
		if m.Decision != permission.Allow {
			return slices.ContainsFunc(p.paths, covers)
		}
		return len(p.paths) > 0 && !slices.ContainsFunc(p.paths, func(name string) bool { return !covers(name) })
	}
	return err
}

func (m *matcher) compileParameter() error {
	name, pattern, ok := strings.Cut(m.Content, ":")
	if !ok || m.Decision == permission.Allow {
		return errors.New("this tool takes only (PARAMETER:VALUE), and only in deny and ask")
	}
	matches, err := wildcard(strings.TrimSpace(pattern))
	m.content = func(p part) bool {
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(p.input), &fields) != nil || fields[name] == nil {
			return false
		}
		var value string
		if json.Unmarshal(fields[name], &value) != nil {
			value = string(fields[name])
		}
		return matches(value)
	}
	return err
}

func (m *matcher) matches(p part) bool { return m.isAbout(p) && (m.content == nil || m.content(p)) }

func (m *matcher) isAbout(p part) bool {
	switch m.Tool {
	case permission.Bash:
		return p.class == permission.ClassBash
	case "Agent", "Task": // Claude Code's name for the tool, and its former one
		return p.tool == "Agent" || p.tool == "Task"
	case permission.WebFetch:
		return p.class == permission.ClassWebFetch
	case permission.Edit:
		return p.class == permission.ClassFile
	case permission.Read: // what may not be read may not be changed either
		return p.class == permission.ClassReadOnly && len(p.paths) > 0 || p.class == permission.ClassFile && m.Decision == permission.Deny && m.content != nil
	}
	return m.tool(p.tool)
}

// decide returns the rule that has the last word on a part, or nil.
func decide(matchers []*matcher, p part) *matcher {
	var best, untrusted *matcher
	for _, m := range matchers {
		switch {
		case !m.matches(p):
		case m.Source == permission.SourcePolicy && m.Decision == permission.Deny:
			return m
		case m.Untrusted:
			if untrusted == nil || strictness(m.Decision) > strictness(untrusted.Decision) {
				untrusted = m
			}
		case best == nil || m.outranks(best):
			best = m
		}
	}
	if untrusted != nil && (best == nil || strictness(untrusted.Decision) > strictness(best.Decision)) {
		return untrusted
	}
	return best
}

func (m *matcher) outranks(other *matcher) bool {
	order := cmp.Or(cmp.Compare(m.Source, other.Source), cmp.Compare(strictness(m.Decision), strictness(other.Decision)))
	return order > 0 || order == 0 && m.exact
}

// describe names the rule for a person: "deny Bash(prefix:rm) (mirage.yaml:4)".
func (m *matcher) describe() string { return fmt.Sprintf("%s %s (%s)", m.Decision, m.Rule, m.place()) }

func (m *matcher) place() string {
	if m.Origin == "" {
		return m.Source.String()
	}
	return m.Origin
}
