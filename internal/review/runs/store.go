// Package runs is a workspace's history: a record of each run, and the way to take back what one changed.
// Each run has a directory, named by its number, which it locks for as long as it lasts:
//
//	run.json      the record
//	log, blobs/   what package keep holds of the files, if it changed any
package runs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/review/keep"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	recordName    = "run.json"
	formatVersion = 1
	// Last stands for the newest run.
	Last = "last"
)

// Limits say how much history is kept: that of so many runs that changed anything, within so many bytes.
type Limits struct {
	Runs int
	Size int64
}

// A Store is the runs of one workspace.
type Store struct {
	Dir    string
	Limits Limits
}

// A Run is the record of one.
type Run struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Command []string  `json:"command"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	State   State     `json:"state"`
	// Status is the exit status of one that has ended.
	Status int  `json:"status"`
	Staged bool `json:"staged,omitempty"`
	// Changed counts its files, but for git's own. GitChanged is set if it changed any of those.
	Changed    int  `json:"files_changed"`
	GitChanged bool `json:"git_changed,omitempty"`
	// ReviewChanged is set if it changed what awaits review.
	ReviewChanged bool `json:"review_changed,omitempty"`
	// WentBackTo is the checkpoint of a rollback that had one.
	WentBackTo string `json:"went_back_to,omitempty"`
	// Roots are the directories whose changes it recorded, and Unrecorded those that it could change past that.
	Roots      []Path `json:"roots"`
	Unrecorded []Path `json:"unrecorded,omitempty"`
	// Lost names the files whose old content could not be kept.
	Lost     []Path    `json:"not_kept,omitempty"`
	Size     int64     `json:"bytes_kept"`
	Hosts    []Tally   `json:"hosts"`
	Commands []Tally   `json:"commands"`
	Answers  []Tally   `json:"answers"`
	Refusals []Refusal `json:"refusals"`

	dir string
}

// A State is how far a run has come.
type State string

// The states.
const (
	Running State = "running"
	Ended   State = "ended"
	Killed  State = "killed"
)

// A Path is one of the host. In JSON, one that is not UTF-8 is quoted as in Go.
type Path string

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(p)) {
		return []byte(p), nil
	}
	return []byte(strconv.Quote(string(p))), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	plain, _ := strconv.Unquote(string(text)) // an absolute path has no quote first
	*p = Path(cmp.Or(plain, string(text)))
	return nil
}

// Strings returns the paths as they are.
func Strings(paths []Path) (names []string) {
	for _, p := range paths {
		names = append(names, string(p))
	}
	return names
}

func pathsOf(names []string) []Path {
	paths := make([]Path, len(names))
	for i, name := range names {
		paths[i] = Path(name)
	}
	return paths
}

// A Tally is how often one thing happened.
type Tally struct {
	What  string `json:"what"`
	Times int    `json:"times"`
}

// A Refusal is one subject that a run was refused.
type Refusal struct {
	// Verb is read, write, open, run, use or connect.
	Verb    string `json:"verb"`
	Subject string `json:"subject"`
	// Words are those of a command that waited for an answer.
	Words []string `json:"words,omitempty"`
	policy.Refusal
	// Routine is set if an agent came upon it by itself.
	Routine bool `json:"routine,omitempty"`
}

// HasChanges reports whether there is anything to take back.
func (r *Run) HasChanges() bool { return r.Changed > 0 || r.GitChanged || r.ReviewChanged }

// numbers returns those of the runs, oldest first.
func (s Store) numbers() (numbers []int) {
	entries, _ := os.ReadDir(s.Dir) // most have none yet
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil && n > 0 {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (s Store) dirOf(number int) string { return filepath.Join(s.Dir, strconv.Itoa(number)) }

// claim makes the directory of the next run, and locks it.
func (s Store) claim() (*os.File, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	for n := slices.Max(append(s.numbers(), 0)) + 1; ; n++ {
		if err := os.Mkdir(s.dirOf(n), 0o700); err == nil {
			return filelock.Open(s.dirOf(n), filelock.Exclusive)
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
}

func readRecord(dir string) (*Run, error) {
	name := filepath.Join(dir, recordName)
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	r := &Run{dir: dir}
	if err := json.Unmarshal(data, r); r.Version > formatVersion {
		return nil, fmt.Errorf("%s has version %d, and this program reads up to %d: upgrade mirage-mount", name, r.Version, formatVersion)
	} else if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, fs.ErrNotExist)
	}
	if r.State == Running && !filelock.IsHeld(dir) {
		r.State = Killed
	}
	return r, nil
}

// read works out from the files' log what the record of a run that has not ended may lack.
func (s Store) read(number int) (*Run, error) {
	r, err := readRecord(s.dirOf(number))
	if err != nil || r.State == Ended {
		return r, err
	}
	return r, r.count()
}

// List returns the runs, oldest first.
func (s Store) List() ([]*Run, error) {
	list := []*Run{}
	for _, n := range s.numbers() {
		if r, err := s.read(n); err == nil {
			list = append(list, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return list, nil
}

// Find takes a run's ID, or [Last].
func (s Store) Find(id string) (*Run, error) {
	r, err := s.newest(func(n int) bool { return id == Last || id == strconv.Itoa(n) }, func(*Run) bool { return true })
	switch {
	case r != nil || err != nil:
		return r, err
	case id == Last:
		return nil, errors.New("this workspace has had no run yet")
	}
	return nil, fmt.Errorf(`there is no run %q: "mirage-mount runs" lists them`, id)
}

// LastWithChanges returns nil if there is none.
func (s Store) LastWithChanges() (*Run, error) {
	return s.newest(func(n int) bool { return keep.HasLog(s.dirOf(n)) }, (*Run).HasChanges)
}

func (s Store) newest(may func(number int) bool, is func(*Run) bool) (*Run, error) {
	for _, n := range slices.Backward(s.numbers()) {
		if !may(n) {
			continue
		}
		if r, err := s.read(n); err == nil && is(r) {
			return r, nil
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, nil
}

// prune drops the oldest runs that are past the limits. Those that changed nothing count apart, so that they push out no others.
func (s Store) prune() {
	var idle, busy int
	var size int64
	for _, n := range slices.Backward(s.numbers()) {
		dir, goes := s.dirOf(n), false
		if keep.HasLog(dir) {
			busy, size = busy+1, size+sizeOf(dir)
			goes = busy > s.Limits.Runs || size > s.Limits.Size && busy > 1
		} else {
			idle++
			goes = idle > max(s.Limits.Runs, 1)
		}
		if goes && !filelock.IsHeld(dir) {
			_ = os.Remove(filepath.Join(dir, recordName)) // first, so that no half of a run is listed
			_ = os.RemoveAll(dir)                         // the next run tries again
		}
	}
}

func sizeOf(dir string) int64 {
	if r, err := readRecord(dir); err == nil && r.State == Ended {
		return r.Size
	}
	return state.SizeOf(dir)
}
