package config

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// Trusted says what came of trusting one file.
type Trusted struct {
	Path string
	// Widening lists the keys for which it needs the trust.
	Widening []Entry
	// Changes is a unified diff from the version that was trusted before, or "".
	Changes string
}

// Trust lets a project's files, as they stand, widen what is allowed. The local file is left out if git tracks
// it, unless it is named: it then came with the repository, and nobody would think to read it.
func Trust(dir, file string) (all []Trusted, err error) {
	at, err := Locate(dir, file)
	if err != nil {
		return nil, err
	}
	dirs, err := state.Find()
	if err != nil {
		return nil, err
	}
	var paths []string
	if at.Path != "" {
		paths = append(paths, at.Path)
	}
	local := filepath.Join(at.Project, LocalFileName)
	if _, err := os.Lstat(local); err == nil && !at.Named && !isTracked(local) {
		paths = append(paths, local)
	}
	if len(paths) == 0 {
		return nil, Errorf("", `there is no %s in %s or above it: write one with "mirage-mount init"`, FileName, at.WorkDir)
	}
	texts := map[string][]byte{}
	for _, path := range paths {
		name := filepath.Base(path)
		if texts[path], err = readFile(path, name); err != nil {
			return nil, err
		}
		f, err := readAsTrusted(path, texts[path], os.LookupEnv)
		if err != nil {
			return nil, err
		}
		t := Trusted{Path: path, Widening: f.Widening}
		if before, known := dirs.LastTrusted(path); known {
			t.Changes, _ = linediff.Unified(context.Background(), textOf(before), textOf(texts[path])) // only a context can stop it
		}
		all = append(all, t)
	}
	for path, data := range texts {
		err = errors.Join(err, dirs.Trust(path, data))
	}
	return all, err
}

func textOf(data []byte) string { return new(document).decodeText(data) }

func readAsTrusted(path string, data []byte, lookup func(string) (string, bool)) (*File, error) {
	f := &File{}
	return f, f.read(data, Options{Name: filepath.Base(path), Dir: filepath.Dir(path), Home: home(), Lookup: lookup}, f.keys())
}

func isTracked(path string) bool {
	repo, ok := gitindex.Find(afero.NewOsFs(), filepath.Dir(path))
	if !ok {
		return false
	}
	index, err := repo.Index()
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	inner, _ := posix.Within(repo.WorkTree, path)
	return len(index.Lookup(strings.TrimPrefix(inner, "/"))) > 0
}

// trusts also takes the word of the same file in another worktree of the repository.
func (s *Settings) trusts(path string, data []byte) (bool, error) {
	if trusted, err := s.Dirs.Trusts(path, data); trusted || err != nil {
		return trusted, err
	}
	for _, twin := range inOtherWorktrees(path) {
		if trusted, _ := s.Dirs.Trusts(twin, data); trusted { // a newer record vouches for nothing here
			return meansTheSame(path, twin, data), nil
		}
	}
	return false, nil
}

// inOtherWorktrees goes by what both sides say, since either could be a stranger's.
func inOtherWorktrees(path string) (twins []string) {
	host := afero.NewOsFs()
	repo, ok := gitindex.Find(host, filepath.Dir(path))
	if !ok {
		return nil
	}
	common, _ := symlink.Real(repo.CommonDir) // it is as far as it resolves
	trees := []string{filepath.Dir(common)}
	records, _ := os.ReadDir(filepath.Join(common, "worktrees")) // most repositories have none
	for _, record := range records {
		dir := filepath.Join(common, "worktrees", record.Name())
		back, _ := gitindex.ReadFile(host, filepath.Join(dir, "gitdir"), gitconfig.MaxSize)
		pointer := strings.TrimRight(string(back), "\r\n")
		if !filepath.IsAbs(pointer) {
			pointer = filepath.Join(dir, pointer)
		}
		tree, _ := symlink.Real(filepath.Dir(pointer))
		trees = append(trees, tree)
	}
	if !slices.Contains(trees, repo.WorkTree) {
		return nil
	}
	inner, _ := posix.Within(repo.WorkTree, path)
	for _, tree := range trees {
		other, ok := gitindex.At(host, tree)
		if itsCommon, _ := symlink.Real(other.CommonDir); ok && itsCommon == common && tree != repo.WorkTree {
			twins = append(twins, tree+inner)
		}
	}
	return twins
}

// meansTheSame checks what a file names by relative paths. An agent can make a worktree, and put a script or a
// link of its own there.
func meansTheSame(path, twin string, data []byte) bool {
	f, err := readAsTrusted(path, data, os.LookupEnv)
	return err == nil && !slices.ContainsFunc(f.relative, func(name string) bool {
		mine, theirs := filepath.Join(filepath.Dir(path), name), filepath.Join(filepath.Dir(twin), name)
		target, _ := symlink.Real(mine)
		if itsTarget, _ := symlink.Real(theirs); target == itsTarget {
			return false
		}
		if target != mine || !filepath.IsLocal(name) {
			return true
		}
		info, err := os.Stat(mine)
		if err != nil || info.IsDir() {
			return false
		}
		text, err := readFile(mine, name)
		original, otherErr := readFile(theirs, name)
		return err != nil || otherErr != nil || len(text) > maxFileBytes || !bytes.Equal(text, original)
	})
}
