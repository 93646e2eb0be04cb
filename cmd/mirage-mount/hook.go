package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/agenthook"
)

func init() { register("hook", hookCommand) }

func hookCommand() *cli.Command {
	makers := []func() *cli.Command{hookInstallCommand}
	for _, agent := range agenthook.Agents() {
		makers = append(makers, func() *cli.Command { return agentHookCommand(agent) })
	}
	return &cli.Command{
		Name:  "hook",
		Usage: "judge an agent's own tool calls",
		Description: describe("The agent calls it before each tool. It applies the permissions, and the path, command\nand network rules.",
			"mirage-mount hook install claude"),
		Subcommands: build(makers),
		Before: func(*cli.Context) error {
			outliveClosedPipes() // an agent takes a death by signal for no objection
			return nil
		},
		Action: func(c *cli.Context) error { return chooseFrom(c, c.Command.VisibleCommands()) },
	}
}

func agentHookCommand(agent agenthook.Agent) *cli.Command {
	return &cli.Command{
		Name:  agent.Name,
		Usage: "answer a tool call that " + agent.Name + " describes on standard input",
		Description: describe("Any failure exits with status 2, which blocks the tool.",
			"mirage-mount hook "+agent.Name+" <call.json"),
		Flags: workspaceFlags(),
		Action: noOperands(func(c *cli.Context) error {
			ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return printReply(agent.AnswerAlone(ctx, workspaceOptions(c), os.Stdin))
		}),
	}
}

func printReply(reply agenthook.Reply) error {
	if reply.Status != 0 {
		return &exitError{reply.Status, reply.Err}
	}
	if _, err := os.Stdout.Write(reply.Stdout); err != nil && len(reply.Stdout) > 0 {
		return &exitError{agenthook.StatusBlock, err}
	}
	return nil
}

func hookInstallCommand() *cli.Command {
	return &cli.Command{
		Name:        "install",
		Usage:       "add the hook to an agent's settings, and keep the rest",
		ArgsUsage:   "AGENT",
		Description: describe("AGENT is claude, codex or gemini.", "mirage-mount hook install claude"),
		Flags:       locationFlags(&cli.BoolFlag{Name: "user", Usage: "install it for all your projects", DisableDefaultText: true}),
		Action:      installHook,
	}
}

func installHook(c *cli.Context) error {
	name, err := operand(c)
	if err != nil {
		return err
	}
	agent, err := agenthook.Find(name)
	if err != nil {
		return usageError(c, "%v", err)
	}
	if c.IsSet("f") {
		return usageError(c, "the hook finds %s by itself: install it without -f, then add that flag in the settings", config.FileName)
	}
	switch path, added, err := agent.Install(agenthook.Installation{Dir: c.String("C"), User: c.Bool("user")}); {
	case err != nil:
		return err
	case !added:
		say("the hook is already in %s", path)
	case agent.Caveat != "":
		say("added the hook to %s; %s", path, agent.Caveat)
	default:
		say("added the hook to %s", path)
	}
	return nil
}
