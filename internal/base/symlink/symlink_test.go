package symlink

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestReal(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.MkdirAll(dir+"/a/b", 0o700))
	for link, text := range map[string]string{"near": "a/b", "far": dir + "/near", "dangling": "a/new", "loop": "loop"} {
		err = errors.Join(err, os.Symlink(text, dir+"/"+link))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for name, want := range map[string]string{
		"near": "/a/b", dir + "//far/": "/a/b", "far/..": "/a", "far/x/y": "/a/b/x/y", "dangling": "/a/new", "x/../near/.": "/a/b",
	} {
		if got, err := Real(name); got != dir+want || err != nil {
			t.Errorf("%s leads to %s, %v; want %s", name, got, err, dir+want)
		}
	}
	if got, err := Real("loop/x"); got != dir+"/loop/x" || !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gives %s, %v", got, err)
	}
}
