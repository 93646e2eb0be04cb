package runs

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/base/growing"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
	"github.com/mirage-mount/mirage-mount/internal/review/keep"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	maxTallies = 1000
	maxWords   = 8 << 10
	// saveEvery is how far the record of a run that is killed may lag.
	saveEvery = 2 * time.Second
	// pruneEvery spares most runs that changed nothing a look at the others.
	pruneEvery = 16
)

// A Recording is a run that is under way. It touches no file until there is something to tell.
type Recording struct {
	store  Store
	keeper *keep.Keeper
	dirs   growing.List[*keep.FS]
	// refusals is called with no lock held.
	refusals func() []Refusal

	mu     sync.Mutex
	run    Run
	lock   *os.File
	counts map[counted]int
	timer  *time.Timer
}

type counted struct {
	list *[]Tally
	what string
}

var _ policy.Recorder = (*Recording)(nil)

// Begin starts the record of a command.
func (s Store) Begin(command []string, staged bool, refusals func() []Refusal) *Recording {
	r := &Recording{store: s, refusals: refusals, counts: map[counted]int{}}
	r.run = Run{
		Version: formatVersion, Started: time.Now(), State: Running, Staged: staged,
		Roots: []Path{}, Hosts: []Tally{}, Commands: []Tally{}, Answers: []Tally{}, Refusals: []Refusal{},
	}
	room := maxWords
	for _, word := range command {
		if room > 0 {
			r.run.Command, room = append(r.run.Command, word[:min(len(word), room)]), room-len(word)-1
		}
	}
	r.keeper = keep.New(keep.Options{Begin: r.save, MaxSize: s.Limits.Size, Grown: s.prune})
	return r
}

func (r *Recording) keepsHistory() bool { return r != nil && r.store.Limits.Runs > 0 && !r.run.Staged }

// OverReviews records the changes to a mount's review paths, if any history is kept.
func (r *Recording) OverReviews(prefix string, layer *aside.FS) {
	if r.keepsHistory() {
		layer.History = r.keeper.Reviews(prefix)
	}
}

// Over returns a directory whose changes are recorded, if any history is kept.
func (r *Recording) Over(dir *disk.FS) *keep.FS {
	if !r.keepsHistory() {
		return nil
	}
	r.note(&r.run.Roots, dir.Root())
	files := r.keeper.Over(dir)
	r.dirs.Add(files)
	return files
}

// ID returns "" until the run has a record.
func (r *Recording) ID() string {
	if r == nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.run.ID
}

// Bypassed precedes changes to a directory that are not recorded.
func (r *Recording) Bypassed(dir string) {
	if r == nil {
		return
	}
	r.note(&r.run.Unrecorded, dir)
	for _, files := range r.dirs.All() {
		files.SecureAll(dir)
	}
}

func (r *Recording) note(list *[]Path, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(*list, Path(name)) {
		*list = append(*list, Path(name))
	}
	if r.lock != nil {
		_ = r.write() // End reports what lasts
	}
}

// Record implements [policy.Recorder].
func (r *Recording) Record(e policy.Event) {
	var key counted
	switch {
	case e.Answer != "":
		key = counted{&r.run.Answers, e.Answer + ": " + strings.TrimSpace(e.Resource+" "+e.Path)}
	case e.Refusal != nil:
	case e.Action == "network":
		key = counted{&r.run.Hosts, HostOf(e.Resource)}
	case e.Action == "command":
		key = counted{&r.run.Commands, e.Resource[:min(len(e.Resource), maxWords/16)]}
	default:
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if i, known := r.counts[key]; known {
		(*key.list)[i].Times++
	} else if key.list != nil && len(*key.list) < maxTallies {
		r.counts[key], *key.list = len(*key.list), append(*key.list, Tally{key.what, 1})
	}
	if r.timer == nil && r.run.State == Running {
		r.timer = time.AfterFunc(saveEvery, r.saveLater)
	}
}

// HostOf returns HOST:PORT for that, and for "METHOD URL".
func HostOf(resource string) string {
	_, address, _ := strings.Cut(resource, " ")
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return resource
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80"}[u.Scheme], "443"))
}

func (r *Recording) saveLater() {
	refusals := r.refusals()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer = nil; r.run.State == Running {
		r.run.Refusals = append(r.run.Refusals[:0], refusals...)
		_ = r.write() // End reports what lasts
	}
}

func (r *Recording) save() (dir string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.write()
	return r.run.dir, err
}

func (r *Recording) write() (err error) {
	if r.lock == nil {
		if r.lock, err = r.store.claim(); err != nil {
			return err
		}
		r.run.dir, r.run.ID = r.lock.Name(), filepath.Base(r.lock.Name())
	}
	data, err := json.Marshal(&r.run)
	if err != nil {
		return err
	}
	return state.ReplaceFile(filepath.Join(r.run.dir, recordName), data, 0o600)
}

// End returns the record, also if it could not be saved. No change may follow.
func (r *Recording) End(status int) (*Run, error) {
	closeErr, lost, size, refusals := r.keeper.Close(), r.keeper.Lost(), r.keeper.Size(), r.refusals()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	run := &r.run
	run.State, run.Ended, run.Status, run.Size, run.Refusals = Ended, time.Now(), status, size, append(run.Refusals[:0], refusals...)
	var countErr error
	if size > 0 {
		countErr = run.count()
	}
	if run.Lost = pathsOf(lost); size > 0 && countErr == nil && !run.HasChanges() && len(lost) == 0 {
		run.Size, countErr = 0, keep.Drop(run.dir)
	}
	err := errors.Join(closeErr, countErr, r.write())
	if r.lock == nil {
		return run, err
	}
	if number, _ := strconv.Atoi(run.ID); run.Size > 0 || number%pruneEvery == 0 {
		r.store.prune()
	}
	return run, errors.Join(err, filelock.Release(r.lock))
}

// abandon ends a run that has turned out to change nothing, and leaves no record.
func (r *Recording) abandon() error {
	if err := r.keeper.Close(); r.lock == nil {
		return err
	}
	return errors.Join(os.RemoveAll(r.run.dir), filelock.Release(r.lock))
}
