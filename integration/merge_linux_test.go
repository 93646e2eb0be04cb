package integration

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func (d *developer) onStage(script string, flags ...string) {
	d.t.Helper()
	d.inside(script, append(flags, "--stage")...).ok()
}

func TestApplyMergesWithTheHostsWork(t *testing.T) {
	asEachUser(t, livedIn, func(d *developer) {
		d.commitAll()
		d.onStage(`sed -i s/^3$/agent/ src/a; git commit -qam agent; echo agent >src/b; touch -d 2001-01-01 src/b`)
		d.host(`sed -i s/^20$/mine/ src/a; touch src/b; git status >/dev/null; mirage-mount diff src/a | grep '^[-+#][^-+]'`).ok().
			prints("# src/a: will be merged with the host's change\n-3\n+agent\n")
		d.host(`touch notes; sleep 0.02; mirage-mount apply >&2; grep '[a-z]' src/a; git log --format=%s; git status --porcelain; test src/b -nt notes`).ok().
			prints("agent\nmine\nagent\nfirst\n M src/a\n M src/b\n?? notes\n")
		d.host(`touch notes; sleep 0.02; mirage-mount undo >&2; grep '[a-z]' src/a; git log --format=%s; test src/b -nt notes`).ok().prints("mine\nfirst\n")
		d.host(`echo mine >src/b; mirage-mount apply`).refused("src/b")
		d.host(`mirage-mount apply --force >&2; git commit -qam mine; mirage-mount undo`).refused("refs/heads/main")
		d.host(`mirage-mount undo --force >&2; git log --format=%s; git fsck --no-dangling`).ok().prints("mine\nagent\nfirst\n")
	})
}

func TestNoCommitIsDroppedByAnApply(t *testing.T) {
	t.Parallel()
	for name, sides := range map[string][3]string{
		"loose":             {"", "", ""},
		"packed before":     {"git pack-refs --all", "", ""},
		"packed throughout": {"git pack-refs --all", "", "git gc -q"},
		"packed inside":     {"", "git gc -q", ""},
		"packed outside":    {"", "", "git gc -q"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDeveloper(t, livedIn)
			d.commitAll()
			d.host(sides[0]).ok()
			d.onStage("sed -i s/^3$/agent/ src/a; git commit -qam agent; git tag theirs; " + sides[1])
			d.host("echo mine >src/b; git commit -qam mine; " + sides[2]).ok()
			d.host(`mirage-mount apply --force >&2; git fsck --no-dangling; git log --format=%s; git log -1 --format=%s theirs
				git log --format=%s $(git branch --format='%(refname)' --list 'main-staged-*'); git status --porcelain`).ok().
				prints("mine\nfirst\nagent\nagent\nfirst\nM  src/a\n?? notes\n").tells("kept on main-staged-")
		})
	}
}

func TestApplyToABranch(t *testing.T) {
	asEachUser(t, livedIn, func(d *developer) {
		d.commitAll()
		d.onStage(`sed -i s/^3$/agent/ src/a; git commit -qam agent; rm src/b; echo new >'new file'; chmod +x 'new file'; echo x >out/more`, "--name", "one")
		d.onStage(`sed -i s/^9$/other/ src/a`, "--name", "two")
		before := d.host("echo mine >>src/a; git commit -qam mine; " + meaning).ok().Stdout
		d.host("mirage-mount apply --name one --branch main").refused("already")
		d.host("mirage-mount apply --name one --branch 'a b'").refused("cannot name")
		d.host(`mirage-mount apply --name one --branch agent/one >&2; mirage-mount apply --name two --branch two >&2
			git log --format=%s agent/one | tail -2; git show --format= --summary agent/one; git diff main two | grep '^[-+][^-+]'; mirage-mount diff --stat --name one`).ok().
			prints("agent\nfirst\n create mode 100755 new file\n delete mode 100644 src/b\n-9\n+other\nout/: 1 change that git ignores\n")
		d.host("git branch -qD agent/one two; " + meaning).ok().prints(before)
	})
}

func TestStagesSideBySide(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, livedIn)
	d.commitAll()
	one := d.start(`sed -i s/^3$/one/ src/a; git commit -qam one; mkdir -p $XDG_CACHE_HOME; echo cached >$XDG_CACHE_HOME/x; echo ready; read || true`, "--stage", "--name", "one")
	d.onStage(`sed -i s/^20$/two/ src/a; git commit -qam two; test -f $XDG_CACHE_HOME/x`, "--name", "two")

	must(t, one.Process.Signal(syscall.SIGSTOP))
	d.host("mirage-mount diff --name one").refused(fmt.Sprintf("(process %d) has the stage open", one.Process.Pid))
	must(t, one.Process.Signal(syscall.SIGCONT))
	one.end()

	d.host("mirage-mount stages").ok().lines("^NAME", "^(one|two) .*project\n", "^(one|two) .*project\n")
	d.host("mirage-mount apply --name one").ok().lines(`"mirage-mount undo --name one"`)
	d.host("mirage-mount apply --name two >&2; grep '[a-z]' src/a").ok().prints("one\ntwo\n")
	d.onStage("echo new >new")
	d.host(`mirage-mount stages --prune; cd ..; mv project moved; mirage-mount stages; mirage-mount stages --prune; mirage-mount stages; mv moved project`).ok().
		lines("no stage has lost", "^NAME", `\(gone\)`, "^NAME", `\(dropped\)`, "nothing is staged")
}

func TestReviewOfHunksAndOfCommits(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, livedIn)
	d.commitAll()
	d.onStage(`sed -i 's/^2$/yes/; s/^15$/no/; s/^29$/later/' src/a`)
	screen := d.pane("mirage-mount review")
	screen.press("", "src/a", "Split")
	screen.press("s", "src/a 3/3")
	screen.press("a r Enter", "applied 1 change", "ended 0")
	d.host(`grep '[a-z]' src/a; mirage-mount diff | grep '^[-+][^-+]'; mirage-mount discard >&2; git commit -qam yes`).ok().prints("yes\n-29\n+later\n")

	d.onStage(`echo good >good; echo bad >src/b; git add good; git commit -qam both`)
	screen = d.pane("mirage-mount review")
	screen.press("", "src/b")
	screen.press("a r a Enter", "you rejected", "ended 0")
	d.host(`git log --format=%s; git status --porcelain; git log -1 --format=%s $(git branch --format='%(refname)' --list 'main-staged-*')`).ok().
		prints("yes\nfirst\n?? good\n?? notes\nboth\n")
}

func TestAFullStateDiskDoesNotWedgeTheProject(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, livedIn)
	testenv.NeedPrograms(t, "unshare")
	d.finish(d.command("unshare", "-rm", "bash", "-ec", `mkdir $XDG_STATE_HOME; mount -t tmpfs -o size=8m none $XDG_STATE_HOME
		mirage-mount sh --stage -c 'echo a >a; head -c 20000000 /dev/zero | tr "\0" x >fill' 2>/dev/null || true
		cat /dev/zero >$XDG_STATE_HOME/rest 2>/dev/null || true
		mirage-mount status >/dev/null; mirage-mount discard a; mirage-mount discard; mirage-mount sh --stage -c 'echo b >b; cat b' 2>/dev/null`)).ok().
		prints("discarded 1 change\ndiscarded 1 change\nb\n")
}

// A changer makes seeded changes for one side. The two never touch the same line, so git would merge them all.
type changer struct {
	*rand.Rand
	// lines are those of each shared file that this side may change.
	lines []int
	side  string
}

func (e changer) step(n int) string {
	shared, own := fmt.Sprint("shared/", e.IntN(3)), fmt.Sprintf("%s/%d", e.side, e.IntN(4))
	edit := fmt.Sprintf("sed '%ds/.*/%s%d/' %s", e.lines[e.IntN(len(e.lines))], e.side, n, shared)
	return []string{
		edit + " -i",
		fmt.Sprintf(`text=$(%s); echo "$text" >%s`, edit, shared),
		fmt.Sprintf("rm -rf %[1]s; mkdir -p %[1]s/sub; echo %d >%[1]s/sub/file", own, n),
		fmt.Sprintf("rm -rf %[1]s; yes %d | tr y '\\0' | head -c %d >%[1]s || true", own, n, e.IntN(200_000)),
		fmt.Sprintf("rm -rf %[1]s; ln -s %d %[1]s", own, n),
		fmt.Sprintf("test -L %[1]s || test ! -e %[1]s || chmod %o %[1]s", own, 0o700|e.IntN(0o100)),
		fmt.Sprintf("test ! -e %[1]s || mv %[1]s %[1]s-%d", own, n),
		fmt.Sprintf("test -L %[1]s || test ! -f %[1]s || echo %d >>%[1]s", own, n),
		"rm -rf " + own,
		"git status >/dev/null",
	}[e.IntN(10)]
}

func TestRandomChangesAreRolledBackAndMerged(t *testing.T) {
	t.Parallel()
	files := map[string]string{"shared/0": numbered(40), "shared/1": numbered(40), "shared/2": numbered(40), "agent/0": "0", "agent/1/x": "x", "host/0": "0", "notes": ""}
	const tree = `find . -path ./.git -prune -o -printf '%p %y %m %l\n' | sort; find . -path ./.git -prune -o -type f -exec sha1sum {} + | sort -k2; git fsck --no-dangling 2>&1`
	for seed := range uint64(*rounds/25 + 6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			agent, host := changer{random, []int{2, 12, 22, 32}, "agent"}, changer{random, []int{7, 17, 27, 37}, "host"}
			gitSteps := []string{"git add -A agent", "git add -A agent; git commit -q --allow-empty -m agent", "git switch -qc b$RANDOM$RANDOM", "git tag t$RANDOM$RANDOM", "git gc -q"}
			var inside, outside []string
			for n := range 8 {
				inside = append(inside, agent.step(3*n)+"; "+agent.step(3*n+1)+"; "+agent.step(3*n+2)+"; "+gitSteps[random.IntN(len(gitSteps))])
				outside = append(outside, host.step(2*n)+"; "+host.step(2*n+1))
			}
			// play has the two take turns, and returns the host's files with its own edits alone, and with both.
			play := func(flags ...string) (d *developer, hosts, both string) {
				d = newDeveloper(t, files)
				d.host(`git init -q; git add .; git commit -qm first; cp -a . ../hosts; cp -a . ../both`).ok()
				run := d.start("echo ready; while read -r line; do eval \"$line\"; echo done; done", flags...)
				for i := range inside {
					_, err := fmt.Fprintln(run.stdin, inside[i])
					must(t, err)
					run.expect("done")
					d.host(fmt.Sprintf("%s; cd ../hosts; %[1]s; cd ../both; %s; %[1]s", outside[i], inside[i])).ok()
				}
				run.end()
				return d, d.host("cd ../hosts; " + tree + "; git for-each-ref; git ls-files -s; cat .git/HEAD").ok().Stdout, d.host("cd ../both; " + tree + "; git log --format=%s%T; git ls-files -s").ok().Stdout
			}
			d, hosts, _ := play()
			d.host("mirage-mount rollback >&2; " + tree + "; git for-each-ref; git ls-files -s; cat .git/HEAD").ok().prints(hosts)
			d, _, both := play("--stage")
			d.host("mirage-mount apply >&2; " + tree + "; git log --format=%s%T; git ls-files -s").ok().prints(both)
		})
	}
}

func TestABranchCannotBeUndone(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"a": "1\n"})
	d.host("git init -q; git add a; git commit -qm one").ok()
	d.inside("echo 2 >a; git commit -qam two", "--stage").ok()
	d.host("mirage-mount apply --name other").ok().tells(`"mirage-mount stages" lists`)
	d.host("mirage-mount apply --branch work >&2; mirage-mount undo").exits(1).tells("no apply to undo")
}
