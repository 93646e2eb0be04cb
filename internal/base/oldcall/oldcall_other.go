//go:build !linux || !amd64

package oldcall

// No call has these numbers.
const (
	Access = 1<<20 + iota
	Creat
	Lstat
	Mkdir
	Open
	Readlink
	Rename
	Rmdir
	Stat
	Symlink
)
