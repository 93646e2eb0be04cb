package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

func init() {
	register("asks", asksCommand)
	register("allow", func() *cli.Command { return answerCommand("allow", "let a call go ahead", approval.Allow) })
	register("reject", func() *cli.Command { return answerCommand("reject", "refuse a call", approval.Deny) })
}

const whichWorkspaces = "It looks at the live workspace of this project, or at all if the project has none."

func asksCommand() *cli.Command {
	return &cli.Command{
		Name:        "asks",
		Usage:       "list the calls that await your answer",
		Description: describe(whichWorkspaces, "mirage-mount asks --json"),
		Flags: identityFlags(jsonFlag(),
			&cli.BoolFlag{Name: "all", Usage: "also list those that were answered lately", DisableDefaultText: true}),
		Action: noOperands(listAsks),
	}
}

// A lookout finds the processes that the flags mean.
type lookout struct {
	dirs     state.Dirs
	interest state.Interest
}

func newLookout(c *cli.Context) (lookout, error) {
	dirs, err := state.Find()
	if err != nil {
		return lookout{}, err
	}
	interest := state.Interest{Only: c.IsSet("name") || c.IsSet("C") || c.IsSet("f")}
	if settings, err := identify(c); err == nil {
		interest.Name = settings.ID
	} else if interest.Only {
		return lookout{}, err
	}
	return lookout{dirs, interest}, nil
}

func (l lookout) find() ([]*control.Client, error) {
	all, err := control.Find(l.dirs)
	return control.Choose(all, l.interest), err
}

func listAsks(c *cli.Context) error {
	live, err := newLookout(c)
	if err != nil {
		return err
	}
	clients, err := live.find()
	if err != nil {
		return err
	}
	requests := []approval.Request{}
	for _, client := range clients {
		more, failure := client.Asks(c.Context, c.Bool("all"))
		requests, err = append(requests, more...), errors.Join(err, failure)
	}
	slices.SortStableFunc(requests, func(a, b approval.Request) int { return a.Created.Compare(b.Created) })

	switch {
	case c.Bool("json"):
		return errors.Join(printJSON(requests), err)
	case len(clients) == 0:
		warn("no workspace is live: asks last as long as their mount, run or sh")
	case len(requests) == 0:
		warn("no ask is waiting")
	}
	for _, r := range requests {
		standing := string(r.Outcome)
		if !r.Deadline.IsZero() {
			standing = "held"
		}
		say("%s  %-7s  %s  %s %s: %s [%s]",
			r.ID, standing, cmp.Or(r.Caller.Program, string(r.Caller.Door)), r.Tool, r.Resource, r.Reason, r.Questions[0].Rule)
	}
	return err
}

func answerCommand(name, usage string, outcome approval.Outcome) *cli.Command {
	return &cli.Command{
		Name:      name,
		Usage:     usage + " that awaits your answer",
		ArgsUsage: "ID",
		Description: describe("The answer goes to the call that is held, or else to its next retry.",
			"mirage-mount "+name+" 3fa94c07be12 --session"),
		Flags: identityFlags(jsonFlag(),
			&cli.BoolFlag{Name: "session", Usage: "answer for this tool under this rule, until the session ends", DisableDefaultText: true},
			&cli.StringFlag{Name: "note", Usage: "tell the caller `WHY`"}),
		Action: func(c *cli.Context) error { return answerAsk(c, outcome) },
	}
}

// answerAsk tries every live workspace, since an id names one ask among them all.
func answerAsk(c *cli.Context, outcome approval.Outcome) error {
	id, err := operand(c)
	if err != nil {
		return err
	}
	answer := approval.Answer{Outcome: outcome, Scope: approval.Once, Note: c.String("note")}
	if c.Bool("session") {
		answer.Scope = approval.Session
	}
	dirs, err := state.Find()
	if err != nil {
		return err
	}
	clients, unanswered := control.Find(dirs)
	for _, client := range clients {
		r, err := client.Answer(c.Context, id, answer)
		switch failure, replied := errors.AsType[*api.Failure](err); {
		case err == nil:
			return printAnswer(c, r)
		case errors.Is(err, control.ErrEnded):
		case !replied:
			unanswered = errors.Join(unanswered, err)
		case failure.Status != http.StatusNotFound:
			return err
		}
	}
	return errors.Join(unanswered, fmt.Errorf(`no live workspace has the ask %q: "%s asks" lists them`, id, program))
}

func printAnswer(c *cli.Context, r approval.Request) error {
	verb := map[approval.Outcome]string{approval.Allow: "allowed", approval.Deny: "rejected"}[r.Outcome]
	switch {
	case c.Bool("json"):
		return printJSON(r)
	case r.Scope == approval.Session:
		say("%s %s", verb, r.Always())
	default:
		say("%s once: %s %s", verb, r.Tool, r.Resource)
	}
	return nil
}
