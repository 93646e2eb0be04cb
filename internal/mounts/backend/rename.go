package backend

import (
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A RenameEnd is the old or the new name of a rename.
type RenameEnd struct {
	Path        string
	Exists, Dir bool
}

// CheckRename returns the error that Linux would give a rename, leaving only ENOTEMPTY
// for a replaced directory to the caller.
func CheckRename(from, to RenameEnd, flags mounts.RenameFlags) error {
	_, intoItself := posix.Within(from.Path, to.Path)
	_, ontoAncestor := posix.Within(to.Path, from.Path)
	switch {
	case flags != 0 && flags != mounts.NoReplace && flags != mounts.Exchange:
		return syscall.EINVAL
	case from.Path == "/" || to.Path == "/":
		return syscall.EBUSY
	case !from.Exists, flags == mounts.Exchange && !to.Exists:
		return syscall.ENOENT
	case flags == mounts.NoReplace && to.Exists:
		return syscall.EEXIST
	case from.Path == to.Path:
		return nil
	case intoItself, ontoAncestor && flags == mounts.Exchange:
		return syscall.EINVAL
	case ontoAncestor:
		return syscall.ENOTEMPTY
	case flags == mounts.Exchange || !to.Exists || from.Dir == to.Dir:
		return nil
	case from.Dir:
		return syscall.ENOTDIR
	}
	return syscall.EISDIR
}
