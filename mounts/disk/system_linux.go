package disk

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

const (
	lookupOnly        = unix.O_PATH
	omitTime          = unix.UTIME_OMIT
	unlinkedDirectory = unix.EISDIR // what unlink says of a directory
)

var (
	_ mounts.FlagRenamer   = (*FS)(nil)
	_ mounts.NodeMaker     = (*FS)(nil)
	_ capability.Allocator = (*file)(nil)
	_ capability.Appender  = (*file)(nil)
)

func openBeneath(root int, name string, flags int, mode uint32) (int, error) {
	if flags&unix.O_PATH == 0 {
		flags |= unix.O_LARGEFILE
	}
	return unix.Openat2(root, name, &unix.OpenHow{
		Flags: uint64(flags), Mode: uint64(mode),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// pathOf names the very file that fd is open on. If that is a symbolic link, a call on
// the result acts on the link.
func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func replaceFD(with, fd int) error { return unix.Dup3(with, fd, unix.O_CLOEXEC) }

// setTimesOf is futimens, which x/sys has only by way of /proc.
func setTimesOf(fd int, times *[2]unix.Timespec) error {
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// lstat takes one system call for a name that is missing or at the top, and three for any other.
func (f *FS) lstat(name string, st *unix.Stat_t) error {
	if strings.LastIndexByte(name, '/') <= 0 {
		return f.lstatInParent(name, st)
	}
	return f.pinned(name, unix.O_NOFOLLOW, func(fd int) error { return unix.Fstat(fd, st) })
}

func checkSystem(root int) error {
	fd, err := retry(func() (int, error) { return openBeneath(root, ".", unix.O_PATH|unix.O_CLOEXEC, 0) })
	if err != nil {
		return fmt.Errorf("openat2: %w: a disk mount needs a directory that it may enter, Linux 5.6 or later, and a seccomp profile that allows the call", err)
	}
	defer closeFD(fd)
	if err := unix.Access(pathOf(fd), unix.F_OK); err != nil {
		return fmt.Errorf("/proc/self/fd: %w: a disk mount needs /proc to be mounted", err)
	}
	return nil
}

// pinned calls do with a descriptor that holds a file without opening it. A symbolic link
// gives ELOOP unless flags has O_NOFOLLOW.
func (f *FS) pinned(name string, flags int, do func(fd int) error) error {
	fd, err := f.resolve(name, unix.O_PATH|flags, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	return uninterrupted(func() error { return do(fd) })
}

// openExisting learns a file's type before it opens it, since merely opening a FIFO or a
// device has effects.
func (f *FS) openExisting(name string, flags int, dirs bool) (fd int, err error) {
	err = f.pinned(name, 0, func(pin int) (err error) {
		if err := checkOpenable(pin, dirs); err != nil {
			return err
		}
		fd, err = unix.Open(pathOf(pin), flags|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

func (f *FS) chmod(name string, mode uint32) error {
	return f.pinned(name, 0, func(fd int) error { return unix.Chmod(pathOf(fd), mode) })
}

// RenameWith implements [mounts.FlagRenamer].
func (f *FS) RenameWith(oldname, newname string, flags mounts.RenameFlags) error {
	if flags&^(mounts.NoReplace|mounts.Exchange) != 0 {
		return backend.LinkError("rename", oldname, newname, unix.EINVAL)
	}
	return f.rename(oldname, newname, func(oldDir int, oldBase string, newDir int, newBase string) error {
		return unix.Renameat2(oldDir, oldBase, newDir, newBase, uint(flags))
	})
}

// Mknod implements [mounts.NodeMaker].
func (f *FS) Mknod(name string, mode fs.FileMode) error {
	if mode.Type() != fs.ModeNamedPipe && mode.Type() != fs.ModeSocket {
		return backend.PathError("mknod", name, unix.EPERM)
	}
	return backend.PathError("mknod", name, f.makeNode(name, permissions(mode), func(dir int, base string) error {
		return unix.Mknodat(dir, base, posix.UnixMode(mode), 0)
	}))
}

func (f *file) WriteAtEnd(p []byte) (int, error) {
	return f.writeAll(len(p), func(fd, done int) (int, error) {
		return unix.Pwritev2(fd, [][]byte{p[done:]}, 0, unix.RWF_APPEND)
	})
}

func (f *file) Allocate(mode uint32, offset, length int64) error {
	return f.modify("fallocate", wholeFile, func(fd int) error { return unix.Fallocate(fd, mode, offset, length) })
}
