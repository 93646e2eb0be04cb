package mountstest

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

func attrCases() []Case {
	return []Case{
		define("Stat", stat),
		define("ModesAsGiven", modesAsGiven),
		define("Chmod", chmod),
		define("Chown", chown),
		define("Chtimes", chtimes),
		define("ChangesMoveTimes", changesMoveTimes),
		define("AttrSetter", attrSetter),
		define("Xattrs", xattrs),
		define("Statfs", statfs),
		define("Watch", watch),
	}
}

func stat(b subject) {
	b.missing("/missing/below")
	b.fails(failure(b.Stat("/file/below")), syscall.ENOTDIR)
	info, err := b.Stat("/dir/inner")
	b.ok(err)
	equal(b, "the name", info.Name(), "inner")
	equal(b, "the size", info.Size(), 5)
	equal(b, "the type", info.Mode().Type(), 0)
	equal(b, "the root's type", b.attr("/").Mode.Type(), fs.ModeDir)
}

func modesAsGiven(b subject) {
	b.ok(b.Mkdir("/shared", 0o777|fs.ModeSticky))
	equal(b, "the directory's mode", b.attr("/shared").Mode, fs.ModeDir|fs.ModeSticky|0o777)
	for name, mode := range map[string]fs.FileMode{"/open": 0o666, "/readonly": 0o444} {
		f, err := b.OpenFile(name, exclusive, mode)
		b.ok(err)
		b.writeAt(f, "written", 0)
		b.ok(f.Close())
		equal(b, "the mode of "+name, b.attr(name).Mode, mode)
		b.holds(name, "written")
	}
}

func chmod(b subject) {
	b.fails(b.Chmod("/missing", 0o600), syscall.ENOENT)
	b.ok(b.Chmod("/file", fs.ModeSetuid|0o751))
	b.ok(b.Chmod("/dir", 0o700))
	equal(b, "the file's mode", b.attr("/file").Mode, fs.ModeSetuid|0o751)
	equal(b, "the directory's mode", b.attr("/dir").Mode, fs.ModeDir|0o700)
	b.holds("/file", "content")
	b.lists("/dir", "inner", "sub")
}

func chown(b subject) {
	b.fails(b.Chown("/missing", -1, -1), syscall.ENOENT)
	before := b.attr("/file")
	b.ok(b.Chown("/file", -1, os.Getgid()))
	equal(b, "the owner", b.attr("/file").UID, before.UID)
	equal(b, "the group", b.attr("/file").GID, uint32(os.Getgid()))
}

var longAgo = time.Unix(1_000_000_000, 0)

func chtimes(b subject) {
	b.fails(b.Chtimes("/missing", longAgo, longAgo), syscall.ENOENT)
	for _, name := range []string{"/file", "/dir"} {
		b.ok(b.Chtimes(name, time.Time{}, longAgo))
		b.ok(b.Chtimes(name, time.Now(), time.Time{}))
		equal(b, "the time of "+name, b.attr(name).Mtime.Unix(), longAgo.Unix())
	}
}

func changesMoveTimes(b subject) {
	moves := func(name string, want bool, change func()) {
		b.t.Helper()
		b.ok(b.Chtimes(name, longAgo, longAgo))
		change()
		equal(b, "the time of "+name+" moved", b.attr(name).Mtime.After(longAgo), want)
	}
	moves("/file", false, func() { b.ok(b.Chmod("/file", 0o600)) })
	moves("/file", false, func() { b.ok(b.tryOpen("/file", os.O_RDWR)) })
	moves("/file", true, func() { b.writeAt(b.open("/file", os.O_RDWR), "C", 0) })
	moves("/dir", false, func() { b.write("/dir/inner", "changed") })
	moves("/dir", true, func() { b.write("/dir/new", "") })
	moves("/dir", true, func() { b.ok(b.Rename("/dir/new", "/new")) })
	moves("/dir", true, func() { b.ok(b.Remove("/dir/inner")) })
}

func attrSetter(b subject) {
	f := b.open("/file", os.O_RDONLY)
	setter := need[capability.AttrSetter](b, f)
	b.ok(b.Remove("/file"))
	b.ok(setter.Chmod(0o640))
	b.ok(setter.Chown(-1, -1))
	b.ok(setter.Chtimes(time.Time{}, longAgo))
	equal(b, "the mode", b.fileAttr(f).Mode, 0o640)
	equal(b, "the time", b.fileAttr(f).Mtime.Unix(), longAgo.Unix())
	b.reads(f, "content")
	b.missing("/file")
}

func xattrs(b subject) {
	x := need[mounts.Xattrer](b, b.Fs)
	const attr = "user.colour"
	long := strings.Repeat("v", 1000)
	b.fails(failure(x.GetXattr("/missing", attr)), syscall.ENOENT)
	for _, name := range []string{"/file", "/dir"} {
		b.fails(failure(x.GetXattr(name, attr)), syscall.ENODATA)
		b.fails(x.RemoveXattr(name, attr), syscall.ENODATA)
		b.fails(x.SetXattr(name, attr, nil, mounts.XattrReplace), syscall.ENODATA)
		b.ok(x.SetXattr(name, attr, nil, mounts.XattrCreate))
		b.fails(x.SetXattr(name, attr, nil, mounts.XattrCreate), syscall.EEXIST)
		b.ok(x.SetXattr(name, attr, []byte(long), 0))
		b.ok(b.Rename(name, name+"2"))
		value, err := x.GetXattr(name+"2", attr)
		b.ok(err)
		equal(b, "the value", string(value), long)
		attrs, err := x.ListXattr(name + "2")
		b.ok(err)
		equal(b, "it is listed", slices.Contains(attrs, attr), true)
		b.ok(x.RemoveXattr(name+"2", attr))
		b.fails(failure(x.GetXattr(name+"2", attr)), syscall.ENODATA)
	}
}

func statfs(b subject) {
	usage, err := need[capability.Statfser](b, b.Fs).Statfs()
	b.ok(err)
	if usage.BlockSize <= 0 || usage.Blocks == 0 || usage.FreeBlocks > usage.Blocks || usage.Available > usage.FreeBlocks {
		b.t.Errorf("the usage does not add up: %+v", usage)
	}
}

func watch(b subject) {
	notices := make(chan mounts.Notice, 1000)
	watcher, err := need[mounts.Watchable](b, b.Fs).Watch(func(n mounts.Notice) { notices <- n })
	b.ok(err)
	defer func() { b.ok(watcher.Close()) }()
	b.fails(failure(watcher.Add("/missing")), syscall.ENOENT)
	b.fails(failure(watcher.Add("/file")), syscall.ENOTDIR)
	id, err := watcher.Add("/dir")
	b.ok(err)
	await := func(kind mounts.NoticeKind, name string) {
		b.t.Helper()
		want, deadline := mounts.Notice{Kind: kind, Dir: id, Name: name}, time.After(time.Minute)
		for {
			select {
			case got := <-notices:
				if got.Kind == want.Kind && got.Dir == want.Dir && got.Name == want.Name {
					return
				}
			case <-deadline:
				b.t.Fatalf("no notice %+v came", want)
			}
		}
	}
	b.write("/dir/inner", "changed")
	await(mounts.ContentChanged, "inner")
	b.ok(b.Chmod("/dir", 0o700))
	await(mounts.ContentChanged, "")
	b.ok(b.Rename("/dir", "/moved"))
	again, err := watcher.Add("/moved")
	b.ok(err)
	equal(b, "the id after a move", again, id)
	b.write("/moved/new", "")
	await(mounts.EntryChanged, "new")
	b.ok(b.Rename("/file", "/moved/arrived"))
	await(mounts.EntryChanged, "arrived")
	b.ok(b.Remove("/moved/inner"))
	await(mounts.EntryChanged, "inner")
}
