package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// outliveClosedPipes makes a write to a closed pipe fail, where it would kill this process before
// it has closed its workspace. The signal is not ignored, since children would inherit that.
func outliveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// endingSignals returns those that ask a server to end. Under nohup, SIGHUP is not one.
func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
}

// untilSignal returns a context that one of the signals ends. Its cause is then an exit with
// the status of a program that the signal killed. If stop does not follow soon, as when a write
// to a full pipe blocks, the signal does kill this one.
func untilSignal(parent context.Context, signals ...os.Signal) (_ context.Context, stop func()) {
	const grace = 5 * time.Second
	ctx, cancel := context.WithCancelCause(parent)
	arrived, stopped := make(chan os.Signal, 1), make(chan struct{})
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(arrived, s)
		}
	}
	go func() {
		select {
		case s := <-arrived:
			signal.Stop(arrived)
			cancel(exitWith(128 + int(s.(syscall.Signal))))
			defer time.AfterFunc(grace, func() { _ = syscall.Kill(os.Getpid(), s.(syscall.Signal)) }).Stop()
			<-stopped
		case <-stopped:
			signal.Stop(arrived)
			cancel(nil)
		}
	}()
	return ctx, func() { close(stopped) }
}
