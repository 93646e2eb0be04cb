package assembly

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A process that has the stage open and no control socket is starting, ending, or a command such as
// diff. It is given stageWait to open the one or leave the other.
const stageWait = 5 * time.Second

// Peers returns the way to the stages of each live process that serves a workspace.
type Peers func(dirs state.Dirs, name string) ([]staging.Desk, error)

// OpenWhenFree is [Open] with patience for a stage that is busy for the moment. If a live
// workspace has the stage, the error is [stage.ErrBusy], and holder is the way to that workspace.
func OpenWhenFree(ctx context.Context, opts Options, peers Peers) (_ *Workspace, holder staging.Desk, _ error) {
	for waited := time.Duration(0); ; {
		ws, err := Open(opts)
		if !errors.Is(err, stage.ErrBusy) {
			return ws, nil, err
		}
		settings, loadErr := opts.identify()
		if loadErr != nil {
			return nil, nil, loadErr
		}
		desks, findErr := peers(settings.Dirs, settings.ID)
		for _, desk := range desks {
			if refused := probe(ctx, desk); refused == nil {
				return nil, desk, err
			} else if errors.Is(refused, errSilent) {
				return nil, nil, fmt.Errorf("%s has the stage open and %w: if it is stopped, as by Ctrl-Z, bring it back with fg", holderOf(settings), errSilent)
			}
		}
		if findErr != nil || waited >= stageWait {
			return nil, nil, errors.Join(fmt.Errorf("%w, and does not answer on a control socket: try again when it has ended", stage.ErrBusy), findErr)
		}
		pause := 10*time.Millisecond + waited/4 // each try dials the remote mounts anew
		time.Sleep(pause)
		waited += pause
	}
}

var errSilent = errors.New("does not answer")

// probe fails unless a desk has the stage. One that is busy with it answers all the same.
func probe(ctx context.Context, desk staging.Desk) error {
	const patience = 1500 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := desk.Do(ctx, staging.Request{Action: staging.ActionProbe}, nil)
	if err != nil && ctx.Err() != nil {
		return errSilent
	}
	return err
}

func holderOf(s *config.Settings) string {
	instances, _ := s.Dirs.Instances() // it is only for a message
	var names []string
	for _, i := range instances {
		if i.Name == s.ID {
			names = append(names, fmt.Sprintf("%q (process %d)", "mirage-mount "+i.Command, i.PID))
		}
	}
	return cmp.Or(strings.Join(names, " or "), "another mirage-mount")
}

func (opts Options) identify() (*config.Settings, error) {
	return config.Load(config.Request{Dir: opts.Dir, File: opts.File, Name: opts.Name})
}

// A Desk reaches a workspace's stages through the process that has them open, or else opens them, also
// when that process ends meanwhile.
type Desk struct {
	opts     Options
	peers    Peers
	settings *config.Settings
	current  staging.Desk
	// own is set once this desk has opened the workspace.
	own *Workspace
}

// OpenDesk returns the desk of a workspace, live or not.
func OpenDesk(ctx context.Context, opts Options, peers Peers) (*Desk, error) {
	opts.Stage, opts.forDesk = true, true
	d := &Desk{opts: opts, peers: peers}
	err := d.reach(ctx)
	if d.makesRoom(err) {
		err = d.reach(ctx)
	}
	return d, err
}

// makesRoom reports whether a failure was for want of space, and there is some now. A live process sends only its text.
func (d *Desk) makesRoom(failure error) bool {
	if failure == nil || !strings.Contains(failure.Error(), syscall.ENOSPC.Error()) {
		return false
	}
	dirs, err := state.Find()
	return err == nil && dirs.FreeReserve()
}

// Desk returns the desk of an open workspace.
func (w *Workspace) Desk(peers Peers) *Desk {
	return &Desk{peers: peers, settings: w.settings, current: w.Stages()}
}

func (d *Desk) reach(ctx context.Context) error {
	ws, holder, err := OpenWhenFree(ctx, d.opts, d.peers)
	switch {
	case holder != nil:
		d.current = holder
		d.settings, err = d.opts.identify()
	case err == nil:
		d.own, d.current, d.settings = ws, ws.Stages(), ws.Settings()
	}
	return err
}

// Do implements [staging.Desk].
func (d *Desk) Do(ctx context.Context, request staging.Request, progress staging.Progress) (staging.Reply, error) {
	for {
		reply, err := d.current.Do(ctx, request, progress)
		if request.Action == staging.ActionDiscard && d.makesRoom(err) {
			continue
		}
		if !errors.Is(err, staging.ErrEnded) {
			if request.Action.ChangesFiles() {
				d.refreshPeers(ctx)
			}
			if err == nil && request.Action == staging.ActionDiscard && len(request.Paths) == 0 {
				err = hostview.PlacesOf(d.settings).Discard()
			}
			return reply, err
		}
		if err := d.reach(ctx); err != nil {
			return reply, err
		}
	}
}

// refreshPeers has the live processes that share the review paths show what was done. One that does not
// answer finds out by itself a moment later.
func (d *Desk) refreshPeers(ctx context.Context) {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	desks, _ := d.peers(d.settings.Dirs, d.settings.ID)
	var asked sync.WaitGroup
	for _, desk := range desks {
		asked.Go(func() { _, _ = desk.Do(ctx, staging.Request{Action: staging.ActionRefresh}, nil) })
	}
	asked.Wait()
}

// IsForUnstaged reports whether the workspace is used with no stage, so that a checkpoint of that would protect nothing.
// One that has had no run yet is, unless it has a stage.
func (d *Desk) IsForUnstaged(askedToStage bool) bool {
	if d.own == nil || askedToStage || d.settings.File.Stage {
		return false
	}
	if pending, _ := d.own.Stages().Pending(true); pending.Staged > 0 { // the action itself reports a failure
		return false
	}
	if last, err := HistoryOf(d.settings).Find(runs.Last); err == nil {
		return !last.Staged
	}
	kept, _ := d.own.Stages().Snapshots()
	return len(kept) == 0
}

// Paths turns names that a person typed into paths of the workspace.
func (d *Desk) Paths(names []string) (paths [][]byte) {
	dir := d.settings.WorkDir
	if d.settings.WholeTree {
		dir = "/"
	}
	for _, name := range names {
		switch {
		case path.IsAbs(name):
			name = path.Clean(name)
		case name != "": // an unset variable must not stand for everything
			name = path.Join(dir, name)
		}
		paths = append(paths, []byte(name))
	}
	return paths
}

// Close closes the workspace, if the desk opened it.
func (d *Desk) Close() error {
	if d.own == nil {
		return nil
	}
	return d.own.Close()
}
