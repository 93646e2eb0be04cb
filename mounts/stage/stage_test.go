package stage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onDisk(t *testing.T) afero.Fs {
	base, err := disk.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, base.Close()) })
	return base
}

func openAt(t *testing.T, base afero.Fs, dir string) *FS {
	t.Helper()
	s, err := Open(base, dir)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func over(t *testing.T, base afero.Fs) *FS { return openAt(t, base, t.TempDir()) }

func write(t *testing.T, fsys afero.Fs, name, content string) {
	t.Helper()
	check(t, afero.WriteFile(fsys, name, []byte(content), 0o644))
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func content(fsys afero.Fs, name string) string {
	data, err := afero.ReadFile(fsys, name)
	if err != nil {
		return mounts.Errno(err).Error()
	}
	return string(data)
}

func blobCount(t *testing.T, s *FS) int {
	names, err := backend.Names(s.blobs, "/")
	check(t, err)
	return len(names)
}

// summary lists the changes: +added, -deleted or ~modified, and then ! for a conflict.
func summary(t *testing.T, s *FS) string {
	changes, err := s.Changes()
	check(t, err)
	var words []string
	for _, c := range changes {
		word := "~" + c.Path
		if c.Before == nil {
			word = "+" + c.Path
		} else if c.After == nil {
			word = "-" + c.Path
		}
		if c.Conflict {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestConformance(t *testing.T) {
	for name, open := range map[string]func(*testing.T) afero.Fs{
		"disk":  func(t *testing.T) afero.Fs { return over(t, mountstest.Fill(t, onDisk(t))) },
		"afero": func(t *testing.T) afero.Fs { return over(t, mountstest.Fill(t, afero.NewMemMapFs())) },
		"snapshot": func(t *testing.T) afero.Fs {
			s := over(t, ram.New(0))
			mountstest.Fill(t, s)
			check(t, s.Snapshot("filled"))
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mountstest.Run(t, open, map[string]string{"Watch": "a stage does not echo its own calls"})
		})
	}
}

func TestOnlyAChangeOfAFileCopiesIt(t *testing.T) {
	s := over(t, mountstest.Fill(t, onDisk(t)))
	f, err := s.OpenFile("/file", os.O_RDWR, 0)
	check(t, err)
	check(t, errors.Join(s.Remove("/file"), f.Close(), s.Rename("/dir", "/moved")))
	expect(t, "blobs", blobCount(t, s), 0)
	write(t, s, "/moved/inner", "new")
	expect(t, "blobs", blobCount(t, s), 1)
	check(t, s.RemoveAll("/moved"))
	expect(t, "blobs", blobCount(t, s), 0)
}

func TestOneWriterAtATime(t *testing.T) {
	s := over(t, ram.New(0))
	write(t, s, "/\xff", "kept")
	if _, err := Open(s.base, s.dir); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v, want ErrBusy", err)
	}
	check(t, s.Close())
	expect(t, "resumed", content(openAt(t, s.base, s.dir), "/\xff"), "kept")
}

func TestConflicts(t *testing.T) {
	base := mountstest.Fill(t, ram.New(0))
	s := over(t, base)
	write(t, s, "/file", "ours")
	write(t, s, "/new", "ours")
	check(t, errors.Join(s.Rename("/dir/sub", "/sub"), s.Remove("/empty"), s.Chtimes("/dir/inner", time.Now(), time.Now())))
	expect(t, "changes", summary(t, s), "-/dir/sub -/dir/sub/deep -/empty ~/file +/new +/sub +/sub/deep")
	for _, name := range []string{"/file", "/new", "/dir/sub/deep", "/empty/unseen", "/dir/other"} {
		write(t, base, name, "theirs")
	}
	expect(t, "changes", summary(t, s), "-/dir/sub -/dir/sub/deep! -/empty ~/file! ~/new! +/sub +/sub/deep")
}

func TestAReusedInodeNumberIsAnotherFile(t *testing.T) {
	base := mountstest.Fill(t, ram.New(0))
	s := over(t, base)
	write(t, s, "/file", "ours")
	check(t, base.Rename("/file", "/other"))
	write(t, s, "/other", "another")
	expect(t, "the first", content(s, "/file"), "ours")
}

func TestAFileKeepsItsNumber(t *testing.T) {
	base := onDisk(t)
	s := over(t, base)
	number := func(name string) uint64 {
		attr, err := attrOf(s.Stat(name))
		check(t, err)
		return attr.Ino
	}
	write(t, base, "/open", "text")
	file, err := s.Open("/open")
	check(t, err)
	check(t, base.Rename("/open", "/moved"))
	moved := number("/moved")
	check(t, file.Close())
	expect(t, "after the last use of its old name", number("/moved"), moved)

	write(t, base, "/f", "text")
	first := number("/f")
	check(t, base.(mounts.HardLinker).Link("/f", "/g"))
	second := number("/g")
	expect(t, "after a hard link", number("/f"), first)
	expect(t, "the names share a number", first == second, false)
	check(t, base.Remove("/f"))
	expect(t, "with one name left", number("/g"), second)
}

func TestSnapshots(t *testing.T) {
	s := over(t, mountstest.Fill(t, onDisk(t)))
	f, err := s.Create("/file")
	check(t, err)
	defer f.Close()
	put := func(f afero.File, text string) error {
		_, err := f.WriteAt([]byte(text), 0)
		return err
	}
	check(t, errors.Join(put(f, "one"), s.Snapshot("first"), put(f, "two"), s.RemoveAll("/dir")))
	later, err := s.Create("/later")
	check(t, err)
	defer later.Close()
	check(t, errors.Join(s.Snapshot("second"), s.Restore("first"), put(f, "O")))
	expect(t, "restored", content(s, "/file")+summary(t, s), "One~/file")
	expect(t, "a write to a file that is gone", mounts.Errno(put(later, "x")), syscall.ESTALE)
	check(t, errors.Join(s.Restore("second"), s.DeleteSnapshot("first")))
	expect(t, "restored", content(s, "/file"), "two")
	expect(t, "blobs", blobCount(t, s), 2)
	for _, name := range []string{"second", "", "..", "a/../../b"} {
		expect(t, "a snapshot "+name+" is refused", s.Snapshot(name) != nil, true)
	}
}

func TestWatch(t *testing.T) {
	base := mountstest.Fill(t, onDisk(t))
	s, notices := over(t, base), make(chan mounts.Notice, 100)
	w, err := s.Watch(func(n mounts.Notice) { notices <- n })
	check(t, err)
	defer w.Close()
	check(t, errors.Join(s.Rename("/dir", "/moved"), s.Snapshot("s"), s.Restore("s")))
	expect(t, "after a restore", (<-notices).Kind, mounts.NoticesLost)
	id, err := w.Add("/moved")
	check(t, err)
	check(t, base.Remove("/dir/inner"))
	expect(t, "from the base", <-notices, mounts.Notice{Kind: mounts.EntryChanged, Dir: id, Name: "inner", Event: detail.Event{Op: detail.Removed}})
}

// A kill leaves the log cut at some byte. Each call must then have happened whole or not at all.
func TestLogCutAtEveryByte(t *testing.T) {
	s := over(t, mountstest.Fill(t, ram.New(0)))
	start := int(s.logSize)
	check(t, errors.Join(s.Chmod("/file", 0o600), s.Rename("/file", "/dir/inner"), s.Close()))
	name := filepath.Join(s.dir, logName)
	log, err := os.ReadFile(name)
	check(t, err)
	for length := start; length <= len(log); length++ {
		check(t, os.WriteFile(name, log[:length], 0o600))
		cut, want := openAt(t, s.base, s.dir), "content inner"
		if length == len(log) {
			want = syscall.ENOENT.Error() + " content"
		}
		check(t, errors.Join(cut.Mkdir("/after", 0o755), cut.Close()))
		cut = openAt(t, s.base, s.dir)
		expect(t, fmt.Sprint("cut at ", length), content(cut, "/file")+" "+content(cut, "/dir/inner"), want)
		check(t, errors.Join(cut.Remove("/after"), cut.Close()))
	}
}

func TestOpenShortensALongLog(t *testing.T) {
	s := over(t, ram.New(0))
	write(t, s, "/kept", "kept")
	for range slack {
		check(t, errors.Join(s.Mkdir("/d", 0o755), s.Remove("/d")))
	}
	check(t, s.Close())
	s = openAt(t, s.base, s.dir)
	expect(t, "short", s.logSize < 1000, true)
	expect(t, "content", content(s, "/kept"), "kept")
}

func TestFormat(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s := openAt(t, mountstest.Fill(t, ram.New(0)), dir)
	expect(t, "content", content(s, "/moved/inner")+content(s, "/moved/\xff")+content(s, "/file"), "innerstaged\n"+syscall.ENOENT.Error())
	check(t, s.Close())

	for log, want := range map[string]string{
		"mirage-mount stage 2\n":                              "upgrade mirage-mount",
		"mirage-mount stage 1\n{\"entries\":[{\"dir\":9}]}\n": "line 2 is damaged",
	} {
		check(t, os.WriteFile(filepath.Join(dir, logName), []byte(log), 0o600))
		if _, err := Open(s.base, dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A slowBase holds each read of a file's content until it is let go.
type slowBase struct {
	afero.Fs
	reading, release chan struct{}
}

type slowFile struct {
	afero.File
	base slowBase
}

func (b slowBase) Open(name string) (afero.File, error) {
	file, err := b.Fs.Open(name)
	return slowFile{file, b}, err
}

func (f slowFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset == 0 {
		f.base.reading <- struct{}{}
		<-f.base.release
	}
	return f.File.ReadAt(p, offset)
}

func TestOnlyTheFileThatIsBeingCopiedWaits(t *testing.T) {
	base := slowBase{afero.NewMemMapFs(), make(chan struct{}), make(chan struct{})}
	write(t, base, "/large", strings.Repeat("x", largeFile))
	s, done := over(t, base), make(chan error, 2)
	go func() { done <- s.Chmod("/large", 0o600) }()
	<-base.reading
	go func() { done <- s.Rename("/large", "/large") }()
	write(t, s, "/other", "meanwhile")
	close(base.release)
	check(t, errors.Join(<-done, <-done))
	expect(t, "the copy", len(content(s, "/large")), largeFile)
	expect(t, "the blobs", blobCount(t, s), 2)
}
