package main

import (
	"context"
	"os/signal"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
)

// withSession opens a workspace for the length of use, and then names the files that were
// changed and deserve a look.
func withSession(opts assembly.Options, use func(*assembly.Workspace, *assembly.Session) error) error {
	_, err := withRecordedSession(opts, use)
	return err
}

// withRecordedSession also returns the record, if the workspace was a run.
func withRecordedSession(opts assembly.Options, use func(*assembly.Workspace, *assembly.Session) error) (*runs.Run, error) {
	opts.HistoryProgress = showHistoryProgress
	ws, _, err := assembly.OpenWhenFree(context.Background(), opts, control.FindStages)
	if err != nil {
		return nil, err
	}
	session, err := ws.NewSession(assembly.SessionOptions{})
	if err == nil {
		err = withControlSocket(session, func() error { return use(ws, session) })
	}
	for _, note := range ws.GitNotes(err != nil) {
		warn("%s", note)
	}
	if opts.Program == "" { // run has offered the review by now
		warnOfPending(ws, opts, false)
	}
	warnList("these files were changed and can run outside the workspace, so look at them first:", ws.Root(), ws.Flagged())
	run, closeErr := ws.End(statusFor(err))
	tellOfChanges(ws, opts, run)
	return run, withFailure(err, closeErr)
}

func withControlSocket(session *assembly.Session, use func() error) error {
	socket, err := control.Serve(session)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer settleDrafts(session)
	return use()
}

// settleDrafts waits for the answers on what was written last. A signal to end stops that.
func settleDrafts(session *assembly.Session) {
	if session.View().HasDrafts() {
		ctx, stop := signal.NotifyContext(context.Background(), endingSignals()...)
		defer stop()
		session.View().SettleDrafts(ctx)
	}
}
