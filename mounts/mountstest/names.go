package mountstest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

func nameCases() []Case {
	return []Case{
		define("Mkdir", mkdir),
		define("OddNames", oddNames),
		define("Readdir", readdir),
		define("ReaddirInPages", readdirInPages),
		define("Remove", remove),
		define("RemoveAndMakeAgain", removeAndMakeAgain),
		define("RootStays", rootStays),
		define("RenameFile", renameFile),
		define("RenameDirectory", renameDirectory),
		define("RenameErrors", renameErrors),
		define("RenameOntoDirectory", renameOntoDirectory),
		define("RenameNoReplace", renameNoReplace),
		define("RenameExchange", renameExchange),
		define("Mknod", mknod),
	}
}

func mkdir(b subject) {
	b.fails(b.Mkdir("/missing/new", 0o755), syscall.ENOENT)
	b.fails(b.Mkdir("/file/new", 0o755), syscall.ENOTDIR)
	for _, name := range []string{"/", "/dir", "/file"} {
		b.fails(b.Mkdir(name, 0o755), syscall.EEXIST)
	}
	b.fails(b.MkdirAll("/file", 0o755), syscall.ENOTDIR)
	b.ok(b.MkdirAll("/dir", 0o755))
	b.ok(b.MkdirAll("/empty/a/b", 0o755))
	b.lists("/empty/a", "b")
	b.lists("/empty/a/b")
}

func oddNames(b subject) {
	names := []string{" ", "-", "...", ".wh.file", "a\nb", `a\b`, strings.Repeat("n", 255), "é", "\xff"}
	for _, name := range names {
		b.write("/empty/"+name, name)
	}
	b.lists("/empty", names...)
	for _, name := range names {
		b.holds("/empty/"+name, name)
	}
}

func readdir(b subject) {
	b.write("/dir/new", "new")
	infos, err := afero.ReadDir(b.Fs, "/dir")
	b.ok(err)
	equal(b, "the number of entries", len(infos), 3)
	for _, info := range infos {
		listed, alone := mounts.AttrOf(info), b.attr("/dir/"+info.Name())
		equal(b, "the listed mode of "+info.Name(), listed.Mode, alone.Mode)
		equal(b, "its size", listed.Size, alone.Size)
		equal(b, "its inode", listed.Ino, alone.Ino)
		equal(b, "its time", listed.Mtime.UnixNano(), alone.Mtime.UnixNano())
	}
}

func readdirInPages(b subject) {
	dir := b.open("/", os.O_RDONLY)
	var names []string
	for {
		page, err := dir.Readdir(2)
		if errors.Is(err, io.EOF) {
			break
		}
		b.ok(err)
		if len(page) == 0 || len(page) > 2 {
			b.t.Fatalf("a page has %d entries, want 1 or 2", len(page))
		}
		for _, info := range page {
			names = append(names, info.Name())
		}
	}
	slices.Sort(names)
	equal(b, "the pages", strings.Join(names, " "), "dir empty file")

	b.write("/new", "")
	b.ok(failure(dir.Seek(0, io.SeekStart)))
	names, err := dir.Readdirnames(-1)
	b.ok(err)
	equal(b, "the number of names after a rewind", len(names), 4)
}

func remove(b subject) {
	b.fails(b.Remove("/missing"), syscall.ENOENT)
	b.fails(b.Remove("/file/below"), syscall.ENOTDIR)
	b.fails(b.Remove("/dir"), syscall.ENOTEMPTY)
	b.holds("/dir/inner", "inner")
	b.ok(b.Remove("/file"))
	b.ok(b.Remove("/empty"))
	b.ok(b.RemoveAll("/dir"))
	b.ok(b.RemoveAll("/missing"))
	b.lists("/")
	b.missing("/dir/sub/deep")
}

func removeAndMakeAgain(b subject) {
	b.ok(b.RemoveAll("/dir"))
	b.ok(b.MkdirAll("/dir/sub", 0o755))
	b.lists("/dir/sub")
	b.missing("/dir/inner")
	b.ok(b.Remove("/file"))
	b.ok(b.Mkdir("/file", 0o755))
	b.ok(b.Remove("/empty"))
	b.write("/empty", "a file")
	b.lists("/file")
	b.holds("/empty", "a file")
}

func rootStays(b subject) {
	b.fails(b.Remove("/"), syscall.EBUSY)
	b.fails(b.Rename("/", "/new"), syscall.EBUSY)
	b.fails(b.Rename("/empty", "/"), syscall.EBUSY)
}

func renameFile(b subject) {
	b.ok(b.Rename("/file", "/file"))
	b.ok(b.Rename("/file", "/empty/moved"))
	b.holds("/empty/moved", "content")
	b.ok(b.Rename("/empty/moved", "/dir/inner"))
	b.holds("/dir/inner", "content")
	b.lists("/", "dir", "empty")
	b.lists("/empty")
}

func renameDirectory(b subject) {
	b.ok(b.Rename("/dir", "/empty/moved"))
	b.missing("/dir/inner")
	b.ok(b.Rename("/empty/moved/sub", "/dir"))
	b.lists("/dir", "deep")
	b.lists("/empty/moved", "inner")
	b.holds("/dir/deep", "deep")
}

func renameErrors(b subject) {
	b.fails(b.Rename("/missing", "/file/new"), syscall.ENOTDIR)
	b.fails(b.Rename("/missing", "/new"), syscall.ENOENT)
	b.fails(b.Rename("/file", "/missing/new"), syscall.ENOENT)
	b.fails(b.Rename("/dir", "/dir/sub/new"), syscall.EINVAL)
	b.fails(b.Rename("/dir", "/file"), syscall.ENOTDIR)
	b.lists("/", "dir", "empty", "file")
}

func renameOntoDirectory(b subject) {
	b.fails(b.Rename("/dir/inner", "/dir"), syscall.ENOTEMPTY)
	b.fails(b.Rename("/file", "/empty"), syscall.EISDIR)
	b.fails(b.Rename("/empty", "/dir"), syscall.ENOTEMPTY)
	b.ok(b.Rename("/dir", "/dir"))
	b.ok(b.Rename("/dir", "/empty"))
	b.lists("/", "empty", "file")
	b.lists("/empty", "inner", "sub")
}

func renameNoReplace(b subject) {
	renamer := need[mounts.FlagRenamer](b, b.Fs)
	b.fails(renamer.RenameWith("/file", "/new", mounts.NoReplace|mounts.Exchange), syscall.EINVAL)
	b.fails(renamer.RenameWith("/missing", "/file", mounts.NoReplace), syscall.ENOENT)
	b.fails(renamer.RenameWith("/file", "/dir/inner", mounts.NoReplace), syscall.EEXIST)
	b.ok(renamer.RenameWith("/file", "/new", mounts.NoReplace))
	b.holds("/new", "content")
	b.holds("/dir/inner", "inner")
}

func renameExchange(b subject) {
	renamer := need[mounts.FlagRenamer](b, b.Fs)
	b.fails(renamer.RenameWith("/file", "/missing", mounts.Exchange), syscall.ENOENT)
	b.fails(renamer.RenameWith("/dir/sub", "/dir", mounts.Exchange), syscall.EINVAL)
	b.ok(renamer.RenameWith("/file", "/dir/sub", mounts.Exchange))
	b.holds("/dir/sub", "content")
	b.holds("/file/deep", "deep")
}

func mknod(b subject) {
	maker := need[mounts.NodeMaker](b, b.Fs)
	b.fails(maker.Mknod("/file", fs.ModeDevice|fs.ModeCharDevice|0o600), syscall.EPERM)
	b.fails(maker.Mknod("/missing/new", fs.ModeNamedPipe|0o600), syscall.ENOENT)
	b.fails(maker.Mknod("/file", fs.ModeNamedPipe|0o600), syscall.EEXIST)
	for name, mode := range map[string]fs.FileMode{"/fifo": fs.ModeNamedPipe | 0o666, "/socket": fs.ModeSocket | 0o777} {
		b.ok(maker.Mknod(name, mode))
		equal(b, "the mode of "+name, b.attr(name).Mode, mode)
		b.fails(b.tryOpen(name, os.O_RDONLY), syscall.ENXIO)
		b.fails(b.tryOpen(name, os.O_RDWR|os.O_CREATE), syscall.ENXIO)
		b.ok(b.Remove(name))
	}
}
