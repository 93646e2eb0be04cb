package integration

import (
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// Each runaway stops by itself at a size that no machine minds, and then waits to be killed.
const (
	awaitKill = `sleep 60; echo survived`
	hog       = `perl -e 'push @a, "x" x 1e6 for 1..200; sleep 60'`
	// forks prints how many of 200 children it got.
	forks = `perl -e '$| = 1; for (1..200) { $p = fork // last; if (!$p) { sleep 60; exit } $n++ } print $n; sleep 60 if $n == 200'`
)

func TestAHogIsKilledAndTheRestGoesOn(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		d.inside(hog+` || echo $?`, "--limit", "memory=64M").ok().prints("137\n").tells("limit on memory", "64 MiB", "limits.memory")
	})
}

func TestMemoryIsCountedOnceAndForAllProcessesTogether(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, nil)
	const fill = `vec($a, 30e6, 8) = 1; `
	d.inside(`perl -e '`+fill+`fork or sleep(1), exit for 1..6; 1 while wait > 0'`, "--limit", "memory=64M").ok().silent()
	d.inside(`for i in 1 2 3 4; do perl -e '`+fill+`sleep 60' & done; wait -n`, "--limit", "memory=64M").exits(137).tells("limits.memory")
}

func TestADirectoryInMemoryFillsUp(t *testing.T) {
	t.Parallel()
	newOrdinaryDeveloper(t, nil).inside(`head -c 100M /dev/zero >/dev/shm/f`, "--limit", "memory=64M").
		exits(1).tells("No space left", "/dev/shm", "limits.memory")
}

func TestAForkLoopIsStopped(t *testing.T) {
	asEachUser(t, map[string]string{"mirage.yaml": "limits: {processes: 40}\n"}, func(d *developer) {
		r := d.inside(`ulimit -u 60 2>/dev/null || true; exec `+forks).tells("limit on processes", "limits.processes")
		if os.Geteuid() == 0 && d.prefix == nil { // The kernel exempts root.
			r.exits(137).tells("the sandbox was ended")
		} else if n, _ := strconv.Atoi(r.ok().Stdout); n < 35 || n > 41 {
			t.Errorf("%d processes started under a limit of 40", n)
		}
	})
}

func TestTimeRunsOut(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, nil)
	d.inside(`trap '' TERM; `+awaitKill, "--limit", "time=100ms").exits(137).prints("").tells("limits.time")
	d.host(`mirage-mount sh --limit time=100ms -c 'perl -e "sleep 60"; echo $?'`).ok().prints("137\n").tells("limits.time")
}

func TestTheShellsProgramsAreLimited(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, nil)
	d.write("line", hog+"; echo $?\nperl -e 'open F, q(>f); print F 1 x 1e5 for 1..200; sleep 60'; echo $?; perl -e 'print 1'\n")
	d.host(`mirage-mount sh --limit memory=64M --limit disk=5M line`).ok().prints("137\n137\n1").tells("limits.memory", "limits.disk")
}

func hasCgroup(d *developer) bool {
	return strings.Contains(d.host("mirage-mount doctor || true").Stdout, "(cgroup)")
}

func TestACgroupHoldsTheLimitsWhereThereIsOne(t *testing.T) {
	t.Parallel()
	if *cgroupFlag == "" {
		t.Skip(`"make test-kernels" has a machine with cgroups to give`)
	}
	d := newOrdinaryDeveloper(t, nil)
	d.start("echo ready; read", "--limit", "memory=200M", "--limit", "cpu=0.5")
	d.host(`mirage-mount status | grep -c -e 'memory 200 MiB (cgroup)' -e 'processes .* (cgroup)' -e 'cpu .* (cgroup)'`).prints("3\n")
	d = newOrdinaryDeveloper(t, nil)
	d.start("echo ready; read")
	eventually(t, "a sandbox with the default limits joins one", func() bool { return strings.Contains(d.host("mirage-mount status").Stdout, "(cgroup)") })
}

func TestProcessorsAreLimitedOrTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, nil)
	if hasCgroup(d) || runtime.NumCPU() < 2 {
		t.Skip("it takes two processors and no cgroup")
	}
	d.inside(`nproc; taskset -c 0-1023 nproc`, "--limit", "cpu=1").ok().prints("1\n1\n")
	d.inside("echo ran", "--limit", "cpu=0.5").exits(125).prints("").tells("cpu=0.5 cannot be enforced")
	d.host(`mirage-mount sh --limit cpu=0.5 -c 'perl -e "print 1"'`).prints("").refused("cpu=0.5 cannot be enforced")
}

// onSmallDisk runs a script with the project and the state directory on 64 MB of the test's own.
func (d *developer) onSmallDisk(script string) result {
	d.t.Helper()
	testenv.NeedPrograms(d.t, "unshare")
	return d.finish(d.program("unshare", "--map-root-user", "--mount", "bash", "-ec", `mkdir -p ../disk; mount -t tmpfs -o size=64m none ../disk
		cd ../disk; export XDG_STATE_HOME=$PWD/state; mkdir project; cd project
		`+script))
}

func TestAWriterIsStopped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flags, open string }{
		"tmp": {"", "exec 3>/tmp/f"}, "home": {"", "exec 3>~/f"}, "project": {"", "exec 3>f"}, "stage": {"--stage", "exec 3>f"},
		"unlinked": {"", "exec 3>~/f; rm ~/f"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newOrdinaryDeveloper(t, nil)
			write := func(flags, size string) result {
				return d.onSmallDisk(`mirage-mount run ` + c.flags + flags + ` -- bash -c '` + c.open + `; head -c ` + size + ` /dev/zero >&3; ` + awaitKill + `'`)
			}
			write("", "61M").exits(137).prints("").tells("limit on disk", "must stay free")
			write(" --limit disk=4M", "8M").exits(137).prints("").tells("limit on disk", "4.0 MiB", "limits.disk")
		})
	}
}

func TestWhatOthersStoreIsNotHeldAgainstASandbox(t *testing.T) {
	t.Parallel()
	newOrdinaryDeveloper(t, nil).onSmallDisk(`head -c 10M /dev/zero >old; sleep 0.05; mkfifo ../go
		mirage-mount run --limit disk=4M -- bash -c 'echo >>old; head -c 1M /dev/zero >new; echo ready; read; echo spared' <../go |
			{ read; head -c 50M /dev/zero >../filler; echo >&3; cat; } 3>../go`).ok().prints("spared\n")
}

func TestStatusAndDoctorTellTheLimits(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, nil)
	d.start("echo ready; read", "--limit", "memory=200M", "--limit", "time=1h")
	var instances []state.Instance
	must(t, json.Unmarshal([]byte(d.host("mirage-mount status --json").ok().Stdout), &instances))
	var keys []string
	for _, limit := range instances[0].Limits {
		keys = append(keys, limit.Key)
	}
	if keys = slices.Compact(keys); !slices.Equal(keys, []string{"memory", "processes", "time", "disk"}) {
		t.Errorf("status lists %q", keys)
	}
	d.host(`mirage-mount status | grep -q 'memory 200 MiB'; mirage-mount doctor | grep -q '^ok  *limits: memory .*; processes .*stays free'`).ok()
	d.inside(`ulimit -v; test "$(ulimit -Hu)" -lt 9000; test "$(cat /proc/self/oom_score_adj)" -ge 300`).ok().prints("unlimited\n")
}

func TestRunWhereProcKeepsOtherTimes(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, nil)
	if os.Geteuid() != 0 {
		t.Skip("only root can mount /proc with other flags")
	}
	for _, flags := range []string{"noatime", "strictatime,nodiratime"} {
		d.finish(d.command("unshare", "--mount", "bash", "-ec", "mount -o remount,bind,"+flags+" /proc; mirage-mount run -- test -e /proc/self/status")).ok()
	}
}
