package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/internal/backend"
)

var _ mounts.Watchable = (*FS)(nil)

const (
	contentEvents = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE
	entryEvents   = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	lostEvents    = unix.IN_Q_OVERFLOW | unix.IN_UNMOUNT
)

// unwatchable names a filesystem whose files can change without inotify saying so.
func unwatchable(magic uint32) string {
	const gfs2, lustre, vboxsf = 0x01161970, 0x0bd00bd0, 0x786f4256
	switch magic {
	case unix.FUSE_SUPER_MAGIC:
		return "a FUSE filesystem"
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC,
		unix.CODA_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC, gfs2, lustre, vboxsf:
		return "a network filesystem"
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC:
		return "a kernel filesystem"
	}
	return ""
}

func checkWatchable(fd int) error {
	var st unix.Statfs_t
	if err := unix.Fstatfs(fd, &st); err != nil {
		return err
	}
	if kind := unwatchable(uint32(st.Type)); kind != "" {
		return fmt.Errorf("%s does not announce all its changes: %w", kind, unix.ENOTSUP)
	}
	return nil
}

type watcher struct {
	fs      *FS
	inotify *os.File // in Go's poller, so that an idle watcher holds no thread
	control syscall.RawConn
	done    chan struct{}
}

// Watch implements [mounts.Watchable] on inotify.
func (f *FS) Watch(notify func(mounts.Notice)) (mounts.Watcher, error) {
	if err := f.root.use(checkWatchable); err != nil {
		return nil, err
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot start inotify (see fs.inotify.max_user_instances): %w", err)
	}
	w := &watcher{fs: f, inotify: os.NewFile(uintptr(fd), "inotify"), done: make(chan struct{})}
	if w.control, err = w.inotify.SyscallConn(); err != nil {
		return nil, errors.Join(err, w.inotify.Close())
	}
	go w.run(notify)
	return w, nil
}

func (w *watcher) Add(dir string) (mounts.WatchID, error) {
	var id int
	err := w.fs.pinned(dir, unix.O_DIRECTORY, func(pin int) (err error) {
		if err := checkWatchable(pin); err != nil {
			return err
		}
		if closed := w.control.Control(func(fd uintptr) {
			id, err = unix.InotifyAddWatch(int(fd), pathOf(pin), contentEvents|entryEvents|unix.IN_EXCL_UNLINK)
		}); closed != nil {
			return closed
		}
		if errors.Is(err, unix.ENOSPC) {
			return fmt.Errorf("no inotify watches are left (raise fs.inotify.max_user_watches): %w", err)
		}
		return err
	})
	return mounts.WatchID(id), backend.PathError("watch", dir, err)
}

// Remove ignores errors: the watch of a removed directory is gone already.
func (w *watcher) Remove(id mounts.WatchID) {
	_ = w.control.Control(func(fd uintptr) { _, _ = unix.InotifyRmWatch(int(fd), uint32(id)) })
}

func (w *watcher) Close() error {
	err := w.inotify.Close()
	<-w.done
	return err
}

func (w *watcher) run(notify func(mounts.Notice)) {
	defer close(w.done)
	buffer := make([]byte, 32<<10)
	for {
		n, err := w.inotify.Read(buffer)
		if err != nil {
			if !errors.Is(err, os.ErrClosed) {
				notify(mounts.Notice{Kind: mounts.NoticesLost})
			}
			return
		}
		announce(buffer[:n], notify)
	}
}

// announce passes on the events of one read. All of them happened before the first is
// announced, so a repeat of the last one says nothing new.
func announce(events []byte, notify func(mounts.Notice)) {
	last := mounts.Notice{Dir: -1}
	for len(events) >= unix.SizeofInotifyEvent {
		id, mask := binary.NativeEndian.Uint32(events), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
		events = events[end:]

		notice := mounts.Notice{Dir: mounts.WatchID(id), Name: string(name)}
		switch {
		case mask&lostEvents != 0:
			notice = mounts.Notice{Kind: mounts.NoticesLost}
		case mask&entryEvents != 0:
			notice.Kind = mounts.EntryChanged
		case mask&contentEvents != 0:
			notice.Kind = mounts.ContentChanged
		default:
			continue
		}
		if notice != last {
			notify(notice)
		}
		last = notice
	}
}
