package starter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

func (all *imported) addMode(text string) {
	if mode, err := permission.ParseMode(text); err == nil && mode != permission.ModeBypass {
		all.mode = mode
	} else {
		all.skip("defaultMode %q: choose a mode yourself", text)
	}
}

func (all *imported) addRule(text string, decision permission.Decision) {
	if rule, err := translate(text, decision); err != nil {
		all.skip("%s %s: %v", decision, text, cmp.Or(errors.Unwrap(err), err))
	} else if !slices.Contains(all.rules, rule) {
		all.rules = append(all.rules, rule)
	}
}

// section returns the permissions as a part of the file, or as comments unless they are wanted.
func (all *imported) section(wanted bool) string {
	if len(all.rules) == 0 && all.mode == "" {
		return ""
	}
	lines := []string{"permissions:"}
	if all.mode != "" {
		lines = append(lines, "  mode: "+string(all.mode))
	}
	for _, decision := range []permission.Decision{permission.Allow, permission.Ask, permission.Deny} {
		lines = append(lines, "  "+string(decision)+":")
		for _, rule := range all.rules {
			if rule.Decision == decision {
				lines = append(lines, fmt.Sprintf("    - %q", rule))
			}
		}
	}
	margin := "\n# "
	if wanted {
		margin = "\n"
	}
	return "\n# From Claude Code's settings." + margin + strings.Join(lines, margin) + "\n"
}

func translate(text string, decision permission.Decision) (permission.Rule, error) {
	rule, err := permission.ParseRule(text, decision, permission.SourceProject)
	class := checker.ClassOf(rule.Tool)
	switch isPath := rule.Content != "" && (class == permission.ClassFile || class == permission.ClassReadOnly); {
	case err != nil:
		return rule, err
	case strings.Contains(text, "${") || strings.ContainsAny(text, "\r\n"):
		return rule, errors.New("the configuration cannot hold it as it is")
	case isPath && decision == permission.Allow && rule.Tool != permission.Read && rule.Tool != permission.Edit:
		return rule, errors.New("it has no effect in Claude Code")
	case isPath:
		rule.Content = translatePath(rule.Content, decision)
	case rule.Tool == permission.WebFetch && strings.HasPrefix(rule.Content, "domain:") && !strings.Contains(rule.Content, "*"):
		rule.Content = "host:" + strings.TrimPrefix(rule.Content, "domain:") // There, a domain does not cover those beneath it.
	}
	_, err = checker.New(checker.Options{Rules: []permission.Rule{rule}, Roots: ruleset.Roots{Home: "/"}})
	return rule, err
}

// translatePath rewrites the forms that mean something else here.
func translatePath(pattern string, decision permission.Decision) string {
	dir, isTree := strings.CutSuffix(pattern, "/**")
	switch {
	case strings.HasPrefix(pattern, "//"):
		return pattern[1:]
	case strings.HasPrefix(pattern, "/"):
		return "." + pattern
	case isTree && decision != permission.Allow && !strings.Contains(dir, "/") && !slices.Contains([]string{"~", ".", ".."}, dir):
		return "**/" + pattern
	}
	return pattern
}
