package limits

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
)

// About the most that programs can take in a second.
const memoryRate, taskRate = 4 << 30, 8000

// usage accounts for memory and processes.
type usage struct {
	guard      *Guard
	proc       *os.Root
	memoryDirs []*os.File

	mu                    sync.Mutex
	lastMemory, lastTasks int64
	// wasCrowded and wasFull keep a limit from being told of again while it stays reached.
	wasCrowded, wasFull bool
	kills               int64
}

// check returns how long the next may wait.
func (u *usage) check() time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	limits := u.guard.limits
	var all []process
	var tasks int64
	inFiles := u.checkMemoryDirs()
	memory := inFiles
	for _, pid := range programs(u.proc) {
		p := readProcess(u.proc, pid)
		all, tasks, memory = append(all, p), tasks+p.threads, memory+p.rough
		if u.checkExcess(tasks) {
			return longestPause
		}
	}
	u.checkTasks(tasks)
	u.checkGroup()
	if memory > limits.Memory {
		memory = u.checkMemory(all, inFiles)
	}
	inUse := memory != u.lastMemory || tasks != u.lastTasks
	u.lastMemory, u.lastTasks = memory, tasks
	return min(pauseFor(limits.Memory-memory, memoryRate, inUse), pauseFor(limits.Processes-tasks, taskRate, inUse))
}

// checkExcess ends a sandbox whose processes the kernel does not hold to the limit.
func (u *usage) checkExcess(tasks int64) (ended bool) {
	const slack = 8 // The count is not taken in one instant.
	limit := u.guard.limits.Processes
	if tasks <= limit+slack || u.countTasks() <= limit+slack {
		return false
	}
	u.guard.end(Breach{keyProcesses, strconv.FormatInt(limit, 10), "the sandbox was ended"})
	return true
}

func (u *usage) countTasks() (tasks int64) {
	for _, pid := range programs(u.proc) {
		const dots = 2
		if info, err := u.proc.Stat(pid + "/task"); err == nil {
			tasks += int64(info.Sys().(*syscall.Stat_t).Nlink) - dots
		}
	}
	return tasks
}

// checkTasks infers that the kernel has refused a fork, which it tells nobody. The init's own threads
// come and go, and take a little of the limit.
func (u *usage) checkTasks(tasks int64) {
	limit := u.guard.limits.Processes
	crowded := tasks >= limit-min(4, limit/8)
	if crowded && !u.wasCrowded && os.Geteuid() != 0 {
		u.guard.note(Breach{keyProcesses, strconv.FormatInt(limit, 10), "no more processes or threads could start"})
	}
	u.wasCrowded = crowded
}

func (u *usage) checkGroup() {
	if kills := u.guard.group.Load().kills(); kills > u.kills {
		u.kills = kills
		u.guard.note(Breach{keyMemory, size(u.guard.limits.Memory), "the kernel killed the largest process"})
	}
}

// checkMemoryDirs returns the bytes that they hold.
func (u *usage) checkMemoryDirs() (held int64) {
	full := false
	for _, dir := range u.memoryDirs {
		var st unix.Statfs_t
		if unix.Fstatfs(int(dir.Fd()), &st) == nil {
			held += int64(st.Blocks-st.Bfree) * st.Bsize
			full = full || st.Bfree == 0 || st.Ffree == 0
		}
	}
	if full && !u.wasFull {
		u.guard.note(Breach{keyMemory, size(u.guard.limits.Memory), "a directory in memory, such as /dev/shm, holds its half of that"})
	}
	u.wasFull = full
	return held
}

// checkMemory counts closely, and kills the largest process if that is still too much. It counts twice, since
// shares shift while processes fork and end.
func (u *usage) checkMemory(all []process, inFiles int64) int64 {
	limit := u.guard.limits.Memory
	memory, largest := u.countMemory(all, inFiles)
	if memory > limit {
		memory, largest = u.countMemory(all, inFiles)
	}
	if memory <= limit || largest == nil {
		return memory
	}
	if largest.kill(u.proc) == nil {
		u.guard.note(Breach{keyMemory, size(limit), fmt.Sprintf("the largest process, %s, was killed", safetext.Line(largest.name))})
	}
	return memory
}

func (u *usage) countMemory(all []process, inFiles int64) (memory int64, largest *process) {
	shares := map[string]share{}
	for _, p := range all {
		shares[p.pid] = p.share(u.proc)
	}
	var total share
	var most int64
	for i, p := range all {
		own := shares[p.pid]
		if own == shares[p.parent] && own.private+own.shared >= p.rough { // After vfork, it has its parent's very memory.
			continue
		}
		total.private, total.shared = total.private+own.private, total.shared+own.shared
		if held := own.private + own.shared; held > most {
			most, largest = held, &all[i]
		}
	}
	// What is shared may be those same files, mapped.
	return total.private + max(total.shared, inFiles), largest
}
