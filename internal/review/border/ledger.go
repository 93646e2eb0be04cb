package border

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// A ledger is a directory of the state for one repository:
//
//	brought    the versions that commits made inside gave to review paths
//	watch.*    the tips as they were before a process could move them; it holds a lock on the file while it lives
type ledger struct {
	dir   string
	watch *os.File
	// facts has what is in the file, and own those of them that this process brought.
	facts, own map[fact]bool
}

const (
	factsName   = "brought"
	watchPrefix = "watch."
)

// A watch is the tips from which one process started.
type watch struct {
	tips tips
	own  bool
}

// A storedFact keeps a path that is not UTF-8.
type storedFact struct {
	Path []byte `json:"path"`
	version
}

func newLedger(stateDir, commonDir string) *ledger {
	sum := sha256.Sum256([]byte(commonDir))
	return &ledger{dir: filepath.Join(stateDir, fmt.Sprintf("%x", sum[:8])), facts: map[fact]bool{}, own: map[fact]bool{}}
}

func (l *ledger) exists() bool { return lstat(l.dir) != nil }

func (l *ledger) hasAny(facts []fact) bool {
	return slices.ContainsFunc(facts, func(f fact) bool { return l.facts[f] })
}

func (l *ledger) sorted() []fact {
	return slices.SortedFunc(maps.Keys(l.facts), func(a, b fact) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.ID, b.ID)) })
}

func (l *ledger) locked(do func() error) error {
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.Open(l.dir, filelock.Exclusive)
	if err != nil {
		return err
	}
	return errors.Join(do(), filelock.Release(lock))
}

func (l *ledger) begin(found tips) error {
	var text []byte
	for branch, id := range found {
		text = fmt.Appendf(text, "%s %s\n", id, branch)
	}
	return l.locked(func() (err error) {
		name := filepath.Join(l.dir, watchPrefix+rand.Text())
		if err := os.WriteFile(name, text, 0o600); err != nil {
			return err
		}
		l.watch, err = filelock.Open(name, filelock.Exclusive)
		return err
	})
}

func (l *ledger) end(settled bool) (err error) {
	if settled {
		err = os.Remove(l.watch.Name())
	}
	return errors.Join(err, filelock.Release(l.watch))
}

// update reads the facts, has them changed, and writes them back. The watches of dead processes are then done with.
func (l *ledger) update(change func([]watch) error) error {
	return l.locked(func() error {
		if err := l.readFacts(); err != nil {
			return err
		}
		before := maps.Clone(l.facts)
		watches, dead, err := l.readWatches()
		if err != nil {
			return err
		}
		err = change(watches)
		if !maps.Equal(before, l.facts) {
			err = errors.Join(err, l.writeFacts())
		}
		for _, name := range dead {
			if err == nil {
				err = os.Remove(name)
			}
		}
		return err
	})
}

func (l *ledger) readFacts() error {
	name := filepath.Join(l.dir, factsName)
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var stored []storedFact
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("%s is damaged: look at what your branches have in review paths, and remove it", name)
	}
	for _, f := range stored {
		l.facts[fact{string(f.Path), f.version}] = true
	}
	return nil
}

func (l *ledger) writeFacts() error {
	stored := []storedFact{}
	for _, f := range l.sorted() {
		stored = append(stored, storedFact{[]byte(f.Path), f.version})
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return state.ReplaceFile(filepath.Join(l.dir, factsName), data, 0o600)
}

func (l *ledger) readWatches() (watches []watch, dead []string, err error) {
	entries, err := os.ReadDir(l.dir)
	for _, e := range entries {
		name := filepath.Join(l.dir, e.Name())
		if !strings.HasPrefix(e.Name(), watchPrefix) {
			continue
		}
		if lock, err := filelock.Open(name, filelock.Exclusive|filelock.NoWait); err == nil {
			dead = append(dead, name)
			_ = filelock.Release(lock) // it was only read
		}
		text, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		w := watch{tips: tips{}, own: l.watch != nil && l.watch.Name() == name}
		for line := range strings.Lines(string(text)) {
			hex, branch, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			w.tips[branch], _ = object.ParseID(hex)
		}
		watches = append(watches, w)
	}
	return watches, dead, err
}
