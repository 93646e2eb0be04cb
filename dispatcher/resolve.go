package dispatcher

import (
	"hash/fnv"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Linux's own limits. That on names also bounds the work of matching a pattern.
const (
	maxPath  = 4095
	maxName  = 255
	maxLinks = 40
	// A program reaches a longer path than it can name by going down a tree.
	maxKernelPath = 16 * maxPath
)

// isTooLong leaves the prefix of the name's mount out of the count: a caller in there does not name it.
func (v *View) isTooLong(name string) bool {
	switch {
	case len(name) <= maxPath:
		return false
	case v.cache != nil || v.quiet:
		return len(name) > maxKernelPath
	}
	vol, inner := v.d.find(name)
	return vol == nil || vol.Prefix == "/" || len(inner)-len("/") > maxPath
}

// A target is a resolved path, and what the rules say about it.
type target struct {
	path string
	// aliases are the names that led here through symbolic links.
	aliases []string
	// vol is nil for a path that no backend holds.
	vol   *volume
	inner string

	exists bool
	attr   mounts.Attr
	// wantsDir is set if the name ended in a slash.
	wantsDir bool
	// buried is the whole name if it is not its last component that is hidden, but a directory on the way.
	buried string

	// draft is set if attr is a draft's.
	draft *draft
	ruleset.Decision
}

func (t *target) isDir() bool  { return t.exists && t.attr.Mode.IsDir() }
func (t *target) isLink() bool { return t.exists && t.attr.Mode&fs.ModeSymlink != 0 }

func mayLeadOn(mode fs.FileMode) bool { return mode&(fs.ModeDir|fs.ModeSymlink) != 0 }

// How resolve treats a symbolic link in the last component.
type lastLink uint8

const (
	follow   lastLink = iota
	noFollow          // unless a slash comes after it
	theName           // never: the call makes, removes or moves the name itself
)

// resolve finds what a name means. A last component that is missing or hidden is no
// error: the target says so.
func (v *View) resolve(name string, last lastLink) (target, error) {
	switch {
	case name == "":
		return target{}, syscall.ENOENT
	case v.isTooLong(name):
		return target{}, syscall.ENAMETOOLONG
	case strings.IndexByte(name, 0) >= 0:
		return target{}, syscall.EINVAL
	}
	// An exact backend fails if there is a link on the way, so one call can prove that
	// the name is already resolved.
	vol, inner := v.d.find(name)
	if vol != nil && vol.exact && isPlain(name) && !vol.mayIgnoreCase(inner) {
		t, err := v.locate(name)
		if err == nil && (last != follow || !t.isLink()) && (t.exists || v.hasParent(name)) {
			v.judge(&t, mayLeadOn(t.attr.Mode))
			if t.Hidden == nil {
				return t, nil
			}
		}
	}
	return v.walk(name, last)
}

// hasParent tells a missing name from a missing directory on the way to it. A kernel has found
// the directory already.
func (v *View) hasParent(name string) bool {
	if v.cache != nil {
		return true
	}
	parent, err := v.locate(path.Dir(name))
	return err == nil && parent.isDir()
}

// isPlain reports whether name is absolute and clean, with no overlong component.
func isPlain(name string) bool {
	if !strings.HasPrefix(name, "/") {
		return false
	}
	for part := range strings.SplitSeq(name[1:], "/") {
		if part == "" || part == "." || part == ".." || len(part) > maxName {
			return false
		}
	}
	return true
}

// walk resolves a name one component at a time.
func (v *View) walk(name string, last lastLink) (target, error) {
	at, err := v.locate("/")
	if err != nil {
		return target{}, err
	}
	var aliases []string
	rest, wantsDir := components(name), strings.HasSuffix(name, "/")
	for links := 0; len(rest) > 0; {
		switch {
		case !at.exists:
			return target{}, syscall.ENOENT
		case !at.isDir():
			return target{}, syscall.ENOTDIR
		case len(rest[0]) > maxName:
			return target{}, syscall.ENAMETOOLONG
		}
		next, err := v.descend(&at, rest[0])
		rest = rest[1:]
		// The hide comes first, so that no other error betrays what is there.
		if v.judge(&next, mayLeadOn(next.attr.Mode) || !next.exists && len(rest) > 0); next.Hidden != nil {
			if len(rest) > 0 {
				next.buried = alias(next.path, rest)
			}
			return next, nil
		}
		if err != nil {
			return target{}, err
		}
		if !next.isLink() || len(rest) == 0 && (last == theName || last == noFollow && !wantsDir) {
			at = next
			continue
		}

		if links++; links > maxLinks || v.cache != nil {
			return target{}, syscall.ELOOP
		}
		text, err := next.vol.readlink(next.inner)
		if err != nil {
			return target{}, err
		}
		aliases = append(aliases, alias(next.path, rest))
		wantsDir = wantsDir || len(rest) == 0 && strings.HasSuffix(text, "/")
		rest = append(components(text), rest...)
		if path.IsAbs(text) {
			if at, err = v.locate("/"); err != nil {
				return target{}, err
			}
		}
	}

	at.aliases, at.wantsDir = aliases, wantsDir
	v.judge(&at, mayLeadOn(at.attr.Mode))
	if at.Hidden == nil && wantsDir && at.exists && !at.isDir() {
		return target{}, syscall.ENOTDIR
	}
	return at, nil
}

func components(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// alias is the name by which a link and what follows it reach a file.
func alias(link string, rest []string) string {
	if up := slices.Index(rest, ".."); up >= 0 {
		rest = rest[:up]
	}
	return path.Join(link, path.Join(rest...))
}

// descend looks at one entry of a directory. Its path is set even if that fails.
func (v *View) descend(dir *target, name string) (target, error) {
	next := path.Join(dir.path, name)
	if dir.vol == nil && name != ".." && !v.d.isWay(next) {
		t := target{path: next}
		vol, inner := v.d.find(next)
		if vol != nil && vol.exact { // it can be made, and the directory with it
			t.vol, t.inner = vol, inner
		}
		return t, nil
	}
	t, err := v.locate(next)
	if err != nil || !isName(name) {
		return t, err
	}
	return v.respell(t)
}

// locate looks at a clean path without judging it or following a link.
func (v *View) locate(name string) (target, error) {
	t := target{path: name}
	var err error
	if t.vol, t.inner = v.d.find(name); t.vol != nil {
		t.attr, err = t.vol.lstat(t.inner)
		t.exists = err == nil
	}
	if t.inner != "/" && v.d.isWay(name) {
		madeUp := v.d.madeUpDir(name)
		if !t.isDir() {
			return target{path: name, exists: true, attr: madeUp}, nil
		}
		t.attr.Dev, t.attr.Ino = madeUp.Dev, madeUp.Ino // it stays the same directory when it becomes real
	}
	if mounts.Errno(err) == syscall.ENOENT {
		err = nil
	}
	if err == nil {
		v.drafts.cover(&t)
	}
	return t, err
}

func (d *Dispatcher) find(name string) (*volume, string) {
	l := d.layout.Load()
	m, inner := l.table.Find(name)
	return l.volumes[m], inner
}

// isWay reports whether name is the prefix of a mount, or a directory above one.
func (d *Dispatcher) isWay(name string) bool {
	_, inner := d.Table().Find(name)
	return name == "/" || inner == "/" || len(d.Table().Ways(name)) > 0
}

// madeUpDir describes a directory that exists only because a mount lies beneath it.
func (d *Dispatcher) madeUpDir(name string) mounts.Attr {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	attr := mounts.NewAttr(fs.ModeDir|0o755, d.started)
	attr.Ino = uint64(hash.Sum32()) + 1
	return attr
}

// makeWayTo makes t's directory real, if so far it only leads to a mount.
func (d *Dispatcher) makeWayTo(t *target) error {
	if dir := path.Dir(t.inner); dir != "/" && t.vol.exact && len(d.Table().Ways(path.Dir(t.path))) > 0 {
		return t.vol.FS.MkdirAll(dir, 0o755)
	}
	return nil
}

// judge sets the decision on t, as a directory or not.
func (v *View) judge(t *target, asDir bool) { v.judgeAs(t, ruleset.Query{Dir: asDir}) }

// judgeAs is judge with the further particulars in q that a waiver may go by.
func (v *View) judgeAs(t *target, q ruleset.Query) {
	q.Path, q.Argv = t.path, v.caller.Argv
	t.Decision = v.decide(q)
	for _, q.Path = range t.aliases {
		byAlias := v.decide(q)
		if t.Hidden == nil && byAlias.Hidden != nil {
			t.Decision = byAlias
		}
		t.Read, t.Write = t.Read.And(byAlias.Read), t.Write.And(byAlias.Write)
	}
	v.judgeHardLinks(t, q)
}

func (v *View) decide(q ruleset.Query) ruleset.Decision {
	d := v.decideAnySpelling(q)
	if d.Hidden == nil {
		return d
	}
	// A waived file looks hidden between a change of ours and the waiver hearing of it.
	v.d.waive.RLock()
	defer v.d.waive.RUnlock()
	return v.decideAnySpelling(q)
}

// mode is what the mount, the profile and the shows permit at t.
func (v *View) mode(t *target) mounts.Mode {
	switch {
	case t.vol == nil || v.quiet:
		return mounts.Read
	case t.Mode == 0:
		return v.mountMode(t.vol.Mount)
	case t.Lifts:
		return min(t.Mode, t.vol.Mode)
	}
	return min(t.Mode, v.mountMode(t.vol.Mount))
}
