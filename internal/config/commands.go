package config

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Commands is one layer's command rules.
type Commands struct {
	// Allow counts only if HasAllow is set. An empty list then allows nothing.
	Allow       []Entry
	HasAllow    bool
	AllowSource string
	// Rules holds the denies and asks, in the order of the file.
	Rules []CommandRule
	// Unasked holds the whole commands that a "!" excepts from the asks.
	Unasked []Entry
}

// A CommandRule denies, or asks about, the commands that match a pattern.
type CommandRule struct {
	// Effect is rules.Deny or rules.Ask.
	Effect  rules.Effect
	Pattern string
	// Paths, if not empty, limits the rule to commands that touch one of these patterns.
	Paths []Entry
	// Reason is "" if none was given.
	Reason string
	Source string
	// Mount is the absolute prefix of the section that holds the rule, or "".
	Mount string
}

// commandKeys reads "commands". The mount is the prefix of the section that holds it, or "".
func (l *Layer) commandKeys(mount string) keys {
	known := keys{}
	for _, effect := range []rules.Effect{rules.Deny, rules.Ask} {
		known[effect.String()] = func(v value) {
			for _, item := range v.list() {
				l.readCommandEntry(item, CommandRule{Effect: effect, Mount: mount})
			}
		}
	}
	if mount == "" {
		known["allow"] = l.Commands.readAllow
	}
	return known
}

func (c *Commands) readAllow(v value) {
	if v.kind == kindBlank {
		v.failOn(v.keyLine, "the list is missing: write [] to allow no command, or remove the key to allow all")
	}
	c.Allow, c.HasAllow, c.AllowSource = v.entries(), !v.absent(), v.doc.source(v.keyLine)
}

// readCommandEntry reads a pattern, {commands, reason} or {paths, reason}.
func (l *Layer) readCommandEntry(v value, rule CommandRule) {
	if v.kind != kindMap {
		l.Commands.add(v, rule)
		return
	}
	var commands, paths []value
	v.fields(keys{
		"commands": func(v value) { commands = v.list() },
		"paths":    func(v value) { paths = v.list() },
		"reason":   func(v value) { rule.Reason = v.str() },
	})
	switch {
	case len(commands) > 0 && len(paths) > 0:
		v.fail(`an entry has both "commands" and "paths": write commands: {rm: [PATH]} to join them`)
	case len(commands) == 0 && len(paths) == 0:
		v.fail(`an entry names nothing: give it "commands" or "paths"`)
	}
	for _, pattern := range paths {
		l.addPath(pattern, rules.PathRule{Effect: rule.Effect, Reason: rule.Reason, Base: rule.Mount, StopsLine: true})
	}
	for _, command := range commands {
		if command.kind == kindMap {
			l.Commands.addWithPaths(command, rule)
		} else {
			l.Commands.add(command, rule)
		}
	}
}

// addWithPaths reads a map from command pattern to path patterns.
func (c *Commands) addWithPaths(v value, rule CommandRule) {
	for _, p := range v.node.pairs {
		paths := value{node: p.value, doc: v.doc, key: v.key}
		rule.Paths = nil
		for _, item := range paths.list() {
			rule.Paths = append(rule.Paths, item.pathPattern(rule.Mount))
		}
		if len(rule.Paths) == 0 {
			paths.failOn(p.key.line, "%q has no paths: add some, or list the command by itself", p.key.text)
		}
		c.add(value{node: p.key, doc: v.doc, key: v.key}, rule)
	}
}

func (c *Commands) add(pattern value, rule CommandRule) {
	entry := pattern.entry()
	if strings.Contains(entry.Text, "\u00a0") {
		pattern.fail("%q has a no-break space, which joins the words: use a plain one", entry.Text)
	}
	for word := range strings.FieldsSeq(entry.Text) {
		if name := strings.TrimLeft(word, "–—−"); name != word && startsWithLetter(name) {
			pattern.fail(`%s starts with a typographic dash: write "-" or "--"`, word)
		}
	}
	if words, isException := strings.CutPrefix(entry.Text, "!"); isException {
		if rule.Effect != rules.Ask || rule.Mount != "" || len(rule.Paths) > 0 {
			pattern.fail(`only a plain entry of "commands.ask" can be an exception: remove the "!"`)
		}
		c.Unasked = append(c.Unasked, Entry{words, entry.Source})
		return
	}
	rule.Pattern, rule.Source = entry.Text, entry.Source
	c.Rules = append(c.Rules, rule)
}
