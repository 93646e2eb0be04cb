package staging

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got\n%v\nwant\n%v", what, got, want)
	}
}

func failure[T any](_ T, err error) error { return err }

func openDisk(t *testing.T, dir string) *disk.FS {
	base, err := disk.Open(dir)
	check(t, err)
	t.Cleanup(func() { _ = base.Close() })
	return base
}

// A fixture is a base staged at /p, where files named *.key are hidden and *.sh run outside.
type fixture struct {
	*Set
	t    *testing.T
	dir  string
	base afero.Fs
	view *stage.FS
}

func newFixture(t *testing.T, base afero.Fs, dir string) *fixture {
	f := &fixture{t: t, dir: dir, base: base}
	f.open()
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fixture) open() {
	f.t.Helper()
	f.Set = &Set{
		Root:        "/p",
		Staged:      true,
		Hidden:      func(name string, _ bool) bool { return strings.HasSuffix(name, ".key") },
		RunsOutside: func(name string) bool { return strings.HasSuffix(name, ".sh") },
	}
	var err error
	f.view, err = f.Add(mounts.Mount{Prefix: "/p", FS: f.base}, f.dir)
	check(f.t, err)
}

func (f *fixture) reopen() {
	f.t.Helper()
	check(f.t, f.Close())
	f.open()
}

// write makes files, given as pairs of name and content.
func write(t *testing.T, fsys afero.Fs, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		check(t, fsys.MkdirAll(pairs[i][:strings.LastIndex(pairs[i], "/")+1], 0o755))
		check(t, afero.WriteFile(fsys, pairs[i], []byte(pairs[i+1]), 0o644))
	}
}

// dump lists a tree with its modes and contents.
func dump(t *testing.T, fsys afero.Fs) string {
	t.Helper()
	var b strings.Builder
	check(t, afero.Walk(fsys, "/", func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == "/" {
			return err
		}
		attr := mounts.AttrOf(info)
		content, err := merge.Of(fsys, name, &attr).Bytes()
		fmt.Fprintf(&b, "%q %v %q\n", name, attr.Mode, content)
		return err
	}))
	return b.String()
}
