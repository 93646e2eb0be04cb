// Package refs reads the references of a repository, loose, packed or in a reftable, without running git.
package refs

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

const (
	maxLooseSize = 8 << 10
	maxTableSize = 1 << 30
	maxSymbolic  = 5
)

// A Ref holds an ID or, if it is symbolic, the name of another.
type Ref struct {
	ID     object.ID
	Target string
}

// Refs are references by their full names, such as HEAD and refs/heads/main.
type Refs map[string]Ref

// Resolve returns the object that a name leads to. A branch with no commit yet leads to none.
func (r Refs) Resolve(name string) (object.ID, bool) {
	for range maxSymbolic {
		ref := r[name]
		if ref.Target == "" {
			return ref.ID, ref.ID != ""
		}
		name = ref.Target
	}
	return "", false
}

// Branches returns the tip of each local branch, by its full name.
func (r Refs) Branches() map[string]object.ID {
	tips := map[string]object.ID{}
	for name := range r {
		id, ok := r.Resolve(name)
		if ok && strings.HasPrefix(name, "refs/heads/") {
			tips[name] = id
		}
	}
	return tips
}

// Read returns the references as one working tree sees them.
func Read(repo gitindex.Repo) (Refs, error) {
	all, err := readDir(repo.Files, repo.CommonDir)
	if err != nil || repo.GitDir == repo.CommonDir {
		return all, err
	}
	maps.DeleteFunc(all, func(name string, _ Ref) bool { return !isShared(name) })
	own, err := readDir(repo.Files, repo.GitDir)
	maps.Copy(all, own)
	return all, err
}

func isShared(name string) bool {
	for _, own := range []string{"refs/bisect/", "refs/worktree/", "refs/rewritten/"} {
		if strings.HasPrefix(name, own) {
			return false
		}
	}
	return strings.HasPrefix(name, "refs/")
}

func readDir(files afero.Fs, gitDir string) (Refs, error) {
	if _, err := files.Stat(path.Join(gitDir, tableList)); err == nil {
		return readTables(files, gitDir)
	}
	// Git packs a reference before it removes the loose one, so this order misses none.
	all := Refs{}
	for _, name := range []string{"HEAD", "ORIG_HEAD", "AUTO_MERGE"} {
		all.addLoose(files, gitDir, name)
	}
	if err := all.addBeneath(files, gitDir, "refs"); err != nil {
		return all, err
	}
	packed, err := gitindex.ReadFile(files, path.Join(gitDir, "packed-refs"), maxTableSize)
	for line := range strings.SplitSeq(string(packed), "\n") {
		text, name, _ := strings.Cut(line, " ")
		id, ok := object.ParseID(text)
		if ok && all[name] == (Ref{}) {
			all[name] = Ref{ID: id}
		}
	}
	return all, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r Refs) addBeneath(files afero.Fs, gitDir, dir string) error {
	info, err := files.Stat(path.Join(gitDir, dir))
	if err != nil || !info.IsDir() {
		return unlessMissing(err)
	}
	entries, err := afero.ReadDir(files, path.Join(gitDir, dir))
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case entry.IsDir():
			err = errors.Join(err, r.addBeneath(files, gitDir, name))
		case !strings.HasSuffix(name, ".lock"):
			r.addLoose(files, gitDir, name)
		}
	}
	return unlessMissing(err)
}

// addLoose passes over a broken reference, as git does.
func (r Refs) addLoose(files afero.Fs, gitDir, name string) {
	data, _ := gitindex.ReadFile(files, path.Join(gitDir, name), maxLooseSize)
	text := strings.TrimSpace(string(data))
	if target, ok := strings.CutPrefix(text, "ref:"); ok {
		r[name] = Ref{Target: strings.TrimSpace(target)}
	} else if id, ok := object.ParseID(text); ok {
		r[name] = Ref{ID: id}
	}
}
