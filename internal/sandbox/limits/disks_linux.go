package limits

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
)

const (
	// diskRate is about the most that programs can write in a second.
	diskRate     = 2 << 30
	highestFloor = 4 << 30
)

// disks accounts for what the sandbox stores. Free space is cheap to read, but others change it too, so
// it only tells when the directories are worth measuring.
type disks struct {
	guard   *Guard
	proc    *os.Root
	volumes []*volume

	mu sync.Mutex
	// added is what the sandbox had stored when that was last measured, and churn how much free space has moved since.
	added, churn int64
	measured     bool
}

// A volume is one filesystem, with the directories on it that the sandbox writes to.
type volume struct {
	tally
	floor, freeAtStart, free int64
	// freeWhenJudged is the free space when it was last found beneath the floor, and addedAtFloor what the
	// sandbox had stored when it was first found there.
	freeWhenJudged, addedAtFloor int64
	isLow                        bool
}

func newDisks(g *Guard, proc *os.Root, dirs []string) *disks {
	d := &disks{guard: g, proc: proc}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // It is the clock of files, and always there.
	for _, dir := range dirs {
		var st unix.Stat_t
		if unix.Stat(dir, &st) != nil {
			continue
		}
		if i := slices.IndexFunc(d.volumes, func(v *volume) bool { return v.device == st.Dev }); i >= 0 {
			d.volumes[i].dirs = append(d.volumes[i].dirs, dir)
			continue
		}
		free, capacity := space(dir)
		d.volumes = append(d.volumes, &volume{
			tally: tally{device: st.Dev, dirs: []string{dir}, since: now.Nano()},
			floor: min(capacity/10, highestFloor, free/2), freeAtStart: free, free: free,
		})
	}
	return d
}

// space takes a filesystem that is short of inodes to be as short of bytes.
func space(dir string) (free, capacity int64) {
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil {
		return 0, 0
	}
	free, capacity = int64(st.Bavail)*st.Frsize, int64(st.Blocks)*st.Frsize
	if st.Files > 0 && st.Ffree < st.Files/10 {
		free = min(free, int64(float64(capacity)*float64(st.Ffree)/float64(st.Files)))
	}
	return free, capacity
}

// check returns how long the next may wait.
func (d *disks) check(ctx context.Context) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	pause, inUse := longestPause, false
	for _, v := range d.volumes {
		free, _ := space(v.dirs[0])
		moved := max(free-v.free, v.free-free)
		v.free, d.churn, inUse = free, d.churn+moved, inUse || moved > 0
		d.checkFloor(ctx, v)
		pause = min(pause, pauseFor(max(free-v.floor, free/8), diskRate, moved > 0))
	}
	if limit := d.guard.limits.Disk; limit > 0 {
		d.checkLimit(ctx, limit)
		pause = min(pause, pauseFor(limit-d.added-d.churn, diskRate, inUse))
	}
	return pause
}

// checkFloor spares a sandbox that has no real part in a disk's filling up.
func (d *disks) checkFloor(ctx context.Context, v *volume) {
	step := v.floor / 8
	if v.free >= v.floor {
		v.isLow = false
		return
	}
	if v.isLow && v.freeWhenJudged-v.free < step {
		return
	}
	added := v.added(ctx) + unlinkedBytes(d.proc)
	if !v.isLow {
		v.isLow, v.addedAtFloor = true, added
	}
	v.freeWhenJudged = v.free
	if added > (v.freeAtStart-v.free)/4 || added-v.addedAtFloor > step/2 {
		d.guard.end(Breach{keyFloor, size(v.floor), "the sandbox was filling the disk at " + safetext.Line(v.dirs[0]) + ", and was ended"})
	}
}

func (d *disks) checkLimit(ctx context.Context, limit int64) {
	if d.measured && d.churn <= (limit-d.added)/2 {
		return
	}
	d.measured, d.churn, d.added = true, 0, unlinkedBytes(d.proc)
	for _, v := range d.volumes {
		d.added += v.added(ctx)
	}
	if d.added > limit {
		d.guard.end(Breach{keyDisk, size(limit), "the sandbox was ended"})
	}
}
