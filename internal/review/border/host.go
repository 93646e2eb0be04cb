package border

import (
	"io/fs"
	"os"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

// The border judges by what git on the host would find, so it reads the host's files, and changes none.

var hostFiles afero.Fs = afero.NewReadOnlyFs(afero.NewOsFs())

func hostOf(home string) gitconfig.Host {
	return gitconfig.Host{Home: home, Getenv: os.Getenv, ReadFile: readSmall}
}

// readSmall returns nothing for a file that cannot be read.
func readSmall(name string) []byte {
	data, _ := gitindex.ReadFile(hostFiles, name, gitconfig.MaxSize)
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
