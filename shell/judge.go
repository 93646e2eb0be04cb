package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/pathrule"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// The names under which the rules refuse and ask.
const (
	// CommandsPolicy is the name under which the command rules refuse and ask.
	CommandsPolicy = "commands"
)

// A judgement is what the rules say about one command.
type judgement struct {
	chain.Verdict
	// paths holds the resolved name of each operand that has one, and changed those that the
	// command may change.
	paths, changed []string
	// loose holds those of paths that may be no file at all.
	loose []string
	// deniedPath is the resolved name of the operand that Refusal is about, if it is about one.
	deniedPath string
	// stopsLine is set if Refusal stops the whole line when it is known in advance.
	stopsLine bool
	// unreadable is a refusal that the command is left to meet as it runs.
	unreadable *policy.Refusal
}

// judge applies the rules to a command. The view is that of the command.
func (s *court) judge(view *dispatcher.View, cmd *wire.Command) judgement {
	var j judgement
	writes := slices.ContainsFunc(cmd.Operands, func(o wire.Operand) bool { return o.Write })
	for _, o := range cmd.Operands {
		if cmd.Dir != "" || path.IsAbs(o.Path) {
			j.addOperand(view, cmd, o, writes)
		}
	}
	if cmd.Function || s.policy.Commands.Empty() {
		return j
	}
	switch d := s.policy.Commands.Judge(ruleset.CommandQuery{Argv: cmd.Args, Dir: realDir(view, cmd.Dir), Paths: j.paths, Walks: cmd.Walks}); {
	case d.Unlisted != nil:
		j.refuseCommand("the command is not on the allow list", d.Unlisted.String(), false)
	case d.Deny != nil:
		j.refuseCommand(cmp.Or(d.Deny.Reason, "denied by policy"), d.Deny.String(), true)
	default:
		for _, rule := range d.Asks {
			j.Ask(policy.Question{Policy: CommandsPolicy, Rule: rule.String(), Reason: cmp.Or(rule.Reason, "no standing approval")})
		}
	}
	return j
}

// realDir resolves a working directory, which cd may have reached through a link.
func realDir(view *dispatcher.View, dir string) string {
	if resolved, _, err := view.Rule(dir, true); err == nil {
		return resolved
	}
	return dir
}

func (j *judgement) refuseCommand(reason, rule string, stopsLine bool) {
	j.Refusal = &policy.Refusal{Kind: policy.Denied, Reason: reason, Policy: CommandsPolicy, Scope: policy.WholeCommand, Rule: rule}
	j.deniedPath, j.stopsLine = "", stopsLine
}

// addOperand judges one file. Whatever passes here, the dispatcher still judges every call.
func (j *judgement) addOperand(view *dispatcher.View, cmd *wire.Command, o wire.Operand, commandWrites bool) {
	name, d, err := view.Rule(absolute(cmd.Dir, o.Path), !o.NoFollow)
	if err != nil {
		return
	}
	j.paths = append(j.paths, name)
	if o.Loose {
		j.loose = append(j.loose, name)
	}
	if o.Write {
		j.changed = append(j.changed, name)
	}
	if d.Hidden != nil {
		return // it does not exist, so no rule is about it
	}
	ruling := d.Read
	if o.Write {
		ruling = d.Write
	}
	switch deny := ruling.Deny; {
	case deny == nil || !binds(deny, o):
	case deny.StopsLine || commandWrites:
		j.refuseOperand(deny, o, name)
	default:
		// A command that only reads fails file by file, as it would for mode bits.
		j.unreadable = cmp.Or(j.unreadable, denial(deny, o))
	}
	asks := slices.Clone(ruling.Asks)
	if o.Subtree {
		beneath := beneath(view, cmd, name)
		if deny := beneath.Deny; deny != nil && deny.StopsLine && binds(deny, o) {
			j.refuseOperand(deny, o, name)
		}
		for _, rule := range beneath.Asks {
			// rmdir changes nothing beneath its operand, so only a rule that names it asks.
			if rule.Command != nil || cmdmatch.Program(cmd.Args[0]) != "rmdir" {
				asks = append(asks, rule)
			}
		}
	}
	for _, rule := range asks {
		if binds(rule, o) {
			j.Ask(pathrule.Question(rule))
		}
	}
}

// binds reports whether a rule decides about an operand in advance. A hide never does, since
// the refusal would tell of it.
func binds(rule *rules.PathRule, o wire.Operand) bool {
	return rule.Effect != rules.Hide && rule.Effect != rules.Show && (!o.Loose || rule.Command != nil)
}

func beneath(view *dispatcher.View, cmd *wire.Command, name string) ruleset.Ruling {
	entry, err := view.Quiet().Lookup(name)
	if err != nil || !entry.Attr.Mode.IsDir() {
		return ruleset.Ruling{}
	}
	return view.Policy().Paths.Beneath(ruleset.Query{Path: name, Argv: cmd.Args})
}

func (j *judgement) refuseOperand(rule *rules.PathRule, o wire.Operand, name string) {
	if j.Refusal != nil && (j.stopsLine || !rule.StopsLine) {
		return
	}
	j.Refusal, j.deniedPath, j.stopsLine = denial(rule, o), name, rule.StopsLine
}

func denial(rule *rules.PathRule, o wire.Operand) *policy.Refusal {
	refusal := pathrule.Denial(rule)
	refusal.Operand = o.Path
	return refusal
}

// add folds in the verdict of the hooks.
func (j *judgement) add(v chain.Verdict) {
	j.Refusal = cmp.Or(j.Refusal, v.Refusal)
	for _, q := range v.Questions {
		j.Ask(q)
	}
}

// absolute joins a name to a directory, leaving ".." for the dispatcher to resolve.
func absolute(dir, name string) string {
	if name == "" || path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}
