package mountstest

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

func linkCases() []Case {
	return []Case{
		define("Symlink", symlink),
		define("SymlinkTargetIsText", symlinkTargetIsText),
		define("NoFollowOnTheWay", noFollowOnTheWay),
		define("NoFollowAtTheEnd", noFollowAtTheEnd),
		define("HardLink", hardLink),
		define("HardLinkErrors", hardLinkErrors),
		define("InodeNumbers", inodeNumbers),
	}
}

func symlink(b subject) {
	links := need[afero.Symlinker](b, b.Fs)
	b.fails(links.SymlinkIfPossible("/dir", "/missing/link"), syscall.ENOENT)
	b.fails(links.SymlinkIfPossible("/dir", "/file"), syscall.EEXIST)
	b.fails(failure(links.ReadlinkIfPossible("/missing")), syscall.ENOENT)
	b.fails(failure(links.ReadlinkIfPossible("/file")), syscall.EINVAL)
	b.symlink("/dir", "/link")
	b.fails(b.tryOpen("/link", exclusive), syscall.EEXIST)
	b.ok(b.Rename("/link", "/moved"))
	equal(b, "the type", b.attr("/moved").Mode.Type(), fs.ModeSymlink)
	b.ok(b.RemoveAll("/moved"))
	b.holds("/dir/inner", "inner")
}

func symlinkTargetIsText(b subject) {
	const target = "../..//no/./such/"
	b.symlink(target, "/link")
	got, err := need[afero.LinkReader](b, b.Fs).ReadlinkIfPossible("/link")
	b.ok(err)
	equal(b, "the target", got, target)
	equal(b, "the size", b.attr("/link").Size, int64(len(target)))
}

func (b subject) needNoFollow() {
	b.t.Helper()
	if !b.traits().NoFollow {
		b.t.Skip("the backend does not have the NoFollow trait")
	}
}

func noFollowOnTheWay(b subject) {
	b.needNoFollow()
	b.symlink("dir", "/link")
	for _, err := range []error{
		failure(b.Stat("/link/inner")),
		failure(b.Stat("/link/sub/deep")),
		b.tryOpen("/link/inner", os.O_WRONLY|os.O_TRUNC),
		b.tryOpen("/link/new", exclusive),
		b.Mkdir("/link/new", 0o755),
		b.Remove("/link/inner"),
		b.Rename("/link/inner", "/new"),
		b.Rename("/file", "/link/new"),
		b.Chmod("/link/inner", 0o600),
		b.Chtimes("/link/inner", time.Unix(1, 0), time.Unix(1, 0)),
	} {
		b.fails(err, syscall.ELOOP)
	}
	b.lists("/dir", "inner", "sub")
	b.holds("/dir/inner", "inner")
}

func noFollowAtTheEnd(b subject) {
	b.needNoFollow()
	b.symlink("file", "/link")
	b.symlink("new", "/dangling")
	b.symlink("dir", "/dirlink")
	before := b.attr("/file")
	b.fails(b.tryOpen("/link", os.O_RDONLY), syscall.ELOOP)
	b.fails(b.tryOpen("/dirlink", os.O_RDONLY|syscall.O_DIRECTORY), syscall.ELOOP)
	b.fails(b.tryOpen("/dangling", os.O_WRONLY|os.O_CREATE), syscall.ELOOP)
	b.fails(b.Chmod("/link", 0o600), syscall.ELOOP)
	b.ok(b.Chtimes("/link", time.Time{}, time.Unix(1000, 0)))
	b.ok(b.Chown("/dangling", os.Getuid(), -1))
	info, err := b.Stat("/link")
	b.ok(err)
	equal(b, "the link's time", info.ModTime().Unix(), 1000)
	equal(b, "the target's time", b.attr("/file").Mtime.UnixNano(), before.Mtime.UnixNano())
	equal(b, "the target's mode", b.attr("/file").Mode, before.Mode)
	b.missing("/new")
}

func hardLink(b subject) {
	b.ok(need[mounts.HardLinker](b, b.Fs).Link("/file", "/dir/link"))
	b.write("/dir/link", "both")
	b.holds("/file", "both")
	equal(b, "the same file", b.attr("/file").SameFile(b.attr("/dir/link")), true)
	b.ok(b.Rename("/file", "/dir/link")) // two names of one file both stay
	equal(b, "the link count", b.attr("/file").Nlink, 2)
	b.ok(b.Remove("/file"))
	equal(b, "the link count", b.attr("/dir/link").Nlink, 1)
	b.holds("/dir/link", "both")
}

func hardLinkErrors(b subject) {
	linker := need[mounts.HardLinker](b, b.Fs)
	b.fails(linker.Link("/missing", "/file/new"), syscall.ENOENT)
	b.fails(linker.Link("/missing", "/file"), syscall.ENOENT)
	b.fails(linker.Link("/file", "/missing/new"), syscall.ENOENT)
	b.fails(linker.Link("/dir", "/file"), syscall.EEXIST)
	b.fails(linker.Link("/dir", "/new"), syscall.EPERM)
}

func inodeNumbers(b subject) {
	b.needInodes()
	file, dir, deep := b.attr("/file"), b.attr("/dir"), b.attr("/dir/sub/deep")
	equal(b, "two files are one", file.SameFile(deep), false)
	b.write("/file", "changed")
	b.write("/dir/new", "")
	b.ok(b.Chmod("/dir/sub/deep", 0o600))
	b.ok(b.Rename("/dir", "/moved"))
	b.ok(b.Rename("/file", "/moved/file"))
	for name, before := range map[string]mounts.Attr{"/moved/file": file, "/moved": dir, "/moved/sub/deep": deep} {
		equal(b, name+" is the same file", b.attr(name).SameFile(before), true)
		equal(b, "so is its handle", b.fileAttr(b.open(name, os.O_RDONLY)).SameFile(before), true)
	}
}
