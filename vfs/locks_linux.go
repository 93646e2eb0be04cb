package vfs

import (
	"errors"
	"math"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/sqlitefile"
)

// The locks of a mount's users are settled among them here, and their sum is held on the host's file.

const (
	// hostPoll is how often a waiter tries the host again. A blocking call there could not be interrupted.
	hostPoll = time.Millisecond
	// maxHostPoll is what that grows to, and how often the cached mode looks for owners that have gone.
	maxHostPoll = 5 * time.Millisecond
	// maxWaitChain is how far Linux itself looks for a deadlock.
	maxWaitChain = 10
)

// A lockKey names one file's locks of one family: flock and fcntl know nothing of each other.
type lockKey struct {
	identity
	node    uint64 // only where files have no numbers
	isFlock bool
}

func keyOf(n *node, isFlock bool) lockKey {
	key := lockKey{identity: n.identity, isFlock: isFlock}
	if n.ino == 0 {
		key.node = n.id
	}
	return key
}

type lockTable struct {
	mu    sync.Mutex
	files map[lockKey]*lockedFile
	// waiting maps an owner to the one that it waits for.
	waiting map[uint64]uint64
	reaper  *time.Timer
}

func newLockTable() *lockTable {
	return &lockTable{files: map[lockKey]*lockedFile{}, waiting: map[uint64]uint64{}}
}

func rangeOf(in *fuse.LkIn) lockRange {
	r := lockRange{start: in.Lk.Start, last: min(in.Lk.End, math.MaxInt64)}
	switch in.Lk.Typ {
	case syscall.F_RDLCK:
		r.mode = shared
	case syscall.F_WRLCK:
		r.mode = exclusive
	}
	return r
}

// withLocks calls use with the locks on the request's file, which then has no owner that has gone.
func (r *request) withLocks(in *fuse.LkIn, use func(*lockedFile) error) error {
	key, t := keyOf(r.node, in.LkFlags&fuse.FUSE_LK_FLOCK != 0), r.locks
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.files[key]; old != nil {
		old.release((*lockOwner).isGone)
		t.tidy(key)
	}
	if t.files[key] == nil {
		locks := newLockedFile(key.isFlock, strings.HasSuffix(r.tree.path(r.node, ""), sqlitefile.Index))
		err := r.withFile(in.Fh, false, func(file *dispatcher.File) (err error) {
			locks.host, err = file.OpenForLocks(!key.isFlock)
			return err
		})
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			return syscall.ENOLCK
		} // after any other failure there is no file of the host that we could lock
		t.files[key] = locks
	}
	defer t.tidy(key)
	return use(t.files[key])
}

// Preconditions: t.mu is held.
func (t *lockTable) tidy(key lockKey) {
	if locks := t.files[key]; locks != nil && len(locks.owners) == 0 {
		locks.close()
		delete(t.files, key)
	}
}

func (f *filesystem) GetLk(interrupted <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		return r.withLocks(in, func(locks *lockedFile) (err error) {
			found, pid := lockRange{}, uint32(0)
			if blocker, held := locks.blocker(in.Owner, rangeOf(in)); blocker != nil {
				found, pid = held, blocker.pid
			} else if found, pid, err = locks.hostBlocker(rangeOf(in)); f.sandboxed {
				pid = 0 // it would mean another process in there
			}
			out.Lk = fuse.FileLock{Start: found.start, End: found.last, Typ: uint32(found.mode.fcntlType()), Pid: pid}
			return err
		})
	})
}

func (f *filesystem) SetLk(interrupted <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		_, err := r.setLock(in, false)
		return err
	})
}

func (f *filesystem) SetLkw(interrupted <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		defer f.locks.stopWaiting(in.Owner)
		for pause := hostPoll; ; pause = min(pause+pause/8, maxHostPoll) {
			freed, err := r.setLock(in, true)
			if !errors.Is(err, syscall.EAGAIN) {
				return err
			}
			select {
			case <-freed:
			case <-time.After(pause):
			case <-interrupted: // any signal ends the wait, as alarm does for flock -w
				return syscall.EINTR
			case <-f.serving.Done():
				return syscall.ENOLCK
			}
		}
	})
}

// setLock makes one attempt. If that gives EAGAIN, freed is closed when an owner on this mount lets go.
func (r *request) setLock(in *fuse.LkIn, waits bool) (freed <-chan struct{}, err error) {
	wanted := rangeOf(in)
	if wanted.mode != exclusive {
		if r.locks.exposesWrites(r.node, in, wanted) {
			await(r.stale.dropIfCached(r.node)) // which has the kernel send what was written through a mapping
		}
	}
	var isFirst, hostHadTurn bool
	err = r.withLocks(in, func(locks *lockedFile) error {
		isFirst, hostHadTurn = len(locks.owners) == 0, locks.host != nil && !locks.shutsOutHost
		if locks.isFlock && wanted.mode == exclusive { // flock lets go of a shared lock first
			locks.release(func(o *lockOwner) bool { return o.id == in.Owner && o.ranges[0].mode == shared })
		}
		freed = locks.freed
		if blocker, _ := locks.blocker(in.Owner, wanted); blocker != nil {
			if waits && !locks.isFlock {
				return r.locks.waitFor(in.Owner, blocker.id)
			}
			return syscall.EAGAIN
		}
		delete(r.locks.waiting, in.Owner)
		return r.grant(locks, in, wanted)
	})
	if err != nil || wanted.mode == unlocked || !hostHadTurn {
		return freed, err
	}
	// The new owner must see all that the last one did, which through a mapping raises no notice.
	if isFirst {
		r.stale.dropIfCached(r.node)
	}
	r.stale.catchUp()
	return nil, nil
}

// Preconditions: r.locks.mu is held.
func (r *request) grant(locks *lockedFile, in *fuse.LkIn, wanted lockRange) error {
	owner := locks.owners[in.Owner]
	isNew := owner == nil
	if isNew {
		owner = &lockOwner{id: in.Owner, pid: in.Lk.Pid, handle: in.Fh}
	}
	if err := locks.set(owner, wanted); err != nil {
		return err
	}
	if isNew && wanted.mode != unlocked && !r.hearsOfClose(in) {
		owner.life = r.follow(in)
		r.locks.armReaper()
	}
	return nil
}

// hearsOfClose reports whether a request will tell of each close that ends the lock.
func (r *request) hearsOfClose(in *fuse.LkIn) bool {
	file := r.files.opened(in.Fh)
	return !r.plan.cached() && (in.LkFlags&fuse.FUSE_LK_FLOCK != 0 || file != nil && !isReadOnly(file))
}

// exposesWrites reports whether a request weakens an exclusive lock, and the host may then read the file.
func (t *lockTable) exposesWrites(n *node, in *fuse.LkIn, wanted lockRange) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	locks := t.files[keyOf(n, in.LkFlags&fuse.FUSE_LK_FLOCK != 0)]
	if locks == nil || locks.host == nil || locks.shutsOutHost || locks.owners[in.Owner] == nil {
		return false
	}
	return strongest(locks.owners[in.Owner].ranges, wanted) == exclusive
}

// waitFor returns EAGAIN, or EDEADLK if blocker is itself waiting for owner.
//
// Preconditions: t.mu is held.
func (t *lockTable) waitFor(owner, blocker uint64) error {
	next, waits := blocker, true
	for i := 0; i < maxWaitChain && waits; i++ {
		if next, waits = t.waiting[next]; waits && next == owner {
			return syscall.EDEADLK
		}
	}
	t.waiting[owner] = blocker
	return syscall.EAGAIN
}

func (t *lockTable) stopWaiting(owner uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.waiting, owner)
}

// closed follows a close in the checked mode, and frees the locks of the owners that it ends.
func (t *lockTable) closed(n *node, ends func(*lockOwner) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range []lockKey{keyOf(n, false), keyOf(n, true)} {
		if locks := t.files[key]; locks != nil {
			locks.release(ends)
			t.tidy(key)
		}
	}
}

// Preconditions: t.mu is held.
func (t *lockTable) armReaper() {
	if t.reaper == nil {
		t.reaper = time.AfterFunc(maxHostPoll, func() { t.releaseAll((*lockOwner).isGone) })
	}
}

// releaseAll frees the locks of some owners on every file, and comes back for those that remain.
func (t *lockTable) releaseAll(ends func(*lockOwner) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, locks := range t.files {
		locks.release(ends)
		t.tidy(key)
	}
	if t.reaper = nil; len(t.files) > 0 {
		t.armReaper()
	}
}

func (t *lockTable) close() { t.releaseAll(func(*lockOwner) bool { return true }) }
