package config

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// machineMemory is that of the container, if this process is in one that has less.
var machineMemory = sync.OnceValue(func() int64 {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info) // It fails only for a bad pointer.
	return min(int64(info.Totalram)*int64(info.Unit), groupMemory(os.DirFS("/")))
})

// groupMemory returns the lowest cap on this process's control group and those above it.
func groupMemory(root fs.FS) int64 {
	lowest := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // then there is none
	for line := range strings.Lines(string(groups)) {
		top, name := "sys/fs/cgroup", "memory.max"
		_, group, found := strings.Cut(strings.TrimSpace(line), "0::")
		if !found {
			top, name = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
			_, group, found = strings.Cut(strings.TrimSpace(line), ":memory:")
		}
		for ; found; group, found = path.Dir(group), len(group) > 1 {
			text, _ := fs.ReadFile(root, path.Join(top, group, name)) // a container sees only the top
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				lowest = min(lowest, limit)
			}
		}
	}
	return lowest
}
