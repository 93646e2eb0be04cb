package dispatcher

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A proposal is a whole change to one regular file. What a person allows is these bytes in place of those, and no more.
type proposal struct {
	path    string
	existed bool
	// was and before describe the backend's file, and becomes and after what it is to be.
	was, becomes  mounts.Attr
	before, after []byte

	// author is the writer's view, without its drafts, and outlasts its call.
	author  *View
	process string
	drafts  *drafts
}

// propose returns a proposal that lacks only what the file is to become.
func (v *View) propose(name string) (p proposal, err error) {
	author := v.As(context.Background(), v.namedCaller())
	author.drafts, author.pinned = nil, false
	p = proposal{path: name, author: author, process: v.cache.Process(v.caller.PID), drafts: v.drafts}
	t, err := author.locate(name)
	if p.existed, p.was = t.exists, t.attr; err != nil || !t.exists {
		return p, err
	}
	if !t.attr.Mode.IsRegular() || t.attr.Size >= maxDraft {
		return p, syscall.EINVAL
	}
	p.before, err = afero.ReadFile(t.vol.FS, t.inner)
	return p, err
}

// call returns the call that the proposal is recorded as, judged as things stand.
func (p *proposal) call() *call {
	c := &call{kind: policy.CallWrite, write: true, creates: !p.existed}
	if c.creates {
		c.kind = policy.CallCreate
	}
	v := p.author.current()
	c.at, _ = v.locate(p.path) // land meets the failure again
	v.judge(&c.at, false)
	c.ruling = c.at.Write
	return c
}

func (p *proposal) changesNothing() bool {
	return p.existed && p.was.Mode == p.becomes.Mode && bytes.Equal(p.before, p.after)
}

// ask adds the rules' questions on the file to a verdict, and has it settled.
func (p *proposal) ask(ctx context.Context, c *call, verdict chain.Verdict, maxHold time.Duration) error {
	v, at := p.author.current(), p.call().at
	if !p.changesNothing() || !at.Read.Allows() { // or the answer would tell what a file holds
		for _, q := range questionsOf(at.Write.Asks) {
			verdict.Ask(q)
		}
	}
	if verdict.Clear() {
		return nil
	}
	about := chain.Subject{
		SessionID: v.session.ID, Caller: v.caller, Hook: policy.PreVFS, Call: c.kind, Tool: "write", Resource: p.path, Paths: []string{p.path},
		Changes: p.changes, Late: p.answeredLate, MaxHold: maxHold,
		Digest: fmt.Sprintf("%x %x %v", sha256.Sum256(p.before), sha256.Sum256(p.after), p.becomes.Mode),
	}
	if p.existed && p.was.Mode != p.becomes.Mode {
		about.Detail = fmt.Sprintf("its mode changes from %v to %v", p.was.Mode, p.becomes.Mode)
	}
	refusal := v.policies().Settle(ctx, verdict, about)
	if refusal == nil {
		return nil
	}
	if refusal.Scope = policy.OneOperand; ctx.Err() == nil {
		v.record(c, syscall.EACCES, refusal)
	}
	return refusal
}

func (p *proposal) changes() []policy.Change {
	change := policy.Change{Kind: policy.Added, Path: p.path}
	shows := max(len(p.before), len(p.after)) <= maxPreview
	if shows {
		change.After = append([]byte{}, p.after...)
	}
	if p.existed {
		change.Kind = policy.Modified
	}
	if p.existed && shows {
		change.Before = append([]byte{}, p.before...)
	}
	return []policy.Change{change}
}

func (p *proposal) answeredLate(allowed bool) error {
	if !allowed {
		return nil
	}
	if err := p.land(); errors.Is(err, syscall.ESTALE) {
		return fmt.Errorf("%s has changed since the ask was shown, so it is left as it is: have the change made again", p.path)
	} else if err != nil {
		return fmt.Errorf("the change was allowed, but was not made: %w", err)
	}
	p.drafts.noteOutcome(p.path, "", nil)
	p.drafts.kernel.Changed(Change{Path: p.path, Name: true})
	return nil
}

var errOvertaken = fmt.Errorf("the file has changed since the ask was shown: %w", syscall.ESTALE)

func (p *proposal) checkUnchanged() error {
	now, err := p.author.propose(p.path)
	if err == nil && (now.existed != p.existed || now.was.Mode != p.was.Mode || !bytes.Equal(now.before, p.before)) {
		return errOvertaken
	}
	return err
}

// land makes the change on the backend, and records why if it cannot.
func (p *proposal) land() error {
	v, c := p.author.current(), p.call()
	if c.at.Hidden != nil {
		return v.conceal(c, &c.at, syscall.EACCES)
	}
	if err := cmp.Or(v.checkRules(c), v.checkMode(c)); err != nil {
		return err
	}
	c.at.vol.changes.Lock()
	err := p.checkUnchanged()
	if err == nil {
		err = v.apply(c, func() error { return p.write(&c.at) })
	}
	c.at.vol.changes.Unlock()
	if err != nil {
		return v.refuse(c, mounts.Errno(err), "the change was allowed, but was not made: "+cause(err).Error())
	}
	v.record(c, 0, nil)
	v.announce(c, func() mounts.Attr { return c.at.attr })
	return nil
}

func (p *proposal) write(t *target) error {
	flag := os.O_WRONLY
	if !p.existed {
		flag |= os.O_CREATE | os.O_EXCL
	}
	file, err := t.vol.FS.OpenFile(t.inner, flag, p.becomes.Mode.Perm())
	if err != nil {
		return err
	}
	same := 0
	if bytes.HasPrefix(p.after, p.before) {
		same = len(p.before)
	}
	if _, err = file.WriteAt(p.after[same:], int64(same)); err == nil && len(p.after) < len(p.before) {
		err = file.Truncate(int64(len(p.after)))
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	if p.existed && p.was.Mode != p.becomes.Mode {
		if err := t.vol.FS.Chmod(t.inner, p.becomes.Mode); err != nil {
			return err
		}
	}
	_ = t.vol.FS.Chtimes(t.inner, p.becomes.Atime, p.becomes.Mtime) // not every backend keeps them
	return nil
}
