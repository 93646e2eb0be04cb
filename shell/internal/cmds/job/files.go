package job

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const copyBuffer = 128 << 10

// Copy copies src to dst until it ends or the job is cancelled, and says which side failed.
// The size, if known, keeps the buffer small for a small file.
func (j *Job) Copy(dst io.Writer, src io.Reader, size int64) (readErr, writeErr error) {
	if size <= 0 || size >= copyBuffer {
		size = copyBuffer
	}
	buffer := make([]byte, max(size, 4096))
	for j.Ctx.Err() == nil {
		n, err := src.Read(buffer)
		if n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return nil, err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil {
			return err, nil
		}
	}
	return j.Ctx.Err(), nil
}

// Create opens a file for writing with the usual permissions, adding flag to the flags.
func (j *Job) Create(name string, flag int) (command.File, error) {
	return j.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o666&^j.Umask)
}

// Examine describes a file, or the target of a link if follow is set.
func (j *Job) Examine(name string, follow bool) (mounts.Attr, error) {
	if follow {
		return j.FS.Stat(name)
	}
	return j.FS.Lstat(name)
}

// Is reports whether err stands for one of the errnos.
func Is(err error, errnos ...syscall.Errno) bool { return slices.Contains(errnos, mounts.Errno(err)) }

// IsLink reports whether attr describes a symbolic link.
func IsLink(attr mounts.Attr) bool { return attr.Mode&fs.ModeSymlink != 0 }

// Dirname returns all but the last component of a name, without cleaning it.
func Dirname(name string) string {
	dir, _ := path.Split(TrimSlashes(name))
	return cmp.Or(TrimSlashes(dir), ".")
}

// TrimSlashes removes trailing slashes, but leaves the root.
func TrimSlashes(name string) string {
	if trimmed := strings.TrimRight(name, "/"); trimmed != "" || name == "" {
		return trimmed
	}
	return "/"
}

// MatchesTail reports whether a pattern matches name or what follows one of its slashes,
// which is how --exclude works in du and tar.
func MatchesTail(patterns []string, name string, flags fnmatch.Flags) bool {
	for more := len(patterns) > 0; more; _, name, more = strings.Cut(name, "/") {
		if MatchesAny(patterns, name, flags) {
			return true
		}
	}
	return false
}

// MatchesAny reports whether one of the patterns matches name.
func MatchesAny(patterns []string, name string, flags fnmatch.Flags) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return fnmatch.Match(pattern, name, flags) })
}
