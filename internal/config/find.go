package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
)

// A Location is where a workspace's configuration comes from. Directories are absolute,
// with symbolic links resolved.
type Location struct {
	WorkDir string
	Project string
	// AskedDir is the working directory as the person named it, links and all, or "" if they named none.
	AskedDir string
	// Path is the configuration file, or "" if there is none. Name stands for it in messages.
	Path, Name string
	// Named is set if the person named the file, so that it needs no trust.
	Named bool
}

// Locate finds the configuration and the project for a working directory, or for a file
// that is named relative to it.
func Locate(dir, file string) (Location, error) {
	workDir, err := realDir(dir)
	if err != nil {
		return Location{}, Errorf("", "cannot work in %s: %v: name a directory that exists", cmp.Or(dir, "the current directory"), cause(err))
	}
	at := Location{WorkDir: workDir, Project: workDir}
	if dir != "" {
		at.AskedDir, _ = filepath.Abs(dir) // it was made absolute above
	}
	if file != "" {
		return at.named(file)
	}
	if found, ok := at.nearest(FileName); ok {
		at.Project, at.Path, at.Name = filepath.Dir(found), found, FileName
	} else if found, ok := at.nearest(".git"); ok {
		at.Project = filepath.Dir(found)
	} else if found, ok := at.nearest(LocalFileName); ok && !planted(found) {
		at.Project = filepath.Dir(found)
	}
	return at, nil
}

// nearest looks for a name from the working directory upwards, but does not climb into HOME or above it.
func (at Location) nearest(name string) (string, bool) {
	found := above(at.WorkDir, name)
	if len(found) == 0 {
		return "", false
	}
	dir := filepath.Dir(found[0])
	return found[0], dir == at.WorkDir || !holdsHome(dir)
}

func holdsHome(dir string) bool {
	if home() == "" {
		return false
	}
	resolved, _ := symlink.Real(home()) // it is as far as it resolves
	return posix.Holds(dir, resolved)
}

// checkNotHome refuses to make all of HOME the project by accident.
func (at Location) checkNotHome() error {
	if at.Named || at.AskedDir != "" || !holdsHome(at.Project) {
		return nil
	}
	return Errorf("", "%s holds all of HOME, which would become the project: change to a project's directory, "+
		"or add -C . if you mean it", at.Project)
}

// NewPath returns where a new configuration belongs: the file that is named, or else
// mirage.yaml at the git top level or in the working directory.
func NewPath(dir, file string) (string, error) {
	at, err := Locate(dir, file)
	if err != nil || at.Named {
		return at.Path, err
	}
	if found, ok := at.nearest(".git"); ok {
		return filepath.Join(filepath.Dir(found), FileName), nil
	}
	return filepath.Join(at.WorkDir, FileName), nil
}

func (at Location) named(file string) (Location, error) {
	at.Name, at.Named = file, true
	if !filepath.IsAbs(file) {
		file = filepath.Join(at.WorkDir, file)
	}
	project, err := realDir(filepath.Dir(file))
	if err != nil {
		return Location{}, unreadable(at.Name, err)
	}
	at.Project, at.Path = project, filepath.Join(project, filepath.Base(file))
	return at, nil
}

func realDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return "", syscall.ENOTDIR
	}
	return dir, nil
}

// above returns the entries with the given name in dir and its ancestors, nearest first.
func above(dir, name string) []string {
	var found []string
	for {
		candidate := filepath.Join(dir, name)
		if _, err := os.Lstat(candidate); err == nil {
			found = append(found, candidate)
		}
		if dir == filepath.Dir(dir) {
			return found
		}
		dir = filepath.Dir(dir)
	}
}

// readIfThere takes a path of "" for a file that is missing.
func readIfThere(path, name string) (data []byte, exists bool, err error) {
	if path == "" {
		return nil, false, nil
	}
	data, err = readFile(path, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, false, nil
	}
	return data, err == nil, err
}

// readFile reads one byte past the size limit at most, and never waits on a FIFO.
func readFile(path, name string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable(name, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, Errorf(name, "it is not a regular file: name a YAML file")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	return data, nil
}

func unreadable(name string, err error) error {
	fix := "check its permissions"
	if errors.Is(err, fs.ErrNotExist) {
		fix = `check the name, or write a file with "mirage-mount init"`
	}
	return &Error{Source: name, Err: fmt.Errorf("%w: %s", cause(err), fix)}
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// planted reports whether another user left the file in a directory that anyone can write
// to. Such a file would make that directory the project of everything beneath it.
func planted(path string) bool {
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil || dir.Mode()&fs.ModeSticky == 0 {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()
}
