package vfs

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

func openFiles(t *testing.T, count int) (files []*dispatcher.File) {
	table, err := mounttable.New(mounts.Mount{Prefix: "/", FS: ram.New(0), Mode: mounts.Write})
	if err != nil {
		t.Fatal(err)
	}
	view := dispatcher.New(table, nil).View(dispatcher.Session{})
	for range count {
		file, err := view.OpenHandle("/f", os.O_RDWR|os.O_CREATE, 0o644)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

func expectClosed(t *testing.T, files []*dispatcher.File) {
	t.Helper()
	for i, file := range files {
		if err := file.Close(); !errors.Is(err, fs.ErrClosed) {
			t.Fatalf("file %d was still open", i)
		}
	}
}

func TestACloserLeavesNothingOpen(t *testing.T) {
	c := closer{limit: 100}
	before, after := openFiles(t, 10), openFiles(t, 10)
	for _, file := range before {
		c.close(file)
	}
	c.wait()
	expectClosed(t, before)
	for _, file := range after {
		c.close(file)
	}
	expectClosed(t, after)
}

func TestACloserThatIsBehindClosesAtOnce(t *testing.T) {
	c, files := closer{limit: 100, waiting: 100}, openFiles(t, 10)
	for _, file := range files {
		c.close(file)
	}
	expectClosed(t, files)
}
