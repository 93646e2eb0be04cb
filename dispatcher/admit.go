package dispatcher

import (
	"bytes"
	"cmp"
	"io/fs"
	"slices"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/pathrule"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A call is one file call on its way through the checks.
type call struct {
	kind policy.Call
	at   target
	// to is the new name of a rename or link; text that of a new symbolic link.
	to   *target
	text string
	// ruling is what the path rules say about this call as a whole.
	ruling                  ruleset.Ruling
	write, creates, subtree bool
	offset                  int64
	data                    []byte
	// foretold is set for a call that is judged ahead of time, by all but the hooks.
	foretold bool
	// draft is the one that the call works on, if it does.
	draft *draft
}

// A result is what a post hook is shown beyond the call itself.
type result struct {
	info  fs.FileInfo
	names []string
	data  []byte
}

// begin resolves the name of a file that must be visible, and takes the ruling that
// covers this kind of call. The file may still be missing: a deny comes before ENOENT.
func (v *View) begin(kind policy.Call, name string, last lastLink) (call, error) {
	at, err := v.resolve(name, last)
	c := call{kind: kind, at: at, write: kind.Changes()}
	switch {
	case err != nil:
		return c, err
	case at.Hidden != nil:
		return c, v.conceal(&c, &at, syscall.ENOENT)
	case c.write:
		if !at.Write.Allows() {
			v.judgeAs(&c.at, ruleset.Query{Dir: mayLeadOn(at.attr.Mode), Call: kind})
		}
		c.ruling = c.at.Write
	case kind != policy.CallStat && kind != policy.CallReadDir:
		c.ruling = at.Read
	}
	return c, nil
}

// enter takes a call on an existing file up to the backend.
func (v *View) enter(kind policy.Call, name string, last lastLink) (call, error) {
	c, err := v.begin(kind, name, last)
	if err == nil {
		err = v.present(&c)
	}
	if err == nil {
		err = v.admit(&c)
	}
	return c, err
}

// present fails if the rules deny the call, or else if its file is missing.
func (v *View) present(c *call) error {
	if err := v.checkRules(c); err != nil {
		return err
	}
	if !c.at.exists {
		return syscall.ENOENT
	}
	return nil
}

// claim judges t as a name that the call is about to make.
func (v *View) claim(c *call, t *target, asDir bool, from string) error {
	if t.Hidden == nil && (asDir || from != "") {
		v.judgeAs(t, ruleset.Query{Dir: asDir || t.isDir(), From: from})
	}
	switch {
	case t.Hidden == nil:
		return nil
	case t.buried != "":
		return v.conceal(c, t, syscall.ENOENT)
	}
	return v.conceal(c, t, syscall.EACCES)
}

func (v *View) checkRules(c *call) error {
	rule := c.ruling.Deny
	if rule == nil {
		return nil
	}
	refusal := pathrule.Denial(rule)
	v.record(c, syscall.EACCES, refusal)
	if rule.Effect == rules.Hide || rule.Effect == rules.Show {
		// The caller may be the agent, and these rules name what it must not learn of.
		return &policy.Refusal{Kind: policy.Denied, Reason: "denied by policy", Policy: pathrule.Policy, Scope: policy.OneOperand}
	}
	return refusal
}

// admit runs the path rules, the pre hooks, the asks and the mount mode.
//
// Preconditions: no lock is held, since it may wait for a person.
func (v *View) admit(c *call) error {
	if err := v.checkRules(c); err != nil {
		return err
	}
	if c.kind.Changes() && v.drafts.inUse() && !v.quiet {
		if err := v.settleAround(c); err != nil {
			return err
		}
	}
	if err := v.settle(c, policy.PreVFS, v.preVerdict(c)); err != nil {
		return err
	}
	return v.checkMode(c)
}

func (v *View) checkMode(c *call) error {
	if c.write && (v.mode(&c.at) < mounts.Write || c.to != nil && v.mode(c.to) < mounts.Write) {
		return v.refuse(c, syscall.EROFS, "the mount is read-only")
	}
	return nil
}

func (v *View) preVerdict(c *call) chain.Verdict {
	var verdict chain.Verdict
	if v.hooked(c.kind) && !c.foretold {
		verdict = v.policies().PreVFS(v.ctx, v.hookContext(c))
	}
	for _, rule := range c.ruling.Asks {
		verdict.Ask(pathrule.Question(rule))
	}
	return verdict
}

// review runs the post hooks on a call that succeeded.
func (v *View) review(c *call, r result) error {
	if !v.hooked(c.kind) {
		return nil
	}
	in := policy.VFSResultContext{VFSContext: v.hookContext(c), Info: r.info, Names: r.names}
	if r.data != nil {
		in.Data = bytes.Clone(r.data)
	}
	return v.settle(c, policy.PostVFS, v.policies().PostVFS(v.ctx, in))
}

func (v *View) settle(c *call, hook policy.Hook, verdict chain.Verdict) error {
	if verdict.Clear() {
		return nil
	}
	refusal := v.policies().Settle(v.ctx, verdict, v.subject(*c, hook))
	if refusal == nil {
		return nil
	}
	refusal.Scope = policy.OneOperand
	v.record(c, syscall.EACCES, refusal)
	return refusal
}

// hookContext copies the data, since a hook that times out goes on running.
func (v *View) hookContext(c *call) policy.VFSContext {
	in := policy.VFSContext{
		Scope: v.Scope(), Call: c.kind, Path: c.at.path, Target: c.targetName(),
		Write: c.write, Creates: c.creates, Subtree: c.subtree,
		Mode: v.mode(&c.at).String(), Offset: c.offset, Data: bytes.Clone(c.data),
	}
	if c.at.vol != nil {
		in.Prefix = c.at.vol.Prefix
	}
	return in
}

func (c *call) targetName() string {
	if c.to != nil {
		return c.to.path
	}
	return c.text
}

// change makes an admitted change on the backend, and sees it through to the end.
//
// Preconditions: c was admitted by this view. Locks: shares volume.changes while act runs.
func (v *View) change(c *call, act func() error) error {
	c.at.vol.changes.RLock()
	err := v.apply(c, act)
	c.at.vol.changes.RUnlock()
	if err != nil {
		return err
	}
	return v.finish(c)
}

// apply runs act, and lets the waivers know before anyone judges the path again.
//
// Preconditions: volume.changes is held. Locks: Dispatcher.waive, for a waived path.
func (v *View) apply(c *call, act func() error) error {
	if c.creates {
		if err := v.d.makeWayTo(cmp.Or(c.to, &c.at)); err != nil {
			return err
		}
	}
	if !c.at.Waived && (c.to == nil || !c.to.Waived) {
		return act()
	}
	v.d.waive.Lock()
	defer v.d.waive.Unlock()
	waived := slices.DeleteFunc([]*target{&c.at, c.to}, func(t *target) bool { return t == nil || !t.Waived })
	for _, t := range waived {
		// The host may have put a secret there while the call was held.
		now := v.policy.Paths.Judge(ruleset.Query{Path: t.path, Dir: mayLeadOn(t.attr.Mode), Argv: v.caller.Argv})
		if now.Hidden != nil {
			t.Decision = now
			return v.conceal(c, t, syscall.EACCES)
		}
	}
	if err := act(); err != nil {
		return err
	}
	for _, t := range waived {
		v.policy.Paths.Changed(t.path)
	}
	return nil
}

// finish follows a change that was made, whatever the post hooks then say.
//
// Preconditions: no lock is held.
func (v *View) finish(c *call) error {
	v.record(c, 0, nil)
	v.announce(c, func() mounts.Attr { return c.at.attr })
	return v.review(c, result{})
}
