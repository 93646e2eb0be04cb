package main

import (
	"cmp"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/policy"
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

func listAsks(c *cli.Context) error {
	live, err := control.NewLookout(identity(c))
	if err != nil {
		return err
	}
	clients, err := live.Find()
	if err != nil {
		return err
	}
	requests, err := control.Asks(c.Context, clients, c.Bool("all"))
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
			r.ID, standing, cmp.Or(r.Caller.Program, string(r.Caller.Door)), deedOf(r), r.Resource, r.Reason, r.Questions[0].Rule)
	}
	return err
}

// deedOf tells a removal from the other writes, since a yes to it may be followed by a no to the new file.
func deedOf(r approval.Request) string {
	if r.Call == policy.CallUnlink || r.Call == policy.CallRmdir {
		return "remove"
	}
	return r.Tool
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
			switchFlag("save", "also write the rule that gives this answer to mirage.local.yaml"),
			&cli.StringFlag{Name: "note", Usage: "tell the caller `WHY`"}),
		Action: func(c *cli.Context) error { return answerAsk(c, outcome) },
	}
}

func answerAsk(c *cli.Context, outcome approval.Outcome) error {
	id, err := operand(c)
	if err != nil {
		return err
	}
	answer := approval.Answer{Outcome: outcome, Scope: approval.Once, Note: c.String("note"), Save: c.Bool("save")}
	if c.Bool("session") {
		answer.Scope = approval.Session
	}
	r, err := control.Answer(c.Context, id, answer)
	if err != nil {
		return err
	}
	verb := map[approval.Outcome]string{approval.Allow: "allowed", approval.Deny: "rejected"}[r.Outcome]
	switch {
	case c.Bool("json"):
		return printJSON(r)
	case r.Scope == approval.Session:
		say("%s %s", verb, r.Always())
	default:
		say("%s once: %s %s", verb, deedOf(r), r.Resource)
	}
	for _, rule := range r.Rules {
		say("saved in %s: %s", config.LocalFileName, rule)
	}
	return nil
}
