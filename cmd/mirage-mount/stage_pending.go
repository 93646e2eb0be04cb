package main

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/review/border"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

// warnOfPending names what this process has left for a person, and with old set what earlier ones have. It
// reports whether there is anything new to review.
func warnOfPending(ws *assembly.Workspace, opts assembly.Options, old bool) (fresh bool) {
	p, err := ws.Stages().Pending(old)
	if err != nil {
		warnAll(err)
	}
	diff, apply := program+" diff"+identityArgs(opts), ""
	if p.Staged > 0 {
		warn("the stage holds %s: see %q, or apply or discard them", staging.Count(p.Staged, "change"), diff)
	}
	if len(p.Paths) > 0 {
		warnList(`these changes await review, and are not on the host: see "`+diff+`", then review, apply or discard them:`, "/", p.Paths)
		apply = program + " apply" + identityArgs(opts)
	}
	warnOfCommits(p.Commits, apply)
	return p.Staged > 0 || p.Fresh && len(p.Paths) > 0
}

// warnOfCommits takes the command that would give the host what HEAD has, if the changes are still there to apply.
func warnOfCommits(commits []border.Commit, apply string) {
	const differs = "HEAD has that commit, so git on the host shows those files as changed"
	for _, c := range commits {
		heading := "commit " + c.ID[:12] + " on " + strings.TrimPrefix(c.Branch, "refs/heads/") +
			" came from inside, and checking it out on the host would install its change to:"
		warnList(heading, "/", c.Paths)
		switch {
		case !c.CheckedOut:
		case apply != "":
			warn("%s until you run %q", differs, apply)
		default:
			warn("%s: commit them as they are to take the change back", differs)
		}
	}
}

// identityArgs returns the flags that another command needs to find the same workspace.
func identityArgs(opts assembly.Options) (args string) {
	for _, flag := range [][2]string{{"-C", opts.Dir}, {"-f", opts.File}, {"--name", opts.Name}} {
		if quoted, err := syntax.Quote(flag[1], syntax.LangBash); flag[1] != "" && err == nil {
			args += " " + flag[0] + " " + quoted
		}
	}
	return args
}
