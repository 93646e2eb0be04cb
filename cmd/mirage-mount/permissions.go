package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

var toolFlags = []struct {
	name     string
	decision permission.Decision
	usage    string
}{
	{"allow-tool", permission.Allow, "allow the tool calls that match `RULE`, such as 'Bash(prefix:npm)'"},
	{"ask-tool", permission.Ask, "ask about the tool calls that match `RULE`"},
	{"deny-tool", permission.Deny, "refuse the tool calls that match `RULE`"},
}

func permissionFlags() []cli.Flag {
	flags := []cli.Flag{&cli.StringFlag{
		Name: "permission-mode", Usage: "judge tool calls in `MODE`: default, accept_edits, plan or bypass", Category: workspaceCategory,
	}}
	for _, flag := range toolFlags {
		flags = append(flags, &cli.GenericFlag{
			Name: flag.name, Usage: flag.usage, Category: workspaceCategory, Value: &ruleList{decision: flag.decision, origin: "--" + flag.name},
		})
	}
	return flags
}

// A ruleList is the value of a flag that may be given many times.
type ruleList struct {
	decision permission.Decision
	origin   string
	rules    []permission.Rule
}

func (l *ruleList) Set(text string) error {
	rule, err := permission.ParseRule(text, l.decision, permission.SourceCLI)
	rule.Origin = l.origin
	l.rules = append(l.rules, rule)
	return err
}

func (l *ruleList) String() string {
	if len(l.rules) == 0 {
		return ""
	}
	return fmt.Sprint(l.rules)
}

func permissionRules(c *cli.Context) (all []permission.Rule) {
	for _, flag := range toolFlags {
		if list, ok := c.Generic(flag.name).(*ruleList); ok {
			all = append(all, list.rules...)
		}
	}
	return all
}

// sayPermission prints what the checker makes of a call, if there is a checker.
func sayPermission(v *checker.Verdict) {
	if v == nil {
		return
	}
	say("  permissions: %s, %s risk", v.Decision, v.Risk)
	say("    %s", v.Summary)
	for _, f := range v.Findings {
		say("    - %s", f.Reason)
	}
	for _, rule := range v.Suggestions() {
		say("    suggested rule: %s", rule)
	}
}
