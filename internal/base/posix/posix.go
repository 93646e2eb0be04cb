// Package posix relates clean paths to each other, converts between st_mode and fs.FileMode,
// and reads the umask.
package posix

import (
	"io/fs"
	"strings"
	"sync"
	"syscall"
)

// Within reports whether name is dir or lies beneath it, and returns name as an
// absolute path with dir for its root. Both must be clean and absolute.
func Within(dir, name string) (inner string, ok bool) {
	if dir == "/" {
		return name, true
	}
	switch rest, found := strings.CutPrefix(name, dir); {
	case found && rest == "":
		return "/", true
	case found && rest[0] == '/':
		return rest, true
	}
	return "", false
}

// Holds is [Within] for a caller that needs only the answer.
func Holds(dir, name string) bool {
	_, ok := Within(dir, name)
	return ok
}

var modeBits = [...]struct {
	file       fs.FileMode
	unix, mask uint32
}{
	{fs.ModeDir, syscall.S_IFDIR, syscall.S_IFMT},
	{fs.ModeSymlink, syscall.S_IFLNK, syscall.S_IFMT},
	{fs.ModeNamedPipe, syscall.S_IFIFO, syscall.S_IFMT},
	{fs.ModeSocket, syscall.S_IFSOCK, syscall.S_IFMT},
	{fs.ModeDevice, syscall.S_IFBLK, syscall.S_IFMT},
	{fs.ModeDevice | fs.ModeCharDevice, syscall.S_IFCHR, syscall.S_IFMT},
	{fs.ModeSetuid, syscall.S_ISUID, syscall.S_ISUID},
	{fs.ModeSetgid, syscall.S_ISGID, syscall.S_ISGID},
	{fs.ModeSticky, syscall.S_ISVTX, syscall.S_ISVTX},
}

// FileMode converts a st_mode.
func FileMode(unix uint32) fs.FileMode {
	mode := fs.FileMode(unix & 0o777)
	for _, b := range modeBits {
		if unix&b.mask == b.unix {
			mode |= b.file
		}
	}
	return mode
}

// UnixMode converts to a st_mode.
func UnixMode(mode fs.FileMode) uint32 {
	unix := syscall.S_IFREG | uint32(mode.Perm())
	for _, b := range modeBits {
		if mode&b.file == b.file {
			unix = unix&^b.mask | b.unix
		}
	}
	return unix
}

// Umask returns the mask of this process as the first call found it.
func Umask() fs.FileMode { return umask() }

// Reading the mask takes setting it. For that moment it is strict, lest another goroutine make a file.
var umask = sync.OnceValue(func() fs.FileMode {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.FileMode(mask) & fs.ModePerm
})
