package vfs

import (
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

type lockMode uint8

const (
	unlocked lockMode = iota
	shared
	exclusive
)

func (m lockMode) fcntlType() int16 { return [...]int16{unix.F_UNLCK, unix.F_RDLCK, unix.F_WRLCK}[m] }

func (m lockMode) flockType() int { return [...]int{unix.LOCK_UN, unix.LOCK_SH, unix.LOCK_EX}[m] }

// A lockRange is a mode on the bytes from start to last, both included.
type lockRange struct {
	start, last uint64
	mode        lockMode
}

func (r lockRange) overlaps(other lockRange) bool {
	return r.start <= other.last && other.start <= r.last
}

func (r lockRange) fcntl() *unix.Flock_t {
	lock := &unix.Flock_t{Type: r.mode.fcntlType(), Start: int64(r.start)}
	if r.last < math.MaxInt64 {
		lock.Len = int64(r.last - r.start + 1)
	}
	return lock
}

// strongest returns the strongest mode that ranges have anywhere in part.
func strongest(ranges []lockRange, part lockRange) (mode lockMode) {
	for _, r := range ranges {
		if r.overlaps(part) {
			mode = max(mode, r.mode)
		}
	}
	return mode
}

// overlay returns ranges with top laid over them. Neighbours of one mode are joined, as on a disk.
func overlay(ranges []lockRange, top lockRange) (result []lockRange) {
	joined := top
	for _, r := range ranges {
		switch {
		case r.mode == top.mode && r.start <= top.last+1 && top.start <= r.last+1:
			joined.start, joined.last = min(joined.start, r.start), max(joined.last, r.last)
		case !r.overlaps(top):
			result = append(result, r)
		default:
			if r.start < top.start {
				result = append(result, lockRange{r.start, top.start - 1, r.mode})
			}
			if r.last > top.last {
				result = append(result, lockRange{top.last + 1, r.last, r.mode})
			}
		}
	}
	if top.mode != unlocked {
		result = append(result, joined)
	}
	slices.SortFunc(result, func(a, b lockRange) int { return cmp.Compare(a.start, b.start) })
	return result
}

// A lockOwner is a process, for a classic fcntl lock, and otherwise an open file.
type lockOwner struct {
	id     uint64
	pid    uint32
	ranges []lockRange // never empty
	// The end of handle ends it in the checked mode, and so does that of life, if it has one.
	handle uint64
	life   *lifeline
}

func (o *lockOwner) isGone() bool { return o.life != nil && !o.life.holds() }

// A lockedFile is one file's locks of one family. The table's lock guards it.
type lockedFile struct {
	isFlock bool
	owners  map[uint64]*lockOwner
	freed   chan struct{}
	// host is nil if the file is not the host's.
	host *os.File

	isSQLiteIndex bool
	// shutsOutHost is set while sqliteRange is held exclusively there, whatever the owners hold.
	shutsOutHost bool
}

func newLockedFile(isFlock, isSQLiteIndex bool) *lockedFile {
	return &lockedFile{isFlock: isFlock, isSQLiteIndex: isSQLiteIndex, owners: map[uint64]*lockOwner{}, freed: make(chan struct{})}
}

func (l *lockedFile) close() {
	if l.host != nil {
		l.host.Close()
	}
}

// blocker returns another owner whose lock stands in the way of wanted, and that lock.
func (l *lockedFile) blocker(id uint64, wanted lockRange) (*lockOwner, lockRange) {
	for _, owner := range l.owners {
		for _, held := range owner.ranges {
			if owner.id != id && wanted.mode != unlocked && held.overlaps(wanted) && max(held.mode, wanted.mode) == exclusive {
				return owner, held
			}
		}
	}
	return nil, lockRange{}
}

// hostBlocker is blocker for the host's programs. The mode is unlocked if there is none.
func (l *lockedFile) hostBlocker(wanted lockRange) (found lockRange, pid uint32, err error) {
	if l.host == nil || wanted.mode == unlocked {
		return found, 0, nil
	}
	lock := wanted.fcntl()
	err = unix.FcntlFlock(l.host.Fd(), unix.F_OFD_GETLK, lock)
	if err != nil || lock.Type == unix.F_UNLCK {
		return found, 0, err
	}
	found = lockRange{uint64(lock.Start), math.MaxInt64, shared}
	if lock.Len > 0 {
		found.last = uint64(lock.Start + lock.Len - 1)
	}
	if lock.Type == unix.F_WRLCK {
		found.mode = exclusive
	}
	return found, uint32(max(lock.Pid, 0)), nil
}

// set changes an owner's locks, unless the host stands in the way.
//
// Preconditions: no other owner does.
func (l *lockedFile) set(owner *lockOwner, wanted lockRange) error {
	before, wasShutOut := owner.ranges, l.shutsOutHost
	l.assign(owner, overlay(before, wanted))
	err := l.tellHost(wanted)
	if err != nil && wanted.mode != unlocked {
		l.assign(owner, before)
		l.shutsOutHost = wasShutOut
		_ = errors.Join(l.mirror(wanted), l.mirror(l.sqliteRange())) // letting go cannot fail
		return err
	}
	if len(owner.ranges) == 0 {
		owner.life.close()
	}
	if wanted.mode < strongest(before, wanted) {
		close(l.freed)
		l.freed = make(chan struct{})
	}
	return nil
}

func (l *lockedFile) assign(owner *lockOwner, ranges []lockRange) {
	if owner.ranges, l.owners[owner.id] = ranges, owner; len(ranges) == 0 {
		delete(l.owners, owner.id)
	}
}

func (l *lockedFile) release(ends func(*lockOwner) bool) {
	for _, owner := range l.owners {
		if ends(owner) {
			_ = l.set(owner, lockRange{last: math.MaxInt64}) // letting go cannot fail
		}
	}
}

// tellHost follows a change to the owners' locks in part.
func (l *lockedFile) tellHost(part lockRange) error {
	if l.host == nil {
		return nil
	}
	if err := l.guardSQLite(); err != nil {
		return err
	}
	if err := l.mirror(part); err != nil {
		return err
	}
	return l.guardSQLite() // until that lock was had, the host could change the journal mode
}

// mirror gives each byte of part, on the host, the strongest mode that it has here.
func (l *lockedFile) mirror(part lockRange) error {
	var held []lockRange
	edges := []uint64{part.start, part.last + 1}
	note := func(r lockRange) {
		if r.overlaps(part) {
			held, edges = append(held, r), append(edges, max(r.start, part.start), min(r.last, part.last)+1)
		}
	}
	for _, owner := range l.owners {
		for _, r := range owner.ranges {
			note(r)
		}
	}
	if l.shutsOutHost {
		note(l.sqliteRange())
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	for i, start := range edges[:len(edges)-1] {
		piece := lockRange{start: start, last: edges[i+1] - 1}
		piece.mode = strongest(held, piece)
		if err := l.lockHost(piece); err != nil {
			return err
		}
	}
	return nil
}

func (l *lockedFile) lockHost(r lockRange) error {
	if l.isFlock {
		return unix.Flock(int(l.host.Fd()), r.mode.flockType()|unix.LOCK_NB)
	}
	err := unix.FcntlFlock(l.host.Fd(), unix.F_OFD_SETLK, r.fcntl())
	if !errors.Is(err, syscall.EBADF) {
		return err
	}
	// The file may only be read. Then nothing is written under the lock, and keeping writers out is enough.
	if found, _, _ := l.hostBlocker(r); found.mode != unlocked {
		return syscall.EAGAIN
	}
	r.mode = shared
	return unix.FcntlFlock(l.host.Fd(), unix.F_OFD_SETLK, r.fcntl())
}
