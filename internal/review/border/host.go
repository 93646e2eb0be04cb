package border

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

// The border judges by what git on the host would find, so it reads the host's files, and changes none.

// hostFS goes around our own mounts: a look through one could wait for the very call that is being judged.
type hostFS struct {
	afero.Fs
	project string
	// mountpoints are other names of the project on the host.
	mountpoints atomic.Pointer[[]string]
}

func newHostFS(project string) *hostFS {
	h := &hostFS{Fs: afero.NewReadOnlyFs(afero.NewOsFs()), project: project}
	h.mountpoints.Store(&[]string{})
	return h
}

func (h *hostFS) Open(name string) (afero.File, error) { return h.OpenFile(name, os.O_RDONLY, 0) }

func (h *hostFS) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	return h.Fs.OpenFile(h.around(name), flag, mode)
}

func (h *hostFS) Stat(name string) (fs.FileInfo, error) { return h.Fs.Stat(h.around(name)) }

func (h *hostFS) around(name string) string {
	if len(*h.mountpoints.Load()) > 0 {
		name, _ = h.follow(name)
	}
	return name
}

// follow returns where a name leads on the host, and the links on the way. A loop leads nowhere, and so does a mount
// that shows no project.
func (h *hostFS) follow(name string) (target string, links []string) {
	target, _ = symlink.Follow(name, func(at, _ string) (string, error) {
		if slices.Contains(*h.mountpoints.Load(), at) {
			return cmp.Or(h.project, os.DevNull), nil
		}
		text := readlink(at)
		if text != "" {
			links = append(links, at)
		}
		return text, nil
	})
	return target, links
}

// unmounted returns the host's own name for a path that may begin with a mountpoint, and follows no link.
func (h *hostFS) unmounted(name string) string {
	for _, mountpoint := range *h.mountpoints.Load() {
		if inner, ok := posix.Within(mountpoint, name); ok && h.project != "" {
			return join(h.project, inner)
		}
	}
	return name
}

func (h *hostFS) forGit(home string) gitconfig.Host {
	return gitconfig.Host{Home: home, Getenv: os.Getenv, ReadFile: func(name string) []byte { return readSmall(h.around(name)) }}
}

// readSmall returns nothing for a file that cannot be read.
func readSmall(name string) []byte {
	data, _ := gitindex.ReadFile(afero.NewOsFs(), name, gitconfig.MaxSize)
	return data
}

// lstat returns nil for a file that cannot be looked at.
func lstat(name string) fs.FileInfo {
	info, _ := os.Lstat(name)
	return info
}

func isDir(name string) bool {
	info := lstat(name)
	return info != nil && info.IsDir()
}

// readlink returns "" for what is no link.
func readlink(name string) string {
	text, _ := os.Readlink(name)
	return text
}

// readDir returns the entries that can be read.
func readDir(dir string) ([]fs.DirEntry, error) { return os.ReadDir(dir) }
