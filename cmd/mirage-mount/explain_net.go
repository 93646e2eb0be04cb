package main

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
)

func init() { registerExplain(explainNetCommand) }

func explainNetCommand() *cli.Command {
	return &cli.Command{
		Name:      "net",
		Usage:     "say what a connection to a host, or one request, would meet",
		ArgsUsage: "HOST | METHOD URL",
		Description: describe("HOST may have a port, or be a URL; alone it is taken with port 443. No name is looked up and no hook runs.",
			"mirage-mount explain net api.example.com", "mirage-mount explain net POST https://api.example.com/items"),
		Flags:  workspaceFlags(jsonFlag()),
		Action: explainNet,
	}
}

func explainNet(c *cli.Context) error {
	method, target := "", c.Args().First()
	switch {
	case c.NArg() == 2:
		method, target = target, c.Args().Get(1)
	case c.NArg() > 2 || target == "":
		return usageError(c, "a HOST is expected, or a METHOD and a URL")
	}
	if _, err := new(netrules.Rules).Judge(target); err != nil {
		return usageError(c, "%v", err)
	}
	if u, err := url.Parse(target); method != "" && (err != nil || u.Host == "") {
		return usageError(c, "write a method and a whole URL, such as GET https://api.example.com/items")
	}
	q := control.Query{Host: target, Method: method}
	v, err := consult(c, q, func(s *assembly.Session) (assembly.NetVerdict, error) { return s.ExplainNet(method, target) })
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(v)
	}
	say("%s: %s to %s", v.Outcome, cmp.Or(v.Request, "connect"), net.JoinHostPort(v.Host, strconv.Itoa(v.Port)))
	if v.Rule != "" {
		say("  rule:   %s", v.Rule)
	}
	if v.Reason != "" {
		say("  reason: %s", v.Reason)
	}
	if v.Limited != "" && v.Request == "" {
		say("  only the requests at %s pass", v.Limited)
	}
	if len(v.Credentials) > 0 {
		say("  it gets: %s", strings.Join(v.Credentials, ", "))
	}
	for _, port := range v.AllowedPorts {
		say("  it is allowed on port %d", port)
	}
	if v.Asks {
		say("  under run and sh, you are asked")
	}
	return nil
}
