package disk

import (
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	lookupOnly        = unix.O_RDONLY
	omitTime          = -2         // UTIME_OMIT
	unlinkedDirectory = unix.EPERM // what unlink says of a directory
)

const specialTypes = fs.ModeNamedPipe | fs.ModeSocket | fs.ModeDevice

// openBeneath stays beneath root because name is clean and no link is followed.
func openBeneath(root int, name string, flags int, mode uint32) (int, error) {
	return unix.Openat(root, name, flags|unix.O_NOFOLLOW_ANY, mode)
}

func pathOf(fd int) string { return "/dev/fd/" + strconv.Itoa(fd) }

func setTimesOf(fd int, times *[2]unix.Timespec) error { return unix.UtimesNano(pathOf(fd), times[:]) }

func (f *FS) lstat(name string, st *unix.Stat_t) error { return f.lstatInParent(name, st) }

func checkSystem(int) error { return nil }

// openExisting cannot hold a file without opening it, so it checks the type before and
// after. A FIFO swapped in between is opened without blocking, and closed at once.
func (f *FS) openExisting(name string, flags int, dirs bool) (int, error) {
	info, err := f.Stat(name)
	if err == nil && info.Mode()&specialTypes != 0 {
		return -1, unix.ENXIO
	}
	fd, err := f.resolve(name, flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return -1, err
	}
	if err = checkOpenable(fd, dirs); err == nil {
		err = unix.SetNonblock(fd, false)
	}
	if err != nil {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
}

func (f *FS) chmod(name string, mode uint32) error {
	return f.at(name, func(dir int, base string) error {
		var st unix.Stat_t
		statErr := unix.Fstatat(dir, base, &st, unix.AT_SYMLINK_NOFOLLOW)
		if statErr == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
			return unix.ELOOP
		}
		return unix.Fchmodat(dir, base, mode, unix.AT_SYMLINK_NOFOLLOW)
	})
}

func replaceFD(with, fd int) error {
	defer unix.CloseOnExec(fd)
	return unix.Dup2(with, fd)
}

func copyXattrs(int, int) {}

func mayIgnoreCase(int) bool { return true }
