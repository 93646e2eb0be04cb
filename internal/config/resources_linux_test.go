package config

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestAContainersCapCounts(t *testing.T) {
	for groups, want := range map[string]int64{"0::/a/b\n": 500, "4:memory:/unseen\n0::/\n": 700, "1:cpu:/a\n": math.MaxInt64} {
		equal(t, groups, groupMemory(fstest.MapFS{
			"proc/self/cgroup": {Data: []byte(groups)}, "sys/fs/cgroup/a/b/memory.max": {Data: []byte("max\n")},
			"sys/fs/cgroup/a/memory.max": {Data: []byte("500\n")}, "sys/fs/cgroup/memory/memory.limit_in_bytes": {Data: []byte("700\n")},
		}), want)
	}
}
