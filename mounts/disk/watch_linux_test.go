package disk_test

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
)

func TestOverflowIsAnnounced(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	check(t, err)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	if limit > 1<<17 {
		t.Skipf("a queue of %d events takes too long to fill", limit)
	}
	fsys := open(t, t.TempDir())
	check(t, errors.Join(fsys.Mkdir("/0", 0o755), fsys.Mkdir("/1", 0o755)))
	stalled, lost := make(chan struct{}), make(chan struct{})
	noteLoss := sync.OnceFunc(func() { close(lost) })
	watcher, err := fsys.Watch(func(n mounts.Notice) {
		<-stalled
		if n.Kind == mounts.NoticesLost {
			noteLoss()
		}
	})
	check(t, err)
	_, err = watcher.Add("/")
	check(t, err)
	for i := range limit + 2000 {
		check(t, fsys.Chown("/"+strconv.Itoa(i%2), os.Getuid(), -1))
	}
	close(stalled)
	select {
	case <-lost:
	case <-time.After(time.Minute):
		t.Error("the overflow was not announced")
	}
	check(t, watcher.Close())
}

func TestFUSECannotBeWatched(t *testing.T) {
	testenv.NeedFUSE(t)
	root := t.TempDir()
	check(t, os.Mkdir(root+"/fuse", 0o755))
	server, err := gofuse.Mount(root+"/fuse", &gofuse.Inode{}, &gofuse.Options{MountOptions: fuse.MountOptions{DirectMount: true}})
	check(t, err)
	t.Cleanup(func() { check(t, server.Unmount()) })

	if _, err := open(t, root+"/fuse").Watch(func(mounts.Notice) {}); !errors.Is(err, syscall.ENOTSUP) {
		t.Errorf("Watch gave %v, want ENOTSUP", err)
	}
	watcher, err := open(t, root).Watch(func(mounts.Notice) {})
	check(t, err)
	defer watcher.Close()
	if _, err := watcher.Add("/fuse"); !errors.Is(err, syscall.ENOTSUP) {
		t.Errorf("Add gave %v, want ENOTSUP", err)
	}
}
