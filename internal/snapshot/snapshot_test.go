package snapshot

import (
	"archive/tar"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/shell"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(archive []byte) (*Reader, []mounts.Mount, error) {
	list := []mounts.Mount{{Prefix: "/", FS: ram.New(1 << 20), Mode: mounts.Write}}
	r, err := Open(bytes.NewReader(archive))
	if err == nil {
		err = r.Restore(list)
	}
	return r, list, err
}

func sample(t testing.TB) []byte {
	archive, err := os.ReadFile("testdata/version1.tar")
	must(t, err)
	return archive
}

// The sample is never made again: it stands for the snapshots that people have kept.
func TestVersion1LoadsAndIsWrittenBack(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	saved, list, err := load(sample(t))
	must(t, err)
	var again bytes.Buffer
	must(t, Write(&again, saved.Manifest, list))
	saved, list, err = load(again.Bytes())
	must(t, err)

	ws, err := assembly.Open(assembly.Options{OnlyMounts: true, Mounts: list})
	must(t, err)
	defer ws.Close()
	session, err := ws.NewSession(assembly.SessionOptions{})
	must(t, err)
	must(t, session.Shell().Restore(saved.Sessions[0].Shell))
	result, err := session.Shell().Run(t.Context(), shell.Line{Text: `pwd; greet "${list[1]}"; cat link; stat -c '%a %h %Y' file; stat -c '%a %Y' .; bash -c 'echo $SHOWN'`})
	must(t, err)
	if want := "/dir\nhello b\ntext\n640 2 1000000000\n550 1000000000\nyes\n"; string(result.Stdout) != want {
		t.Errorf("it printed %q and %q, want %q", result.Stdout, result.Stderr, want)
	}
	if value, err := session.View().GetXattr("/dir/file", "user.note"); string(value) != "kept" {
		t.Errorf("the attribute is %q: %v", value, err)
	}
}

func TestBadSnapshotsAreRefused(t *testing.T) {
	const good = `{"version": 1, "mounts": ["/"]}`
	for _, bad := range []struct {
		manifest string
		entry    tar.Header
		reason   string
	}{
		{`{"version": 2, "mounts": 7}`, tar.Header{Name: endName}, "upgrade"},
		{`{}`, tar.Header{Name: endName}, "no version"},
		{good, tar.Header{Name: "mounts/0/file"}, "breaks off"},
		{good, tar.Header{Name: "mounts/0/../../file"}, "does not lie in a mount"},
		{good, tar.Header{Name: "/mounts/0/file"}, "does not lie in a mount"},
		{good, tar.Header{Name: "mounts/1/file"}, "does not lie in a mount"},
		{good, tar.Header{Name: "mounts/0/link", Typeflag: tar.TypeLink, Linkname: "../file"}, "does not lie in a mount"},
		{good, tar.Header{Name: "mounts/0/device", Typeflag: tar.TypeChar}, "no file of this kind"},
		{good, tar.Header{Name: "mounts/0/big", Size: 2 << 20}, "no space"},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		must(t, writeWhole(w, manifestName, []byte(bad.manifest)))
		must(t, w.WriteHeader(&bad.entry))
		_, err := w.Write(make([]byte, bad.entry.Size))
		must(t, err)
		must(t, w.Close())
		if _, _, err := load(archive.Bytes()); err == nil || !strings.Contains(err.Error(), bad.reason) {
			t.Errorf("%s with %s gave %v, want %q", bad.manifest, bad.entry.Name, err, bad.reason)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample(f))
	f.Add([]byte("no tar"))
	f.Fuzz(func(t *testing.T, archive []byte) {
		if r, _, err := load(archive); err == nil && r.Version != Version {
			t.Errorf("version %d was loaded", r.Version)
		}
	})
}
