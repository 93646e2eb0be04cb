package dispatcher

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/sqlitefile"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

// A cached mount does not learn of a close, so a pause stands for one. After a temporary file's, a rename is likelier to come.
const draftPause, temporaryPause = 300 * time.Millisecond, 5 * time.Second

type draftState uint8

const (
	writing  draftState = iota
	asking              // the ask can still be withdrawn
	busy                // it is landing, or being renamed
	disowned            // its rename was refused, and it waits to be removed
	ended
)

// A draft is one regular file as a mount's programs have written it.
type draft struct {
	proposal // all but what it is to become
	set      *drafts
	number   posix.FileID
	file     afero.File
	delay    time.Duration
	// gone is closed once no cache shows it.
	gone chan struct{}

	// Guarded by set.mu.
	state    draftState
	pause    *time.Timer
	withdraw context.CancelFunc
	changed  chan struct{} // closed at each change of state
	// handles are those that opened it while it was the only file at its path.
	handles []*handle
	err     error
}

var lastDraft atomic.Uint64

// startDraft returns the draft of t, and makes it if there is none. It returns nil if t is better asked about as it is.
func (v *View) startDraft(c *call, perm fs.FileMode, delay time.Duration) (*draft, error) {
	s := v.drafts
	for all := s.matching(func(*draft) bool { return true }); len(all) >= maxDrafts; all = s.matching(func(*draft) bool { return true }) {
		if err := v.await(c, all[0]); err != nil {
			return nil, err
		}
	}
	p, err := v.propose(c.at.path)
	if err != nil || p.existed == c.creates || sqlitefile.Recognises(bytes.NewReader(p.before)) {
		return nil, nil //nolint:nilerr // The call itself meets it.
	}
	d := &draft{proposal: p, set: s, delay: delay, number: posix.FileID{Dev: draftDevice, Ino: lastDraft.Add(1)}, gone: make(chan struct{}), changed: make(chan struct{})}
	if p.existed {
		perm = p.was.Mode
	}
	if d.file, err = ram.New(2*maxDraft).OpenFile("/draft", os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	_, err = d.file.Write(p.before)
	setter := d.file.(capability.AttrSetter)
	if err := errors.Join(err, setter.Chmod(perm), setter.Chtimes(p.was.Atime, p.was.Mtime)); err != nil {
		return nil, err
	}

	s.used.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if other := s.byPath[d.path]; other != nil {
		return other, nil
	}
	if shown := p.was; p.existed {
		s.renumber(&shown)
		d.number = shown.ID()
	}
	s.byPath[d.path], d.pause = d, time.AfterFunc(delay, d.paused)
	v.d.mu.Lock()
	defer v.d.mu.Unlock()
	v.d.drafts[d] = struct{}{}
	return d, nil
}

func (d *draft) attr() mounts.Attr {
	info, _ := d.file.Stat() // it is in memory, and never closed
	attr := mounts.AttrOf(info)
	attr.Dev, attr.Ino = d.number.Dev, d.number.Ino
	if d.existed {
		attr.Nlink, attr.UID, attr.GID = d.was.Nlink, d.was.UID, d.was.GID
	}
	return attr
}

// Preconditions: set.mu is held.
func (d *draft) enter(state draftState) {
	if d.state == asking {
		d.withdraw()
	}
	d.state = state
	close(d.changed)
	d.changed = make(chan struct{})
}

// change reports false if the draft takes no more.
func (d *draft) change(act func(afero.File) error) (taken bool, err error) {
	d.set.mu.Lock()
	defer d.set.mu.Unlock()
	if d.state != writing {
		return false, nil
	}
	d.pause.Reset(d.delay)
	return true, act(d.file)
}

// take reports whether the caller now decides what becomes of the draft.
func (d *draft) take() bool {
	d.set.mu.Lock()
	defer d.set.mu.Unlock()
	if d.state == busy || d.state == ended {
		return false
	}
	d.enter(busy)
	return true
}

// disown gives back a draft that was taken, which then stays only for its writer to remove.
func (d *draft) disown() {
	d.set.mu.Lock()
	defer d.set.mu.Unlock()
	d.enter(disowned)
	d.pause.Reset(temporaryPause)
}

func (d *draft) paused() {
	d.set.mu.Lock()
	defer d.set.mu.Unlock()
	d.proceed()
}

// Preconditions: set.mu is held.
func (d *draft) proceed() {
	switch d.state {
	case writing:
		d.enter(asking)
		var ctx context.Context
		ctx, d.withdraw = context.WithCancel(context.Background())
		go d.ask(ctx)
	case disowned:
		d.enter(busy)
		go d.end("", syscall.ENOENT)
	case asking, busy, ended:
	}
}

// settle asks now, and reports whether the draft ended before ctx did.
func (d *draft) settle(ctx context.Context) bool {
	for {
		d.set.mu.Lock()
		d.proceed()
		state, changed := d.state, d.changed
		d.set.mu.Unlock()
		if state == ended {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// proposed returns the draft as it stands.
func (d *draft) proposed() (p proposal, err error) {
	p = d.proposal
	p.becomes = d.attr()
	p.after, err = io.ReadAll(io.NewSectionReader(d.file, 0, p.becomes.Size))
	return p, err
}

func (d *draft) ask(ctx context.Context) {
	p, err := d.proposed()
	if err == nil {
		err = p.ask(ctx, p.call(), chain.Verdict{}, 0)
	}
	d.set.mu.Lock()
	withdrawn := ctx.Err() != nil
	if !withdrawn {
		d.enter(busy)
	}
	d.set.mu.Unlock()
	if withdrawn {
		return
	}
	if err == nil {
		err = p.land()
	}
	d.set.noteOutcome(d.path, d.process, err)
	d.end(d.path, err)
}

// end takes the draft out of sight. Unless err is set, the backend has it at landed, and its open files go on there.
//
// Preconditions: the state is busy, by the caller's doing.
func (d *draft) end(landed string, err error) {
	s := d.set
	s.mu.Lock()
	if d.err = err; err == nil && !d.existed {
		d.handOver(landed)
	}
	delete(s.byPath, d.path)
	d.pause.Stop()
	d.enter(ended)
	s.mu.Unlock()
	go func() { // The caller may be keeping the kernel's lock on it.
		s.kernel.Changed(Change{Path: d.path, Name: true})
		close(d.gone)
		d.author.d.mu.Lock()
		defer d.author.d.mu.Unlock()
		delete(d.author.d.drafts, d)
	}()
}

// Preconditions: set.mu is held.
func (d *draft) handOver(landed string) {
	vol, inner := d.author.d.find(landed)
	if attr, err := vol.lstat(inner); err == nil && attr.Ino != 0 {
		d.set.numbers[attr.ID()] = d.number
	}
	for _, h := range d.handles {
		h.mu.Lock()
		if !h.closed {
			h.successor, _ = vol.FS.OpenFile(inner, h.flag&accessFlags, 0) // without one, its changes fail
		}
		h.mu.Unlock()
	}
}
