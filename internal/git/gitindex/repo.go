// Package gitindex finds a git repository and reads and writes its index. It never runs git, which
// would run whatever the repository's settings name.
package gitindex

import (
	"crypto"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
)

const (
	maxPointerSize = 8 << 10
	// MaxIndexSize is more than any real index takes.
	MaxIndexSize = 256 << 20
)

// A Repo is a working tree and its git directories, as absolute paths in Files.
type Repo struct {
	Files    afero.Fs
	WorkTree string
	// GitDir holds the index. CommonDir holds the settings, hooks and objects, and differs
	// from GitDir in a linked worktree.
	GitDir, CommonDir string
}

// Find returns the repository whose working tree is nearest above dir, or is dir.
func Find(files afero.Fs, dir string) (Repo, bool) {
	for ; ; dir = path.Dir(dir) {
		if repo, ok := At(files, dir); ok || dir == path.Dir(dir) {
			return repo, ok
		}
	}
}

// At returns the repository whose working tree is exactly dir.
func At(files afero.Fs, dir string) (Repo, bool) {
	repo := Repo{Files: files, WorkTree: dir, GitDir: path.Join(dir, ".git")}
	info, err := files.Stat(repo.GitDir)
	if err != nil {
		return Repo{}, false
	}
	if !info.IsDir() {
		target, ok := follow(files, repo.GitDir, "gitdir: ")
		if ok && !exists(files, target) {
			target, ok = nestedWorktree(files, dir, path.Base(target))
		}
		if !ok {
			return Repo{}, false
		}
		repo.GitDir = target
	}
	repo.CommonDir = repo.GitDir
	if common, ok := follow(files, path.Join(repo.GitDir, "commondir"), ""); ok {
		repo.CommonDir = common
	}
	return repo, true
}

func exists(files afero.Fs, name string) bool {
	_, err := files.Stat(name)
	return err == nil
}

// nestedWorktree finds the git directory of a worktree inside its own repository. One that
// was added through a mount points there by way of the mountpoint.
func nestedWorktree(files afero.Fs, dir, name string) (string, bool) {
	for dir != path.Dir(dir) {
		dir = path.Dir(dir)
		if gitDir := path.Join(dir, ".git/worktrees", name); exists(files, gitDir) {
			return gitDir, true
		}
	}
	return "", false
}

// follow reads a file that holds a path, which starts from the file's directory.
func follow(files afero.Fs, name, prefix string) (string, bool) {
	data, err := ReadFile(files, name, maxPointerSize)
	target, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if err != nil || !ok || target == "" {
		return "", false
	}
	if path.IsAbs(target) {
		return path.Clean(target), true
	}
	return path.Join(path.Dir(name), target), true
}

// IndexPath returns where the index is. Git holds that name with ".lock" added while it
// changes the working tree.
func (r Repo) IndexPath() string { return path.Join(r.GitDir, "index") }

// Settings returns the repository's own configuration.
func (r Repo) Settings() ([]gitconfig.Setting, error) {
	data, err := ReadFile(r.Files, path.Join(r.CommonDir, "config"), gitconfig.MaxSize)
	if err != nil {
		return nil, err
	}
	return gitconfig.Parse(data)
}

// Format returns the hash that names the repository's objects.
func (r Repo) Format() crypto.Hash {
	if settings, _ := r.Settings(); gitconfig.Last(settings, "extensions", "objectformat") == "sha256" {
		return crypto.SHA256
	}
	return crypto.SHA1
}

// Index reads the index. A repository that has none yet has an empty one.
func (r Repo) Index() (*Index, error) {
	hash := r.Format()
	data, err := ReadFile(r.Files, r.IndexPath(), MaxIndexSize)
	if errors.Is(err, fs.ErrNotExist) {
		return &Index{Hash: hash}, nil
	} else if err != nil {
		return nil, err
	}
	return r.ParseIndex(data, hash)
}

// ParseIndex reads the bytes of an index, and joins a split one with its shared part.
func (r Repo) ParseIndex(data []byte, hash crypto.Hash) (*Index, error) {
	index, err := Parse(data, hash)
	if err == nil {
		err = index.join(r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.IndexPath(), err)
	}
	return index, nil
}

// ReadFile reads a file that a stranger may have put there. It refuses one that is larger
// than limit, and never waits on a FIFO.
func ReadFile(files afero.Fs, name string, limit int64) ([]byte, error) {
	file, err := files.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d bytes", name, limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}
