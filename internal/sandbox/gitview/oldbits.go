package gitview

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

// ClearOldBits takes off the skip-worktree bits that the first release set in the host's index and, if it
// was killed, left there. It kept a list of them, which it locked while it ran.
func (s *Set) ClearOldBits() error {
	sum := sha256.Sum256([]byte(s.opts.Project))
	name := filepath.Join(s.opts.Dirs.State, "git", fmt.Sprintf("%x.journal", sum[:16]))
	list, err := filelock.Open(name, filelock.Exclusive|filelock.NoWait)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, filelock.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	defer list.Close()
	data, err := io.ReadAll(list)
	if err != nil {
		return err
	}
	byWorktree := map[string][]string{}
	for fields := strings.Split(string(data), "\x00"); len(fields) > 2; fields = fields[2:] {
		byWorktree[fields[0]] = append(byWorktree[fields[0]], fields[1])
	}
	for dir, names := range byWorktree {
		if err := s.clearBits(s.HostPath(dir), names); err != nil {
			s.note("%s keeps git's skip-worktree bit until the next start: %v", filepath.Join(dir, names[0]), err)
			return nil
		}
	}
	return os.Remove(name)
}

func (s *Set) clearBits(dir string, names []string) error {
	repo, ok := gitindex.At(&s.files, dir)
	if !ok {
		return nil
	}
	var facts []fact
	for _, name := range names {
		facts = append(facts, factOf(wasExcluded, repo.CommonDir, name)) // A stage may hold an index with them.
	}
	if err := s.ledger.add(facts...); err != nil {
		return err
	}
	attr, err := s.files.attr(repo.IndexPath())
	if err != nil {
		return nil //nolint:nilerr // with no index there are no bits
	}
	lockName := repo.IndexPath() + ".lock"
	lock, err := s.files.OpenFile(lockName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, attr.Mode.Perm())
	if err != nil {
		return err
	}
	index, err := repo.Index()
	if err == nil {
		for _, name := range names {
			if entries := index.Lookup(name); len(entries) > 0 {
				entries[0].SkipWorktree = false
			}
		}
		_, err = lock.Write(index.Encode())
	}
	// With its old time, git still doubts the entries that it doubted.
	if err := errors.Join(err, lock.Close(), s.files.Chtimes(lockName, attr.Atime, attr.Mtime)); err != nil {
		return errors.Join(err, s.files.Remove(lockName))
	}
	return s.files.Rename(lockName, repo.IndexPath())
}
