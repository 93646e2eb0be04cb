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
	"github.com/mirage-mount/mirage-mount/internal/front/screen"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/policy"
)

func init() { register("review", reviewCommand) }

func reviewCommand() *cli.Command {
	return &cli.Command{
		Name:        "review",
		Usage:       "accept or reject staged changes file by file, on a full screen",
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
	items, paths := s.reviewItems(reply.Report)
	if len(items) == 0 {
		say("nothing is staged")
		return nil
	}
	verdicts, err := screen.Review(s.c.Context, items, screen.Options{Input: os.Stdin, Output: os.Stdout})
	if err != nil {
		return err
	}
	chosen := map[screen.Verdict][][]byte{}
	for i, verdict := range verdicts {
		chosen[verdict] = append(chosen[verdict], paths[i]...)
	}
	if len(chosen[screen.Accepted]) > 0 {
		now, err := s.ask(staging.Request{Action: staging.ActionReport})
		if err != nil {
			return err
		}
		if now.Report.Version != reply.Report.Version {
			return fmt.Errorf("the staged files changed during the review, so nothing was done: run %q again", program+" review")
		}
		if err := s.change(staging.Request{Action: staging.ActionApply, Paths: chosen[screen.Accepted], Exact: true}); err != nil {
			return err
		}
	}
	if len(chosen[screen.Rejected]) > 0 {
		return s.change(staging.Request{Action: staging.ActionDiscard, Paths: chosen[screen.Rejected], Exact: true})
	}
	return nil
}

// reviewItems returns what takes a verdict, and the paths that each stands for. A .git goes
// whole, so its flagged files are shown within its item.
func (s stages) reviewItems(r staging.Report) (items []screen.ReviewItem, paths [][][]byte) {
	inGit := map[string][]staging.File{}
	for _, f := range r.Files {
		if f.Repository != "" {
			inGit[f.Repository] = append(inGit[f.Repository], f)
			continue
		}
		items = append(items, screen.ReviewItem{Kind: f.Kind, Name: f.Path, Warning: warningOf(f), Load: func() policy.Change { return s.load(f) }})
		paths = append(paths, [][]byte{f.Exact})
	}
	summary := func(name, warning string, text func() []string) {
		items = append(items, screen.ReviewItem{Kind: policy.Modified, Name: name + "/", Warning: warning, Load: func() policy.Change {
			return policy.Change{Kind: policy.Modified, Path: name, Before: []byte{}, After: []byte(strings.Join(text(), "\n") + "\n")}
		}})
	}
	for _, repository := range r.Repositories {
		warning := repository.String()
		if flagged := inGit[repository.Dir]; len(flagged) > 0 {
			warning = flagged[0].Path + " " + warningOf(flagged[0])
		}
		summary(repository.Dir, warning, func() []string {
			lines := append([]string{repository.String()}, repository.Commits...)
			for _, f := range inGit[repository.Dir] {
				lines = append(lines, "", f.Path+" "+warningOf(f)+", and would hold:", string(s.load(f).After))
			}
			return lines
		})
		paths = append(paths, [][]byte{repository.Exact})
	}
	for _, folded := range r.Ignored {
		summary(folded.Dir, staging.Count(folded.Changes, "change")+" that git ignores", func() (names []string) {
			for _, name := range folded.Exact {
				names = append(names, shortPath(s.settings.Project, string(name)))
			}
			return names
		})
		paths = append(paths, folded.Exact)
	}
	return items, paths
}

// load leaves out content that cannot be read, which the screen then says.
func (s stages) load(f staging.File) policy.Change {
	reply, _ := s.ask(staging.Request{Action: staging.ActionContent, Paths: [][]byte{f.Exact}})
	return policy.Change{Kind: f.Kind, Path: f.Path, Before: reply.Before, After: reply.After}
}

// offerReview ends a staged run. It keeps the program's status, whatever happens.
func offerReview(c *cli.Context, ws *assembly.Workspace) {
	if ws.Stages() == nil {
		return
	}
	count, err := ws.Stages().Len()
	if err == nil && count > 0 {
		warn("the stage holds %s: see %q, or apply or discard them", staging.Count(count, "change"), program+" diff")
		if onTerminal() && confirm(c.Context, "Review them now?") {
			err = review(stages{c, ws.Stages(), ws.Settings()})
		}
	}
	if err != nil {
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
