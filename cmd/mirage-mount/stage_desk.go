package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A process that has the stage open and no control socket is starting, ending, or a command such as
// diff. It is given stageWait to open the one or leave the other.
const stageWait = 5 * time.Second

// openWorkspace is [assembly.Open] with patience for a stage that is busy for the moment. If a live
// workspace has the stage, the error is [stage.ErrBusy], and holder is the way to that workspace.
func openWorkspace(ctx context.Context, opts assembly.Options) (_ *assembly.Workspace, holder staging.Desk, _ error) {
	for waited := time.Duration(0); ; {
		ws, err := assembly.Open(opts)
		if !errors.Is(err, stage.ErrBusy) {
			return ws, nil, err
		}
		settings, loadErr := settingsOf(opts)
		if loadErr != nil {
			return nil, nil, loadErr
		}
		holder, findErr := control.FindStage(ctx, settings.Dirs, settings.ID)
		if holder != nil {
			return nil, holder, err
		}
		if findErr != nil || waited >= stageWait {
			return nil, nil, errors.Join(fmt.Errorf("%w, and does not answer on a control socket: try again when it has ended", stage.ErrBusy), findErr)
		}
		pause := 10*time.Millisecond + waited/4 // each try dials the remote mounts anew
		time.Sleep(pause)
		waited += pause
	}
}

func settingsOf(opts assembly.Options) (*config.Settings, error) {
	return config.Load(config.Request{Dir: opts.Dir, File: opts.File, Name: opts.Name})
}

// A stageDesk reaches a stage through the process that has it open, or else opens it, also when
// that process ends meanwhile.
type stageDesk struct {
	opts     assembly.Options
	settings *config.Settings
	current  staging.Desk
	// own is set once this process has the stage open.
	own *assembly.Workspace
}

func (d *stageDesk) reach(ctx context.Context) error {
	ws, holder, err := openWorkspace(ctx, d.opts)
	switch {
	case holder != nil:
		d.current = holder
		d.settings, err = settingsOf(d.opts)
	case err == nil:
		d.own, d.current, d.settings = ws, ws.Stages(), ws.Settings()
	}
	return err
}

func (d *stageDesk) Do(ctx context.Context, request staging.Request, progress staging.Progress) (staging.Reply, error) {
	for {
		reply, err := d.current.Do(ctx, request, progress)
		if !errors.Is(err, control.ErrEnded) {
			return reply, err
		}
		if err := d.reach(ctx); err != nil {
			return reply, err
		}
	}
}

func (d *stageDesk) Close() error {
	if d.own == nil {
		return nil
	}
	return d.own.Close()
}
