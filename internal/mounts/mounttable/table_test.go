package mounttable

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

func TestTable(t *testing.T) {
	backend := afero.NewMemMapFs()
	table, err := New(mounts.Mount{Prefix: "/a", FS: backend, Mode: mounts.Read}, mounts.Mount{Prefix: "/a/b/c", FS: backend, Mode: mounts.Write}, mounts.Mount{Prefix: "/z", FS: backend, Mode: mounts.Exec})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"/a": "/a /", "/a/b": "/a /b", "/a/b/c/d": "/a/b/c /d", "/a/b/cd": "/a /b/cd", "/ab": "", "/": ""} {
		got := ""
		if m, inner := table.Find(name); m != nil {
			got = m.Prefix + " " + inner
		}
		if got != want {
			t.Errorf("Find(%s) = %q, want %q", name, got, want)
		}
	}
	if !slices.Equal(table.Ways("/"), []string{"a", "z"}) || !slices.Equal(table.Ways("/a"), []string{"b"}) || table.Ways("/z") != nil {
		t.Errorf("ways: %v", table.ways)
	}

	for _, bad := range []mounts.Mount{{Prefix: "a", FS: backend, Mode: mounts.Read}, {Prefix: "/b/", FS: backend, Mode: mounts.Read}, {Prefix: "/b", FS: nil, Mode: mounts.Read}, {Prefix: "/b", FS: backend, Mode: 0}, {Prefix: "/a", FS: backend, Mode: mounts.Read}} {
		if _, err := New(mounts.Mount{Prefix: "/a", FS: backend, Mode: mounts.Read}, bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestErrno(t *testing.T) {
	for err, want := range map[error]syscall.Errno{
		nil: 0, syscall.EPERM: syscall.EPERM, fs.ErrPermission: syscall.EACCES, context.Canceled: syscall.EINTR,
		fmt.Errorf("wrapped: %w", fs.ErrNotExist): syscall.ENOENT, errors.New("other"): syscall.EIO,
	} {
		if got := mounts.Errno(err); got != want {
			t.Errorf("Errno(%v) = %v, want %v", err, got, want)
		}
	}
}
