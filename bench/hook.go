package main

import (
	"context"
	"fmt"
	"os"
	"strings"
)

func init() { sections["hook"] = benchHook }

const hookRules = `paths: {deny_write: [go.sum]}
commands: {deny: [git push --force]}
permissions: {allow: ["Bash(prefix:go test)", "Bash(prefix:tail)", "Edit(part0/**)"]}
`

var hookCalls = []struct{ name, call, decision string }{
	{"an allowed line", `{"tool_name":"Bash","tool_input":{"command":"cd part0 && go test ./... 2>&1 | tail -20"}}`, "allow"},
	{"an allowed edit", `{"tool_name":"Edit","tool_input":{"file_path":"part0/a.go","old_string":"a","new_string":"b"}}`, "allow"},
	{"a denied line, which is logged", `{"session_id":"s","tool_name":"Bash","tool_input":{"command":"git push -f"}}`, "deny"},
}

// benchHook times the whole process, beside the least that any hook costs: a shell that reads its input.
func benchHook(b *bench) error {
	tree := b.path("tree")
	if err := b.sourceTree(tree, 2000); err != nil {
		return err
	}
	if err := os.WriteFile(b.path("tree", "mirage.yaml"), []byte(hookRules), 0o644); err != nil {
		return err
	}
	if err := b.run(tree, b.binary, "trust"); err != nil {
		return err
	}
	hooks := [][]string{{"bash", "-c", "cat"}, {b.binary, "hook", "claude"}}
	t := b.table("hook", "bash -c cat", "mirage-mount hook claude")
	for _, row := range hookCalls {
		wanted := []string{row.call, `"permissionDecision":"` + row.decision}
		if err := t.row(row.name, func(i int) trial {
			return trial{work: func() error { return b.answers(wanted[i], row.call, tree, hooks[i]) }}
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) answers(want, input, dir string, argv []string) error {
	ctx, cancel := context.WithTimeout(b.ctx, commandLimit)
	defer cancel()
	cmd := b.command(ctx, dir, argv...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), append(cmd.Env, "CLAUDE_PROJECT_DIR="+dir)
	got, err := cmd.Output()
	if err == nil && !strings.Contains(string(got), want) {
		err = fmt.Errorf("it printed %q, without %q", got, want)
	}
	return err
}
