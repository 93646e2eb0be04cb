package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/vfs/internal/replay"
)

// Options shapes a mount.
type Options struct {
	// Root is the directory of the view that is shown; "" shows all of it.
	Root string
	// Checked forces the checked mode.
	Checked bool
	// Cached lets [Mount] take the cached mode although the host can change the files. A caller that
	// learns of such a change by another way may then see the old state for a few milliseconds.
	Cached bool
	// ExecEnforced says that the caller itself keeps files from being executed where the
	// mode forbids it, with noexec bind mounts.
	ExecEnforced bool
	// Proc is the procfs of the PID namespace that made the mount. It names calling programs,
	// and tells a fatal signal, which ends a held call, from a harmless one. For [Mount] it
	// defaults to /proc.
	Proc fs.FS
	// OpenProcess returns a pidfd for a process of that namespace, to tell when it closes a file that
	// it has locked. For [Mount] it defaults to pidfd_open.
	OpenProcess func(pid int) (*os.File, error)
	// OpenRoot returns the root of a mount of [Serve], through which its watchers are told of the host's changes.
	OpenRoot func() (*os.File, error)
	// Lanes may be nil.
	Lanes Lanes
}

// A Server answers the kernel for one mount.
type Server struct {
	fs         *filesystem
	conn       *connection
	mountpoint string
	done       chan struct{}
}

// Mount shows the view at mountpoint, an empty directory, and returns once it is usable. A
// dead mount that a crash left there is cleared first.
func Mount(view *dispatcher.View, mountpoint string, opts Options) (*Server, error) {
	mountpoint, err := prepareMountpoint(mountpoint, view)
	if err != nil {
		return nil, err
	}
	if opts.Proc == nil {
		opts.Proc = os.DirFS("/proc")
	}
	if opts.OpenProcess == nil {
		opts.OpenProcess = openProcess
	}
	files, err := newFilesystem(view, opts, false)
	if err != nil {
		return nil, err
	}
	fd, err := attach(mountpoint, files.plan)
	if err != nil {
		files.close()
		return nil, err
	}
	s, err := start(files, fd)
	if err != nil {
		return nil, errors.Join(err, detach(mountpoint, true))
	}
	s.mountpoint = mountpoint
	disablePoll(mountpoint)
	files.relay.start(func() (replay.Root, error) { return replay.Root{Path: mountpoint}, nil })
	return s, nil
}

func openProcess(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

// Serve answers on a descriptor of /dev/fuse that the caller has mounted with
// default_permissions and noatime, and takes the descriptor over. Every file is reported as
// this process's own, since a user namespace cannot change one whose owner it does not map.
// The caller carries all that reaches the mount's users, and calls [Server.CatchUp] first.
func Serve(view *dispatcher.View, fd int, opts Options) (*Server, error) {
	files, err := newFilesystem(view, opts, true)
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	if opts.OpenRoot != nil {
		files.relay.start(func() (replay.Root, error) {
			dir, err := opts.OpenRoot()
			return replay.Root{Dir: dir}, err
		})
	}
	return start(files, fd)
}

func start(files *filesystem, fd int) (*Server, error) {
	protocol := fuse.NewProtocolServer(pretence{files}, &fuse.MountOptions{
		MaxWrite:             maxTransfer,
		MaxBackground:        64,
		EnableSymlinkCaching: files.plan.cached(),
		EnableLocks:          files.plan.sharesLocks,
		DisableReadDirPlus:   files.plan.statsHooked,
		// Without KILLPRIV_V2 the kernel asks for security.capability before every write.
		ExtraCapabilities:    fuse.CAP_HANDLE_KILLPRIV_V2 | fuse.CAP_DIRECT_IO_ALLOW_MMAP,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		// go-fuse reports each request that it does not know, which the kernel takes in its stride.
		Logger:       log.New(io.Discard, "", 0),
		PanicHandler: reportPanic,
	})
	conn, err := newConnection(fd, protocol)
	if err != nil {
		files.close()
		return nil, fmt.Errorf("serving the mount: %w", err)
	}
	files.kernelMinor = &conn.kernelMinor
	files.stale.start(conn)

	s := &Server{fs: files, conn: conn, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		conn.serve(files.stop)
		files.close()
	}()
	return s, nil
}

func reportPanic(cause any) fuse.Status {
	log.Printf("mirage-mount: a file call failed with a panic: %v\n%s", cause, debug.Stack())
	return fuse.EIO
}

// disablePoll has the kernel learn now that we do not answer POLL. Go polls each file that it
// opens without releasing its thread, so a program that used its own mount could deadlock.
// go-fuse answers for this name itself.
func disablePoll(mountpoint string) {
	fd, err := syscall.Open(filepath.Join(mountpoint, ".go-fuse-epoll-hack"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) // the request is all we want
		syscall.Close(fd)
	}
}

// Mode returns "cached" or "checked", and why.
func (s *Server) Mode() (mode, why string) {
	if s.fs.plan.cached() {
		return "cached", "only hides limit reading, and no hook takes opens, reads or look-ups"
	}
	return "checked", s.fs.plan.checked
}

// Activity returns how many requests the mount's users have made.
func (s *Server) Activity() uint64 { return s.conn.counted.Load() }

// Discount leaves some threads out of [Server.Activity].
func (s *Server) Discount(threads []int) { s.conn.discounted.Store(&threads) }

// Wait returns when the mount is gone and its files are closed.
func (s *Server) Wait() { <-s.done }

// Unmount removes the mount, even if it is in use, and waits for the server to end. Calls that
// are held fail, and so does any later use of what is still open.
func (s *Server) Unmount() error {
	var err error
	select {
	case <-s.done:
		return nil
	default:
		s.fs.stop() // The replayer may be waiting for a directory that a held call has locked.
		s.fs.relay.close()
		if s.mountpoint != "" {
			if detach(s.mountpoint, false) != nil {
				err = detach(s.mountpoint, true)
			}
		}
	}
	s.conn.stop()
	s.Wait()
	return err
}
