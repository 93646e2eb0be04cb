package agenthook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// Imported is what a project's Claude Code settings say, in our spelling.
type Imported struct {
	// Mode is "" if they give none that can be taken over.
	Mode  permission.Mode
	Rules []permission.Rule
	// Skipped says what was left out, and why.
	Skipped []string
}

// ImportClaude reads a project's shared and local Claude Code settings, where they exist.
func ImportClaude(project string) (Imported, error) {
	var all Imported
	for _, name := range []string{"settings.json", "settings.local.json"} {
		var settings struct {
			Permissions struct {
				DefaultMode      string
				Allow, Ask, Deny []string
			}
		}
		path := filepath.Join(project, ".claude", name)
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err = cmp.Or(err, json.Unmarshal(data, &settings)); err != nil {
			return Imported{}, fmt.Errorf("cannot import %s: %w", path, err)
		}
		p := settings.Permissions
		all.addMode(p.DefaultMode)
		all.addRules(p.Allow, permission.Allow)
		all.addRules(p.Ask, permission.Ask)
		all.addRules(p.Deny, permission.Deny)
	}
	return all, nil
}

func (all *Imported) addMode(text string) {
	if mode, err := permission.ParseMode(text); err == nil && mode != permission.ModeBypass {
		all.Mode = mode
	} else if text != "" {
		all.Skipped = append(all.Skipped, fmt.Sprintf("defaultMode %q: choose a mode yourself", text))
	}
}

func (all *Imported) addRules(texts []string, decision permission.Decision) {
	for _, text := range texts {
		if rule, err := translate(text, decision); err != nil {
			all.Skipped = append(all.Skipped, fmt.Sprintf("%s %s: %v", decision, text, cmp.Or(errors.Unwrap(err), err)))
		} else if !slices.Contains(all.Rules, rule) {
			all.Rules = append(all.Rules, rule)
		}
	}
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
