package main

import (
	"net"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
)

func init() { registerExplain(explainNetCommand) }

func explainNetCommand() *cli.Command {
	return &cli.Command{
		Name:      "net",
		Usage:     "say what a connection to a host would meet",
		ArgsUsage: "HOST",
		Description: describe("HOST may have a port, or be a URL; alone it is taken with port 443. No name is looked up and no hook runs.",
			"mirage-mount explain net api.example.com"),
		Flags:  workspaceFlags(jsonFlag()),
		Action: explainNet,
	}
}

func explainNet(c *cli.Context) error {
	target, err := operand(c)
	if err != nil {
		return err
	}
	if _, err := new(netrules.Rules).Judge(target); err != nil {
		return usageError(c, "%v", err)
	}
	v, err := consult(c, control.Query{Host: target}, func(s *assembly.Session) (assembly.NetVerdict, error) { return s.ExplainNet(target) })
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(v)
	}
	say("%s: connect to %s", v.Outcome, net.JoinHostPort(v.Host, strconv.Itoa(v.Port)))
	if v.Rule != "" {
		say("  rule:   %s", v.Rule)
	}
	if v.Reason != "" {
		say("  reason: %s", v.Reason)
	}
	for _, port := range v.AllowedPorts {
		say("  it is allowed on port %d", port)
	}
	if v.Asks {
		say("  under run and sh, you are asked")
	}
	return nil
}
