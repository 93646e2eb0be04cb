package oldcall

import "golang.org/x/sys/unix"

// The calls.
const (
	Access   = unix.SYS_ACCESS
	Creat    = unix.SYS_CREAT
	Lstat    = unix.SYS_LSTAT
	Mkdir    = unix.SYS_MKDIR
	Open     = unix.SYS_OPEN
	Readlink = unix.SYS_READLINK
	Rename   = unix.SYS_RENAME
	Rmdir    = unix.SYS_RMDIR
	Stat     = unix.SYS_STAT
	Symlink  = unix.SYS_SYMLINK
)
