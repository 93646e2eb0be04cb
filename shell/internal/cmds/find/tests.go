package find

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

func (f *finder) nameTest(t *term) (predicate, error) {
	name, ignoreCase := strings.CutPrefix(t.name[1:], "i")
	var flags fnmatch.Flags
	if ignoreCase {
		flags = fnmatch.Fold
	}
	switch name {
	case "name":
		return func(n *walk.Node) bool { return fnmatch.Match(t.args[0], n.Name, flags) }, nil
	case "path", "wholename":
		if roots, _ := splitRoots(f.Operands); strings.HasSuffix(t.args[0], "/") && !slices.Contains(roots, t.args[0]) {
			f.Warnf("warning: %s %s will not match anything because it ends with /.", t.name, t.args[0])
		}
		return func(n *walk.Node) bool { return fnmatch.Match(t.args[0], n.Path, flags) }, nil
	case "lname":
		return func(n *walk.Node) bool { return job.IsLink(n.Attr) && fnmatch.Match(t.args[0], f.linkText(n), flags) }, nil
	case "regex":
		re, err := regex.Compile(t.args[0], regex.Options{Syntax: f.syntax, IgnoreCase: ignoreCase, Whole: true, Ctx: f.Ctx})
		if err != nil {
			return nil, job.Fatalf("failed to compile regular expression '%s': %v", t.args[0], err)
		}
		return func(n *walk.Node) bool {
			matched, err := re.MatchString(n.Path)
			if err != nil {
				// Going on would take the file for one that does not match, and might delete it.
				f.Failf("%v", fileError(n.Path, err))
				f.quit = true
			}
			return matched
		}, nil
	}
	return nil, nil
}

func syntaxNamed(name string) (regex.Syntax, error) {
	switch name {
	case "findutils-default", "emacs":
		return regex.Emacs, nil
	case "posix-basic", "posix-minimal-basic", "ed", "grep", "sed":
		return regex.Basic, nil
	case "posix-extended":
		return regex.Extended, nil
	case "egrep", "posix-egrep":
		return regex.Egrep, nil
	case "awk", "gnu-awk", "posix-awk":
		return regex.Awk, nil
	}
	return 0, job.Fatalf("Unknown regular expression type %s; valid types are ‘findutils-default’, ‘ed’, ‘emacs’, ‘gnu-awk’, "+
		"‘grep’, ‘posix-awk’, ‘awk’, ‘posix-basic’, ‘posix-egrep’, ‘egrep’, ‘posix-extended’, ‘posix-minimal-basic’, ‘sed’.", job.Curly(name))
}

// linkText returns "" for a file that is no link.
func (f *finder) linkText(n *walk.Node) string {
	if !job.IsLink(n.Attr) {
		return ""
	}
	text, err := f.FS.Readlink(n.Path)
	if err != nil {
		f.unreachable(n, err)
	}
	return text
}

func (f *finder) attributeTest(t *term) (predicate, error) {
	switch t.name {
	case "-type", "-xtype":
		return f.typeTest(t)
	case "-size":
		return sizeTest(t.args[0])
	case "-perm":
		return permissionTest(t.args[0])
	case "-empty":
		return f.isEmpty, nil
	case "-readable", "-writable", "-executable":
		use := map[string]command.Use{"-readable": command.Read, "-writable": command.Write, "-executable": command.Execute}[t.name]
		return func(n *walk.Node) bool { return f.FS.Access(n.Path, use) == nil }, nil
	case "-links":
		return numberTest(t, func(a mounts.Attr) uint64 { return uint64(a.Nlink) })
	case "-inum":
		return numberTest(t, func(a mounts.Attr) uint64 { return a.Ino })
	case "-uid":
		return numberTest(t, func(a mounts.Attr) uint64 { return uint64(a.UID) })
	case "-gid":
		return numberTest(t, func(a mounts.Attr) uint64 { return uint64(a.GID) })
	case "-user":
		uid, err := idNamed(f.Host.UserNames, t.args[0], "a known user")
		return func(n *walk.Node) bool { return n.Attr.UID == uid }, err
	case "-group":
		gid, err := idNamed(f.Host.GroupNames, t.args[0], "an existing group")
		return func(n *walk.Node) bool { return n.Attr.GID == gid }, err
	case "-nouser":
		return func(n *walk.Node) bool { return f.Host.UserNames[n.Attr.UID] == "" }, nil
	case "-nogroup":
		return func(n *walk.Node) bool { return f.Host.GroupNames[n.Attr.GID] == "" }, nil
	case "-samefile":
		other, err := f.reference(t.args[0])
		return func(n *walk.Node) bool { return n.Attr.SameFile(other) }, err
	case "-false":
		return func(*walk.Node) bool { return false }, nil
	}
	return nil, job.Fatalf("unknown predicate `%s'", t.name)
}

// reference describes the file that a test compares with.
func (f *finder) reference(name string) (mounts.Attr, error) {
	attr, err := f.Examine(name, f.follow != walk.Never)
	if err != nil {
		return attr, fileError(name, err)
	}
	return attr, nil
}

func (f *finder) isEmpty(n *walk.Node) bool {
	if !n.Attr.Mode.IsDir() {
		return n.Attr.Mode.IsRegular() && n.Attr.Size == 0
	}
	entries, err := f.FS.ReadDir(n.Path)
	if err != nil {
		f.unreachable(n, err)
	}
	return err == nil && len(entries) == 0
}

func (f *finder) typeTest(t *term) (predicate, error) {
	letters := t.args[0]
	if letters == "" {
		return nil, job.Fatalf("Arguments to %s should contain at least one letter", t.name)
	}
	for i, c := range []byte(letters) {
		switch {
		case i%2 == 0 && strings.IndexByte("bcdpfls", c) < 0:
			return nil, job.Fatalf("Unknown argument to %s: %c", t.name, c)
		case i%2 == 1 && c != ',':
			return nil, job.Fatalf("Must separate multiple arguments to %s using: ','", t.name)
		case i%2 == 1 && i == len(letters)-1:
			return nil, job.Fatalf("Last file type in list argument to %s is missing, i.e., list is ending on: ','", t.name)
		}
	}
	otherSide := t.name == "-xtype"
	return func(n *walk.Node) bool {
		mode := n.Attr.Mode
		if otherSide && n.Followed {
			mode = fs.ModeSymlink
		} else if otherSide && job.IsLink(n.Attr) {
			if target, err := f.FS.Stat(n.Path); err == nil {
				mode = target.Mode
			}
		}
		return strings.IndexByte(letters, filemode.KindOf(mode).Letter) >= 0
	}, nil
}

// cutSign returns what [cmp.Compare] must give for a number such as +3, -3 or 3.
func cutSign(text string) (sign int, number string) {
	if rest, ok := strings.CutPrefix(text, "+"); ok {
		return 1, rest
	}
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return -1, rest
	}
	return 0, text
}

func invalidArgument(t *term) error {
	return job.Fatalf("invalid argument `%s' to `%s'", t.args[0], t.name)
}

func numberTest(t *term, field func(mounts.Attr) uint64) (predicate, error) {
	sign, text := cutSign(t.args[0])
	want, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return nil, invalidArgument(t)
	}
	return func(n *walk.Node) bool { return cmp.Compare(field(n.Attr), want) == sign }, nil
}

func sizeTest(arg string) (predicate, error) {
	if arg == "" {
		return nil, job.Fatalf("invalid null argument to -size")
	}
	sign, text := cutSign(arg)
	unit, last := int64(512), arg[len(arg)-1]
	if i := strings.IndexByte("cwbkMG", last); i >= 0 {
		unit, text = [...]int64{1, 2, 512, 1 << 10, 1 << 20, 1 << 30}[i], text[:len(text)-1]
	} else if last < '0' || last > '9' {
		return nil, job.Fatalf("invalid -size type `%c'", last)
	}
	want, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return nil, job.Fatalf("Invalid argument `%s' to -size", arg)
	}
	return func(n *walk.Node) bool { return cmp.Compare(units.Blocks(n.Attr.Size, unit), int64(want)) == sign }, nil
}

func permissionTest(arg string) (predicate, error) {
	kind, text := "", arg
	if strings.IndexAny(arg, "-/") == 0 {
		kind, text = arg[:1], arg[1:]
	}
	change, err := filemode.Parse(text)
	if err != nil || strings.HasPrefix(arg, "+") && strings.IndexAny(arg, "01234567") == 1 {
		return nil, job.Fatalf("invalid mode %s", job.Curly(arg))
	}
	return func(n *walk.Node) bool {
		has, want := filemode.Of(n.Attr.Mode), change.Apply(n.Attr.Mode.Type(), 0)
		switch kind {
		case "-":
			return has&want == want
		case "/":
			return has&want != 0 || want == 0
		}
		return has == want
	}, nil
}

func idNamed(names map[uint32]string, name, what string) (uint32, error) {
	for id, known := range names {
		if known == name {
			return id, nil
		}
	}
	id, err := strconv.ParseUint(name, 10, 32)
	if err != nil {
		return 0, job.Fatalf("%s is not the name of %s", job.Curly(name), what)
	}
	return uint32(id), nil
}
