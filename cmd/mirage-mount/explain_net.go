package main

import (
	"net"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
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
	return withSession(lookingOptions(c), func(_ *assembly.Workspace, session *assembly.Session) error {
		v, err := session.ExplainNet(target)
		if err != nil {
			return usageError(c, "%v", err)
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
		return nil
	})
}
