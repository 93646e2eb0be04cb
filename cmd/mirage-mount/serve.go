package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/policy/script"
	"github.com/mirage-mount/mirage-mount/policy"
)

func init() { register("serve", serveCommand) }

func serveCommand() *cli.Command {
	const clients, limits = "What clients may use:", "Limits:"
	defaults := api.DefaultLimits()
	return &cli.Command{
		Name:  "serve",
		Usage: "serve workspaces over HTTP",
		Description: describe("Clients send the token in "+tokenVariable+", or else the one in the file that is named at start.",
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
	listener, scheme, err := listen(c)
	if err != nil {
		return err
	}
	defer listener.Close()
	var tokenSource string
	if opts.Token, tokenSource, err = serverToken(); err != nil {
		return err
	}
	server, err := api.New(opts)
	if err != nil {
		return err
	}
	for _, file := range c.StringSlice("workspace") {
		if err := adopt(server, file, opts); err != nil {
			return errors.Join(err, server.Close())
		}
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

func adopt(server *api.Server, file string, opts api.Options) error {
	ws, err := assembly.Open(assembly.Options{File: file, Policies: opts.Policies})
	if err != nil {
		return err
	}
	if err = checkOutOfReach(opts.Guard.Roots, ws.Settings().Files()); err == nil {
		err = server.Adopt(ws)
	}
	if err != nil {
		return errors.Join(err, ws.Close())
	}
	return nil
}

func serverOptions(c *cli.Context) (api.Options, error) {
	const most = 1 << 24
	for _, name := range []string{"max-body", "max-ram", "max-workspaces", "max-sessions", "max-lines"} {
		if c.Int(name) < 1 || c.Int(name) > most {
			return api.Options{}, usageError(c, "--%s must be from 1 to %d", name, most)
		}
	}
	policies, err := serverPolicies(c)
	if err != nil {
		return api.Options{}, err
	}
	roots, err := allowedRoots(c)
	return api.Options{
		Hosts: c.StringSlice("allow-host"), Policies: policies, Version: c.App.Version,
		Guard: admission.Guard{Roots: roots, Hosts: c.StringSlice("allow-net"), Programs: c.Bool("allow-programs"), RAM: int64(c.Int("max-ram")) << 20},
		Limits: api.Limits{
			Body: int64(c.Int("max-body")) << 20, Workspaces: c.Int("max-workspaces"), Sessions: c.Int("max-sessions"), Lines: c.Int("max-lines"),
		},
	}, err
}

func serverPolicies(c *cli.Context) (policies []policy.Policy, err error) {
	for _, name := range c.StringSlice("policy") {
		source, err := os.ReadFile(name)
		if err != nil {
			return nil, usageError(c, "--policy: %v", err)
		}
		p, err := script.Starlark(filepath.Base(name), source)
		if err != nil {
			return nil, usageError(c, "--policy: %v", err)
		}
		policies = append(policies, p)
	}
	return policies, nil
}

func allowedRoots(c *cli.Context) (roots []string, err error) {
	for _, dir := range c.StringSlice("allow-root") {
		root, err := realPath(dir)
		if err != nil {
			return nil, usageError(c, "--allow-root %q: %v", dir, err)
		}
		roots = append(roots, root)
	}
	return roots, checkOutOfReach(roots, append(c.StringSlice("policy"), c.String("tls-key"), c.String("tls-cert")))
}

// checkOutOfReach refuses roots through which clients could read or change what the server runs on.
func checkOutOfReach(roots, ownFiles []string) error {
	for _, file := range ownFiles {
		resolved, err := realPath(file)
		for _, root := range roots {
			if _, inside := posix.Within(root, resolved); err == nil && inside {
				return config.Errorf("--allow-root", "%s lies in %s, where clients could reach it: move it", file, root)
			}
		}
	}
	return nil
}

func realPath(name string) (string, error) {
	if name == "" {
		return "", os.ErrNotExist
	}
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func listen(c *cli.Context) (_ net.Listener, scheme string, err error) {
	address, err := net.ResolveTCPAddr("tcp", c.String("listen"))
	if err != nil {
		return nil, "", usageError(c, "--listen: %v", err)
	}
	var secure *tls.Config
	switch cert, key := c.String("tls-cert"), c.String("tls-key"); {
	case cert != "" || key != "":
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, "", usageError(c, "--tls-cert and --tls-key must name a certificate and its key: %v", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	case !address.IP.IsLoopback() && !c.Bool("plain-http"):
		return nil, "", usageError(c, "beyond loopback the token would travel in the clear: give --tls-cert and --tls-key, or --plain-http")
	}
	listener, err := net.ListenTCP("tcp", address)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("%w: choose another address with --listen", err)
	case secure != nil:
		return tls.NewListener(listener, secure), "https", nil
	}
	return listener, "http", nil
}
