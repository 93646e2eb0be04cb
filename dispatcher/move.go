package dispatcher

import (
	"path"
	"slices"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A move is a rename or a hard link: a file gets a name where other rules may hold.
type move struct {
	kind     policy.Call
	from, to string
	flags    mounts.RenameFlags
}

// Rename moves a file, replacing what is at newname.
func (v *View) Rename(oldname, newname string) error { return v.RenameWith(oldname, newname, 0) }

// RenameWith is Rename with flags. Across mounts it fails with EXDEV, but only if no rule
// denies the move; the copy that takes its place is judged file by file.
func (v *View) RenameWith(oldname, newname string, flags mounts.RenameFlags) error {
	return v.RenameInside(func(rename func() error) error { return rename() }, oldname, newname, flags)
}

// RenameInside is RenameWith for a caller that keeps a tree of its own. The admitted rename is
// handed to commit, which can make it and update that tree as one step.
//
// Preconditions: commit makes no call on the dispatcher, since volume.changes is held alone meanwhile.
func (v *View) RenameInside(commit func(rename func() error) error, oldname, newname string, flags mounts.RenameFlags) (err error) {
	v = v.current()
	defer blameBoth(&err, "rename", oldname, newname)
	if flags != 0 && flags != mounts.NoReplace && flags != mounts.Exchange {
		return syscall.EINVAL
	}
	return v.move(move{policy.CallRename, oldname, newname, flags}, func(c *call) error {
		if err := commit(func() error { return rename(&c.at, c.to, flags) }); err != nil {
			return err
		}
		c.at.vol.moved(c.at.path, c.to.path, flags == mounts.Exchange)
		return nil
	})
}

// CheckRename returns the EBUSY, EROFS or denial that a rename would meet, and changes
// nothing. It consults no hook and asks nobody.
func (v *View) CheckRename(oldname, newname string) (err error) {
	v = v.current()
	defer blameBoth(&err, "rename", oldname, newname)
	c, err := v.plan(move{kind: policy.CallRename, from: oldname, to: newname})
	if err != nil {
		return err
	}
	return v.checkMode(&c)
}

// Link gives a file a second name. That is judged as a write of both names, since either
// could then be used to change the other.
func (v *View) Link(oldname, newname string) (err error) {
	v = v.current()
	defer blameBoth(&err, "link", oldname, newname)
	return v.move(move{policy.CallLink, oldname, newname, mounts.NoReplace}, func(c *call) error {
		linker, ok := c.at.vol.FS.(mounts.HardLinker)
		if !ok {
			return syscall.EPERM
		}
		return linker.Link(c.at.inner, c.to.inner)
	})
}

func (v *View) move(m move, act func(*call) error) error {
	c, err := v.plan(m)
	if err != nil {
		return err
	}
	if err := m.checkTypes(&c.at, c.to); err != nil {
		return err
	}
	if v.isSave(m, &c) {
		return v.save(m, &c, act)
	}
	if err := v.admit(&c); err != nil {
		return err
	}
	if err := v.commit(m, &c, act); err != nil {
		return err
	}
	return v.finish(&c)
}

// commit plans the move again with all other changes shut out, and makes it if it is still
// the one that was admitted.
func (v *View) commit(m move, admitted *call, act func(*call) error) error {
	admitted.at.vol.changes.Lock()
	defer admitted.at.vol.changes.Unlock()
	c, err := v.plan(m)
	if err != nil {
		return err
	}
	if err := m.checkTypes(&c.at, c.to); err != nil {
		return err
	}
	isNew := func(rule *rules.PathRule) bool { return !slices.Contains(admitted.ruling.Asks, rule) }
	if c.at.path != admitted.at.path || c.to.path != admitted.to.path || c.subtree != admitted.subtree ||
		slices.ContainsFunc(c.ruling.Asks, isNew) {
		return v.refuse(&c, syscall.EACCES, "the files changed while the call was being judged")
	}
	if v.d.separates(c.at.path, c.to.path) {
		return syscall.EXDEV
	}
	return v.apply(&c, func() error { return act(&c) })
}

// plan resolves both ends of a move and gathers the rules on it. It fails if one denies.
func (v *View) plan(m move) (call, error) {
	c, err := v.begin(m.kind, m.from, theName)
	if err != nil {
		return c, err
	}
	if m.kind == policy.CallLink && !c.at.exists { // link, unlike rename, looks at its source first
		return c, v.present(&c)
	}
	to, err := v.resolve(m.to, theName)
	if err != nil {
		return c, err
	}
	from := &c.at
	if m.kind == policy.CallRename && m.flags != mounts.Exchange {
		v.keepNewSpelling(from, &to, m.to)
	}
	c.to, c.creates = &to, !to.exists
	c.subtree = mayLeadOn(from.attr.Mode) || m.flags == mounts.Exchange && mayLeadOn(to.attr.Mode)

	// Only a plain rename lets a waiver look at the content: after it there is one name left.
	source := ""
	if m.kind == policy.CallRename && m.flags != mounts.Exchange {
		source = from.path
	}
	if err := v.claim(&c, &to, mayLeadOn(from.attr.Mode), source); err != nil {
		return c, err
	}
	if m.kind == policy.CallRename && (v.d.isWay(from.path) || v.d.isWay(to.path)) {
		return c, v.refuse(&c, syscall.EBUSY, "it is, or holds, the root of a mount")
	}
	if m.kind == policy.CallLink && from.Waived {
		return c, v.refuse(&c, syscall.EACCES, "a second name would outlast the waiver on this one")
	}

	c.ruling = from.Read.And(from.Write).And(to.Write)
	if err := v.present(&c); err != nil {
		return c, err
	}
	if err := v.carry(&c, from, &to); err != nil {
		return c, err
	}
	if m.flags == mounts.Exchange && to.exists {
		if err := v.claim(&c, from, mayLeadOn(to.attr.Mode), ""); err != nil {
			return c, err
		}
		c.ruling = c.ruling.And(to.Read).And(from.Write)
		if err := v.carry(&c, &to, from); err != nil {
			return c, err
		}
	}
	return c, v.checkRules(&c)
}

// carry adds to the call's ruling the rules on what travels with a directory or a link.
func (v *View) carry(c *call, from, to *target) error {
	if !mayLeadOn(from.attr.Mode) {
		return nil
	}
	c.ruling = c.ruling.And(v.beneath(to))
	if !from.isDir() {
		return nil
	}
	c.ruling = c.ruling.And(v.beneath(from))
	if from.vol != to.vol {
		return nil
	}
	return v.carryContents(c, from, to.path)
}

// carryContents compares how each entry is judged before and after the move. It descends
// only where the rules differ, so an ordinary rename reads no directory.
func (v *View) carryContents(c *call, dir *target, newDir string) error {
	if c.ruling.Deny != nil || v.sameBeneath(dir.path, newDir) {
		return nil
	}
	return v.eachChild(dir, func(before *target) error {
		asDir := mayLeadOn(before.attr.Mode)
		after := target{path: join(newDir, path.Base(before.path))}
		v.judge(before, asDir)
		v.judge(&after, asDir)
		c.ruling = c.ruling.And(difference(before.Decision, after.Decision))
		if before.isLink() {
			c.ruling = c.ruling.And(v.beneath(&after))
		}
		if before.isDir() && before.Hidden == nil {
			return v.carryContents(c, before, after.path)
		}
		return nil
	})
}

// difference rules on an entry that a directory's move takes from one decision to another.
func difference(before, after ruleset.Decision) ruleset.Ruling {
	switch {
	case before.Hidden != nil && after.Hidden != nil:
		return ruleset.Ruling{}
	case before.Hidden != nil:
		return ruleset.Ruling{Deny: before.Hidden}
	case after.Hidden != nil:
		return ruleset.Ruling{Deny: after.Hidden}
	case before.Mode != after.Mode && (before.Mode == mounts.Read || after.Mode == mounts.Read):
		return ruleset.Ruling{Deny: shownReadOnly}
	case before.Read.Equal(after.Read) && before.Write.Equal(after.Write):
		return ruleset.Ruling{}
	}
	return before.Read.And(before.Write).And(after.Write)
}

var shownReadOnly = &rules.PathRule{Effect: rules.Show, Pattern: "with mode read", Reason: "part of the directory is read-only"}

// checkTypes gives the errors that depend on what the two names are.
func (m move) checkTypes(from, to *target) error {
	_, intoItself := posix.Within(from.path, to.path)
	_, overItsDir := posix.Within(to.path, from.path)
	switch {
	case m.flags == mounts.NoReplace && to.exists:
		return syscall.EEXIST
	case m.flags == mounts.Exchange && !to.exists:
		return syscall.ENOENT
	case m.kind == policy.CallLink && from.isDir():
		return syscall.EPERM
	case to.vol == nil:
		return syscall.EROFS
	case from.vol != to.vol:
		return syscall.EXDEV
	case isDots(m.from) || isDots(m.to):
		return syscall.EBUSY
	case to.wantsDir && !from.isDir():
		return syscall.ENOTDIR
	case from.path == to.path:
		return nil
	case intoItself || overItsDir && m.flags == mounts.Exchange:
		return syscall.EINVAL
	case overItsDir:
		return syscall.ENOTEMPTY
	case m.flags == mounts.Exchange || !to.exists || from.isDir() == to.isDir():
		return nil
	case to.isDir():
		return syscall.EISDIR
	}
	return syscall.ENOTDIR
}

func isDots(name string) bool { return path.Base(name) == "." || path.Base(name) == ".." }

func rename(from, to *target, flags mounts.RenameFlags) error {
	if from.path == to.path {
		return nil
	}
	if flags != mounts.Exchange {
		if err := to.checkEmpty(); err != nil {
			return err
		}
	}
	renamer, ok := from.vol.FS.(mounts.FlagRenamer)
	switch {
	case ok && flags != 0:
		return renamer.RenameWith(from.inner, to.inner, flags)
	case flags == mounts.Exchange:
		return syscall.EINVAL
	}
	return from.vol.FS.Rename(from.inner, to.inner)
}
