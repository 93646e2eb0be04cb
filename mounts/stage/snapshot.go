package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"
)

const maxSnapshotName = 100

func snapshotLog(name string) (string, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || len(name) > maxSnapshotName || name[0] == '.' || strings.Trim(name, allowed) != "" {
		return "", fmt.Errorf("%q cannot name a snapshot: use up to %d letters, digits, '.', '_' and '-', with no dot first", name, maxSnapshotName)
	}
	return filepath.Join(snapshotDir, name), nil
}

// Snapshot keeps the stage's present changes under a new name. It copies no content: a file
// is copied at its next change.
func (s *FS) Snapshot(name string) error {
	log, err := snapshotLog(name)
	if err != nil {
		return err
	}
	return s.changing(func() error {
		if _, err := os.Lstat(filepath.Join(s.dir, log)); err == nil {
			return fmt.Errorf("there is a snapshot %s already: choose another name, or delete it", name)
		}
		if _, err := os.Lstat(filepath.Join(s.dir, nextName)); err == nil { // an apply is stuck halfway
			if err := s.reclaim(); err != nil {
				return err
			}
		}
		if err := s.commit(&record{Shared: s.serial}); err != nil {
			return err
		}
		return s.writeLog(log, s.whole())
	})
}

// Restore replaces the stage's changes by those of a snapshot. An open file follows, or
// gives ESTALE if the snapshot lacks it.
func (s *FS) Restore(name string) error {
	return s.withSnapshot(name, func(log string) error {
		t, _, _, err := s.readLog(log)
		if err != nil {
			return err
		}
		t.serial, t.shared = s.serial, s.serial
		return s.replace(func() error { return s.writeLog(logName, t.whole()) })
	})
}

// DeleteSnapshot removes a snapshot, and the content that only it held.
func (s *FS) DeleteSnapshot(name string) error {
	return s.withSnapshot(name, func(log string) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		defer s.sweep()
		return os.Remove(filepath.Join(s.dir, log))
	})
}

func (s *FS) withSnapshot(name string, use func(log string) error) error {
	log, err := snapshotLog(name)
	if err != nil {
		return err
	}
	s.gate.Lock()
	defer s.gate.Unlock()
	if _, err := os.Lstat(filepath.Join(s.dir, log)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no snapshot %s", name)
	}
	return use(log)
}

// Snapshots returns the name and time of each snapshot, oldest first.
func (s *FS) Snapshots() ([]fs.FileInfo, error) {
	list, err := afero.ReadDir(afero.NewOsFs(), filepath.Join(s.dir, snapshotDir))
	slices.SortStableFunc(list, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return list, err
}

// Preserve precedes a change to some paths of the base. Each snapshot gets its own copy of those that it shows under
// another name, since it has moved their directory.
func (e Editor) Preserve(changes func(name string) bool) error {
	s := e.s
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshots, err := s.Snapshots()
	for _, info := range snapshots {
		if err == nil {
			err = s.preserve(info, changes)
		}
	}
	return err
}

func (s *FS) preserve(snapshot fs.FileInfo, changes func(name string) bool) error {
	log := filepath.Join(snapshotDir, snapshot.Name())
	t, _, _, err := s.readLog(log)
	if err != nil || len(t.moves) == 0 {
		return err
	}
	t.serial, t.shared = s.serial, s.serial
	kept := &FS{base: s.base, baseTraits: s.baseTraits, dev: s.dev, blobs: s.blobs, tree: t}
	if kept.log, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
		return err
	}
	defer kept.log.Close()
	err = kept.ownCarried(changes)
	s.serial = kept.serial
	if err = errors.Join(err, s.commit(&record{Shared: s.serial})); err != nil {
		return err
	}
	if err := s.writeLog(log, kept.whole()); err != nil {
		return err
	}
	return os.Chtimes(filepath.Join(s.dir, log), time.Time{}, snapshot.ModTime())
}

func (s *FS) ownCarried(chosen func(origin string) bool) error {
	changes, err := s.Changes()
	for _, c := range changes {
		if err != nil || c.After == nil || c.Carried == "" || !chosen(c.Carried) {
			continue
		}
		var n *node
		if n, err = s.find(c.Path); err == nil {
			s.logSize = 0 // so that it is never compacted
			_, err = s.own(n, everything)
		}
	}
	return err
}
