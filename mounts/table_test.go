package mounts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/spf13/afero"
)

func TestTable(t *testing.T) {
	backend := afero.NewMemMapFs()
	table, err := NewTable(Mount{"/a", backend, Read}, Mount{"/a/b/c", backend, Write}, Mount{"/z", backend, Exec})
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

	for _, bad := range []Mount{{"a", backend, Read}, {"/b/", backend, Read}, {"/b", nil, Read}, {"/b", backend, 0}, {"/a", backend, Read}} {
		if _, err := NewTable(Mount{"/a", backend, Read}, bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestErrno(t *testing.T) {
	for err, want := range map[error]syscall.Errno{
		nil: 0, syscall.EPERM: syscall.EPERM, fs.ErrPermission: syscall.EACCES, context.Canceled: syscall.EINTR,
		fmt.Errorf("wrapped: %w", fs.ErrNotExist): syscall.ENOENT, errors.New("other"): syscall.EIO,
	} {
		if got := Errno(err); got != want {
			t.Errorf("Errno(%v) = %v, want %v", err, got, want)
		}
	}
}
