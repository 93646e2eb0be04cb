package permission

import (
	"errors"
	"fmt"
	"strings"
)

// A Source is where a rule comes from. A later one overrides an earlier one.
type Source uint8

// The sources.
const (
	SourceUser    Source = iota // the person's own settings
	SourceProject               // the project's file
	SourceLocal                 // the person's settings for this project
	SourceFlag                  // a file named on the command line
	SourcePolicy                // the machine's managed settings, whose denies nothing overrides
	SourceCLI                   // a rule on the command line
	SourceSession               // a rule added for one session
)

func (s Source) String() string {
	if s > SourceSession {
		return fmt.Sprintf("source %d", uint8(s))
	}
	return [...]string{"user", "project", "local", "flag", "policy", "cli", "session"}[s]
}

// A Rule gives a decision for some calls of a tool.
type Rule struct {
	Decision Decision `json:"decision"`
	// Tool is a tool's name, in which "*" stands for any text.
	Tool string `json:"tool"`
	// Content narrows the rule to some calls: "prefix:npm", "src/**" or "domain:example.com".
	Content string `json:"content,omitempty"`
	Source  Source `json:"source"`
	// Origin says where it was written, such as "mirage.yaml:12".
	Origin string `json:"origin,omitempty"`
	// Untrusted marks a rule that may only make a decision stricter, whatever its source.
	Untrusted bool `json:"untrusted,omitempty"`
	// Base, if set, is the directory that a relative path starts from in place of the project.
	Base string `json:"base,omitempty"`
}

// ParseRule reads "Tool" or "Tool(content)". The content is checked when the rule is added.
func ParseRule(text string, decision Decision, source Source) (Rule, error) {
	tool, content, hasContent := strings.Cut(strings.TrimSpace(text), "(")
	content, closed := strings.CutSuffix(content, ")")
	var err error
	switch content = strings.TrimSpace(content); {
	case tool == "" || strings.ContainsAny(tool, " \t\r\n):/"):
		err = errors.New("start with a tool's name, as in Bash(prefix:npm) or Edit(src/**)")
	case hasContent && !closed:
		err = errors.New(`it must end with ")"; in a YAML list in brackets, quote a rule that holds a comma`)
	case hasContent && content == "":
		err = errors.New("the parentheses are empty: drop them to mean every call")
	}
	for _, known := range []string{Bash, Read, Edit, WebFetch, "Write"} {
		if tool != known && strings.EqualFold(tool, known) {
			err = fmt.Errorf("the tool is spelled %s", known)
		}
	}
	if err != nil {
		return Rule{}, fmt.Errorf("rule %q: %w", text, err)
	}
	return Rule{Decision: decision, Tool: tool, Content: content, Source: source}, nil
}

// String returns the rule as [ParseRule] reads it.
func (r Rule) String() string {
	if r.Content == "" {
		return r.Tool
	}
	return r.Tool + "(" + r.Content + ")"
}

// A Mode says what becomes of the calls that no rule decides.
type Mode string

// The modes.
const (
	ModeDefault     Mode = "default"      // ask, unless the tool only reads
	ModeAcceptEdits Mode = "accept_edits" // also allow changes to the project's files
	ModePlan        Mode = "plan"         // refuse all that may change something
	ModeBypass      Mode = "bypass"       // ask nothing; denies still hold
)

// ParseMode reads a mode, also as Claude Code spells it.
func ParseMode(text string) (Mode, error) {
	switch text {
	case "default", "manual":
		return ModeDefault, nil
	case "accept_edits", "acceptEdits":
		return ModeAcceptEdits, nil
	case "plan":
		return ModePlan, nil
	case "bypass", "bypassPermissions":
		return ModeBypass, nil
	}
	return "", fmt.Errorf("unknown mode %q: use default, accept_edits, plan or bypass", text)
}
