package dispatcher

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"weak"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// This file has the calls that meet a draft.

// createDraft makes a new file as a draft, if it is to be one.
func (v *View) createDraft(c *call, flag int, perm fs.FileMode) (*handle, error) {
	if err := v.refusalOf(c.at.path, c.kind); err != nil || len(c.ruling.Asks) == 0 {
		return nil, err
	}
	temporary := looksTemporary(c.at.path)
	if c.ruling.Deny != nil || !v.wouldHold(&c.at, c.ruling.Asks, temporary) {
		return nil, nil
	}
	if err := v.admitUnasked(c); err != nil {
		return nil, err
	}
	delay := draftPause
	if temporary {
		delay = temporaryPause
	}
	d, err := v.startDraft(c, perm, delay)
	if d == nil {
		return nil, err
	}
	h := &handle{name: c.at.path, judgedBy: weak.Make(v.policy), flag: flag, at: c.at, mayBeRenamed: temporary || flag&os.O_EXCL != 0}
	h.openDraft(d)
	return h, v.review(c, result{})
}

func (v *View) admitUnasked(c *call) error {
	unasked := *c
	unasked.ruling.Asks = nil
	return v.admit(&unasked)
}

func (h *handle) openDraft(d *draft) {
	d.set.mu.Lock()
	defer d.set.mu.Unlock()
	h.backend, h.born, d.handles = d.file, d, append(d.handles, h)
	h.at.vol.track(h)
}

// draft returns the one that stands for the open file now, or nil.
func (f *File) draft() *draft {
	s := f.view.drafts
	if !s.inUse() || f.backend == nil {
		return nil
	}
	name := f.path()
	s.mu.Lock()
	d := s.byPath[name]
	s.mu.Unlock()
	if d == nil || d == f.born {
		return d
	}
	if attr, err := f.attrOf(f.own()); err != nil || attr.ID() != d.number {
		return nil
	}
	return d
}

// own returns the backend's file, or what there is in place of one.
func (h *handle) own() afero.File {
	if h.born == nil {
		return h.backend
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.successor, h.backend)
}

// shown returns the file that a read is served from.
func (f *File) shown() afero.File {
	if d := f.draft(); d != nil {
		return d.file
	}
	return f.own()
}

// changeDraft makes a change in the file's draft, and reports false if it is one for the backend.
func (f *File) changeDraft(c *call, act func(afero.File) error) (drafted bool, err error) {
	if f.view.drafts == nil || c.kind != policy.CallSetAttr && f.flag&accessFlags == os.O_RDONLY {
		return false, nil
	}
	drafted, err = f.view.changeDraft(c, act, f.draft, func() bool {
		now, err := f.view.locate(c.at.path)
		own, _ := f.Attr()
		c.at.attr = own
		return err == nil && now.attr.ID() == own.ID()
	})
	if !drafted && f.born != nil && f.own() == f.backend {
		return true, cmp.Or[error](f.born.err, syscall.ESTALE)
	}
	return drafted, err
}

// changeDraft takes what finds the file's draft, and what checks that the file is still the one at its path.
func (v *View) changeDraft(c *call, act func(afero.File) error, find func() *draft, isInPlace func() bool) (drafted bool, err error) {
	for v.drafts != nil && c.ruling.Deny == nil {
		if err := v.refusalOf(c.at.path, c.kind); err != nil {
			return true, err
		}
		fits := c.offset+int64(len(c.data)) <= maxDraft
		d := find()
		if d == nil && fits && c.kind != policy.CallSetAttr && len(c.ruling.Asks) > 0 && isInPlace() && v.wouldHold(&c.at, c.ruling.Asks, false) {
			if d, err = v.startDraft(c, 0, draftPause); err != nil {
				return true, err
			}
		}
		if d == nil {
			break
		}
		c.draft = d
		if err := v.admitUnasked(c); err != nil {
			return true, err
		}
		if c.draft = nil; fits {
			taken, err := d.change(act)
			if taken && err == nil && !c.foretold {
				err = v.review(c, result{})
			}
			if taken {
				return true, err
			}
		}
		if err := v.await(c, d); err != nil {
			return true, err
		}
	}
	return false, nil
}

// changeDraftAt is changeDraft for a call by name.
func (v *View) changeDraftAt(c *call, act func(afero.File) error) (drafted bool, err error) {
	find := func() *draft {
		now := target{path: c.at.path}
		v.drafts.cover(&now)
		return now.draft
	}
	return v.changeDraft(c, act, find, c.at.attr.Mode.IsRegular)
}

// removeDraft removes a file that only a draft has, which asks nobody.
func (v *View) removeDraft(c *call) (removed bool, err error) {
	d := c.at.draft
	if d == nil || d.existed {
		return false, nil
	}
	c.draft = d
	if err := v.admitUnasked(c); err != nil {
		return true, err
	}
	if c.draft = nil; !d.take() {
		return false, nil
	}
	d.end("", syscall.ENOENT)
	return true, v.review(c, result{})
}

// IsDrafted reports whether the file has been written to a draft, for which a close would be the time to ask.
func (f *File) IsDrafted() bool {
	return f.flag&accessFlags != os.O_RDONLY && !f.mayBeRenamed && f.draft() != nil
}

// SettleDraft asks about what was written to the file, and returns the refusal if there is one.
func (f *File) SettleDraft() error {
	d := f.draft()
	if d == nil || !d.settle(f.view.ctx) {
		return nil
	}
	return d.err
}

// isSave reports whether a rename puts a file in place that a person can be shown whole.
func (v *View) isSave(m move, c *call) bool {
	from, to := &c.at, c.to
	switch {
	case v.drafts == nil || m.kind != policy.CallRename || m.flags == mounts.Exchange || from.path == to.path:
		return false
	case from.draft != nil:
		return !from.draft.existed
	}
	isPlain := func(t *target) bool { return t.attr.Mode.IsRegular() && t.attr.Size < maxDraft && !t.Waived }
	return isPlain(from) && isPlain(to) && from.Read.Allows() && from.Write.Allows() && len(to.Write.Asks) > 0
}

// save asks about the file that a rename makes or replaces. The temporary one asks nothing.
func (v *View) save(m move, c *call, rename func(*call) error) (err error) {
	d := c.at.draft
	if d != nil && !d.take() {
		if err := v.await(c, d); err != nil {
			return err
		}
		return v.move(m, rename)
	}
	if c.draft = d; d != nil {
		defer func() {
			if c.draft != nil {
				d.disown()
			}
		}()
	}
	if err := cmp.Or(v.settleAround(c), v.refusalOf(c.to.path, c.kind), v.checkMode(c)); err != nil {
		return err
	}
	p, err := v.propose(c.to.path)
	if err != nil {
		return err
	}
	source, err := v.sourceOf(c)
	if err != nil {
		return err
	}
	p.after, p.becomes = source.after, source.becomes
	hooksOnly := *c
	hooksOnly.ruling.Asks = nil
	if err := p.ask(v.ctx, c, v.preVerdict(&hooksOnly), maxDirectoryHold); err != nil {
		v.drafts.noteOutcome(p.path, p.process, err)
		return err
	}
	err = v.commit(m, c, func(now *call) error {
		if err := p.checkUnchanged(); err != nil {
			return err
		}
		if d == nil {
			if err := source.checkUnchanged(); err != nil {
				return err
			}
			return rename(now)
		}
		if err := source.write(&now.at); err != nil {
			return err
		}
		if err := rename(now); err != nil {
			return errors.Join(err, now.at.vol.FS.Remove(now.at.inner))
		}
		c.draft = nil
		d.end(p.path, nil)
		return nil
	})
	if err != nil {
		return err
	}
	return v.finish(c)
}

// sourceOf returns the file that is to be renamed, as what it becomes.
func (v *View) sourceOf(c *call) (proposal, error) {
	if c.draft != nil {
		return c.draft.proposed()
	}
	source, err := v.propose(c.at.path)
	source.after, source.becomes = source.before, source.was
	return source, err
}
