package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	maxKept    = 1000
	maxShown   = 8
	maxNames   = 3
	maxSubject = 120
	// unlisted stands for the gate's reasons that name one host each, so that they group.
	unlisted = "not among the allowed hosts"
)

// A Summary collects refusals, to tell the person at exit. The zero value is ready for use.
type Summary struct {
	mu     sync.Mutex
	groups []*refusals
	kept   int
}

var _ policy.Recorder = (*Summary)(nil)

// refusals is what one rule refused of one kind of access.
type refusals struct {
	verb     string
	refusal  policy.Refusal
	subjects []string
}

// Record implements [policy.Recorder].
func (s *Summary) Record(e policy.Event) {
	if e.Refusal == nil {
		return
	}
	verb, subject := describe(e)
	refusal := *e.Refusal
	if verb == "connect" && refusal.Policy == "network" && refusal.Rule == "" && strings.Contains(refusal.Reason, "--allow-net") {
		subject, refusal.Reason = refusal.Operand, unlisted
	}
	refusal.AskID, refusal.Operand = "", ""
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept >= maxKept {
		return
	}
	i := slices.IndexFunc(s.groups, func(g *refusals) bool { return g.verb == verb && g.refusal == refusal })
	if i < 0 {
		i, s.groups = len(s.groups), append(s.groups, &refusals{verb: verb, refusal: refusal})
	}
	if g := s.groups[i]; !slices.Contains(g.subjects, subject) {
		g.subjects = append(g.subjects, subject)
		s.kept++
	}
}

func describe(e policy.Event) (verb, subject string) {
	switch call := policy.Call(e.Action); {
	case e.Action == "network":
		return "connect", e.Resource
	case e.Action == "command":
		return "run", e.Resource
	case call == policy.CallRename || call == policy.CallLink:
		return "write", cmp.Or(e.Target, e.Path)
	case call.Changes():
		return "write", e.Path
	case call == policy.CallOpen:
		return "open", e.Path
	}
	return "read", cmp.Or(e.Path, e.Resource)
}

func (g *refusals) from(source string) bool { return strings.Contains(g.refusal.Rule, "("+source) }

// Print writes nothing if nothing was refused. Most programs look around HOME and do without
// what they miss there, so that is told only if the program failed.
func (s *Summary) Print(w io.Writer, project string, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var shown, home []*refusals
	for _, g := range s.groups {
		if !g.from(hostview.HomeSource) {
			shown = append(shown, g)
		} else if failed {
			home = append(home, g)
		}
	}
	if shown = append(shown, home...); len(shown) == 0 {
		return
	}
	fmt.Fprintln(w, "mirage-mount: refused:")
	for _, g := range shown[:min(len(shown), maxShown)] {
		fmt.Fprintf(w, "  %s %s: %s\n", g.verb, names(project, g.subjects), safetext.Line(g.why()))
		if fix := g.fix(project); fix != "" {
			lead := "to allow it"
			if g.from(hostview.HomeSource) {
				lead = "most programs do without; if this one cannot"
			}
			fmt.Fprintf(w, "    %s: %s\n", lead, safetext.Line(fix))
		}
	}
	if len(shown) > maxShown {
		fmt.Fprintln(w, "  and more: see mirage-mount log --denied")
	}
}

// names lists the first few paths for a person, those in the project by their relative names.
func names(project string, paths []string) string {
	var shown []string
	for _, name := range paths[:min(len(paths), maxNames)] {
		if name = relative(project, name); len(name) > maxSubject {
			name = name[:maxSubject] + "..."
		}
		shown = append(shown, safetext.Line(name))
	}
	if len(paths) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(paths)-maxNames)
	}
	return strings.Join(shown, ", ")
}

func relative(project, name string) string {
	if inner, ok := posix.Within(project, name); ok && project != "/" && inner != "/" {
		return inner[1:]
	}
	return name
}

func (g *refusals) why() string {
	why := g.refusal.Reason
	if g.refusal.Kind == policy.Pending {
		why = strings.TrimSuffix("needs approval, "+why, ", no standing approval")
	}
	switch {
	case g.from(hostview.HomeSource) || g.refusal.Reason == unlisted:
		return why
	case g.refusal.Rule != "":
		return why + " [" + g.refusal.Rule + "]"
	}
	return why + " [" + g.refusal.Policy + "]"
}

func (g *refusals) fix(project string) string {
	subject := g.subjects[0]
	exception := quote("!" + ruleset.Escape(subject))
	if name := relative(project, subject); name != subject {
		exception = quote("!./" + ruleset.Escape(name))
	}
	switch {
	case g.refusal.Reason == unlisted:
		return "--allow-net " + quote(strings.TrimSuffix(subject, ":443"))
	case g.from(hostview.HomeSource) && g.verb == "write":
		return "--expose PATH:rw"
	case g.from(hostview.HomeSource):
		return "--expose " + quote(subject)
	case g.from(preset.Source(preset.Secrets)):
		return "--hide " + exception
	case g.refusal.Kind == policy.Pending && g.from(preset.Source("")):
		return "keep \"mirage-mount approve\" open, or --ask-write " + exception
	case g.refusal.Kind == policy.Pending:
		return "keep \"mirage-mount approve\" open"
	case g.refusal.Rule != "" && !g.from("built in") && !g.from(preset.Source("")) && !g.from(hostview.GitSource):
		return "change that rule"
	}
	return ""
}

// quote makes a word safe to paste into a shell.
func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
