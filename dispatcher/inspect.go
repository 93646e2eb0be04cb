package dispatcher

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// An Entry describes a name. A symbolic link is described, not followed.
type Entry struct {
	Name string
	Attr mounts.Attr
	// ReadOnly is set if a rule or a mode is sure to refuse a change.
	ReadOnly bool
	// AsksFirst is set if a rule has a change asked about.
	AsksFirst bool
	// Ruled is set if any rule bears on this name, so that another name of the same file
	// may be judged otherwise.
	Ruled bool
}

func (v *View) entry(t *target) Entry {
	readOnly := t.Write.Deny != nil || v.mode(t) < mounts.Write
	return Entry{Name: path.Base(t.path), Attr: t.attr, ReadOnly: readOnly, AsksFirst: len(t.Write.Asks) > 0, Ruled: t.isRuled()}
}

func (t *target) isRuled() bool { return t.Waived || t.Mode != 0 || !t.Write.Allows() }

// Lookup is Lstat, with what the rules add.
func (v *View) Lookup(name string) (Entry, error) { return v.stat("lstat", name, noFollow) }

// Stat describes a file, following links.
func (v *View) Stat(name string) (fs.FileInfo, error) {
	e, err := v.stat("stat", name, follow)
	if err != nil {
		return nil, err
	}
	return e.Attr.Info(path.Base(name)), nil
}

// Lstat describes a file, or a link itself.
func (v *View) Lstat(name string) (fs.FileInfo, error) {
	e, err := v.Lookup(name)
	if err != nil {
		return nil, err
	}
	return e.Attr.Info(path.Base(name)), nil
}

func (v *View) stat(op, name string, last lastLink) (_ Entry, err error) {
	v = v.current()
	defer blame(&err, op, name)
	c, err := v.enter(policy.CallStat, name, last)
	if err != nil {
		return Entry{}, err
	}
	if v.hooked(c.kind) {
		if err := v.review(&c, result{info: c.at.attr.Info(path.Base(c.at.path))}); err != nil {
			return Entry{}, err
		}
	}
	return v.entry(&c.at), nil
}

// Realpath returns the absolute name, free of links, of a file that exists.
func (v *View) Realpath(name string) (_ string, err error) {
	v = v.current()
	defer blame(&err, "realpath", name)
	c, err := v.enter(policy.CallStat, name, follow)
	if err != nil {
		return "", err
	}
	return c.at.path, nil
}

// Readlink returns the text of a symbolic link.
func (v *View) Readlink(name string) (_ string, err error) {
	v = v.current()
	defer blame(&err, "readlink", name)
	c, err := v.begin(policy.CallReadlink, name, noFollow)
	if err != nil {
		return "", err
	}
	// Path canonicalisers try readlink on every component, and take only EINVAL for a no.
	if c.at.exists && !c.at.isLink() {
		return "", syscall.EINVAL
	}
	if err := v.present(&c); err != nil {
		return "", err
	}
	if err := v.admit(&c); err != nil {
		return "", err
	}
	text, err := c.at.vol.readlink(c.at.inner)
	if err == nil {
		err = v.review(&c, result{data: []byte(text)})
	}
	if err != nil {
		return "", err
	}
	return text, nil
}

// ReadDir returns the visible entries of a directory, sorted by name.
func (v *View) ReadDir(name string) (_ []Entry, err error) {
	v = v.current()
	defer blame(&err, "readdir", name)
	c, err := v.enter(policy.CallReadDir, name, follow)
	if err != nil {
		return nil, err
	}
	if !c.at.isDir() {
		return nil, syscall.ENOTDIR
	}
	var entries []Entry
	err = v.eachChild(&c.at, func(child *target) error {
		if v.judge(child, mayLeadOn(child.attr.Mode)); child.Hidden == nil {
			entries = append(entries, v.entry(child))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })

	if v.hooked(c.kind) {
		names := make([]string, len(entries))
		for i, e := range entries {
			names[i] = e.Name
		}
		if err := v.review(&c, result{names: names}); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// eachChild visits every entry of a directory, unjudged. The target is reused.
func (v *View) eachChild(dir *target, visit func(*target) error) error {
	var infos []fs.FileInfo
	if dir.vol != nil {
		var err error
		if infos, err = dir.vol.list(dir.inner, -1); err != nil {
			return err
		}
	}
	var child target
	visitAs := func(name string) error {
		for _, alias := range dir.aliases {
			child.aliases = append(child.aliases, join(alias, name))
		}
		return visit(&child)
	}

	ways := slices.Concat(v.d.Table().Ways(dir.path), v.drafts.newIn(dir.path))
	for _, info := range infos {
		name := info.Name()
		// A remote store can hold keys that are no names; "a/../b" must not be judged as b.
		if slices.Contains(ways, name) || !isName(name) {
			continue
		}
		child = target{path: join(dir.path, name), vol: dir.vol, exists: true, attr: dir.vol.attr(info)}
		child.inner, _ = posix.Within(dir.vol.Prefix, child.path)
		v.drafts.cover(&child)
		if err := visitAs(name); err != nil {
			return err
		}
	}
	for _, name := range ways {
		var err error
		child, err = v.locate(join(dir.path, name))
		if !child.exists && !v.d.isWay(child.path) { // a draft that has gone meanwhile
			continue
		}
		if err != nil || !child.exists {
			// A mount that is down stays listed, and fails when it is entered.
			child.exists, child.attr = true, v.d.madeUpDir(child.path)
		}
		if err := visitAs(name); err != nil {
			return err
		}
	}
	return nil
}

func isName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxName && !strings.ContainsAny(name, "/\x00")
}

func join(dir, name string) string {
	if dir == "/" {
		return "/" + name
	}
	return dir + "/" + name
}

// The uses that Access tests, with the values of access(2).
const (
	useExecute = 1 << iota
	useWrite
	useRead
)

// Access reports whether the rules, the mount and the owner's mode bits permit the uses in
// mask, which is that of access(2). What would be asked about counts as permitted.
func (v *View) Access(name string, mask uint32) (err error) {
	v = v.current()
	defer blame(&err, "access", name)
	c, err := v.enter(policy.CallStat, name, follow)
	if err != nil {
		return err
	}
	t := &c.at
	bits := uint32(t.attr.Mode.Perm() >> 6)
	if os.Geteuid() == 0 {
		bits = useRead | useWrite
		if t.isDir() || t.attr.Mode&0o111 != 0 {
			bits |= useExecute
		}
	}
	switch runs := mask&useExecute != 0; {
	case mask&useWrite != 0 && t.Write.Deny != nil:
		return syscall.EACCES
	case mask&useWrite != 0 && v.mode(t) < mounts.Write:
		return syscall.EROFS
	case !t.isDir() && (runs || mask&useRead != 0) && t.Read.Deny != nil:
		return syscall.EACCES
	case !t.isDir() && runs && v.mode(t) < mounts.Exec, mask&^bits != 0:
		return syscall.EACCES
	}
	return nil
}

// Statfs returns the size and the prefix of the mount that holds name.
func (v *View) Statfs(name string) (usage capability.Usage, prefix string, err error) {
	v = v.current()
	defer blame(&err, "statfs", name)
	c, err := v.enter(policy.CallStat, name, follow)
	if err != nil {
		return capability.Usage{}, "", err
	}
	const plenty = 1 << 32
	usage = capability.Usage{BlockSize: 4096, Blocks: plenty, FreeBlocks: plenty, Available: plenty, Files: plenty, FreeFiles: plenty}
	if c.at.vol == nil {
		return usage, "/", nil
	}
	if backend, ok := c.at.vol.FS.(capability.Statfser); ok {
		usage, err = backend.Statfs()
	}
	return usage, c.at.vol.Prefix, err
}
