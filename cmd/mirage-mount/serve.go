package main

import (
	"errors"
	"net/url"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

func init() { register("serve", serveCommand) }

func serveCommand() *cli.Command {
	const clients, limits = "What clients may use:", "Limits:"
	defaults := api.DefaultLimits()
	return &cli.Command{
		Name:  "serve",
		Usage: "serve workspaces over HTTP",
		Description: describe("Clients send the token in "+api.TokenVariable+", or else the one in the file that is named at start.",
			"mirage-mount serve --allow-root /srv/projects --allow-net api.example.com"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8765", Usage: "listen at `ADDR`; port 0 takes a free one"},
			&cli.StringFlag{Name: "tls-cert", Usage: "serve HTTPS with the certificate in `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "tls-key", Usage: "the certificate's key is in `FILE`", TakesFile: true},
			&cli.BoolFlag{Name: "plain-http", Usage: "listen beyond loopback without TLS", DisableDefaultText: true},
			&cli.StringSliceFlag{Name: "allow-host", Usage: "answer requests for the host `NAME` too"},
			&cli.StringSliceFlag{Name: "workspace", Usage: "serve the workspace that your own `FILE` describes", TakesFile: true},
			&cli.StringSliceFlag{Name: "policy", Usage: "consult the Starlark `FILE` before each workspace is built, and inside it", TakesFile: true},
			&cli.DurationFlag{Name: "grace", Value: 10 * time.Second, Usage: "at shutdown, let running lines finish for `DURATION`"},

			&cli.StringSliceFlag{Name: "allow-root", Usage: "disk mounts in `DIR`", Category: clients, TakesFile: true},
			&cli.StringSliceFlag{Name: "allow-net", Usage: "`HOST`, so written, in allowed_domains", Category: clients},
			&cli.BoolFlag{Name: "allow-programs", Usage: "this machine's programs, in the sandbox", Category: clients, DisableDefaultText: true},

			&cli.BoolFlag{Name: "no-presets", Usage: "disk mounts without the presets of a project", Category: clients, DisableDefaultText: true},
			&cli.IntFlag{Name: "max-body", Value: int(defaults.Body >> 20), Usage: "`MIB` in a request or a read", Category: limits},
			&cli.IntFlag{Name: "max-ram", Value: 1024, Usage: "`MIB` of capacity in a workspace's ram mounts", Category: limits},
			&cli.IntFlag{Name: "max-workspaces", Value: defaults.Workspaces, Usage: "`N` workspaces", Category: limits},
			&cli.IntFlag{Name: "max-sessions", Value: defaults.Sessions, Usage: "`N` sessions in all", Category: limits},
			&cli.IntFlag{Name: "max-lines", Value: defaults.Lines, Usage: "`N` lines running at once", Category: limits},
		},
		Action: noOperands(serve),
	}
}

func serve(c *cli.Context) error {
	opts, err := serverOptions(c)
	if err != nil {
		return err
	}
	at := api.Endpoint{Address: c.String("listen"), Cert: c.String("tls-cert"), Key: c.String("tls-key"), Plain: c.Bool("plain-http")}
	listener, scheme, err := at.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	var tokenSource string
	if opts.Token, tokenSource, err = api.Token(); err != nil {
		return err
	}
	server, err := api.Open(opts, api.Files{
		Roots: c.StringSlice("allow-root"), Policies: c.StringSlice("policy"), Workspaces: c.StringSlice("workspace"), Others: []string{at.Cert, at.Key},
	})
	if err != nil {
		return err
	}
	if err := keepWorkspaces(c, server); err != nil {
		return errors.Join(err, server.Close())
	}
	outliveClosedPipes()
	ctx, stop := signal.NotifyContext(c.Context, endingSignals()...)
	defer stop()
	go func() {
		<-ctx.Done()
		stop() // so that a second signal ends the process at once
	}()
	say("listening at %s://%s/v1", scheme, listener.Addr())
	say("the token is in %s", tokenSource)
	return server.Serve(ctx, listener, c.Duration("grace"))
}

// keepWorkspaces goes by the address as it was given, since that is how clients find the server again.
func keepWorkspaces(c *cli.Context, server *api.Server) error {
	dirs, err := state.Find()
	if err != nil {
		return err
	}
	unopened, err := server.KeepIn(c.Context, filepath.Join(dirs.State, "served", url.PathEscape(c.String("listen"))))
	for _, why := range unopened {
		warn("%v", why)
	}
	return err
}

func serverOptions(c *cli.Context) (api.Options, error) {
	const most = 1 << 24
	for _, name := range []string{"max-body", "max-ram", "max-workspaces", "max-sessions", "max-lines"} {
		if c.Int(name) < 1 || c.Int(name) > most {
			return api.Options{}, usageError(c, "--%s must be from 1 to %d", name, most)
		}
	}
	return api.Options{
		Hosts: c.StringSlice("allow-host"), Version: c.App.Version, NoPresets: c.Bool("no-presets"),
		Guard: admission.Guard{Hosts: c.StringSlice("allow-net"), Programs: c.Bool("allow-programs"), RAM: int64(c.Int("max-ram")) << 20},
		Limits: api.Limits{
			Body: int64(c.Int("max-body")) << 20, Workspaces: c.Int("max-workspaces"), Sessions: c.Int("max-sessions"), Lines: c.Int("max-lines"),
		},
	}, nil
}
