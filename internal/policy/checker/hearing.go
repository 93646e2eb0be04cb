package checker

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// A hearing gathers the findings about one call.
type hearing struct {
	opts     *Options
	matchers []*matcher
	mode     permission.Mode
	call     permission.Call
	class    permission.Class

	risk     Risk
	summary  string
	findings []Finding
}

func (h *hearing) add(f Finding) {
	// Past this many, one more finding is kept only if none like it is there to settle the decision.
	const enough = 4 * maxCommands
	alike := func(other Finding) bool {
		return other == f || len(h.findings) >= enough && other.Decision == f.Decision && other.unclear == f.unclear && other.routine == f.routine
	}
	if len(h.findings) == enough {
		h.findings = append(h.findings, Finding{Decision: permission.Ask, Reason: "the call has too many parts to list"})
	}
	if !slices.ContainsFunc(h.findings, alike) {
		h.findings = append(h.findings, f)
	}
}

// verdict keeps the strictest findings, as the mode leaves them.
func (h *hearing) verdict() Verdict {
	v := Verdict{Decision: permission.Allow, Risk: h.risk, Summary: h.summary, Findings: []Finding{}}
	for _, f := range h.findings {
		if f.Decision == permission.Ask && h.mode == permission.ModeBypass {
			f = h.bypass(f)
		}
		if strictness(f.Decision) > strictness(v.Decision) {
			v.Decision, v.Findings = f.Decision, nil
		}
		if f.Decision == v.Decision && !slices.Contains(v.Findings, f) {
			v.Findings = append(v.Findings, f)
		}
	}
	return v
}

// bypass answers a question that nobody is to be asked.
func (h *hearing) bypass(f Finding) Finding {
	deniesSome := func(m *matcher) bool {
		return m.Decision == permission.Deny && m.isAbout(part{tool: h.call.Tool, class: h.class})
	}
	if f.unclear && slices.ContainsFunc(h.matchers, deniesSome) {
		return Finding{Decision: permission.Deny, Reason: f.Reason + ", so the deny rules cannot be applied: write it out plainly"}
	}
	return Finding{Decision: permission.Allow, Reason: "the mode is bypass"}
}

// byRule adds the finding of the rule that decides a part, and returns that rule or nil.
func (h *hearing) byRule(p part, what string) *matcher {
	m := decide(h.matchers, p)
	if m != nil {
		h.addRule(m, what)
	}
	return m
}

func (h *hearing) addRule(m *matcher, what string) {
	verb := map[permission.Decision]string{permission.Allow: "is allowed by", permission.Ask: "needs approval under", permission.Deny: "is denied by"}[m.Decision]
	if m.Decision == permission.Allow {
		what = "it" // so that many parts make one finding
	}
	h.add(Finding{Decision: m.Decision, Reason: fmt.Sprintf("%s %s %s", shorten(what), verb, m.Rule), Rule: m.describe()})
}

// restrict is byRule for a part that needs no rule to allow it.
func (h *hearing) restrict(p part, what string) {
	m := decide(h.matchers, p)
	if m != nil && m.Decision != permission.Allow && m.content != nil {
		h.addRule(m, what)
	}
}

func (h *hearing) unruled(what, suggestion string) {
	h.add(Finding{Decision: permission.Ask, Reason: "no rule allows " + shorten(what), Suggestion: suggestion, routine: true})
}

func (h *hearing) unclear(reason string) {
	h.risk = RiskHigh
	h.add(Finding{Decision: permission.Ask, Reason: reason, unclear: true})
}

func (h *hearing) refuseInPlan(what string) {
	if h.mode == permission.ModePlan {
		h.add(Finding{Decision: permission.Deny, Reason: shorten(what) + " may change something, and the mode is plan"})
	}
}

// names returns a file's absolute name, and the one that it leads to.
func (h *hearing) names(name string) []string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok && h.opts.Roots.Home != "" {
		name = h.opts.Roots.Home + "/" + rest
	} else if !path.IsAbs(name) {
		name = h.dir() + "/" + name
	}
	if h.opts.Resolve == nil {
		return []string{path.Clean(name)}
	}
	return slices.Compact([]string{path.Clean(name), h.opts.Resolve(name)})
}

func (h *hearing) dir() string {
	if path.IsAbs(h.call.Dir) {
		return path.Clean(h.call.Dir)
	}
	return path.Join("/", h.opts.Roots.Project, h.call.Dir)
}

// guard asks about a file that kind finds sensitive.
func (h *hearing) guard(names []string, verb string, kind func(string) string) {
	for _, name := range names {
		if what := kind(analysis.Place{Project: h.opts.Roots.Project}.Neutral(name)); what != "" {
			h.risk = RiskHigh
			h.add(Finding{Decision: permission.Ask, Reason: fmt.Sprintf("it %s %s: %s", verb, what, name), Danger: name})
		}
	}
}

func (h *hearing) read() {
	p := part{tool: h.call.Tool, class: permission.ClassReadOnly, input: h.call.Input}
	h.risk, h.summary = RiskLow, "Use "+h.call.Tool+", which changes nothing"
	what := h.call.Tool
	if h.call.Resource != "" {
		p.paths = h.names(h.call.Resource)
		h.summary, what = "Read "+p.paths[0], "reading "+p.paths[0]
	}
	h.byRule(p, what)
	h.guard(p.paths, "reads", analysis.Secret)
}

func (h *hearing) edit() {
	names := h.names(h.call.Resource)
	h.risk, h.summary = RiskMedium, "Change the file "+names[0]
	if h.call.Resource == "" {
		h.unclear("the call names no file")
	}
	h.refuseInPlan(h.call.Tool)
	h.guard(names, "changes", analysis.Protected)
	h.change(h.call.Tool, names)
}

// change judges a change to a file by the rules, and else by the mode.
func (h *hearing) change(tool string, names []string) {
	what := "changing " + names[0]
	outside := slices.ContainsFunc(names, func(name string) bool {
		_, inside := posix.Within(path.Clean("/"+h.opts.Roots.Project), name)
		return !inside
	})
	switch {
	case h.byRule(part{tool: tool, class: permission.ClassFile, paths: names}, what) != nil:
	case h.mode == permission.ModeAcceptEdits && !outside:
		h.add(Finding{Decision: permission.Allow, Reason: "the mode is accept_edits"})
	case h.risk == RiskHigh || outside:
		h.unruled(what, "")
	default:
		h.unruled(what, h.suggestEdit(names[0]))
	}
}

// suggestEdit covers the file's directory, but never the whole project.
func (h *hearing) suggestEdit(name string) string {
	inner, _ := posix.Within(path.Clean("/"+h.opts.Roots.Project), name)
	inner = strings.TrimPrefix(inner, "/")
	if dir := path.Dir(inner); dir != "." {
		return permission.Edit + "(" + ruleset.Escape(dir) + "/**)"
	}
	return permission.Edit + "(./" + ruleset.Escape(inner) + ")"
}

func (h *hearing) fetch() {
	h.risk, h.summary = RiskHigh, "Fetch "+shorten(h.call.Resource)
	d, err := (*netrules.Rules)(nil).Judge(h.call.Resource)
	// Programs disagree on where the host ends if a backslash or a user's name comes before it.
	u, parseErr := url.Parse(h.call.Resource)
	if err != nil || strings.Contains(h.call.Resource, `\`) || parseErr == nil && u.User != nil {
		h.unclear("the host of the address is not clear")
	}
	rule := h.byRule(part{tool: h.call.Tool, class: permission.ClassWebFetch, url: h.call.Resource}, "fetching from "+d.Host)
	if rule == nil && err == nil {
		h.unruled("fetching from "+d.Host, permission.WebFetch+"(domain:"+d.Host+")")
	}
}

func (h *hearing) generic() {
	h.risk, h.summary = RiskMedium, "Use the tool "+h.call.Tool
	h.refuseInPlan(h.call.Tool)
	if h.byRule(part{tool: h.call.Tool, class: permission.ClassGeneric, input: h.call.Input}, h.call.Tool) != nil {
		return
	}
	suggestion := h.call.Tool
	if strings.ContainsAny(suggestion, "*()") {
		suggestion = ""
	}
	h.unruled(h.call.Tool, suggestion)
}
