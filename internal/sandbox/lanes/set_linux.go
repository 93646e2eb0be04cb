package lanes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/vfs"
)

const (
	// maxLanes bounds the binds of one sandbox, each of which a move is checked against.
	maxLanes = 256
	// movingTime is how long a lane that was vacated is left for the call that needs it so.
	movingTime = 50 * time.Millisecond
	// bindPatience ends the wait of a caller that may hold the very lock which the bind needs.
	bindPatience = time.Second
)

// A Set is the lanes of one sandbox.
type Set struct {
	judge *Judge
	rules Rules
	box   *confine.Box
	leave func()

	mu sync.Mutex
	// lanes has each from before its survey, until no program can write there past the dispatcher. It is never changed in place.
	lanes []*lane
	// vacated has when each directory lately was.
	vacated map[string]time.Time
}

// A lane is one bind of a directory.
type lane struct {
	// dir follows the directory wherever the host moves it.
	dir afero.File
	// judged is closed when the survey is over, and settled when the bind has been made or given up.
	judged, settled chan struct{}
	// told has the threads that were sent to it.
	told sync.Map
	// mu is held while the bind is made or taken away.
	mu    sync.Mutex
	bind  atomic.Pointer[confine.Lane]
	ended bool
}

var _ interface {
	vfs.Lanes
	confine.Landlord
	dispatcher.Bypass
} = (*Set)(nil)

// NewSet returns the lanes of a box in which no program has started. It must be closed.
func NewSet(judge *Judge, rules Rules, box *confine.Box) *Set {
	s := &Set{judge: judge, rules: rules, box: box, leave: func() {}, vacated: map[string]time.Time{}}
	if judge.Project() != "" {
		s.leave = rules.View.AddBypass(s)
		box.ReportRemovalsTo(s)
	}
	return s
}

// Close must follow the end of the box's programs.
func (s *Set) Close() {
	s.leave()
	for _, l := range s.all() {
		l.mu.Lock()
		s.end(l)
		l.mu.Unlock()
	}
}

func (s *Set) all() []*lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lanes
}

// path returns where the directory is now, or "" if it has been removed.
func (l *lane) path() string {
	info, err := l.dir.Stat()
	if err != nil || mounts.AttrOf(info).Nlink == 0 {
		return ""
	}
	name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(l.dir.(capability.HostFile).HostFile().Fd()))) // then it is closed
	return name
}

// isStale is true of one whose bind the kernel has dropped, as it does when the host moves the directory.
func (l *lane) isStale() bool {
	bind := l.bind.Load()
	return bind != nil && !bind.IsBound()
}

func (s *Set) at(dir string) *lane {
	for _, l := range s.all() {
		if l.path() == dir && !l.isStale() {
			return l
		}
	}
	return nil
}

// Considers implements [vfs.Lanes].
func (s *Set) Considers(dir string) bool { return s.judge.Project() != "" && s.judge.isCandidate(dir) }

// Enter implements [vfs.Lanes].
func (s *Set) Enter(ctx context.Context, dir string, thread int) (isLane, isNews bool) {
	l := s.at(dir)
	if l == nil {
		l = s.begin(dir)
	}
	if l == nil {
		return false, false
	}
	if _, wasTold := l.told.LoadOrStore(thread, true); wasTold {
		return true, false
	}
	select {
	case <-l.judged:
	case <-ctx.Done():
		return true, false
	}
	select {
	case <-l.settled:
		return l.bind.Load() != nil, l.bind.Load() != nil
	case <-time.After(bindPatience):
		return true, false
	}
}

// begin returns the directory's lane, which is yet to be surveyed, or nil if it can have none.
func (s *Set) begin(dir string) (l *lane) {
	s.mu.Lock()
	vacated := s.vacated[dir]
	s.mu.Unlock()
	time.Sleep(movingTime - time.Since(vacated))
	s.dropRemoved()
	why := s.judge.objection(s.rules, dir)
	switch {
	case why != "":
	case len(s.all()) >= maxLanes:
		why = fmt.Sprintf("there are %d lanes already", maxLanes)
	case !s.judge.isDirect(dir) && !s.box.CanListen():
		why = "another supervisor listens to system calls here, so it could not be moved or removed"
	default:
		s.rules.View.BetweenChanges(dir, func() { l, why = s.add(dir) })
	}
	if l == nil {
		s.judge.note(dir, why)
	}
	return l
}

func (s *Set) add(dir string) (_ *lane, objection string) {
	if l := s.at(dir); l != nil {
		return l, ""
	}
	opened, err := s.judge.opts.Project.OpenFile(s.judge.inner(dir), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, "it is no directory of the host that can be read"
	}
	l := &lane{dir: opened, judged: make(chan struct{}), settled: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes = append(slices.Clip(s.lanes), l)
	go s.establish(l, dir)
	return l, ""
}

func (s *Set) establish(l *lane, dir string) {
	defer close(l.settled)
	var why string
	if !s.judge.isDirect(dir) {
		why = s.judge.inspect(s.rules, dir, func(why string) { s.withdraw(l, dir, why) })
	}
	if why == "" {
		s.judge.opts.Opening(dir)
	}
	close(l.judged)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return
	}
	if why = cmp.Or(why, s.ruleAgainst(dir)); why == "" { // The policy may have changed meanwhile.
		why = textOf(s.bindLocked(l, dir))
	}
	if s.judge.note(dir, why); why != "" {
		s.end(l)
	}
}

func (s *Set) ruleAgainst(dir string) string {
	if s.judge.isDirect(dir) {
		return textOf(CheckDirect(s.rules.View, dir))
	}
	return s.rules.objection(s.judge.Project(), dir)
}

func (s *Set) bindLocked(l *lane, dir string) error {
	info, err := l.dir.Stat()
	if err != nil {
		return err
	}
	mode := modeAt(s.rules.View, dir)
	bind, err := s.box.OpenLane(confine.Entry{Path: dir, Writable: mode >= mounts.Write, NoExec: mode < mounts.Exec}, mounts.AttrOf(info).Ino)
	l.bind.Store(bind)
	return err
}

// end forgets a lane.
//
// Preconditions: l.mu is held.
func (s *Set) end(l *lane) {
	s.mu.Lock()
	s.lanes = slices.DeleteFunc(slices.Clone(s.lanes), func(other *lane) bool { return other == l })
	s.mu.Unlock()
	l.ended = true
	l.dir.Close()
	if bind := l.bind.Swap(nil); bind != nil {
		bind.Close()
	}
}

func (s *Set) dropRemoved() {
	for _, l := range s.all() {
		if l.path() == "" && l.mu.TryLock() {
			s.end(l)
			l.mu.Unlock()
		}
	}
}

// release gives a directory back to the dispatcher, and reports whether that is now the only way to change it. If it would
// not be, the bind is taken away only if that is insisted on.
//
// Preconditions: l.mu is held.
func (s *Set) release(l *lane, insist bool) (whole bool) {
	bind, dir := l.bind.Load(), l.path()
	whole = bind == nil || bind.Seal() == nil
	if bind != nil && (whole || insist) {
		bind.Unbind()
		s.judge.forget(dir)
	}
	if whole {
		s.end(l)
	}
	return whole
}

// withdraw ends a lane against which something has turned up.
func (s *Set) withdraw(l *lane, dir, objection string) (whole bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer s.judge.note(dir, objection)
	return s.release(l, true)
}

// Reconsider follows a change of the policy. It fails if a program can still write in a directory that is no longer a lane.
func (s *Set) Reconsider() (failures error) {
	s.judge.forgetObjections()
	for _, l := range s.all() {
		dir := l.path()
		if why := s.ruleAgainst(dir); dir != "" && why != "" && !s.withdraw(l, dir, why) {
			failures = errors.Join(failures, fmt.Errorf("%s is no longer a lane, since %s; a program can still write the files that it has open there", dir, why))
		}
	}
	return failures
}

// Separates implements [dispatcher.Bypass]. A lane that would move along is released.
func (s *Set) Separates(from, to string) bool {
	for _, l := range s.all() {
		switch dir := l.path(); {
		case dir == "":
		case posix.Holds(from, dir) || posix.Holds(to, dir):
			if !l.mu.TryLock() { // The bind may be waiting for this very call.
				return true
			}
			whole := s.release(l, false)
			if l.mu.Unlock(); !whole {
				return true
			}
		case posix.Holds(dir, from) != posix.Holds(dir, to):
			return true
		}
	}
	return false
}

// HasOneCalled implements [confine.Landlord].
func (s *Set) HasOneCalled(base string) bool {
	isCalled := func(dir string) bool { return path.Base(dir) == base }
	return slices.Contains(Names(), base) || slices.ContainsFunc(s.judge.opts.Direct, isCalled)
}

// Vacate implements [confine.Landlord].
func (s *Set) Vacate(dir string, toRemove bool) unix.Errno {
	l := s.at(dir)
	if l == nil {
		return 0
	}
	if toRemove && !s.isEmpty(dir) {
		return unix.ENOTEMPTY
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.mu.Lock()
	maps.DeleteFunc(s.vacated, func(_ string, when time.Time) bool { return time.Since(when) > movingTime })
	if !toRemove {
		s.vacated[dir] = time.Now()
	}
	s.mu.Unlock()
	if whole := s.release(l, toRemove); !whole && !toRemove {
		return unix.EXDEV // mv then copies
	}
	return 0
}

func (s *Set) isEmpty(dir string) bool {
	empty, _ := afero.IsEmpty(s.judge.opts.Project, s.judge.inner(dir)) // then the removal is not safe
	return empty
}
