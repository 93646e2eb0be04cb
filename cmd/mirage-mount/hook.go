package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/agenthook"
)

// exitBlock is the one status that every agent takes for a refusal.
const exitBlock = 2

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
			if err := answerInTime(c, agent); err != nil {
				return &exitError{exitBlock, err}
			}
			return nil
		}),
	}
}

// answerInTime fails on a signal or at the limit, whatever the answer is stuck on.
func answerInTime(c *cli.Context, agent agenthook.Agent) error {
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, agenthook.Limit)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- answerHook(ctx, c, agent) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select { // a held ask ends at once, and clears its socket
	case err := <-done:
		if err != nil {
			return err
		}
	case <-time.After(time.Second):
	}
	return fmt.Errorf("the tool call was not judged: %w", context.Cause(ctx))
}

func answerHook(ctx context.Context, c *cli.Context, agent agenthook.Agent) error {
	opts := workspaceOptions(c)
	here, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	request, err := agent.Read(os.Stdin, here)
	if err != nil {
		return err
	}
	// The project's rules must hold wherever the agent has gone since.
	if opts.Dir == "" && opts.File == "" {
		opts.Dir = cmp.Or(os.Getenv(agent.ProjectVariable), request.Dir)
	}
	ws, err := assembly.Open(opts)
	if err != nil {
		return err
	}
	answer, err := request.Decide(ctx, ws, opts.AskWait)
	if err := errors.Join(err, ws.Close()); err != nil {
		return err
	}
	output, err := request.Encode(answer)
	if err == nil && len(output) > 0 {
		_, err = fmt.Printf("%s\n", safetext.JSON(output))
	}
	return err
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
	agents := agenthook.Agents()
	i := slices.IndexFunc(agents, func(a agenthook.Agent) bool { return a.Name == name })
	if i < 0 {
		return usageError(c, "unknown agent %q: use claude, codex or gemini", name)
	}
	if c.IsSet("f") {
		return usageError(c, "the hook finds %s by itself: install it without -f, then add that flag in the settings", config.FileName)
	}
	path, err := hookSettings(c, agents[i])
	if err != nil {
		return err
	}
	self, err := ownName()
	if err != nil {
		return err
	}
	switch added, err := agents[i].Install(path, self); {
	case err != nil:
		return err
	case !added:
		say("the hook is already in %s", path)
	case name == "codex":
		say("added the hook to %s; Codex skips it until you trust it there", path)
	default:
		say("added the hook to %s", path)
	}
	return nil
}

func hookSettings(c *cli.Context, agent agenthook.Agent) (string, error) {
	if c.Bool("user") {
		return agent.UserSettings()
	}
	at, err := config.Locate(c.String("C"), "")
	return agent.ProjectSettings(at.Project), err
}

// ownName returns how to run this program: by its bare name if PATH finds it, since a project's
// settings are shared between machines.
func ownName() (string, error) {
	self, err := os.Executable()
	if found, lookErr := exec.LookPath(program); lookErr == nil {
		if resolved, _ := filepath.EvalSymlinks(found); resolved == self {
			return program, nil
		}
	}
	return self, err
}
