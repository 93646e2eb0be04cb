package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/agenthook"
)

func init() { register("hook", hookCommand) }

func hookCommand() *cli.Command {
	makers := []func() *cli.Command{hookInstallCommand, hookWhyCommand}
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
			if !agenthook.IsInside() {
				return printReply(agent.AnswerAlone(ctx, workspaceOptions(c), os.Stdin))
			}
			for _, name := range c.LocalFlagNames() {
				if !slices.Contains([]string{"C", "f", "name", "ask-wait"}, name) {
					return &exitError{agenthook.StatusBlock, fmt.Errorf("the sandbox's own rules hold here: move --%s from the hook to run", name)}
				}
			}
			return printReply(agenthook.Forward(ctx, agent.Name, os.Stdin))
		}),
	}
}

func hookWhyCommand() *cli.Command {
	return &cli.Command{
		Name:  agenthook.Why,
		Usage: "tell the model what the sandbox refused during a tool call",
		Description: describe("The agents' presets install it under run. Elsewhere it says nothing.",
			`echo '{"hook_event_name": "PostToolUse"}' | mirage-mount hook why`),
		Action: noOperands(func(c *cli.Context) error {
			if !agenthook.IsInside() {
				return nil
			}
			reply := agenthook.Forward(c.Context, agenthook.Why, os.Stdin)
			if reply.Err != nil {
				return reply.Err // Status 2 would block a tool that we only meant to explain.
			}
			return printReply(reply)
		}),
	}
}

func printReply(reply agenthook.Reply) error {
	if reply.Status != 0 {
		return &exitError{reply.Status, reply.Err}
	}
	_, err := os.Stdout.Write(reply.Stdout)
	if err != nil && len(reply.Stdout) > 0 {
		return &exitError{agenthook.StatusBlock, err}
	}
	return nil
}

func hookInstallCommand() *cli.Command {
	return &cli.Command{
		Name:        "install",
		Usage:       "add the hook to an agent's settings, and keep the rest",
		ArgsUsage:   "AGENT",
		Description: describe("AGENT is claude, codex, gemini or opencode.", "mirage-mount hook install claude"),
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
