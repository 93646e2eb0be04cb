package refusals

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	maxShown   = 8
	maxNames   = 3
	maxHosts   = 20
	maxSubject = 120
)

// A group is all that met one cause.
type group struct {
	cause
	project  string
	subjects []string
	askID    string
}

func (l *Log) grouped(list []*refused) (groups []*group) {
	for _, r := range list {
		i := slices.IndexFunc(groups, func(g *group) bool { return g.cause == r.cause })
		if i < 0 {
			i, groups = len(groups), append(groups, &group{cause: r.cause, project: l.run.Project})
		}
		if groups[i].askID = r.askID; !slices.Contains(groups[i].subjects, r.subject) {
			groups[i].subjects = append(groups[i].subjects, r.subject)
		}
	}
	return groups
}

// Print tells the person, and writes nothing if there is nothing to tell. What an agent looks for and
// calls by itself is left to the audit log, unless it failed and a host may be the cause.
func (l *Log) Print(w io.Writer, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	groups := l.grouped(slices.DeleteFunc(slices.Clone(l.kept), func(r *refused) bool {
		return r.isHidden() && r.from(hostview.Source) || r.routine && (!failed || r.verb != "connect")
	}))
	if len(groups) == 0 {
		return
	}
	fmt.Fprintln(w, "mirage-mount: refused:")
	for _, g := range groups[:min(len(groups), maxShown)] {
		fmt.Fprintf(w, "  %s\n", g)
		if fix := g.fix(); fix != "" {
			fmt.Fprintf(w, "    to allow it: %s\n", safetext.Line(fix))
		}
	}
	if len(groups) > maxShown {
		fmt.Fprintln(w, "  and more: see mirage-mount log --denied")
	}
}

func (g *group) String() string {
	return fmt.Sprintf("%s %s: %s", g.verb, g.names(), safetext.Line(g.why()))
}

// names lists the first few subjects, paths in the project by their relative names.
func (g *group) names() string {
	var shown []string
	for _, name := range g.subjects[:min(len(g.subjects), maxNames)] {
		if name = g.relative(name); len(name) > maxSubject {
			name = name[:maxSubject] + "..."
		}
		shown = append(shown, safetext.Line(name))
	}
	if len(g.subjects) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(g.subjects)-maxNames)
	}
	return strings.Join(shown, ", ")
}

func (g *group) relative(name string) string {
	if inner, ok := posix.Within(g.project, name); ok && g.project != "/" && inner != "/" {
		return inner[1:]
	}
	return name
}

func (c cause) why() string {
	why := c.refusal.Reason
	if c.refusal.Kind == policy.Pending && c.refusal.Reason != Unlisted {
		why = strings.TrimSuffix("needs approval, "+why, ", no standing approval")
	}
	switch {
	case c.from(hostview.Source) || c.refusal.Reason == Unlisted:
		return why
	case c.refusal.Rule != "":
		return why + " [" + c.refusal.Rule + "]"
	}
	return why + " [" + c.refusal.Policy + "]"
}

func (g *group) exception(subject string) string {
	if name := g.relative(subject); name != subject {
		return safetext.Quote("!./" + ruleset.Escape(name))
	}
	return safetext.Quote("!" + ruleset.Escape(subject))
}

// fix returns "" where there is none, or none that we would advise.
func (g *group) fix() string {
	switch {
	case g.refusal.Reason == Unlisted:
		var flags []string
		for _, host := range g.subjects[:min(len(g.subjects), maxHosts)] {
			flags = append(flags, "--allow-net "+safetext.Quote(strings.TrimSuffix(host, ":443")))
		}
		return strings.Join(flags, " ")
	case g.from(preset.Source(preset.Secrets)):
		if i := slices.IndexFunc(g.subjects, g.isSettings); i >= 0 {
			if standin.IsDotenv(g.subjects[i]) {
				return "--mask " + safetext.Quote("./"+ruleset.Escape(g.relative(g.subjects[i]))) + ", which shows it with stand-ins for its values"
			}
			return "--hide " + g.exception(g.subjects[i])
		}
	case g.refusal.Kind == policy.Pending && g.fromPreset():
		return `keep "mirage-mount approve" open, or --ask-write ` + g.exception(g.subjects[0])
	case g.refusal.Kind == policy.Pending:
		return `keep "mirage-mount approve" open`
	case g.refusal.Rule != "" && !g.from("built in") && !g.fromPreset() && !g.from(hostview.GitSource) && !g.from(hostview.Source):
		return "change that rule"
	}
	return ""
}

// isSettings tells an application's secrets, which it may need in order to run, from keys and logins.
func (g *group) isSettings(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, ".env") || strings.Contains(base, ".tfstate")
}
