package main

import (
	"fmt"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/mcp"
	"github.com/mirage-mount/mirage-mount/internal/front/tools"
)

func init() { register("mcp", mcpCommand) }

func mcpCommand() *cli.Command {
	return &cli.Command{
		Name:  "mcp",
		Usage: "serve the workspace to an MCP client on standard input and output",
		Description: describe("The tools are shell, read, write, edit, ls, glob and grep. They share one session.",
			"mirage-mount mcp -C ~/src/app --ask-write migrations/"),
		Flags:  workspaceFlags(),
		Action: noOperands(serveMCP),
	}
}

func serveMCP(c *cli.Context) error {
	outliveClosedPipes()
	return withSession(workingOptions(c), func(ws *assembly.Workspace, session *assembly.Session) error {
		ctx, stop := untilSignal(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		defer listIfPossible(c, ws)()
		err := mcp.ServeStdio(ctx, tools.New(session), c.App.Version)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("the exchange with the MCP client broke off: %w", err)
	})
}
