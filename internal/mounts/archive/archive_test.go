package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pack runs a script that makes a tree, and a command that packs it into $1.
func pack(t *testing.T, tree, command string) (dir, archive string) {
	testenv.NeedPrograms(t, "tar", "gzip", "zip")
	dir, archive = t.TempDir(), filepath.Join(t.TempDir(), "packed.archive")
	script := exec.Command("sh", "-ec", tree+"\n"+command, "sh", archive)
	script.Dir = dir
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir, archive
}

func mount(t *testing.T, archive string) afero.Fs {
	fsys := must(Open(archive, Options{SpoolDir: t.TempDir(), MaxUnpacked: 16 << 20}))
	t.Cleanup(func() { fsys.(io.Closer).Close() })
	return fsys
}

func mountBytes(t *testing.T, data []byte) afero.Fs {
	archive := filepath.Join(t.TempDir(), "archive")
	if err := os.WriteFile(archive, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return mount(t, archive)
}

var formats = map[string]string{
	"tar": `tar cSf "$1" .`, "pax": `tar cSf "$1" --format=pax .`, "tar.gz": `tar czf "$1" .`,
	"zip": `zip -qry "$1" .`, "stored zip": `zip -qry0 "$1" .`,
}

func TestSuite(t *testing.T) {
	const tree = "mkdir -p dir/sub empty; printf content >file; printf inner >dir/inner; printf deep >dir/sub/deep"
	for format, command := range formats {
		_, archive := pack(t, tree, command)
		for _, c := range mountstest.Cases() {
			if c.Name == "Stat" { // every other case changes something
				t.Run(format, func(t *testing.T) { c.Run(t, mount(t, archive)) })
			}
		}
	}
}

func TestItShowsWhatWasPacked(t *testing.T) {
	const tree = `mkdir -p dir/sub empty; seq 400000 >dir/large; : >nothing; echo hi >'é b'; chmod 751 'é b'
		ln 'é b' dir/sub/hard; ln -s dir/large link; truncate -s 1M sparse; echo end >>sparse`
	for format, command := range formats {
		t.Run(format, func(t *testing.T) {
			dir, archive := pack(t, tree, command)
			fsys := mount(t, archive)
			f, part := must(fsys.Open("/dir/large")), make([]byte, 100)
			const across = remote.BlockSize - 50
			if must(f.ReadAt(part, across)); !bytes.HasPrefix(must(os.ReadFile(dir + "/dir/large"))[across:], part) {
				t.Errorf("the middle of the large file is %q", part)
			}
			compare(t, fsys, dir, "")
		})
	}
}

func compare(t *testing.T, fsys afero.Fs, root, name string) {
	want, got := must(os.Lstat(root+name)), must(fsys.Stat(name))
	same := name == "" || got.Mode() == want.Mode()
	switch want.Mode().Type() {
	case fs.ModeDir:
		entries := must(os.ReadDir(root + name))
		same = same && len(entries) == len(must(backend.Names(fsys, name)))
		for _, entry := range entries {
			compare(t, fsys, root, name+"/"+entry.Name())
		}
	case fs.ModeSymlink:
		same = same && must(fsys.(afero.LinkReader).ReadlinkIfPossible(name)) == must(os.Readlink(root+name))
	default:
		same = same && bytes.Equal(must(afero.ReadFile(fsys, name)), must(os.ReadFile(root+name)))
	}
	if !same {
		t.Errorf("%q differs from what was packed; its mode is %v and was %v", name, got.Mode(), want.Mode())
	}
}

func TestNothingCanBeChanged(t *testing.T) {
	fsys := mountBytes(t, tarOf("file"))
	for _, err := range []error{
		afero.WriteFile(fsys, "/file", nil, 0o644), afero.WriteFile(fsys, "/new", nil, 0o644), fsys.Mkdir("/new", 0o755),
		fsys.Remove("/file"), fsys.Rename("/file", "/new"), fsys.Chmod("/file", 0o600),
	} {
		remotetest.Fails(t, err, syscall.EROFS, "")
	}
}

// tarOf makes an archive in which each file holds its own name.
func tarOf(names ...string) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, name := range names {
		_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o4755, Size: int64(len(name))})
		must(io.WriteString(w, name))
	}
	w.Close()
	return data.Bytes()
}

func zipOf(content string) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	must(io.WriteString(must(w.CreateHeader(&zip.FileHeader{Name: "file"})), content))
	w.Close()
	return data.Bytes()
}

func TestOddMembers(t *testing.T) {
	fsys := mountBytes(t, tarOf("../up", "a/../../up", "/absolute", "twice", "./twice", "implied/file"))
	if names := must(backend.Names(fsys, "/")); !slices.Equal(names, []string{"absolute", "implied", "twice"}) {
		t.Errorf("the root has %q", names)
	}
	if got, mode := must(afero.ReadFile(fsys, "/twice")), must(fsys.Stat("/twice")).Mode(); string(got) != "./twice" || mode != 0o755 {
		t.Errorf("the repeated member holds %q, with the mode %v", got, mode)
	}
}

func TestABadArchiveIsAnError(t *testing.T) {
	_, archive := pack(t, "seq 9999 >file", formats["tar.gz"])
	packed := must(os.ReadFile(archive))
	for name, data := range map[string][]byte{
		"empty":          nil,
		"garbage":        bytes.Repeat([]byte("garbage"), 200),
		"cut tar":        tarOf(strings.Repeat("n", 90))[:550],
		"cut tar.gz":     packed[:len(packed)-4],
		"cut zip":        zipOf("content")[:60],
		"altered zip":    bytes.Replace(zipOf("content"), []byte("content"), []byte("CONTENT"), 1),
		"file above one": tarOf("file", "file/below"),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := afero.ReadFile(mountBytes(t, data), "/file")
			remotetest.Fails(t, err, syscall.EIO, "cannot read")
		})
	}
}

func TestUnpackingIsBounded(t *testing.T) {
	for _, format := range []string{"tar", "tar.gz", "zip"} {
		_, archive := pack(t, "truncate -s 17M file", formats[format])
		_, err := afero.ReadFile(mount(t, archive), "/file")
		remotetest.Fails(t, err, syscall.EFBIG, "max_unpacked")
	}
}

func TestARewrittenArchiveIsNotRead(t *testing.T) {
	fsys := mountBytes(t, tarOf("public"))
	must(fsys.Stat("/public"))
	if err := os.WriteFile(fsys.Name(), tarOf("secret", "public"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := afero.ReadFile(fsys, "/public")
	remotetest.Fails(t, err, syscall.ESTALE, "mount it again")
}

func FuzzArchive(f *testing.F) {
	f.Add(tarOf("a/b", "c"))
	f.Add(zipOf("content"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fsys := mountBytes(t, data)
		_ = afero.Walk(fsys, "/", func(name string, info fs.FileInfo, err error) error {
			if err != nil || !info.Mode().IsRegular() || info.Size() > remote.BlockSize {
				return err
			}
			if content, err := afero.ReadFile(fsys, name); err == nil && int64(len(content)) != info.Size() {
				t.Errorf("%q has %d bytes, and the size %d", name, len(content), info.Size())
			}
			return nil
		})
	})
}
