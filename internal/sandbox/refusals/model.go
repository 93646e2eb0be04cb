package refusals

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	heading = "You are working in the user's mirage-mount sandbox, which "
	advice  = "This is the user's policy and no fault, so do not look for a way around it. If the task needs it, tell the user."
)

// Tell returns, for the model, what was refused since it last heard, or "". Call is the tool's input. It
// never speaks of a hidden path, and is the same whether or not one was met.
func (l *Log) Tell(call string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var news []*refused
	for _, r := range l.untold {
		if r.routine && r.isNamedIn(call) {
			r.routine = false
			l.promote(r)
		}
		if !r.routine && !r.isHidden() && !slices.Contains(l.foretold, r.subject) {
			news = append(news, r)
		}
	}
	l.untold, l.foretold = nil, nil
	return l.word("refused:", news)
}

// Foretell returns what to say before a tool meets these refusals, for an agent that will not ask afterwards.
func (l *Log) Foretell(events []policy.Event) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var news []*refused
	for _, e := range events {
		if r := describe(e); !r.isHidden() {
			news, l.foretold = append(news, r), append(l.foretold, r.subject)
		}
	}
	l.foretold = l.foretold[max(len(l.foretold)-maxKept, 0):]
	return l.word("holds rules on this call. If it fails, this is why:", news)
}

func (l *Log) promote(r *refused) {
	for _, other := range l.kept {
		if other.cause == r.cause && other.subject == r.subject {
			other.routine = false
		}
	}
}

func (r *refused) isNamedIn(call string) bool {
	if r.helper != "" {
		return slices.Contains(strings.FieldsFunc(call, func(c rune) bool { return !unicode.IsLetter(c) }), r.helper)
	}
	if r.verb == "connect" {
		return strings.Contains(call, r.host())
	}
	return strings.Contains(call, path.Base(r.subject))
}

func (l *Log) word(what string, news []*refused) string {
	groups := l.grouped(news)
	if len(groups) == 0 {
		return ""
	}
	lines := []string{heading + what}
	for _, g := range groups[:min(len(groups), maxShown)] {
		lines = append(lines, fmt.Sprintf("- %s. %s", g, safetext.Line(g.remedy())))
	}
	return strings.Join(append(lines, advice), "\n")
}

// remedy says what a person could do.
func (g *group) remedy() string {
	switch fix := g.fix(); {
	case g.refusal.Kind == policy.Pending && g.askID != "" && len(g.subjects) > 1:
		return `The user can list these with "mirage-mount asks" in another terminal and allow them, and you can then try again.`
	case g.refusal.Kind == policy.Pending && g.askID != "":
		return fmt.Sprintf("The user can allow it with \"mirage-mount allow %s\" in another terminal, and you can then try again.", g.askID)
	case g.refusal.Kind == policy.Pending:
		return `The user can answer such calls with "mirage-mount approve" in another terminal.`
	case g.refusal.Kind == policy.Failed:
		return "The user can mend that policy."
	case g.refusal.Reason == Unlisted:
		return "The user can allow it under network.allowed_domains in mirage.local.yaml, or with: " + fix
	case fix != "":
		return "The user can change that rule, or do it themselves."
	}
	return "The user can do it themselves, outside the sandbox."
}
