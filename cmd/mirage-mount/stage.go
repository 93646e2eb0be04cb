package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() {
	register("apply", applyCommand)
	register("discard", discardCommand)
	register("undo", undoCommand)
}

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "put staged changes into the real files",
		ArgsUsage: "[PATH...]",
		Description: describe("Without a path it takes them all. They are merged with what you have changed meanwhile.\nIf the two overlap, it changes nothing.",
			"mirage-mount apply src/ go.mod", "mirage-mount apply --branch agent/login"),
		Flags: workspaceFlags(switchFlag("force", "overwrite files that cannot be merged"),
			&cli.StringFlag{Name: "branch", Usage: "commit them to a new branch `NAME`, and leave your files and HEAD alone"}),
		Action: onStage(func(s stages) error {
			if !s.c.IsSet("branch") {
				return s.change(staging.Request{Action: staging.ActionApply, Paths: s.operands()})
			} else if s.c.Args().Present() {
				return usageError(s.c, "a branch takes all the changes: discard those that you do not want first")
			}
			return s.change(staging.Request{Action: staging.ActionBranch, Name: s.c.String("branch")})
		}),
	}
}

func discardCommand() *cli.Command {
	return &cli.Command{
		Name:        "discard",
		Usage:       "drop staged changes",
		ArgsUsage:   "[PATH...]",
		Description: describe("Without a path it drops them all. Only a snapshot brings them back.", "mirage-mount discard package-lock.json"),
		Flags:       workspaceFlags(),
		Action: onStage(func(s stages) error {
			return s.change(staging.Request{Action: staging.ActionDiscard, Paths: s.operands()})
		}),
	}
}

func undoCommand() *cli.Command {
	return &cli.Command{
		Name:        "undo",
		Usage:       "take the last apply back",
		Description: describe("The real files are restored, and the changes are staged again.", "mirage-mount undo"),
		Flags:       workspaceFlags(switchFlag("force", "also restore files that the host has changed since")),
		Action:      noOperands(onStage(func(s stages) error { return s.change(staging.Request{Action: staging.ActionUndo}) })),
	}
}

// stages is a command's way to a workspace's staged changes.
type stages struct {
	c    *cli.Context
	desk *assembly.Desk
}

// onStage makes an action that opens the stage, or else asks the process that has it open.
func onStage(use func(stages) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		desk, err := assembly.OpenDesk(c.Context, workspaceOptions(c), control.FindStages)
		if err != nil {
			return err
		}
		err = use(stages{c, desk})
		return errors.Join(err, desk.Close())
	}
}

func (s stages) ask(request staging.Request) (staging.Reply, error) {
	return s.desk.Do(s.c.Context, request, nil)
}

func (s stages) operands() [][]byte { return s.desk.Paths(s.c.Args().Slice()) }

// change applies, discards or undoes, and says what came of it.
func (s stages) change(request staging.Request) error {
	request.Force = s.c.Bool("force")
	progress, clearBar := progressBar()
	reply, err := s.desk.Do(s.c.Context, request, progress)
	clearBar()
	warnList("these files have changed on the host meanwhile:", "/", reply.Conflicts)
	switch changes := staging.Count(reply.Count, "change"); {
	case reply.Branch != "":
		say("made the branch %s", reply.Branch)
	case reply.Count+reply.Discarded == 0 && err == nil:
		say("nothing is staged")
		hintAtOtherStages()
	case reply.Count == 0:
	case request.Action == staging.ActionUndo:
		say("took %s back into the stage", changes)
	default:
		say(`applied %s ("%s undo%s" reverses that)`, changes, program, identityArgs(workspaceOptions(s.c)))
	}
	if reply.Discarded > 0 {
		say("discarded %s", staging.Count(reply.Discarded, "change"))
	}
	for _, side := range reply.SideRefs {
		warn("commits from the stage are kept on %s, since %s", side.Name, side.Why)
	}
	warnList("these hidden files have not moved with their directories, and git may no longer ignore them:", "/", reply.Stranded)
	warnOfCommits(reply.Commits, "")
	return err
}

// progressBar draws on a terminal, once the work has lasted a moment.
func progressBar() (draw staging.Progress, erase func()) {
	const width, delay, interval = 40, 300 * time.Millisecond, 50 * time.Millisecond
	if !term.IsTerminal(unix.Stderr) {
		return nil, func() {}
	}
	next := time.Now().Add(delay)
	draw = func(done, total int) {
		if time.Now().After(next) {
			next = time.Now().Add(interval)
			fmt.Fprintf(os.Stderr, "\r[%-*s] %d%%", width, strings.Repeat("#", width*done/total), 100*done/total)
		}
	}
	return draw, func() { fmt.Fprint(os.Stderr, "\r\x1b[K") }
}
