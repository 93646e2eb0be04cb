package vfs_test

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// Request counts do not depend on noise, so they hold the speed in place.

const (
	dirs, files = 5, 100
	smallTree   = `mkdir d{1..5}; for d in d*; do for i in {1..20}; do echo text >$d/$i; done; done; tar cf ../t.tar d*`
	walk        = "grep -r text . ; find . -ls; cat missing"
	untar       = `tar xf "$HOST/../t.tar" --no-same-owner --no-same-permissions -C new`
)

// atMost fails if a script makes more requests of some kind than it should. Of the kinds that are not
// named, which the kernel tries once or sends at a whim, it may make a few in all.
func (f *fixture) atMost(script string, limits map[string]uint64) {
	f.Helper()
	const few = 8 * dirs
	var others uint64
	counts := f.requestsOf(script)
	for name, n := range counts {
		switch limit, named := limits[name]; {
		case name == "FORGET" || name == "BATCH_FORGET": // nobody waits for these
		case !named:
			others += n
		case n > limit:
			f.Errorf("%s made %d of %s, want at most %d", script, n, name, limit)
		}
	}
	if others > few {
		f.Errorf("%s made %d other requests: %v", script, others, counts)
	}
}

func TestAWarmWalkMakesNoRequest(t *testing.T) {
	f := mount(t, setup{script: smallTree})
	f.inside(walk)
	f.inside(walk)
	warm := f.requestsOf(walk)
	delete(warm, "STATFS") // which find asks for, and the kernel never caches
	delete(warm, "IOCTL")
	if len(warm) > 0 {
		t.Errorf("a warm walk made requests: %v", warm)
	}
}

func TestAWarmWalkInTheCheckedModeReadsNothingAgain(t *testing.T) {
	f := mount(t, setup{script: smallTree, checked: true})
	f.inside(walk)
	f.inside(walk)
	f.atMost(walk, map[string]uint64{
		"OPEN": files, "RELEASE": 2 * files, "READ": 0, "READDIRPLUS": 0,
		"LOOKUP": 2*files + dirs, "GETATTR": 3*files + dirs, "FLUSH": files, // before Linux 5.16
	})
}

func TestTheFirstPassMakesOneRequestAFile(t *testing.T) {
	mount(t, setup{script: smallTree}).atMost("grep -r text .", map[string]uint64{"READ": files, "READDIRPLUS": 3 * (dirs + 1), "LOOKUP": 0})
}

func TestUnpackingMakesFourRequestsAFile(t *testing.T) {
	f := mount(t, setup{script: smallTree + "; mkdir new"})
	limits := map[string]uint64{"LOOKUP": files + 3*dirs, "CREATE": files, "WRITE": files, "SETATTR": files + 2*dirs, "GETATTR": files / 2}
	limits["RELEASE"] = files + 1 // until the first OPEN is declined
	if !linuxIsAtLeast(6, 6) {    // which has no direct writes
		limits["GETXATTR"] = files
	}
	f.atMost(untar, limits)
}

func TestRemovingMakesOneRequestAFile(t *testing.T) {
	mount(t, setup{script: smallTree}).atMost("rm -r d*", map[string]uint64{"UNLINK": files, "READDIRPLUS": 4 * (dirs + 1), "GETATTR": 4 * dirs})
}

func TestALargeWriteMakesOneRequestAMegabyte(t *testing.T) {
	mount(t, setup{}).atMost("dd if=/dev/zero of=big bs=1M count=64", map[string]uint64{"WRITE": 64})
}

func linuxIsAtLeast(major, minor int) bool {
	var name unix.Utsname
	var has [2]int
	must(0, unix.Uname(&name))
	must(fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &has[0], &has[1]))
	return has[0] > major || has[0] == major && has[1] >= minor
}
