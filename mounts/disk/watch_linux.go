package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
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

// burstTime is how long events are left to gather once some have been read. Most come in bursts,
// and waking for each would cost as much as the change itself. For the same reason the descriptor
// stays out of Go's poller, which wakes a thread even for one that nobody is reading.
const burstTime = 5 * time.Millisecond

type watcher struct {
	fs      *FS
	inotify descriptor
	// stop is an eventfd that becomes readable at Close.
	stop descriptor
	done chan struct{}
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
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		closeFD(fd)
		return nil, os.NewSyscallError("eventfd", err)
	}
	w := &watcher{fs: f, inotify: descriptor{fd: fd}, stop: descriptor{fd: stop}, done: make(chan struct{})}
	go w.run(notify)
	return w, nil
}

func (w *watcher) Add(dir string) (mounts.WatchID, error) {
	var id int
	err := w.fs.pinned(dir, unix.O_DIRECTORY, func(pin int) (err error) {
		if err := checkWatchable(pin); err != nil {
			return err
		}
		err = w.inotify.use(func(fd int) (err error) {
			id, err = unix.InotifyAddWatch(fd, pathOf(pin), contentEvents|entryEvents|unix.IN_EXCL_UNLINK)
			return err
		})
		if errors.Is(err, unix.ENOSPC) {
			return fmt.Errorf("no inotify watches are left (raise fs.inotify.max_user_watches): %w", err)
		}
		return err
	})
	return mounts.WatchID(id), backend.PathError("watch", dir, err)
}

// Remove ignores errors: the watch of a removed directory is gone already.
func (w *watcher) Remove(id mounts.WatchID) {
	_ = w.inotify.use(func(fd int) error {
		_, err := unix.InotifyRmWatch(fd, uint32(id))
		return err
	})
}

func (w *watcher) Close() error {
	if err := w.stop.use(func(fd int) error {
		_, err := unix.Write(fd, binary.NativeEndian.AppendUint64(nil, 1))
		return err
	}); err != nil {
		return err
	}
	<-w.done
	return errors.Join(w.stop.close(), closeWithoutWaiting(&w.inotify))
}

// maxUnawaited keeps a long-lived process from closing instances faster than the kernel frees them.
const maxUnawaited = 8

var unawaited atomic.Int64

// closeWithoutWaiting leaves the last close of an inotify instance to the kernel. That close sleeps
// through a grace period, which would be a quarter of a short sandbox's life. A socket that holds
// itself and the instance is garbage, which the kernel collects in its own time.
func closeWithoutWaiting(d *descriptor) error {
	if unawaited.Add(1) > maxUnawaited {
		return d.close()
	}
	if pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
		defer closeFD(pair[0]) // last, since this is what starts a collection
		defer closeFD(pair[1])
		// If this fails, closing only takes longer.
		_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(d.fd, pair[1]), nil, unix.MSG_DONTWAIT)
	}
	return d.close()
}

func (w *watcher) run(notify func(mounts.Notice)) {
	defer close(w.done)
	buffer := make([]byte, 32<<10)
	stop, events := unix.PollFd{Fd: int32(w.stop.fd), Events: unix.POLLIN}, unix.PollFd{Fd: int32(w.inotify.fd), Events: unix.POLLIN}
	for wait := []unix.PollFd{stop, events}; wait[0].Revents == 0; {
		switch n, err := unix.Read(w.inotify.fd, buffer); {
		case err == nil:
			announce(buffer[:n], notify)
			pause := int(burstTime.Milliseconds())
			if n > len(buffer)/2 {
				pause = 0 // more is waiting
			}
			_, _ = unix.Poll(wait[:1], pause) // a signal only cuts it short
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
			_, _ = unix.Poll(wait, -1)
		default:
			notify(mounts.Notice{Kind: mounts.NoticesLost})
			return
		}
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
