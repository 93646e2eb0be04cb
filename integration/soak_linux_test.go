package integration

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

var soakTime = flag.Duration("soak", 0, "how long TestSoak hammers each mount")

// A load is a script that some processes each run over and over on the mount, in a directory of their
// own. $round counts from 0, and the script prints how many of its unit it has done.
type load struct {
	name, unit string
	processes  int
	script     string
	// audit prints how many units the files still hold, on a load whose work is kept.
	audit string
	// alsoOnHost has every other process work on the host's directory, unless the mount is staged.
	alsoOnHost bool
}

var loads = []load{
	{name: "stress-ng", unit: "operations", processes: 12, script: `
		stressors=(dentry dir rename symlink hdd fallocate xattr flock chmod utime lockf seek); s=${stressors[worker]}
		stress-ng --$s 1 --timeout 5 --verify --temp-path . --metrics-brief --yaml "$HOME/$s.yaml" >&2 \
			--dentries 256 --dir-dirs 256 --hdd-bytes 8M --fallocate-bytes 8M --seek-size 8M ||
			[ $? = 7 ] # which only says that it stopped a child in the middle of counting
		awk '$1 == "bogo-ops:" { print $2 }' "$HOME/$s.yaml"`},
	{name: "fio", unit: "blocks verified", processes: 8, script: `
		engines=(psync mmap)
		fio --name=soak --thread --rw=randwrite --bs=4k --size=1M --ioengine=${engines[worker % 2]} --randseed=$round \
			--verify=crc32c --verify_fatal=1 --verify_state_save=0 --end_fsync=1 --minimal | awk -F';' '{ print $6 / 4 }'
		test ${PIPESTATUS[0]} = 0`},
	{name: "git", unit: "commits", processes: 8, script: `
		git init -q; git config gc.auto 0
		for i in 1 2 3; do mkdir -p d$i; seq $round $((round + 500)) >d$i/f$((round % 20)); git add -A; git commit -qm $round; done
		git push -q ../shared.git HEAD:refs/heads/w$worker; git checkout -q HEAD~2; git checkout -q main
		if ((round % 10 == 9)); then git gc -q --prune=now; git fsck --strict >&2; fi
		test -z "$(git status --porcelain)"; echo 3`,
		audit: `git fsck --strict >&2; git -C ../shared.git fsck --strict --no-dangling >&2; git -C ../shared.git rev-list --count w$worker`},
	{name: "append", unit: "acknowledged writes", processes: 3, script: `
		for ((i = round * 200 + 1; i <= round * 200 + 200; i++)); do echo $i >>log; done; echo 200`,
		audit: `n=$(wc -l <log); seq $n | cmp - log; echo $n`},
	{name: "sqlite", unit: "commits", processes: 4, alsoOnHost: true, script: `
		journals=(delete wal); db=../${journals[worker / 2]}.db
		for i in {1..20}; do sqlite3 -cmd '.timeout 200000' $db "insert into t values ($worker, randomblob(500))"; done
		sleep 1; echo 20 # SQLite has no queue, so without a pause the faster side would starve the other`,
		audit: `journals=(delete wal); db=../${journals[worker / 2]}.db
		test "$(sqlite3 $db 'pragma integrity_check')" = ok; sqlite3 $db "select count(*) from t where worker = $worker"`},
	{name: "lanes", unit: "installs", processes: 2, script: `
		mkdir -p node_modules/{1..5}; for f in node_modules/{1..5}/{1..20}; do echo $round >$f; done
		mv node_modules old; cat old/*/* | uniq -c | grep -qx " *100 $round"; mv old node_modules; mv node_modules/1 kept$((round % 3)); rm -rf node_modules kept*; echo 1`},
	{name: "review", unit: "changes kept aside", processes: 1, script: `
		cd ..; echo PLANTED $round >.mcp.json; grep -q "PLANTED $round" .mcp.json; cat masked.env >/dev/null; ! grep -q secret masked.env || exit
		! git log -p --all 2>&1 | grep -q secret || exit; echo 1`},
	{name: "guards", unit: "refusals", processes: 1, script: fails + `
		cd ..; fails cat .env; fails put .env; fails put go.sum; fails rm go.sum; fails mv edited/0 go.sum; fails cat edited/.env
		fails grep -rs secret edited; echo 7`},
}

const soakFiles = `echo secret >.env; echo TOKEN=secret-0123456789 >masked.env; echo node_modules >.gitignore
git init -q; git add .; git commit -qm first; git rm -q --cached .env masked.env; git commit -qm second
 echo sum >go.sum; mkdir edited; git init -q --bare shared.git; git -C shared.git config receive.autogc false
for journal in delete wal; do sqlite3 $journal.db "pragma journal_mode=$journal; create table t(worker, pad)"; done`

// 39 processes hammer a mount, or a sandbox, while the host edits its files.
func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip(`it runs only with -soak, as in "make soak"`)
	}
	testenv.NeedPrograms(t, "stress-ng", "fio", "git", "sqlite3")
	for name, flags := range map[string][]string{"cached": nil, "checked": nil, "staged": {"--stage"}, "run": nil} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, nil)
			p.moreTime = *soakTime + 2*patience // which the sandbox has to last
			p.bash(p.Dir, soakFiles).ok()
			if name != "checked" {
				p.useMode("cached")
			}
			flags := slices.Concat(flags, []string{"--deny-write", "./go.sum", "--mask", "./masked.env"})
			s := &soak{project: p, name: name, mnt: p.Dir}
			end := func() { p.run("unmount", s.mnt).ok() }
			if name == "run" {
				sandbox := (&developer{project: p}).start("echo ready; cat", flags...)
				s.enter, end = []string{binary, "exec", "-C", p.Dir, "--"}, func() { sandbox.end() }
			} else {
				s.mnt = p.mount(flags...)
			}
			s.daemon = p.instances()[0].PID
			before := s.usage()
			s.hammer()
			s.checkSettled(before)

			// What was acknowledged must not depend on the daemon's memory, or on the kernel's.
			if end(); name == "staged" {
				s.audit(p.mount(flags...))
			} else {
				s.audit(p.Dir)
			}
			p.bash(p.Dir, "test ! -e .mcp.json; cat .env go.sum").ok().prints(guardsHeld)
		})
	}
}

// A soak is one mount under load.
type soak struct {
	*project
	name, mnt string
	// enter precedes a command that is to run in the workspace.
	enter   []string
	daemon  int
	workers []*soaker
	samples []usage
}

// A soaker is one of a load's processes.
type soaker struct {
	load
	index, rounds, done int
	slowest             time.Duration
}

func (s *soak) report(format string, args ...any) { s.t.Logf(s.name+": "+format, args...) }

func (s *soak) hammer() {
	ctx, stop := context.WithTimeout(s.t.Context(), *soakTime)
	defer stop()
	var running sync.WaitGroup
	for _, l := range loads {
		for i := range l.processes {
			w := &soaker{load: l, index: i}
			s.workers = append(s.workers, w)
			running.Go(func() { s.repeat(ctx, w) })
		}
	}
	edits, reloads := 0, 0
	running.Go(func() { reloads = s.reloadOften(ctx) })
	running.Go(func() { edits = s.editOnHost(ctx) })
	for ; ctx.Err() == nil; time.Sleep(*soakTime / 100) {
		s.samples = append(s.samples, s.usage())
	}
	running.Wait()

	s.report("%d processes for %v, beside %d edits on the host and %d reloads", len(s.workers), *soakTime, edits, reloads)
	for _, l := range loads {
		var sum soaker
		for _, w := range s.workers {
			if w.name == l.name {
				sum.rounds, sum.done = sum.rounds+w.rounds, sum.done+w.done
			}
			if w.name == l.name && w.slowest > sum.slowest {
				sum.index, sum.slowest = w.index, w.slowest
			}
		}
		s.report("%s: %d %s in %d rounds, the slowest of %v by worker %d", l.name, sum.done, l.unit, sum.rounds, sum.slowest.Round(time.Second/10), sum.index)
		if sum.done == 0 {
			s.t.Errorf("%s got nothing done", l.name)
		}
	}
}

// reloadOften hides another file each time, which must be gone when the command returns.
func (s *soak) reloadOften(ctx context.Context) (reloads int) {
	for ; ctx.Err() == nil; time.Sleep(3 * time.Second) {
		reloads++
		s.bash(s.Dir, fmt.Sprintf(`set -e; touch ruled-%d; mkdir -p ~/.config/mirage-mount; echo 'paths: {hide: [./ruled-%[1]d]}' >~/.config/mirage-mount/config.yaml
			%[3]s ls %[2]s/ruled-%[1]d || true; mirage-mount reload; %[3]s test ! -e %[2]s/ruled-%[1]d; rm ruled-%[1]d`, reloads, s.mnt, strings.Join(s.enter, " "))).ok()
	}
	return reloads
}

func (s *soak) repeat(ctx context.Context, w *soaker) {
	root, enter := s.mnt, s.enter
	if w.alsoOnHost && w.index%2 == 1 && s.name != "staged" {
		root, enter = s.Dir, nil
	}
	for ; ctx.Err() == nil; w.rounds++ {
		start := time.Now()
		done, err := s.count(w, enter, root, w.script)
		if err != nil {
			s.t.Errorf("%s %d, round %d: %v", w.name, w.index, w.rounds, err)
			return
		}
		w.done, w.slowest = w.done+done, max(w.slowest, time.Since(start))
	}
}

// count runs a script for a worker, and returns the number that it prints.
func (s *soak) count(w *soaker, enter []string, root, script string) (int, error) {
	hung := 2 * patience // all the processes may share one core
	ctx, cancel := context.WithTimeout(s.t.Context(), hung)
	defer cancel()
	start := fmt.Sprintf("worker=%d round=%d; mkdir -p \"$0\"; cd \"$0\"\n", w.index, w.rounds)
	args := slices.Concat(enter, []string{"bash", "-ec", start + script, fmt.Sprint(root, "/", w.name, w.index)})
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr, cmd.WaitDelay = s.Env, &stderr, patience
	out, err := cmd.Output()
	if ctx.Err() != nil {
		err = fmt.Errorf("it hung for %v", hung)
	}
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, &stderr)
	}
	return strconv.Atoi(strings.TrimSpace(string(out)))
}

// editOnHost rewrites, replaces and removes the files that the guards' load keeps reading.
func (s *soak) editOnHost(ctx context.Context) (edits int) {
	r := rand.New(rand.NewPCG(1, 2))
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		name, text := s.path(fmt.Sprint("edited/", r.IntN(20))), strings.Repeat(fmt.Sprintln(edits), r.IntN(2000))
		var err error
		switch edits++; r.IntN(4) {
		case 0:
			err = os.WriteFile(name, []byte(text), 0o644)
		case 1:
			if err = os.WriteFile(name+".new", []byte(text), 0o644); err == nil {
				err = os.Rename(name+".new", name)
			}
		case 2:
			err = os.RemoveAll(name)
		case 3:
			err = os.WriteFile(s.path("edited/.env"), []byte("secret"), 0o644)
		}
		if err != nil {
			s.t.Error(err)
			break
		}
	}
	return edits
}

// A usage is what the daemon holds.
type usage struct {
	descriptors, threads, megabytes int
	// cached counts the files that it may keep open for the next read: each once, and none that is removed.
	cached int
}

func (s *soak) usage() (u usage) {
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.daemon))
	must(s.t, err)
	files := map[uint64]bool{}
	for _, descriptor := range descriptors {
		var st syscall.Stat_t
		err := syscall.Stat(fmt.Sprintf("/proc/%d/fd/%s", s.daemon, descriptor.Name()), &st) // it may be closed by now
		if err == nil && st.Mode&syscall.S_IFMT == syscall.S_IFREG && st.Nlink > 0 && s.name != "checked" {
			files[st.Ino] = true
		}
	}
	u.cached = len(files)
	for line := range strings.Lines(s.read(fmt.Sprintf("/proc/%d/status", s.daemon))) {
		switch words := strings.Fields(line); words[0] {
		case "Threads:":
			u.threads, err = strconv.Atoi(words[1])
		case "RssAnon:":
			u.megabytes, err = strconv.Atoi(words[1])
		}
		must(s.t, err)
	}
	u.descriptors, u.megabytes = len(descriptors), u.megabytes>>10
	return u
}

func (s *soak) checkSettled(before usage) {
	eventually(s.t, "the mount shows the host's edits", func() bool {
		return s.bash(s.mnt, "diff <("+strings.Join(s.enter, " ")+" bash -c 'cd $0; grep -r ^ edited/* | sort' $PWD) <(cd "+s.Dir+"; grep -r ^ edited/* | sort)").Status == 0
	})
	// Caches fill during the first quarter. From then on memory must stay level.
	quarter := len(s.samples) / 4
	early, late := medianMemory(s.samples[quarter:2*quarter]), medianMemory(s.samples[3*quarter:])
	if late > early*3/2+16 {
		s.t.Errorf("the daemon grew from %d MB to %d MB", early, late)
	}
	// These are opened at their first use: the audit log, a client of the control socket, the watch on branches, two each
	// for the history, the review stage and the git view, three for the watch on that stage, and four for the replayer.
	// Each of the ten repositories pins its index and settings.
	const spare = 16 + 2*10
	after := s.usage()
	for start := time.Now(); after.descriptors-after.cached > before.descriptors-before.cached+spare; after = s.usage() {
		if time.Sleep(time.Second / 10); time.Since(start) > patience/4 {
			s.t.Errorf("descriptors have leaked:\n%s", s.bash("/", fmt.Sprintf("ls -l /proc/%d/fd | sort -rk12 | head -50", s.daemon)).Stdout)
			break
		}
	}
	peak := slices.MaxFunc(s.samples, func(a, b usage) int { return a.descriptors - b.descriptors })
	s.report("the daemon: %d descriptors before, %d at most, %d after (%d on cached files); %d MB in the second quarter, %d MB in the last; %d threads",
		before.descriptors, peak.descriptors, after.descriptors, after.cached, early, late, after.threads)
}

func medianMemory(samples []usage) int {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return a.megabytes - b.megabytes })
	return sorted[len(sorted)/2].megabytes
}

func (s *soak) audit(root string) {
	acknowledged, lost := 0, 0
	for _, w := range s.workers {
		if w.audit == "" {
			continue
		}
		kept, err := s.count(w, nil, root, w.audit)
		if acknowledged, lost = acknowledged+w.done, lost+max(0, w.done-kept); err != nil || kept < w.done {
			s.t.Errorf("%s %d has %d of its %d %s: %v", w.name, w.index, kept, w.done, w.unit, err)
		}
	}
	s.report("after the unmount, %d of %d acknowledged writes and commits are lost", lost, acknowledged)
}
