package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/mounts"
)

var (
	_ mounts.Watchable       = (*FS)(nil)
	_ capability.Flusher     = (*watcher)(nil)
	_ capability.FileWatcher = (*watcher)(nil)
)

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

	// reading is held from a read of events until the last of them is announced.
	reading sync.Mutex
	buffer  []byte
	notify  func(mounts.Notice)

	mu    sync.Mutex
	files map[mounts.WatchID]struct{}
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
	w := &watcher{
		fs: f, inotify: descriptor{fd: fd}, stop: descriptor{fd: stop}, done: make(chan struct{}),
		buffer: make([]byte, 32<<10), notify: notify, files: map[mounts.WatchID]struct{}{},
	}
	go w.run()
	return w, nil
}

func (w *watcher) Add(dir string) (id mounts.WatchID, err error) {
	err = w.fs.pinned(dir, unix.O_DIRECTORY, func(pin int) (err error) {
		if err := checkWatchable(pin); err != nil {
			return err
		}
		id, err = w.add(pin, contentEvents|entryEvents|unix.IN_EXCL_UNLINK)
		return err
	})
	return id, backend.PathError("watch", dir, err)
}

func (w *watcher) add(pin int, events uint32) (mounts.WatchID, error) {
	var id int
	err := w.inotify.use(func(fd int) (err error) {
		id, err = unix.InotifyAddWatch(fd, pathOf(pin), events)
		return err
	})
	if errors.Is(err, unix.ENOSPC) {
		err = fmt.Errorf("no inotify watches are left (raise fs.inotify.max_user_watches): %w", err)
	}
	return mounts.WatchID(id), err
}

// maxFileWatches leaves most of the user's watches to directories, and to other programs.
var maxFileWatches = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/proc/sys/user/max_inotify_watches") // without it, no file is watched
	inNamespace, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	text, _ = os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	inAll, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return min(inNamespace, inAll) / 8
})

// fileWatches counts those of the whole process.
var fileWatches atomic.Int64

// AddFile implements [capability.FileWatcher].
func (w *watcher) AddFile(name string) (id mounts.WatchID, err error) {
	if fileWatches.Load() >= maxFileWatches() {
		return 0, backend.PathError("watch", name, unix.ENOSPC)
	}
	err = w.fs.pinned(name, 0, func(pin int) (err error) {
		if err := checkOpenable(pin, false); err != nil {
			return err
		}
		id, err = w.add(pin, contentEvents)
		return err
	})
	if err != nil {
		return 0, backend.PathError("watch", name, err)
	}
	w.changeFiles(func() { w.files[id] = struct{}{} })
	return id, nil
}

func (w *watcher) changeFiles(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := len(w.files)
	change()
	fileWatches.Add(int64(len(w.files) - before))
}

// Remove ignores errors: the watch of a removed directory is gone already.
func (w *watcher) Remove(id mounts.WatchID) {
	w.changeFiles(func() { delete(w.files, id) })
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
	w.changeFiles(func() { clear(w.files) })
	w.reading.Lock()
	defer w.reading.Unlock()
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

func (w *watcher) run() {
	defer close(w.done)
	stop, events := unix.PollFd{Fd: int32(w.stop.fd), Events: unix.POLLIN}, unix.PollFd{Fd: int32(w.inotify.fd), Events: unix.POLLIN}
	for wait := []unix.PollFd{stop, events}; wait[0].Revents == 0; {
		_, _ = unix.Poll(wait, -1) // a signal only cuts either wait short
		w.Flush()
		_, _ = unix.Poll(wait[:1], int(burstTime.Milliseconds()))
	}
}

// Flush implements [capability.Flusher].
func (w *watcher) Flush() {
	const maxEvent = unix.SizeofInotifyEvent + unix.NAME_MAX + 1
	w.reading.Lock()
	defer w.reading.Unlock()
	for size := len(w.buffer); size > len(w.buffer)-maxEvent; { // while more may be waiting
		err := w.inotify.use(func(fd int) (err error) {
			size, err = unix.Read(fd, w.buffer)
			return err
		})
		switch {
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, os.ErrClosed):
			return
		case err != nil:
			w.notify(mounts.Notice{Kind: mounts.NoticesLost})
			return
		}
		announce(w.buffer[:size], w.notify)
	}
}

func opOf(mask uint32) detail.Op {
	switch mask &^ unix.IN_ISDIR {
	case unix.IN_CREATE:
		return detail.Created
	case unix.IN_DELETE:
		return detail.Removed
	case unix.IN_MOVED_FROM:
		return detail.MovedAway
	case unix.IN_MOVED_TO:
		return detail.MovedHere
	case unix.IN_CLOSE_WRITE:
		return detail.Closed
	case unix.IN_ATTRIB:
		return detail.Touched
	}
	return detail.Written
}

// announce passes on the events of one read. All of them happened before the first is
// announced, so a repeat of the last one says nothing new.
func announce(events []byte, notify func(mounts.Notice)) {
	last := mounts.Notice{Dir: -1}
	for len(events) >= unix.SizeofInotifyEvent {
		id, mask := binary.NativeEndian.Uint32(events), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
		notice := mounts.Notice{
			Dir: mounts.WatchID(id), Name: string(name),
			Event: detail.Event{Op: opOf(mask), IsDir: mask&unix.IN_ISDIR != 0, Move: binary.NativeEndian.Uint32(events[8:])},
		}
		events = events[end:]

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
