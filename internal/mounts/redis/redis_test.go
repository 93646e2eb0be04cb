package redis

import (
	"encoding/json"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
)

func open(_ *testing.T, address, store string, opts backend.RemoteOptions) (afero.Fs, error) {
	return Open(Options{RemoteOptions: opts, URL: "redis://" + address, KeyPrefix: store})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func spool(t *testing.T) backend.RemoteOptions { return backend.RemoteOptions{SpoolDir: t.TempDir()} }

func TestInProcess(t *testing.T) {
	remotetest.Run(t, remotetest.Service{Address: miniredis.RunT(t).Addr(), Open: open})
}

// The sample is never made again: it stands for the servers that people have filled.
func TestLayoutOneIsStillRead(t *testing.T) {
	server := miniredis.RunT(t)
	sample, err := os.ReadFile("testdata/layout1.json")
	check(t, err)
	var keys struct {
		Strings map[string]string
		Hashes  map[string]map[string]string
	}
	check(t, json.Unmarshal(sample, &keys))
	for key, value := range keys.Strings {
		check(t, server.Set(key, value))
	}
	for key, fields := range keys.Hashes {
		for field, value := range fields {
			server.HSet(key, field, value)
		}
	}
	fsys, err := open(t, server.Addr(), "p:", spool(t))
	check(t, err)
	info, err := fsys.Stat("/docs/note")
	check(t, err)
	content, err := afero.ReadFile(fsys, "/docs/note")
	if string(content) != "hello" || info.Mode() != fs.ModeSetuid|0o640 || info.ModTime().Unix() != 2 {
		t.Errorf("got %q, %v, with %v and %v", content, err, info.Mode(), info.ModTime())
	}
	_, err = afero.ReadFile(fsys, "/docs/broken")
	remotetest.Fails(t, err, syscall.EIO, "damaged")
}

func TestANewerLayoutIsLeftAlone(t *testing.T) {
	server := miniredis.RunT(t)
	fsys, err := open(t, server.Addr(), "p:", spool(t))
	check(t, err)
	_, err = afero.ReadDir(fsys, "/")
	check(t, err)
	check(t, server.Set("p:layout", "2"))
	remotetest.Fails(t, fsys.Mkdir("/new", 0o755), syscall.EIO, "upgrade")
	remotetest.Fails(t, remotetest.List(open(t, server.Addr(), "p:", spool(t))), syscall.EIO, "upgrade")
	if keys := server.Keys(); len(keys) != 1 {
		t.Errorf("the server has %q", keys)
	}
}

func TestDataLivesAsLongAsItsFile(t *testing.T) {
	server := miniredis.RunT(t)
	fsys, err := open(t, server.Addr(), "p:", spool(t))
	check(t, err)
	for _, name := range []string{"/a", "/a", "/b"} {
		check(t, afero.WriteFile(fsys, name, []byte(name), 0o644))
	}
	check(t, fsys.Rename("/a", "/b"))
	server.FastForward(2 * orphanLife)
	if content, err := afero.ReadFile(fsys, "/b"); string(content) != "/a" {
		t.Errorf("got %q, %v", content, err)
	}
	check(t, fsys.Remove("/b"))
	if keys := server.Keys(); !slices.Equal(keys, []string{"p:layout"}) {
		t.Errorf("the server still has %q", keys)
	}
}

func TestThePasswordStaysOutOfErrors(t *testing.T) {
	server := miniredis.RunT(t)
	server.RequireAuth("right")
	check(t, remotetest.List(open(t, ":right@"+server.Addr(), "", spool(t))))
	remotetest.Fails(t, remotetest.List(open(t, ":hunter2@"+server.Addr(), "", spool(t))), syscall.EACCES, "refused", "hunter2")
	remotetest.Fails(t, remotetest.List(open(t, ":hunter2/%@"+server.Addr(), "", spool(t))), syscall.EIO, "percent-encode", "hunter2")
}

func FuzzParseEntry(f *testing.F) {
	f.Add(formatEntry(remote.Entry{Mode: 0o644, Size: 3, Mtime: time.Unix(-1, 5)}, "ID"))
	f.Add("d 1777 0 0 root")
	f.Add("f 644 0 -1 ID")
	f.Fuzz(func(t *testing.T, text string) {
		if entry, ok := parseEntry(text); ok {
			if again, ok := parseEntry(formatEntry(entry, entry.Version+" ID")); !ok || again != entry {
				t.Errorf("%q gave %+v, and then %+v", text, entry, again)
			}
		}
	})
}
