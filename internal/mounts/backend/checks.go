package backend

import (
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// maxXattrValue is the limit that Linux puts on an extended attribute's value.
const maxXattrValue = 64 << 10

// CheckOpen returns the error for opening a file that exists and has the given mode.
func CheckOpen(mode fs.FileMode, flag int) error {
	switch create := flag&os.O_CREATE != 0; {
	case create && flag&os.O_EXCL != 0:
		return syscall.EEXIST
	case mode.Type() == fs.ModeSymlink:
		return syscall.ELOOP
	case mode.IsDir() && (create || Writable(flag)):
		return syscall.EISDIR
	case mode.IsDir():
		return nil
	case flag&syscall.O_DIRECTORY != 0:
		return syscall.ENOTDIR
	case !mode.IsRegular():
		return syscall.ENXIO
	}
	return nil
}

// CheckTarget returns the error for a text that no symbolic link can hold.
func CheckTarget(target string) error {
	switch {
	case target == "":
		return syscall.ENOENT
	case len(target) > MaxTarget:
		return syscall.ENAMETOOLONG
	case strings.IndexByte(target, 0) >= 0:
		return syscall.EINVAL
	}
	return nil
}

// CheckXattr returns the error for setting an extended attribute on a file with the given mode.
// It allows only the "user." namespace: the others promise behaviour, such as access control.
func CheckXattr(mode fs.FileMode, attr string, value []byte, flags mounts.XattrFlags, exists bool) error {
	switch {
	case attr == "" || len(attr) > MaxName:
		return syscall.ERANGE
	case len(value) > maxXattrValue:
		return syscall.E2BIG
	case !strings.HasPrefix(attr, "user."):
		return syscall.ENOTSUP
	case !mode.IsDir() && !mode.IsRegular():
		return syscall.EPERM
	case exists && flags&mounts.XattrCreate != 0:
		return syscall.EEXIST
	case !exists && flags&mounts.XattrReplace != 0:
		return syscall.ENODATA
	}
	return nil
}

// Chown changes the ids that are not -1, and clears the set-ID bits as Linux does.
func Chown(attr *mounts.Attr, uid, gid int) {
	if uid != -1 {
		attr.UID = uint32(uid)
	}
	if gid != -1 {
		attr.GID = uint32(gid)
	}
	if attr.Mode.IsDir() {
		return
	}
	if attr.Mode &^= fs.ModeSetuid; attr.Mode&0o010 != 0 {
		attr.Mode &^= fs.ModeSetgid
	}
}
