package integration

import "testing"

// A story is a run between two scripts of the host, and what the second prints.
type story struct{ name, before, run, after, want string }

// tryStories starts each case in a repository with src/a and src/b. In its scripts, mm is quiet.
func tryStories(t *testing.T, cases []story, flags ...string) {
	t.Parallel()
	const functions = reviewFunctions + `mm() { mirage-mount "$@" >&2; }; inside() { mm run -- bash -ec "$1"; }
`
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := newOrdinaryDeveloper(t, map[string]string{"src/a": "a\n", "src/b": "b\n", ".gitignore": ".env\n"})
			d.host(functions + "git init -q; save first; " + c.before).ok()
			d.inside(functions+c.run, flags...).ok()
			d.host(functions + c.after).ok().prints(c.want)
		})
	}
}

func TestRollbackTellsFilesOfOneSizeAndTimeApart(t *testing.T) {
	const twins = `for f in a b; do { echo $f; head -c 100000 /dev/zero; } >$f; done; touch -r a b`
	tryStories(t, []story{
		{"replaced", twins, "mv b a", "mm rollback; head -qn1 a b", "a\nb\n"},
		{"small", "touch -r src/a src/b", "mv src/b src/a", "mm rollback; cat src/*", "a\nb\n"},
		{"swapped", twins, "mv a t; mv b a; mv t b", "mm rollback; head -qn1 a b", "a\nb\n"},
		{"copied over", twins, "rm a; cp -p b a", "mm rollback; head -qn1 a b", "a\nb\n"},
		{"in directories", "set_to x/.env x; set_to y/.env y; touch -r x/.env y/.env", "mv x old; mv y x", "mm rollback; cat x/.env y/.env", "x\ny\n"},
		{"replaced by the host", twins, "cp -p a made", "mv b made; fails mm rollback; head -n1 made", "b\n"},
		{"removed by the host", twins, "mv a old; mv b a", "rm old; fails mm rollback; head -n1 b", "b\n"},
	})
}

func TestRollbackFollowsWhatTheRunMoved(t *testing.T) {
	tryStories(t, []story{
		{"edited", "echo one >notes", "mv notes new; chmod +x new", "echo mine >>new; mm rollback; test ! -e new; test ! -x notes; cat notes", "one\nmine\n"},
		{"large", "seq 100000 >big", "mv big new", "echo mine >>new; mm rollback --force; sed -n '1p;$p' big", "1\nmine\n"},
		{"hidden", "set_to src/.env A=1", "git mv src lib", "echo B=2 >>lib/.env; mm rollback; test ! -e lib; cat src/.env", "A=1\nB=2\n"},
		{"swapped", "", "cd src; mv a t; mv b a; mv t b", "mm rollback src/a; mm rollback --run 1; mm rollback --run 1; cat src/*", "a\nb\n"},
		{"a backup emptied", "", "sed -i.bak s/a/run/ src/a", ": >src/a.bak; fails mm rollback; mm rollback --force; cat src/*", "a\nb\n"},
		{
			"a backup renewed", "seq 5 >n", "sed -i.bak s/1/run/ n",
			"sed -i.bak s/5/mine/ n; fails mm rollback; mm rollback --force; xargs <n", "1 2 3 4 mine\n",
		},
		{"a large backup edited", "seq 100000 >big", "mv big bak; put big", "echo mine >>bak; fails mm rollback; mm rollback --force; sed -n '1p;$p' big", "1\nmine\n"},
		{
			"from a checkpoint", "", "mv src/a x; echo 1 >>src/b; sleep 2; mv x y; echo 2 >>src/b",
			"mm rollback --to 1.1; mm rollback --run 1; ls; cat src/*", "src\na\nb\n",
		},
		{"a backup removed", "", "mv src/a a.bak; echo new >src/a", "rm a.bak; mm rollback; cat src/a", "a\n"},
		{"a directory removed", "", "mv src lib", "rm -r lib; mm rollback; cat src/*", "a\nb\n"},
		{
			"checked out again", "git branch old; seq 100000 >src/big; save big", "git mv src lib; save moved",
			"git switch -q old; git switch -q main; mm rollback; git status --porcelain; ls . src", ".:\nsrc\n\nsrc:\na\nb\nbig\n",
		},
		{"and back", "", "mv src/a new", "echo mine >>new; mm rollback; mm rollback; ls src; cat new", "b\na\nmine\n"},
		{
			"changed in a lane", "echo node_modules >>.gitignore", "mv src node_modules; echo agent >node_modules/a",
			"mm rollback; cat src/a", "a\n",
		},
	})
}

const (
	twoStashes  = `for n in one two; do echo $n >>src/b; git stash -qm $n; done`
	hostStashes = `echo mine >>src/a; git stash -qm mine; `
	listStashes = `; git fsck --no-dangling; git log -1 --format=%s stash; git stash list --format=%s | cut -d' ' -f3`
)

func TestRollbackKeepsGitSound(t *testing.T) {
	tryStories(t, []story{
		{"a stash dropped", twoStashes, "git stash drop -q stash@{1}", hostStashes + "mm rollback" + listStashes, "On main: mine\nmine\ntwo\none\n"},
		{"all dropped", twoStashes, "git stash clear", hostStashes + "mm rollback" + listStashes, "On main: mine\nmine\ntwo\none\n"},
		{"a stash made", twoStashes, "echo x >>src/b; git stash -qm agent", "git stash drop -q stash@{2}; mm rollback" + listStashes, "On main: two\ntwo\n"},
		{"a branch in a worktree", "", "git branch f", "git worktree add -q ../w f; mm rollback; git -C ../w log --format=%s", "first\n"},
		{"a branch checked out", "", "git branch f; git branch g", "git switch -q f; mm rollback; git branch", "* f\n  main\n"},
		{"a branch on its commit", "", "put src/b; save agent", "git switch -qc mine; fails mm rollback; git switch -q main; mm rollback; git status -sb", "## main\n"},
		{"a commit on its branch", "git branch f", "git switch -q f", "put n; save mine; fails mm rollback; git status -sb", "## f\n"},
		{"its branch in a worktree", "", "put src/b; save agent; git switch -qc f", "git worktree add -q ../w main; fails mm rollback; git -C ../w status -s", ""},
		{
			"a stash in between", "", "put src/b; save agent",
			"put src/a; git stash -q; mm rollback; mm rollback; mm rollback; inside 'git commit -qm next --allow-empty'; mm rollback; git log --format=%s", "first\n",
		},
		{
			"fetched on both sides", "git clone -q . up; echo up >>.gitignore; git remote add o up", "git fetch -q o; put src/a",
			"git -C up commit -qm new --allow-empty; git fetch -q o; mm rollback; cat src/a; git log -1 --format=%s o/main", "a\nnew\n",
		},
		{"a first commit", "git checkout -q --orphan new", "save own", "mm rollback; git branch", "  main\n"},
		{
			"a commit pruned", "git switch -qc f; echo f >f; save f; git switch -q main", "git branch -qD f; rm src/a",
			`git reflog expire --expire=now --all; git gc -q --prune=now
			mirage-mount rollback 2>&1 | grep -c 'refs/heads/f .* pruned'; mm rollback src; git fsck --no-dangling; cat src/a`, "1\na\n",
		},
	})
}

func TestRollbackOfWhatAwaitsReview(t *testing.T) {
	const (
		file      = ".claude/commands/c.md"
		committed = "set_to " + file + " base; save rules; "
		earlier   = committed + "inside 'echo one >>" + file + "'"
		show      = "; mirage-mount run -- cat " + file
		pending   = "; mirage-mount diff --stat"
	)
	tryStories(t, []story{
		{"an earlier change stays", earlier, "echo two >>" + file + "; rm src/b", "mm rollback" + show + "; cat " + file, "base\none\nbase\n"},
		{"it can be reversed", committed, "echo two >>" + file, "mm rollback" + show + "; mm rollback" + show + "; cat " + file, "base\nbase\ntwo\nbase\n"},
		{"removed", earlier, "rm -r .claude", "mm rollback" + show + "; mm rollback; mirage-mount run -- ls -A", "base\none\n.git\n.gitignore\nsrc\n"},
		{"new", "", "plant .claude/hooks/h; ln -s h .claude/hooks/l", "mm rollback" + pending + "; mm rollback; mm apply; test -x .claude/hooks/l", "nothing is staged\n"},
		{"the run before stays", committed + "inside 'rm src/b'", "echo two >>" + file, "mm rollback; ls src" + pending, "a\nnothing is staged\n"},
		{"by its path", committed, "echo two >>" + file + "; rm src/b", "mm rollback .claude; ls src" + pending, "a\nnothing is staged\n"},
		{"the host has changed it", committed, "echo two >>" + file, "mm rollback; put " + file + "; fails mm rollback" + pending, "nothing is staged\n"},
		{"applied meanwhile", committed, "mv " + file + " moved", `mm apply; mirage-mount rollback --run 1 2>&1 | grep -A1 undo | tail -1`, "  " + file + "\n"},
		{"discarded meanwhile", earlier, "echo two >>" + file + "; rm src/b", "mm discard; mm rollback" + pending, "nothing is staged\n"},
		{
			"a later change is no loss", committed, "echo one >>" + file,
			"inside 'echo two >>" + file + "'; fails mm rollback --run 1" + show + "; mm rollback --run 1 --force" + pending, "base\none\ntwo\nnothing is staged\n",
		},
		{
			"to a checkpoint", committed, "echo one >>" + file + "; rm src/a; sleep 2; echo two >>" + file + "; rm src/b",
			"mm rollback --to 1.1; ls src" + show, "b\nbase\none\n",
		},
		{
			"in a directory that moved", "set_to pk/a/" + file + " c; set_to pk/a/.claude/settings.json {}; set_to pk/a/x x; save rules",
			"echo >>pk/a/.claude/settings.json; git mv pk/a pk/b", "mm rollback; git status --porcelain; ls pk" + pending, "a\nnothing is staged\n",
		},
	})
}

func TestRollbackOfWhatAwaitsReviewInALiveRun(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, map[string]string{".mcp.json": "base\n"})
	d.inside("echo one >>.mcp.json").ok()
	run := d.start("echo two >>.mcp.json; echo ready; while read; do tail -n1 .mcp.json; done")
	for _, want := range []string{"one", "two"} {
		d.host("mirage-mount rollback >&2; cat .mcp.json").ok().prints("base\n").tells(".mcp.json")
		_, err := run.stdin.Write([]byte("\n"))
		must(t, err)
		run.expect(want)
	}
	run.end()
}
