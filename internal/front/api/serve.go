package api

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

// Serve answers requests until ctx ends or a client asks it to stop. The lines and jobs that are
// running then have the length of grace to finish. It closes every workspace before it returns.
func (s *Server) Serve(ctx context.Context, listener net.Listener, grace time.Duration) (err error) {
	web := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxSmallBody}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	case <-s.draining.Done():
	}
	s.drain()

	patience, stop := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer stop()
	if web.Shutdown(patience) == nil {
		go func() {
			s.jobs.running.Wait()
			stop()
		}()
		<-patience.Done()
	}
	return errors.Join(err, web.Close(), s.Close())
}

// Close ends whatever runs, and closes every workspace.
func (s *Server) Close() (err error) {
	s.drain()
	s.mu.Lock()
	all := s.workspaces
	s.workspaces = nil
	s.mu.Unlock()
	for _, h := range all {
		err = errors.Join(err, h.keepFiles(), h.close())
	}
	return err
}

func shutDown(r *request) error {
	r.server.drain()
	return reply(r.w, http.StatusOK, Health{"stopping", r.server.countWorkspaces(), time.Since(r.server.started).Seconds()})
}
