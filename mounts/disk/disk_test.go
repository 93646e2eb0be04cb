package disk_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, root string) *disk.FS {
	t.Helper()
	fsys, err := disk.Open(root)
	check(t, err)
	t.Cleanup(func() { _ = fsys.Close() })
	return fsys
}

func TestConformance(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077)) // which must have no effect
	mountstest.Run(t, func(t *testing.T) afero.Fs { return mountstest.Fill(t, open(t, t.TempDir())) }, nil)
}

func TestOpenNeedsADirectory(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	if _, err := disk.Open(name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing root gave %v", err)
	}
	check(t, os.WriteFile(name, nil, 0o644))
	if _, err := disk.Open(name); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("a file as the root gave %v", err)
	}
}

func TestRootIsResolvedOnce(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, os.Mkdir(dir+"/real", 0o755))
	check(t, os.Symlink("real", dir+"/link"))
	fsys := open(t, dir+"/link")
	if fsys.Root() != dir+"/real" {
		t.Errorf("the root is %s", fsys.Root())
	}
	check(t, os.Rename(dir+"/real", dir+"/moved"))
	check(t, fsys.Mkdir("/new", 0o755))
	check(t, os.Remove(dir+"/moved/new"))
}

func TestClose(t *testing.T) {
	fsys := open(t, t.TempDir())
	f, err := fsys.Create("/file")
	check(t, err)
	check(t, fsys.Close())
	if _, err := fsys.Stat("/file"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Stat after Close gave %v", err)
	}
	_, err = f.WriteString("still open")
	check(t, errors.Join(err, f.Close()))
}
