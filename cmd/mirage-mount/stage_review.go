package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/front/screen"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() { register("review", reviewCommand) }

func reviewCommand() *cli.Command {
	return &cli.Command{
		Name:        "review",
		Usage:       "accept or reject staged changes by file or by hunk, on a full screen",
		Description: describe("What you accept is applied, what you reject is discarded, and the rest stays staged.", "mirage-mount review"),
		Flags:       workspaceFlags(switchFlag("force", "overwrite files that the host has changed")),
		Action: noOperands(func(c *cli.Context) error {
			if !onTerminal() {
				return usageError(c, "the screen needs a terminal: without one, use diff, apply and discard")
			}
			return onStage(review)(c)
		}),
	}
}

func review(s stages) error {
	reply, err := s.ask(staging.Request{Action: staging.ActionReport})
	if err != nil {
		return err
	}
	items := reply.Report.Items(s.ask)
	if len(items) == 0 {
		say("nothing is staged")
		hintAtOtherStages()
		return nil
	}
	ctx, stop := signal.NotifyContext(s.c.Context, syscall.SIGHUP) // A run still catches it, and would hold the stage for good.
	defer stop()
	verdicts, err := screen.Review(ctx, onScreen(items), screen.Options{Input: os.Stdin, Output: os.Stdout})
	if err != nil {
		return err
	}
	chosen := map[screen.Verdict][]staging.Shown{}
	for _, item := range verdicts {
		chosen[item.Verdict] = append(chosen[item.Verdict], item.Subject...)
	}
	if len(chosen[screen.Accepted])+len(chosen[screen.Rejected]) == 0 {
		return nil
	}
	return s.change(staging.Request{Action: staging.ActionDecide, Accepted: chosen[screen.Accepted], Rejected: chosen[screen.Rejected]})
}

func onScreen(items []staging.Item) (shown []screen.ReviewItem[[]staging.Shown]) {
	for _, item := range items {
		shown = append(shown, screen.ReviewItem[[]staging.Shown]{
			Subject: item.Shown, Kind: item.Kind, Name: item.Name, Warning: item.Warning, Load: item.Load,
			Split: func() []screen.ReviewItem[[]staging.Shown] { return onScreen(item.Parts()) },
		})
	}
	return shown
}

// offerReview ends a run. It keeps the program's status, whatever happens.
func offerReview(c *cli.Context, ws *assembly.Workspace) {
	fresh := warnOfPending(ws, workspaceOptions(c), true)
	if !fresh || !onTerminal() {
		return
	}
	if !confirm(c.Context, "Review them now?") {
		return
	}
	if err := review(stages{c, ws.Desk(control.FindStages)}); err != nil {
		warnAll(err)
	}
}

// confirm asks on the terminal. A signal to end is a no.
func confirm(ctx context.Context, question string) bool {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Fprintf(os.Stderr, "%s [Y/n] ", question)
	agreed := make(chan bool, 1)
	go func() {
		answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
		agreed <- err == nil && slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
	}()
	select {
	case yes := <-agreed:
		return yes
	case <-ctx.Done():
		return false
	}
}
