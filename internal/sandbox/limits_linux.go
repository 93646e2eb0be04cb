package sandbox

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/limits"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

func (s *Sandbox) imposeLimits(entries []confine.Entry) (err error) {
	written := slices.Clone(s.config.Written)
	for _, e := range entries {
		if e.Kind == confine.Host && e.Writable {
			written = append(written, e.Source)
		}
	}
	s.guard, err = limits.Impose(limits.Sandbox{Box: s.box, Proc: s.proc.Load(), Written: written}, s.config.Host.Settings.Resources)
	return err
}

// outcome takes the end of a sandbox that has met a limit for the killing of its program.
func (s *Sandbox) outcome(status int, err error) (int, error) {
	s.guard.Look()
	if !s.guard.Ended() || err != nil && !errors.Is(err, confine.ErrClosed) {
		return status, err
	}
	s.box.Close()
	return confine.ExitCode(syscall.WaitStatus(syscall.SIGKILL)), nil
}

// PrintBreaches tells of each limit that has been met since the last call.
func (s *Sandbox) PrintBreaches(w io.Writer) {
	for _, breach := range s.guard.Breaches() {
		fmt.Fprintf(w, "mirage-mount: %s\n", breach)
	}
}

// Announce lists the sandbox for "status", with its mode and its limits, until withdraw is called.
func (s *Sandbox) Announce(instance state.Instance) (withdraw func() error, err error) {
	dirs := s.config.Host.Settings.Dirs
	instance.Mode, instance.Why = s.server.Mode()
	instance.Limits = s.guard.InForce()
	first, err := dirs.Announce(instance)
	if err != nil {
		return nil, err
	}
	second, done := func() error { return nil }, make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		select {
		case <-done:
			return
		case <-s.guard.Settled():
		}
		if now := s.guard.InForce(); !slices.Equal(now, instance.Limits) {
			instance.Limits = now
			if withdraw, err := dirs.Announce(instance); err == nil { // Else the first stands, which is as true.
				second = withdraw
			}
		}
	})
	return func() error {
		close(done)
		following.Wait()
		return errors.Join(first(), second())
	}, nil
}
