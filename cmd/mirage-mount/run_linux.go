package main

import (
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/agenthook"
	"github.com/mirage-mount/mirage-mount/internal/sandbox"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/policy"
)

func init() {
	register("run", runCommand)
	registerCheck("sandbox", sandbox.Probe)
	registerCheck("limits", sandbox.ProbeLimits)
}

func runCommand() *cli.Command {
	return wrapping(&cli.Command{
		Name:      "run",
		Usage:     "run any program in a sandbox where the workspace is all that it can change",
		ArgsUsage: "-- COMMAND [ARG...]",
		Description: describe("The project keeps its path. HOME is private, with your tools and your agent's settings and login in it.\n"+
			"The status is the program's, or 125 if the sandbox could not be made.",
			"mirage-mount run -- claude",
			"mirage-mount run --publish 3000 --expose ../shared -- npm run dev"),
		Flags: workspaceFlags(
			&cli.StringSliceFlag{Name: "env", Usage: "pass the variable `NAME` although it looks secret, or set NAME=VALUE", KeepSpace: true},
			&cli.StringSliceFlag{Name: "expose", Usage: "show the host's `PATH` read-only, or as PATH:rx, PATH:rw or PATH:rwx", KeepSpace: true},
			&cli.StringSliceFlag{Name: "device", Usage: "pass the device node at `PATH`, or those in that directory"},
			&cli.StringSliceFlag{Name: "publish", Usage: "open the sandbox's `PORT` on the host's loopback, or HOSTPORT:PORT"},
			&cli.StringFlag{Name: "report", Usage: "write the run's report to `FILE`: as JSON if that ends in .json, or else as Markdown", TakesFile: true},
			switchFlag("fail-on-refusal", "end with status 1 if the program succeeds although something was refused"),
		),
		Action: runSandboxed,
	})
}

func runSandboxed(c *cli.Context) error {
	if c.Args().First() == "" {
		return usageError(c, "a command is missing: write it after --")
	}
	report, err := openReportFile(c)
	if err != nil {
		return err
	}
	defer report.close()
	box := confine.Start() // It gets ready while the workspace opens.
	defer box.Close()
	signals := sandbox.CatchSignals()

	opts := workspaceOptions(c)
	opts.Program, opts.Expose, opts.Devices = c.Args().First(), c.StringSlice("expose"), c.StringSlice("device")
	opts.Publish, opts.Env, opts.AsksAboutHosts, opts.Command = c.StringSlice("publish"), c.StringSlice("env"), true, typed(c)
	run, err := withRecordedSession(opts, func(ws *assembly.Workspace, session *assembly.Session) error {
		warnOfTrackedSecrets(ws, session)
		signals.Wait()
		config, refused := session.Sandbox(), ws.Refusals()
		s, err := sandbox.Open(box, config)
		if err != nil {
			return err
		}
		refused.Follow(s.Describe())
		for _, notice := range s.Notices(c.StringSlice("env")) {
			warn("%s", notice)
		}
		status, err := withOverlay(ws, func() (int, error) {
			hooks, err := s.Listen(agenthook.Socket)
			if err != nil {
				return 0, err
			}
			defer agenthook.Serve(hooks, session, refused)()
			stopGit, err := ws.ServeGit(c.Context, s.Listen, s.CatchUp)
			if err != nil {
				return 0, err
			}
			defer stopGit()
			defer settleDrafts(session)
			session.ReceiveAt(s)
			return runJob(c, ws, s, signals)
		})
		if closeErr := s.Leave(); closeErr != nil {
			warn("%v", closeErr)
		}
		refused.Print(os.Stderr, status != exitOK)
		s.PrintBreaches(os.Stderr)
		warnOfStrays(config.Host.Strays())
		if refused.Committed() && config.Host.Signs() && !ws.Settings().File.Git.Sign {
			warn(`commits made inside are not signed: "git: {sign: true}" in mirage.yaml has that done, with your key still outside`)
		}
		if err != nil {
			return err
		}
		offerReview(c, ws)
		return withFailure(exitWith(status), report.noteWaiting(c.Context, ws))
	})
	if run == nil {
		return err
	}
	if err = withFailure(err, report.write(c.Context, run)); err == nil && c.Bool("fail-on-refusal") && len(noteworthy(run)) > 0 {
		warn("failing, as --fail-on-refusal asks")
		return exitWith(exitFailure)
	}
	return err
}

func warnOfStrays(strays []hostview.Stray) {
	var lines []string
	for _, stray := range strays {
		lines = append(lines, stray.Inside+" is at "+stray.OnHost)
	}
	warnList("these were made in the workspace's private HOME, and not in yours:", "/", lines)
}

func runJob(c *cli.Context, ws *assembly.Workspace, s *sandbox.Sandbox, signals *sandbox.Signals) (status int, err error) {
	if err := s.Publish(); err != nil {
		return 0, err
	}
	withdraw, err := s.Announce(instanceOf(c, ws))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, withdraw()) }()

	job, err := s.Start(c.Args().Slice(), c.StringSlice("env"), signals)
	if status := sandbox.StatusOf(err); status != 0 {
		if _, refused := errors.AsType[*policy.Refusal](err); !refused { // Else the summary tells why.
			warn("%v", err)
		}
		return status, nil
	}
	if err != nil {
		return 0, err
	}
	return job.Wait()
}
