package staging

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

const (
	journalName  = "journal"
	appliedName  = "applied"
	replacedName = "replaced"

	journalVersion = 1
)

// A phase is how far a job has come, and so what the next start does with it.
type phase string

const (
	copying   phase = "copying"   // nothing real has changed: clear up
	swapping  phase = "swapping"  // go on
	reverting phase = "reverting" // a swap failed: go on taking the others back
	swapped   phase = "swapped"   // all is in place: tell the stage, and clear up
)

// A journal is the plan of an apply or an undo.
type journal struct {
	Version int  `json:"version"`
	Undo    bool `json:"undo,omitempty"`
	// Work is a directory in the base. Each step has a slot there for its new file, and one
	// for the old. Which slots are filled tells how far the step has come.
	Work  string `json:"work"`
	Steps []step `json:"steps"`
}

// The slots are spread over several directories, since the kernel makes one file at a time in each.
const racks = 16

func rack(work string, i int) string    { return path.Join(work, strconv.Itoa(i%racks)) }
func newSlot(work string, i int) string { return rack(work, i) + "/" + strconv.Itoa(i) }
func oldSlot(work string, i int) string { return newSlot(work, i) + ".old" }

func (j *journal) makeRacks(in afero.Fs, work string) error {
	for i := range min(racks, len(j.Steps)) {
		if err := in.Mkdir(rack(work, i), ownerAll); err != nil {
			return err
		}
	}
	return nil
}

// A step changes one path. Steps are in order, each directory before what it holds.
type step struct {
	Path []byte `json:"path"` // not a string, which JSON would force into UTF-8
	Old  *state `json:"old,omitempty"`
	New  *state `json:"new,omitempty"`
	// Entries is the digest of a new index of git's, which any git command may rewrite without changing it.
	Entries string `json:"entries,omitempty"`
}

// swaps is false for a directory that only changes its mode.
func (st step) swaps() bool { return !st.Old.isDir() || !st.New.isDir() }

// comesFirst is true of a new directory, and of the file that makes one a repository, whose objects are judged from then on.
func (st step) comesFirst() bool {
	return st.New.isDir() && st.swaps() || st.Old == nil && st.New != nil && path.Base(string(st.Path)) == "HEAD"
}

// A state tells one version of a file from another, across renames. Nil is no file.
type state struct {
	Mode  fs.FileMode `json:"mode"`
	Ino   uint64      `json:"ino,omitempty"`
	Size  int64       `json:"size,omitempty"`
	Mtime int64       `json:"mtime,omitempty"`
}

func stateOf(attr *mounts.Attr) *state {
	switch {
	case attr == nil:
		return nil
	case attr.Mode.IsDir():
		return &state{Mode: attr.Mode}
	}
	return &state{attr.Mode, attr.Ino, attr.Size, attr.Mtime.UnixNano()}
}

func (s *state) isDir() bool { return s != nil && s.Mode.IsDir() }

func (s *state) matches(attr *mounts.Attr) bool {
	if s == nil || attr == nil {
		return s == nil && attr == nil
	}
	return s.isDir() && isDir(attr) || *s == *stateOf(attr)
}

// isStill reports whether a file is the one that an apply put there.
func (s *state) isStill(attr *mounts.Attr, reshaping capability.Reshaping) bool {
	if reshaping == capability.Rewritten && s != nil && attr != nil {
		return s.Mtime == attr.Mtime.UnixNano()
	}
	return reshaping == capability.Absorbed || s.matches(attr)
}

// readJournal returns nil if there is none.
func (l *layer) readJournal(name string) (*journal, error) {
	name = filepath.Join(l.dir, name)
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var j journal
	if err := json.Unmarshal(data, &j); j.Version > journalVersion {
		return nil, fmt.Errorf("%s has version %d, and this program reads up to %d: upgrade mirage-mount", name, j.Version, journalVersion)
	} else if err != nil || !strings.HasPrefix(j.Work, stage.Reserved) || path.Dir(j.Work) != "/" {
		return nil, fmt.Errorf("%s is damaged", name)
	}
	return &j, nil
}

func (j *job) writeJournal() error { return writeJSON(filepath.Join(j.dir, journalName), j.journal) }

// writeJSON replaces a file atomically.
func writeJSON[T any](name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.WriteFile(name+".new", data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(name+".new"))
	}
	if err := flushState(name + ".new"); err != nil {
		return err
	}
	return errors.Join(os.Rename(name+".new", name), flushState(filepath.Dir(name)))
}

// The phase is the name of an empty file, so that a full disk cannot keep it from changing.
func (l *layer) phaseFile(p phase) string { return filepath.Join(l.dir, "phase."+string(p)) }

func (l *layer) readPhase() phase {
	for _, p := range []phase{swapping, reverting, swapped} {
		if _, err := os.Lstat(l.phaseFile(p)); err == nil {
			return p
		}
	}
	return copying
}

func (j *job) enter(next phase) error {
	if err := os.Rename(j.phaseFile(j.phase), j.phaseFile(next)); err != nil {
		return err
	}
	j.phase = next
	return flushState(j.dir)
}
