package checker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// maxCommands is the most commands that a line may hold and still pass without a question.
const maxCommands = 50

func (h *hearing) line() {
	roots := h.opts.Roots
	line := analysis.Analyze(h.call.Resource, analysis.Place{Dir: h.dir(), Home: roots.Home, Project: roots.Project, Resolve: h.opts.Resolve})
	h.risk = [...]Risk{RiskLow, RiskMedium, RiskHigh}[line.Risk()]
	h.summary = summarize(line)
	if line.Unclear != "" {
		h.unclear(line.Unclear)
		h.refuseInPlan("a line that is not clear")
	}
	if len(line.Commands) > maxCommands {
		h.add(Finding{Decision: permission.Ask, Reason: fmt.Sprintf("the line has more than %d commands", maxCommands)})
	}
	if len(line.Commands) == 0 {
		h.command(&analysis.Command{Inert: true})
	}
	for _, c := range line.Commands {
		h.command(c)
	}
}

func summarize(line *analysis.Line) string {
	var programs []string
	for _, c := range line.Commands {
		name := c.Program()
		if name != "" && !c.Inert && !c.Carried && !slices.Contains(programs, name) && len(programs) < maxCommands {
			programs = append(programs, name)
		}
	}
	what := "a shell line"
	if len(programs) > 0 {
		what = shorten(strings.Join(programs, ", "))
	}
	return "Run " + what + [...]string{
		", which only reads", ", which may change files", ", which reaches the network or the system, or cannot be undone",
	}[line.Risk()]
}

func (h *hearing) command(c *analysis.Command) {
	what := "`" + shorten(c.Name()) + "`"
	p := part{tool: h.call.Tool, class: permission.ClassBash, command: c}
	rule := h.byRule(p, what)
	allowed := rule != nil && rule.Decision == permission.Allow
	h.dangers(c, allowed && rule.exact)
	if c.Risk > analysis.Low {
		h.refuseInPlan(what)
	}
	if rule == nil && !c.Inert && !c.Carried && len(c.Dangers) == 0 && h.mode != permission.ModePlan {
		h.unruled(what, suggestCommand(c))
	}
	for _, m := range h.matchers {
		if m.Decision != permission.Allow && m != rule && m.isAbout(p) && c.MayBecome(m.words) {
			reason := fmt.Sprintf("%s is known only at run time, and may fall under %s", what, m.Rule)
			h.add(Finding{Decision: permission.Ask, Reason: reason, unclear: m.Decision == permission.Deny})
		}
	}
	h.files(c, allowed && rule.content == nil)
}

func suggestCommand(c *analysis.Command) string {
	if c.Prefix() == "" {
		return ""
	}
	return permission.Bash + "(prefix:" + c.Prefix() + ")"
}

// dangers asks about each danger, unless a rule spells out this very command.
func (h *hearing) dangers(c *analysis.Command, spelledOut bool) {
	for _, d := range c.Dangers {
		f := Finding{Decision: permission.Ask, Reason: fmt.Sprintf("%s (%s)", d.Reason, d.Pattern), Danger: d.Pattern, Start: d.Start, End: d.End}
		if d.End > 0 {
			f.Reason += fmt.Sprintf(", in the here-document at bytes %d-%d", d.Start, d.End)
		}
		if d.Forbidden {
			f.Decision = permission.Deny
		}
		if d.Forbidden || !spelledOut || len(c.Outputs) > 0 || d.End > 0 {
			h.add(f)
		}
	}
}

// files judges what a command names. A redirection is an edit, and needs leave of its own
// unless every line has it.
func (h *hearing) files(c *analysis.Command, anyLine bool) {
	for _, name := range c.Reads {
		names := h.names(name)
		h.restrict(part{tool: permission.Read, class: permission.ClassReadOnly, paths: names}, "reading "+name)
		h.guard(names[1:], "reads", analysis.Secret)
	}
	for _, name := range c.Looks {
		h.restrict(part{tool: permission.Read, class: permission.ClassReadOnly, paths: h.names(name)}, "reading "+name)
	}
	for _, name := range c.Writes {
		names := h.names(name)
		h.guard(names[1:], "changes", analysis.Protected)
		if !anyLine && slices.Contains(c.Outputs, name) {
			h.change(permission.Edit, names)
		} else {
			h.restrict(part{tool: permission.Edit, class: permission.ClassFile, paths: names}, "changing "+name)
		}
	}
	if c.WritesUnknown && !anyLine {
		h.add(Finding{Decision: permission.Ask, Reason: "it writes to a file that is known only at run time"})
	}
	for _, address := range c.URLs {
		h.restrict(part{tool: permission.WebFetch, class: permission.ClassWebFetch, url: address}, "the address")
	}
}
