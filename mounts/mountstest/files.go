package mountstest

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
)

func fileCases() []Case {
	return []Case{
		define("OpenErrors", openErrors),
		define("CreateAndTruncateOnOpen", createAndTruncateOnOpen),
		define("AccessMode", accessMode),
		define("ReadWriteSeek", readWriteSeek),
		define("Append", appendToFile),
		define("WriteAtEnd", writeAtEnd),
		define("Holes", holes),
		define("LargeFile", largeFile),
		define("HandlesShareContent", handlesShareContent),
		define("OpenButUnlinked", openButUnlinked),
		define("OpenButReplaced", openButReplaced),
		define("OpenButMoved", openButMoved),
		define("Closed", closed),
		define("Sync", syncFileAndDirectory),
		define("Allocate", allocate),
		define("HostFile", hostFile),
		define("Concurrent", concurrent),
	}
}

func openErrors(b subject) {
	b.fails(b.tryOpen("/missing", os.O_RDONLY), syscall.ENOENT)
	b.fails(b.tryOpen("/missing/new", exclusive), syscall.ENOENT)
	b.fails(b.tryOpen("/file/new", exclusive), syscall.ENOTDIR)
	b.fails(b.tryOpen("/file", exclusive), syscall.EEXIST)
	b.fails(b.tryOpen("/dir", exclusive), syscall.EEXIST)
	b.fails(b.tryOpen("/dir", os.O_WRONLY), syscall.EISDIR)
	b.fails(b.tryOpen("/dir", os.O_RDONLY|os.O_CREATE), syscall.EISDIR)
	b.fails(b.tryOpen("/file", os.O_RDONLY|syscall.O_DIRECTORY), syscall.ENOTDIR)
	b.fails(b.tryOpen("/"+strings.Repeat("n", 256), exclusive), syscall.ENAMETOOLONG)
	b.fails(b.tryOpen("/a\x00b", exclusive), syscall.EINVAL)
	b.lists("/", "dir", "empty", "file")
	b.holds("/file", "content")
}

func createAndTruncateOnOpen(b subject) {
	b.ok(b.tryOpen("/dir/new", exclusive))
	b.holds("/dir/new", "")
	b.ok(b.tryOpen("/file", os.O_WRONLY|os.O_CREATE))
	b.holds("/file", "content")
	b.ok(b.tryOpen("/file", os.O_WRONLY|os.O_TRUNC))
	b.holds("/file", "")
}

func accessMode(b subject) {
	buffer := make([]byte, 1)
	reader := b.open("/file", os.O_RDONLY)
	b.fails(failure(reader.Write(buffer)), syscall.EBADF)
	b.fails(reader.Truncate(0), syscall.EINVAL)
	b.fails(failure(reader.Readdir(-1)), syscall.ENOTDIR)
	b.fails(failure(b.open("/file", os.O_WRONLY).Read(buffer)), syscall.EBADF)
	b.fails(failure(b.open("/dir", os.O_RDONLY).Read(buffer)), syscall.EISDIR)
	b.holds("/file", "content")
}

func readWriteSeek(b subject) {
	f := b.open("/file", os.O_RDWR)
	b.ok(failure(f.WriteString("CO")))
	b.writeAt(f, "T", 6)
	rest, err := io.ReadAll(f)
	b.ok(err)
	equal(b, "the rest", string(rest), "ntenT")
	for _, step := range []struct {
		offset int64
		whence int
		want   int64
	}{{-2, io.SeekEnd, 5}, {-1, io.SeekCurrent, 4}, {3, io.SeekStart, 3}} {
		position, err := f.Seek(step.offset, step.whence)
		b.ok(err)
		equal(b, "the position", position, step.want)
	}
	b.fails(failure(f.Seek(-1, io.SeekStart)), syscall.EINVAL)
	b.ok(failure(f.WriteString("_")))
	b.reads(f, "COn_enT")
	equal(b, "a read past the end", failure(f.ReadAt(make([]byte, 1), 100)), io.EOF)
}

func appendToFile(b subject) {
	first, second := b.open("/file", os.O_WRONLY|os.O_APPEND), b.open("/file", os.O_WRONLY|os.O_APPEND)
	for i, f := range []afero.File{first, second, first} {
		b.ok(failure(fmt.Fprint(f, i)))
	}
	b.holds("/file", "content012")
}

func holes(b subject) {
	f := b.open("/file", os.O_RDWR)
	b.ok(f.Truncate(3))
	b.ok(f.Truncate(5))
	b.writeAt(f, "x", 7)
	b.reads(f, "con\x00\x00\x00\x00x")
	b.fails(f.Truncate(-1), syscall.EINVAL)
	equal(b, "the size", b.attr("/file").Size, 8)
}

func largeFile(b subject) {
	content := strings.Repeat("0123456789a", 30_000)
	b.write("/large", content)
	f := b.open("/large", os.O_RDWR)
	b.writeAt(f, "across", 1<<16-3)
	b.ok(f.Truncate(200_001))
	b.holds("/large", content[:1<<16-3]+"across"+content[1<<16+3:200_001])
}

func handlesShareContent(b subject) {
	reader := b.open("/file", os.O_RDONLY)
	b.reads(reader, "content")
	b.writeAt(b.open("/file", os.O_WRONLY), "ment!", 3)
	b.reads(reader, "conment!")
	equal(b, "the size", b.fileAttr(reader).Size, 8)
}

func openButUnlinked(b subject) {
	reader, writer := b.open("/file", os.O_RDONLY), b.open("/file", os.O_RDWR)
	b.ok(b.Remove("/file"))
	b.writeAt(writer, "C", 0)
	b.missing("/file")
	b.write("/file", "another")
	b.reads(reader, "Content")
	if attr := b.fileAttr(reader); attr.Ino != 0 {
		equal(b, "the link count", attr.Nlink, 0)
		equal(b, "the same file", attr.SameFile(b.attr("/file")), false)
	}
	b.holds("/file", "another")
}

func openButReplaced(b subject) {
	f := b.open("/file", os.O_RDWR)
	b.ok(b.Rename("/dir/inner", "/file"))
	b.writeAt(f, "C", 0)
	b.reads(f, "Content")
	b.holds("/file", "inner")
}

func openButMoved(b subject) {
	reader, writer := b.open("/dir/inner", os.O_RDONLY), b.open("/dir/inner", os.O_RDWR)
	b.ok(b.Rename("/dir", "/moved"))
	b.writeAt(writer, "I", 0)
	b.holds("/moved/inner", "Inner")
	b.reads(reader, "Inner")
	b.missing("/dir")
}

func closed(b subject) {
	f := b.open("/file", os.O_RDWR)
	b.ok(f.Close())
	b.open("/dir/inner", os.O_RDWR) // likely to get the same descriptor number
	b.fails(failure(f.Write([]byte("x"))), syscall.EBADF)
	b.fails(failure(f.ReadAt(make([]byte, 1), 0)), syscall.EBADF)
	b.fails(f.Close(), syscall.EBADF)
	b.holds("/dir/inner", "inner")
}

func syncFileAndDirectory(b subject) {
	f := b.open("/dir/new", exclusive)
	b.writeAt(f, "kept", 0)
	b.ok(f.Sync())
	b.ok(b.open("/dir", os.O_RDONLY).Sync())
	b.holds("/dir/new", "kept")
}

func writeAtEnd(b subject) {
	f := b.open("/file", os.O_RDWR)
	appender := need[capability.Appender](b, f)
	b.ok(failure(appender.WriteAtEnd([]byte("!"))))
	b.ok(failure(f.WriteString("C")))
	b.ok(failure(appender.WriteAtEnd([]byte("?"))))
	b.holds("/file", "Content!?")
	b.fails(failure(need[capability.Appender](b, b.open("/file", os.O_RDONLY)).WriteAtEnd([]byte("x"))), syscall.EBADF)
}

func allocate(b subject) {
	const keepSize, punchHole = 1, 2
	f := need[capability.Allocator](b, b.open("/file", os.O_RDWR))
	b.ok(f.Allocate(keepSize, 0, 100))
	b.holds("/file", "content")
	b.ok(f.Allocate(0, 5, 4))
	b.ok(f.Allocate(punchHole|keepSize, 1, 2))
	b.holds("/file", "c\x00\x00tent\x00\x00")
	b.fails(f.Allocate(0, 0, 0), syscall.EINVAL)
	b.fails(need[capability.Allocator](b, b.open("/file", os.O_RDONLY)).Allocate(0, 0, 1), syscall.EBADF)
}

func hostFile(b subject) {
	f := b.open("/file", os.O_RDWR)
	host := need[capability.HostFile](b, f).HostFile()
	b.ok(failure(host.WriteAt([]byte("C"), 0)))
	b.reads(f, "Content")
	b.ok(f.Close())
	b.fails(failure(host.Stat()), syscall.EBADF)
}

func concurrent(b subject) {
	const workers = 4
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for range 20 {
				if err := churn(b.Fs, worker); err != nil {
					b.t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	b.holds("/file", "0123ent")
	b.lists("/dir", "inner", "sub")
}

// churn makes, moves and removes a file of the worker's own, and writes its byte of /file.
func churn(fsys afero.Fs, worker int) error {
	name := fmt.Sprint("/dir/", worker)
	if err := afero.WriteFile(fsys, name, []byte(name), 0o644); err != nil {
		return err
	}
	if err := fsys.Rename(name, name+"moved"); err != nil {
		return err
	}
	if _, err := afero.ReadDir(fsys, "/dir"); err != nil {
		return err
	}
	if err := fsys.Remove(name + "moved"); err != nil {
		return err
	}
	shared, err := fsys.OpenFile("/file", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer shared.Close()
	return failure(shared.WriteAt([]byte{'0' + byte(worker)}, int64(worker)))
}
