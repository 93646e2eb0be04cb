package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/state/audit"
)

func init() { register("log", logCommand) }

const followEvery = 100 * time.Millisecond

func logCommand() *cli.Command {
	return &cli.Command{
		Name:  "log",
		Usage: "print the audit log: every change and every refusal",
		Description: describe("With --json, each entry is one line of JSON.",
			"mirage-mount log --denied --follow"),
		Flags: identityFlags(
			&cli.BoolFlag{Name: "follow", Usage: "keep printing entries as they come", DisableDefaultText: true},
			&cli.BoolFlag{Name: "denied", Usage: "print refusals only", DisableDefaultText: true},
			jsonFlag(),
		),
		Action: noOperands(printLog),
	}
}

func printLog(c *cli.Context) error {
	settings, err := identity(c).Settings()
	if err != nil {
		return err
	}
	reader := audit.NewReader(settings.Dirs.Workspace(settings.ID))
	defer reader.Close()
	out := bufio.NewWriter(os.Stdout)
	for empty := true; ; {
		entry, err := reader.Next()
		if err == nil {
			if empty = false; c.Bool("denied") && entry.Refusal == nil {
				continue
			}
			if err := printEntry(out, entry, c.Bool("json")); err != nil {
				return err
			}
			continue
		}

		flushErr := out.Flush()
		if flushErr != nil || !errors.Is(err, io.EOF) {
			return cmp.Or(flushErr, err)
		}
		if reader.Damaged > 0 {
			warn("damaged lines were skipped: %d", reader.Damaged)
			reader.Damaged = 0
		}
		if !c.Bool("follow") {
			if empty {
				warn("nothing is logged yet for the workspace %s", settings.ID)
			}
			return nil
		}
		time.Sleep(followEvery)
	}
}

func printEntry(out io.Writer, e audit.Entry, asJSON bool) error {
	if asJSON {
		line, err := e.Line()
		if err == nil {
			_, err = out.Write(line)
		}
		return err
	}

	caller := string(e.Caller.Door)
	if e.Caller.Program != "" {
		caller += ":" + e.Caller.Program
	}
	if e.Caller.PID != 0 {
		caller += fmt.Sprintf("[%d]", e.Caller.PID)
	}
	subject := strings.TrimSpace(e.Resource + " " + e.Path)
	if e.Target != "" {
		subject += " -> " + e.Target
	}
	outcome := cmp.Or(e.Answer, "ok")
	if r := e.Refusal; r != nil {
		outcome = string(r.Kind)
		subject += fmt.Sprintf(": %s [%s]", r.Reason, cmp.Or(r.Rule, r.Policy))
	}
	printLine(out, "%s  %-7s  %s  %s %s", e.Time.Local().Format(time.DateTime), outcome, caller, e.Action, subject)
	return nil
}
