package mountstest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A subject is the backend under test, with calls that fail the test if they fail.
type subject struct {
	t *testing.T
	afero.Fs
}

func define(name string, run func(subject)) Case {
	return Case{name, func(t *testing.T, fsys afero.Fs) { run(subject{t, fsys}) }}
}

// need returns value as a T, or skips the case.
func need[T any](b subject, value any) T {
	b.t.Helper()
	capable, ok := value.(T)
	if !ok {
		b.t.Skipf("%T is not a %v", value, reflect.TypeFor[T]())
	}
	return capable
}

func equal[T comparable](b subject, what string, got, want T) {
	b.t.Helper()
	if got != want {
		b.t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// failure drops the result of a call that should have failed.
func failure[T any](_ T, err error) error { return err }

func (b subject) ok(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b subject) fails(err error, want syscall.Errno) {
	b.t.Helper()
	if mounts.Errno(err) != want {
		b.t.Errorf("got error %v, want %v", err, want)
	}
}

func (b subject) traits() mounts.Traits { return (&mounts.Mount{FS: b.Fs}).Traits() }

func (b subject) open(name string, flag int) afero.File {
	b.t.Helper()
	f, err := b.OpenFile(name, flag, 0o644)
	b.ok(err)
	b.t.Cleanup(func() { _ = f.Close() })
	return f
}

func (b subject) tryOpen(name string, flag int) error {
	f, err := b.OpenFile(name, flag, 0o644)
	if err != nil {
		return err
	}
	return f.Close()
}

func (b subject) write(name, content string) {
	b.t.Helper()
	b.ok(afero.WriteFile(b.Fs, name, []byte(content), 0o644))
}

func (b subject) writeAt(f afero.File, content string, offset int64) {
	b.t.Helper()
	b.ok(failure(f.WriteAt([]byte(content), offset)))
}

func (b subject) holds(name, want string) {
	b.t.Helper()
	got, err := afero.ReadFile(b.Fs, name)
	b.ok(err)
	if string(got) != want {
		b.t.Errorf("%s holds %.60q (%d bytes), want %.60q (%d)", name, got, len(got), want, len(want))
	}
}

// reads checks all that an open file holds.
func (b subject) reads(f afero.File, want string) {
	b.t.Helper()
	got := make([]byte, len(want)+1)
	n, err := f.ReadAt(got, 0)
	if string(got[:n]) != want || !errors.Is(err, io.EOF) {
		b.t.Errorf("reading %s gave %q, %v; want %q, EOF", f.Name(), got[:n], err, want)
	}
}

func (b subject) lists(dir string, want ...string) {
	b.t.Helper()
	got, err := backend.Names(b.Fs, dir)
	b.ok(err)
	slices.Sort(got)
	equal(b, "the listing of "+dir, strings.Join(got, " "), strings.Join(want, " "))
}

func (b subject) lstat(name string) (fs.FileInfo, error) {
	if lstater, ok := b.Fs.(afero.Lstater); ok {
		info, _, err := lstater.LstatIfPossible(name)
		return info, err
	}
	return b.Stat(name)
}

func (b subject) attr(name string) mounts.Attr {
	b.t.Helper()
	info, err := b.lstat(name)
	b.ok(err)
	return mounts.AttrOf(info)
}

func (b subject) fileAttr(f afero.File) mounts.Attr {
	b.t.Helper()
	info, err := f.Stat()
	b.ok(err)
	return mounts.AttrOf(info)
}

func (b subject) missing(name string) {
	b.t.Helper()
	b.fails(failure(b.lstat(name)), syscall.ENOENT)
}

func (b subject) needInodes() {
	b.t.Helper()
	if b.attr("/file").Ino == 0 {
		b.t.Skip("the backend has no inode numbers")
	}
}

func (b subject) symlink(target, name string) {
	b.t.Helper()
	b.ok(need[afero.Linker](b, b.Fs).SymlinkIfPossible(target, name))
}

const exclusive = os.O_WRONLY | os.O_CREATE | os.O_EXCL
