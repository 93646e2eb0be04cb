package assembly

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A resolver follows the symbolic links that exist now, and reads each only once.
type resolver struct {
	readlink func(string) (string, error)
	seen     map[string]linkAnswer
}

type linkAnswer struct {
	text string
	err  error
}

func newResolver(readlink func(string) (string, error)) *resolver {
	return &resolver{readlink, map[string]linkAnswer{}}
}

// names returns a clean absolute name, and what it becomes as each link on its way is
// followed, for as long as follow agrees. The file need not exist.
func (r *resolver) names(name string, follow func(link string) bool) []string {
	names := []string{name}
	last, _ := symlink.Follow(name, func(at, rest string) (string, error) { // what is left unresolved stands as it is
		answer := r.read(at)
		switch {
		case errors.Is(answer.err, fs.ErrNotExist):
			return "", answer.err
		case answer.err != nil:
			return "", nil
		}
		names = append(names, path.Join(at, rest))
		if !follow(at) {
			return "", fs.SkipAll
		}
		return answer.text, nil
	})
	return slices.Compact(append(names, last))
}

func (r *resolver) read(name string) linkAnswer {
	answer, ok := r.seen[name]
	if !ok {
		answer.text, answer.err = r.readlink(name)
		r.seen[name] = answer
	}
	return answer
}

// readlink reads a link in the workspace, or on the host for a path that a project
// workspace does not show: the project may be reached through one there.
func (t *tree) readlink(name string) (string, error) {
	m, _ := t.plain.Table().Find(name)
	if !t.settings.WholeTree && (m == nil || t.inScratch(name)) {
		return os.Readlink(name)
	}
	return t.unruled.Readlink(name)
}

// coverLinks adds, after each rule whose literal part leads through a symbolic link, the same
// rule for where the link leads.
//
// An agent may have made a link, so an exception or a show follows only those that lie
// outside the workspace or that a restricting rule followed too.
func (t *tree) coverLinks(list []rules.PathRule, links *resolver) []rules.PathRule {
	followed := map[string]bool{}
	restricting := func(link string) bool { followed[link] = true; return true }
	widening := func(link string) bool {
		m, _ := t.plain.Table().Find(link)
		return followed[link] || m == nil || t.inScratch(link)
	}
	further := make([][]rules.PathRule, len(list))
	for i, rule := range list {
		if !widens(rule) {
			further[i] = t.throughLinks(rule, links, restricting)
		}
	}
	covered := make([]rules.PathRule, 0, len(list))
	for i, rule := range list {
		if widens(rule) {
			further[i] = t.throughLinks(rule, links, widening)
		}
		covered = append(append(covered, rule), further[i]...)
	}
	return covered
}

func widens(rule rules.PathRule) bool {
	return rule.Effect == rules.Show || strings.HasPrefix(rule.Pattern, "!")
}

func (t *tree) throughLinks(rule rules.PathRule, links *resolver, follow func(string) bool) []rules.PathRule {
	pattern := strings.TrimPrefix(rule.Pattern, "!")
	bang := strings.TrimSuffix(rule.Pattern, pattern)
	head, tail := splitLiteral(pattern)
	if head == "" {
		return nil
	}
	roots := t.settings.Roots()
	roots.Project = cmp.Or(rule.Base, roots.Project)
	name, ok := ruleset.Literal(head, roots)
	if !ok {
		return nil
	}
	var list []rules.PathRule
	rule.Source += ", through a link from " + pattern
	for _, target := range links.names(name, follow)[1:] {
		rule.Pattern = bang + ruleset.Escape(target) + tail
		list = append(list, rule)
	}
	return list
}

// splitLiteral cuts a pattern before the slash that leads to its first wildcard, or else
// before any trailing slash.
func splitLiteral(pattern string) (head, tail string) {
	end := len(strings.TrimRight(pattern, "/"))
	for i := 0; i < end; i++ {
		switch pattern[i] {
		case '\\':
			i++
		case '*', '?', '[', '{':
			end = max(strings.LastIndexByte(pattern[:i], '/'), 0)
		}
	}
	return pattern[:end], pattern[end:]
}
