package agenthook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/afero"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// looks is the tool that stands for a command which reads no content.
const looks = "Glob"

const notAvailable = "%s is not available: treat it as if it did not exist"

// A ruling gathers what the workspace's path, command and network rules say about a request.
type ruling struct {
	chain.Verdict
	sight
	ws      *assembly.Workspace
	session *assembly.Session
	// matches holds the calls that only the rules which restrict are put to, such as one for each
	// file that a glob in a line stands for.
	matches []permission.Call
}

func (r *ruling) refuse(by, rule, format string, args ...any) {
	refusal := &policy.Refusal{Kind: policy.Denied, Reason: fmt.Sprintf(format, args...), Policy: by, Scope: policy.WholeCommand, Rule: rule}
	r.Refusal = cmp.Or(r.Refusal, refusal)
}

func (r *ruling) add(ctx context.Context, u use) error {
	if u.restricts {
		r.matches = append(r.matches, u.Call)
	}
	switch class := checker.ClassOf(u.Tool); {
	case u.Resource == "":
	case class == permission.ClassBash:
		r.line(ctx, u.Call)
	case class == permission.ClassWebFetch:
		r.address(u.Resource)
	case u.pattern != "":
		r.operand(r.session.View(), u.pattern, u.Resource, u.Tool)
	default:
		return r.file(r.session.View(), r.hostPath(u.Call), class == permission.ClassFile)
	}
	return nil
}

func (r *ruling) hostPath(call permission.Call) string {
	if rest, ok := strings.CutPrefix(call.Resource, "~/"); ok {
		return r.ws.Settings().Home + "/" + rest
	}
	return absolute(call.Dir, call.Resource)
}

// fileInside refuses early what the sandbox would refuse anyway. It has no word on what does not exist
// there, since that may be hidden.
func (r *ruling) fileInside(view *dispatcher.View, name string, write bool) error {
	if !r.exists(name) {
		return nil
	}
	e, err := view.Explain(name, write)
	if err == nil && e.Outcome != dispatcher.Asked && e.Outcome != dispatcher.Hidden {
		r.explained(e, name)
	}
	return err
}

// file judges a path of the host under every name that it has.
func (r *ruling) file(view *dispatcher.View, hostPath string, write bool) error {
	if r.isInside() {
		return r.fileInside(view, hostPath, write)
	}
	settings, resolved := r.ws.Settings(), r.realPath(hostPath)
	for _, own := range []string{settings.Dirs.State, settings.Dirs.Runtime} {
		if _, inside := posix.Within(r.realPath(own), resolved); inside {
			r.refuse("paths", "", notAvailable, hostPath)
		}
	}
	if write && slices.ContainsFunc(settings.Files(), func(file string) bool { return r.realPath(file) == resolved }) {
		r.refuse("paths", "", "%s: the configuration cannot be changed from inside", hostPath)
	}
	for _, name := range slices.Compact([]string{path.Clean(hostPath), resolved}) {
		names := r.ws.NamesOf(name)
		if len(names) == 0 {
			names = []string{name} // outside the workspace, where an absolute rule can still cover it
		}
		for _, inner := range names {
			e, err := view.Explain(inner, write)
			if err != nil {
				return err
			}
			r.explained(e, hostPath)
			if write && e.Outcome != dispatcher.Asked {
				r.askInPlaceOfReview(e.Path, hostPath)
			}
		}
	}
	return nil
}

// askInPlaceOfReview is for an agent outside the workspace, whose writes nothing can keep aside.
func (r *ruling) askInPlaceOfReview(name, hostPath string) {
	why, rule := r.ws.WhyReviewed(name), "review "+name
	if why.Rule != nil {
		rule = why.Rule.String()
	}
	if why.Text != "" {
		r.Ask(policy.Question{Policy: "paths", Rule: rule, Reason: hostPath + ": " + why.Text})
	}
}

func (r *ruling) explained(e dispatcher.Explanation, name string) {
	rule := e.Policy
	if e.Rule != nil {
		rule = e.Rule.String()
	}
	switch {
	case e.Outcome == dispatcher.Hidden:
		r.refuse(e.Policy, rule, notAvailable, name)
	case e.Outcome == dispatcher.Denied:
		r.refuse(e.Policy, rule, "%s: %s", name, cmp.Or(e.Reason, "denied by "+rule))
	case e.Outcome == dispatcher.Asked:
		r.Ask(policy.Question{Policy: e.Policy, Rule: rule, Reason: name + ": " + cmp.Or(e.Reason, "needs approval under "+rule)})
	case e.Outcome == dispatcher.ReadOnly && e.Prefix != "":
		r.refuse("paths", "", "%s: %s", name, e.Reason)
	}
}

func (r *ruling) address(url string) {
	if d, err := r.session.Gate().Rules().Judge(url); err != nil {
		r.refuse("network", "", "the address cannot be judged: %v", err)
	} else {
		r.Refusal = cmp.Or(r.Refusal, d.Refusal)
	}
}

func (r *ruling) line(ctx context.Context, call permission.Call) {
	roots := r.ws.Settings().Roots()
	line := analysis.Analyze(call.Resource, analysis.Place{Dir: path.Clean(call.Dir), Home: roots.Home, Project: roots.Project, IsDir: r.isDir})
	if line.Unclear != "" && !r.isInside() && !r.session.CommandRules().Empty() {
		reason := "the command rules cannot be applied: " + line.Unclear
		r.Ask(policy.Question{Policy: "commands", Rule: "this very line, " + hash(call.Resource, call.Dir)[:32], Reason: reason})
	}
	for _, c := range line.Commands {
		r.command(c, path.Clean(call.Dir))
		view := r.session.View().As(ctx, policy.Caller{Argv: c.Argv})
		r.operands(view, c.Reads, permission.Read)
		r.operands(view, c.Writes, permission.Edit)
		r.operands(view, c.Looks, looks)
		r.beneath(view, c.Trees)
		r.scratch(c.Scratch)
		for _, url := range c.URLs {
			r.address(url)
		}
	}
}

// operands judges words that are only guessed to be paths, so one that cannot be resolved is no failure.
func (r *ruling) operands(view *dispatcher.View, patterns []string, tool string) {
	for _, pattern := range patterns {
		for _, name := range r.expand(pattern) {
			if name != pattern {
				r.matches = append(r.matches, permission.Call{Tool: tool, Resource: name})
			}
			if tool == permission.Edit || r.exists(name) {
				r.operand(view, pattern, name, tool)
			}
		}
	}
}

// operand keeps the name of a hidden file, which the agent has not spelled out, from the refusal.
func (r *ruling) operand(view *dispatcher.View, pattern, name, tool string) {
	earlier, verdict := r.Refusal, r.Verdict
	_ = r.file(view, name, tool == permission.Edit)
	hidden := r.Refusal != nil && r.Refusal.Reason == fmt.Sprintf(notAvailable, name)
	if tool == looks && !hidden && !r.isDir(name) {
		r.Verdict = verdict // as on a mount, a file that is denied can still be listed
	}
	if earlier == nil && r.Refusal != nil && name != pattern && r.Refusal.Reason == fmt.Sprintf(notAvailable, name) {
		r.Refusal.Reason = pattern + " reaches what is not available: name the files that you mean"
	}
}

func (r *ruling) isDir(name string) bool {
	isDir, _ := afero.IsDir(r.files(), name)
	return isDir
}

// maxBeneath is how many files are judged, nearest first, beneath the directories that a command removes or moves.
const maxBeneath = 200

// beneath stands in for the mount, which would judge each of those files as its turn came.
func (r *ruling) beneath(view *dispatcher.View, trees []string) {
	if r.isInside() {
		return
	}
	for _, tree := range trees {
		found := r.expand(tree)
		for i := 0; i < len(found) && len(found) < maxBeneath && r.Refusal == nil; i++ {
			for _, name := range namesIn(found[i], maxBeneath-len(found)) {
				found = append(found, name)
				r.operand(view, tree, name, permission.Edit)
			}
		}
	}
}

// namesIn returns some of the paths in a directory of the host. A link is none.
func namesIn(dir string, most int) []string {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(most) // what cannot be listed cannot be removed
	for i := range names {
		names[i] = dir + "/" + names[i]
	}
	return names
}

// scratch has the checker look again at what passed for a scratch file, if a link leads from there to elsewhere.
func (r *ruling) scratch(patterns []string) {
	for _, pattern := range patterns {
		for _, name := range r.expand(pattern) {
			resolved := r.realPath(name)
			quoted, err := syntax.Quote(resolved, syntax.LangBash)
			if err == nil && resolved != name {
				r.matches = append(r.matches, permission.Call{Tool: permission.Bash, Resource: "rm -r " + quoted})
			}
		}
	}
}

// addMatches applies the tool rules to what the checker cannot see in the call.
func (r *ruling) addMatches(judge *checker.Session) {
	for _, call := range r.matches {
		v := judge.Judge(call)
		v.Findings = slices.DeleteFunc(v.Findings, func(f checker.Finding) bool { return f.Rule == "" && f.Danger == "" })
		if len(v.Findings) == 0 {
			continue
		}
		r.Refusal = cmp.Or(r.Refusal, v.Refusal())
		for _, q := range v.Questions(call) {
			r.Ask(q)
		}
	}
}

func (r *ruling) command(c *analysis.Command, dir string) {
	const by = "commands"
	switch d := r.session.CommandRules().Judge(ruleset.CommandQuery{Argv: c.Argv, Dir: dir, Paths: slices.Concat(c.Reads, c.Looks, c.Writes)}); {
	case d.Unlisted != nil && !c.Inert && !c.Carried:
		r.refuse(by, d.Unlisted.String(), "%s is not on the allow list", c.Program())
	case d.Deny != nil:
		r.refuse(by, d.Deny.String(), "%s: %s", c.Program(), cmp.Or(d.Deny.Reason, "denied by "+d.Deny.String()))
	case r.isInside(): // It is asked about when it starts.
	default:
		for _, rule := range d.Asks {
			r.Ask(policy.Question{Policy: by, Rule: rule.String(), Reason: c.Program() + ": " + cmp.Or(rule.Reason, "needs approval under "+rule.String())})
		}
	}
}
