package assembly

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/broker/remotes"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
)

// ServeGit fetches, pushes and signs for git in a sandbox, if the configuration asks for any of that.
func (w *Workspace) ServeGit(ctx context.Context, listen func(name string) (net.Listener, error), arrived func()) (stop func(), err error) {
	allowed := w.settings.File.Git
	if !allowed.Sign && !allowed.UsesRemotes() {
		return func() {}, nil
	}
	repo, ok := hostview.RepoOf(w.settings.Project)
	if !ok {
		return func() {}, nil
	}
	service, err := remotes.Open(ctx, remotes.Options{
		Repo: repo, Host: w.tree.host, Dirs: w.settings.Dirs, Arrived: arrived, Recorder: w.gate.Recorder,
		Allowed: func() config.Git {
			w.mu.Lock()
			defer w.mu.Unlock()
			return w.source.settings.File.Git
		},
	})
	if err != nil {
		return nil, err
	}
	listener, err := listen(remotes.Socket)
	if err != nil {
		return nil, err
	}
	return service.Serve(listener), nil
}

// waysAroundGit names each credential with which a remote could be reached past git.push and the git view.
func (s *Session) waysAroundGit() (notes []string) {
	repo, ok := hostview.RepoOf(s.workspace.settings.Project)
	if !ok {
		return nil
	}
	p := s.seat.slot.Load()
	for _, remote := range remotes.Of(repo) {
		port := 443
		if u, err := url.Parse(remote.URL); err == nil && strings.HasPrefix(u.Scheme, "http") {
			port, _ = netrules.PortOf(u) // git would fail too
		}
		for _, name := range []string{remote.Host(), "api." + remote.Host()} {
			host, err := netrules.ParseHost(name)
			_, limited := p.Network.LimitsRequests(host, port)
			if names := p.Secrets.Names(host, port); err == nil && !limited && len(names) > 0 {
				notes = append(notes, fmt.Sprintf("with %s at %s, a program could change any branch of %s and read its hidden history: list what it may ask under network.requests",
					strings.Join(names, " and "), name, remote.Name))
			}
		}
	}
	return notes
}
