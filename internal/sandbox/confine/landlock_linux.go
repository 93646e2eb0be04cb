package confine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
)

// minLandlock is the first version that lets a file move between directories.
const minLandlock = 2

// A ruleset repeats the sandbox's layout to Landlock. Nothing outside the new root can then be
// opened, even through a descriptor, and no socket in a read-only directory can be reached.
type ruleset struct {
	fd       int
	writable []string
}

func (r *ruleset) letsWrite(name string) bool {
	return slices.ContainsFunc(r.writable, func(dir string) bool { return posix.Holds(dir, name) })
}

// LandlockVersion returns the kernel's version of Landlock, or why a sandbox cannot use it.
func LandlockVersion() (int, error) {
	version, err := ll.LandlockGetABIVersion()
	if err == nil && version < minLandlock {
		err = fmt.Errorf("this kernel has version %d of it", version)
	}
	return version, failed(StepLandlock, err)
}

func newRuleset(entries []Entry) (*ruleset, error) {
	if _, err := LandlockVersion(); err != nil {
		return nil, err
	}
	writable := func(dirs ...string) landlock.FSRule { return landlock.RWDirs(dirs...).WithRefer().WithResolveUnix() }
	rules := []landlock.Rule{
		landlock.RODirs("/"),
		landlock.RWFiles("/proc"),
		landlock.RWFiles("/dev").WithIoctlDev(),
		writable(memoryDirs()...),
	}
	dirs := memoryDirs()
	for _, e := range entries {
		if e.Kind != Memory && !e.Writable {
			continue
		}
		if e.Kind == ServedFile {
			continue // It lies in RunDir.
		}
		if isDir(e.Path) {
			rules, dirs = append(rules, writable(e.Path)), append(dirs, e.Path)
		} else {
			rules = append(rules, landlock.RWFiles(e.Path))
		}
	}
	files := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS}
	fd, _, err := files.BestEffort().NewRulesetFD(rules...)
	if err == nil && fd < 0 {
		err = errors.New("this kernel cannot enforce the rules")
	}
	return &ruleset{fd, dirs}, err
}

// enforce binds the calling thread.
func (r *ruleset) enforce() error { return ll.LandlockRestrictSelf(r.fd, 0) }

func isDir(name string) bool {
	var st unix.Stat_t
	return unix.Stat(name, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}
