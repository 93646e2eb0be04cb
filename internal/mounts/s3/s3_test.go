package s3

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
)

const (
	noModes     = "an object has no mode or time that a listing would show"
	noDirRename = "only an empty directory can be renamed"
)

var skip = map[string]string{
	"ModesAsGiven": noModes, "Chmod": noModes, "Chtimes": noModes,
	"OpenButMoved": noDirRename, "RenameDirectory": noDirRename, "RenameOntoDirectory": noDirRename,
	"OddNames": "a key must be UTF-8",
}

func options(t *testing.T, address string) Options {
	return Options{
		RemoteOptions: backend.RemoteOptions{SpoolDir: t.TempDir()}, Endpoint: "http://" + address,
		Bucket: service.Bucket, Region: service.Region, AccessKeyID: service.AccessKey, SecretAccessKey: service.SecretKey,
	}
}

func open(t *testing.T, address, store string, shared backend.RemoteOptions) (afero.Fs, error) {
	opts := options(t, address)
	opts.RemoteOptions, opts.KeyPrefix = shared, store
	return Open(opts)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.Handler) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// fake serves a bucket with those keys, each of which holds its own name.
func fake(t *testing.T, keys ...string) (address string) {
	objects := s3mem.New()
	check(t, objects.CreateBucket(service.Bucket))
	for _, key := range keys {
		meta := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
		_, err := objects.PutObject(service.Bucket, key, meta, strings.NewReader(key), int64(len(key)), nil)
		check(t, err)
	}
	return serve(t, gofakes3.New(objects).Server())
}

func TestInProcess(t *testing.T) {
	remotetest.Run(t, remotetest.Service{Address: fake(t), Open: open, Skip: skip})
}

func TestKeysThatOthersWrote(t *testing.T) {
	keys := []string{"outside", "p/implied/only", "p/both", "p/both/below", "p/../up", "p/./here", "p/" + strings.Repeat("n", 256)}
	for i := range 2100 {
		keys = append(keys, fmt.Sprint("p/many/", i))
	}
	fsys, err := open(t, fake(t, keys...), "/p/", backend.RemoteOptions{SpoolDir: t.TempDir(), TTL: time.Nanosecond})
	check(t, err)
	if names, err := backend.Names(fsys, "/"); err != nil || !slices.Equal(names, []string{"both", "implied", "many"}) {
		t.Errorf("the root has %q, %v", names, err)
	}
	if names, err := backend.Names(fsys, "/many"); err != nil || len(names) != 2100 {
		t.Errorf("three pages gave %d names, %v", len(names), err)
	}
	if content, err := afero.ReadFile(fsys, "/both"); string(content) != "p/both" {
		t.Errorf("the file that is also a directory holds %q, %v", content, err)
	}
	_, err = fsys.Stat("/../outside")
	remotetest.Fails(t, err, syscall.ENOENT, "")
	check(t, fsys.Remove("/implied/only"))
	check(t, fsys.Remove("/implied"))
}

func TestWhatABucketCannotDo(t *testing.T) {
	fsys, err := Open(options(t, fake(t, "dir/file")))
	check(t, err)
	remotetest.Fails(t, fsys.Rename("/dir", "/new"), syscall.EXDEV, "")
	remotetest.Fails(t, fsys.Chmod("/dir/file", 0o755), syscall.ENOTSUP, "")
	remotetest.Fails(t, fsys.Chtimes("/dir/file", time.Time{}, time.Unix(1, 0)), syscall.ENOTSUP, "")
	remotetest.Fails(t, afero.WriteFile(fsys, "/\xff", nil, 0o644), syscall.EILSEQ, "")
	remotetest.Fails(t, afero.WriteFile(fsys, `/dir\file`, nil, 0o644), syscall.EILSEQ, "")
	check(t, fsys.Chmod("/dir/file", 0o644))
}

func TestRefusals(t *testing.T) {
	opts := options(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>InvalidToken</Code><Message>%s</Message></Error>", r.Header.Get("X-Amz-Security-Token"))
	})))
	opts.SessionToken = "the-token"
	remotetest.Fails(t, remotetest.List(Open(opts)), syscall.EACCES, "InvalidToken", "the-token", service.SecretKey)

	opts = options(t, fake(t))
	opts.Bucket = "missing"
	remotetest.Fails(t, remotetest.List(Open(opts)), syscall.EIO, "no such bucket")
	fsys, err := Open(opts)
	check(t, err)
	if _, err := fsys.Stat("/file"); err == nil || errors.Is(err, os.ErrNotExist) {
		t.Errorf("a file in a missing bucket gives %v", err)
	}
	opts.Endpoint = "http://user:hunter2@127.0.0.1"
	remotetest.Fails(t, remotetest.List(Open(opts)), syscall.EIO, "leave out", "hunter2")
}

func TestTheCredentialChain(t *testing.T) {
	file := filepath.Join(t.TempDir(), "credentials")
	const profiles = "[default]\naws_access_key_id=by-default\naws_secret_access_key=x\n[other]\naws_access_key_id=by-name\naws_secret_access_key=x\n"
	check(t, os.WriteFile(file, []byte(profiles), 0o600))
	for _, name := range []string{"AWS_PROFILE", "AWS_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_CONFIG_FILE", file+".missing")
	for _, c := range []struct {
		opts              Options
		environment, want string
	}{
		{Options{AccessKeyID: "given", SecretAccessKey: "x", Profile: "other"}, "exported", "given"},
		{Options{Profile: "other"}, "exported", "by-name"},
		{Options{}, "exported", "exported"},
		{Options{}, "", "by-default"},
	} {
		t.Setenv("AWS_ACCESS_KEY_ID", c.environment)
		t.Setenv("AWS_SECRET_ACCESS_KEY", c.environment)
		if got, err := c.opts.credentials().GetWithContext(nil); got.AccessKeyID != c.want {
			t.Errorf("got the key %q, %v; want %q", got.AccessKeyID, err, c.want)
		}
	}
	check(t, os.WriteFile(file, []byte("[other]\na-stray-secret\n"), 0o600))
	_, err := Options{Profile: "other"}.credentials().GetWithContext(nil)
	remotetest.Fails(t, err, syscall.EACCES, "no usable profile", "a-stray-secret")
}
