package snapshot

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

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

// What loads can be saved, and that loads and saves as the same bytes.
func FuzzLoad(f *testing.F) {
	f.Add(sample(f))
	f.Add([]byte("no tar"))
	f.Fuzz(func(t *testing.T, archive []byte) { checkSavesAgain(t, archive) })
}

// A changed header mostly fails its checksum, so this target puts well-formed archives together.
func FuzzEntries(f *testing.F) {
	f.Add("5 mounts/0/d\n0 mounts/0/d/f text\n1 mounts/0/g mounts/0/d/f\n2 mounts/0/l d\n0 mounts/0/l/h\n6 mounts/0/p", int64(0o640), int64(1))
	f.Fuzz(func(t *testing.T, lines string, mode, seconds int64) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		must(t, writeWhole(w, manifestName, []byte(`{"version": 1, "mounts": ["/"]}`)))
		for line := range strings.SplitSeq(lines, "\n") {
			words := append(strings.Fields(line), "0", "", "")
			header := tar.Header{Typeflag: words[0][0], Name: words[1], Linkname: words[2], Mode: mode, ModTime: time.Unix(seconds, 0)}
			if w.WriteHeader(&header) != nil {
				return
			}
		}
		must(t, writeWhole(w, endName, nil))
		checkSavesAgain(t, archive.Bytes())
	})
}

func checkSavesAgain(t *testing.T, archive []byte) {
	r, list, err := load(archive)
	if err != nil || !slices.Equal(r.Mounts, []string{"/"}) {
		return
	}
	var first, second bytes.Buffer
	must(t, Write(&first, r.Manifest, list))
	r, list, err = load(first.Bytes())
	must(t, err)
	must(t, Write(&second, r.Manifest, list))
	if a, b := entriesOf(t, &first), entriesOf(t, &second); !slices.Equal(a, b) {
		t.Errorf("it was saved as\n%q\nand then as\n%q", a, b)
	}
}

// entriesOf leaves out the times of the entries that are not files, which are those of the save.
func entriesOf(t *testing.T, archive io.Reader) (entries []string) {
	r := tar.NewReader(archive)
	for h, err := r.Next(); !errors.Is(err, io.EOF); h, err = r.Next() {
		must(t, err)
		content, err := io.ReadAll(r)
		must(t, err)
		if h.Name == manifestName || h.Name == endName {
			h.ModTime = time.Time{}
		}
		entries = append(entries, fmt.Sprint(h.Typeflag, h.Name, h.Linkname, h.Mode, h.ModTime, string(content)))
	}
	return entries
}
