package tools

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/shell"
)

// maxText bounds the bytes of a file, or of each stream of a line, in one result.
const maxText = 64 << 10

type shellArgs struct {
	Command string `json:"command"`
}

func (u *use) shell(args shellArgs) (Result, error) {
	result, err := u.session.Shell().Run(u.ctx, shell.Line{Text: args.Command, Caller: u.caller, ForAgent: true})
	return report(result), err
}

func report(r shell.Result) Result {
	parts := []string{clip(r.Stdout), clip(r.Stderr)}
	if r.Refusal != nil {
		parts = append(parts, r.Refusal.Error())
	}
	if r.ExitCode != 0 {
		parts = append(parts, fmt.Sprintf("[exit status %d]", r.ExitCode))
	}
	text := ""
	for _, part := range parts {
		if part != "" && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += part
	}
	return Result{Text: text, IsError: r.ExitCode != 0, Refusal: r.Refusal}
}

// clip keeps both ends of long output, since a build says at its end what went wrong.
func clip(output []byte) string {
	if len(output) <= maxText {
		return string(output)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", output[:maxText/2], len(output)-maxText, output[len(output)-maxText/2:])
}

type grepArgs struct {
	Pattern          string `json:"pattern"`
	Path             string `json:"path"`
	IgnoreCase       bool   `json:"ignore_case"`
	FixedStrings     bool   `json:"fixed_strings"`
	Include          string `json:"include"`
	Context          uint   `json:"context"`
	FilesWithMatches bool   `json:"files_with_matches"`
	Count            bool   `json:"count"`
	MaxCount         uint   `json:"max_count"`
}

// includes spells the include pattern as grep takes it, which knows neither braces nor directories.
func (args grepArgs) includes() ([]string, error) {
	patterns, err := alternatives(args.Include)
	for i, pattern := range patterns {
		if patterns[i] = strings.TrimPrefix(pattern, "**/"); strings.Contains(patterns[i], "/") {
			return nil, errors.New("include is matched against a file's name alone: give the directory as path")
		}
	}
	return patterns, err
}

func (args grepArgs) argv(includes ...string) []string {
	argv := []string{"grep", "-rnHI", "--exclude-dir=.git"}
	add := func(wanted bool, option string) {
		if wanted {
			argv = append(argv, option)
		}
	}
	add(args.FixedStrings, "-F")
	add(!args.FixedStrings, "-E")
	add(args.IgnoreCase, "-i")
	add(args.FilesWithMatches, "-l")
	add(args.Count, "-c")
	for _, pattern := range includes {
		add(pattern != "", "--include="+pattern)
	}
	add(args.Context > 0, fmt.Sprintf("--context=%d", args.Context))
	add(args.MaxCount > 0, fmt.Sprintf("--max-count=%d", args.MaxCount))
	return append(argv, "-e", args.Pattern, "--", args.Path)
}

// grep runs the built-in command, so the rules on commands bind it too.
func (u *use) grep(args grepArgs) (Result, error) {
	args.Path = Abs(u.session, args.Path)
	if err := u.admit(permission.Read, args.Path); err != nil {
		return Result{}, err
	}
	includes, err := args.includes()
	if err != nil {
		return Result{}, err
	}
	words := args.argv(includes...)
	for i, word := range words {
		quoted, err := syntax.Quote(word, syntax.LangBash)
		if err != nil {
			return Result{}, fmt.Errorf("bad arguments: %w", err)
		}
		words[i] = quoted
	}
	line := shell.Line{Text: strings.Join(words, " "), Runtime: shell.Workspace, Caller: u.caller, ForAgent: true}
	result, err := u.session.Shell().Run(u.ctx, line)
	if err == nil && result.ExitCode == 1 && result.Refusal == nil && len(result.Stderr) == 0 {
		return Result{Text: cmp.Or(clip(result.Stdout), noMatches)}, nil
	}
	return report(result), err
}
