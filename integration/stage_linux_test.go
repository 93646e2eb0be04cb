package integration

import (
	"fmt"
	"strings"
	"testing"
)

// Not parallel: one of the suite's tests counts this process's descriptors.
func TestPosixOnAStage(t *testing.T) {
	for _, mode := range cacheModes {
		t.Run(mode, func(t *testing.T) {
			p := newProject(t, nil)
			runPosixSuite(t, p.useMode(mode).mount("--stage"))
			if got := p.instances()[0].Mode; got != mode {
				t.Errorf("the mode is %s", got)
			}
			p.bash(p.Dir, "ls -A -I mirage.yaml").ok().prints("")
		})
	}
}

const treeSum = `find . -printf '%p %m %T@\n' | sort; find . -type f | sort | xargs cat | cksum`

func TestGitOnAStage(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"a": "1\n", "dir/b": "2\n"})
	p.bash(p.Dir, `git init -qb main; git add -A; git commit -qm first`).ok()
	before, mnt := p.bash(p.Dir, treeSum).ok().Stdout, p.mount("--stage")
	p.bash(mnt, `set -e; git switch -qc topic; git mv dir moved; git commit -qm move
		git switch -q main; echo more >>a; git commit -qam more
		git switch -q topic; git rebase -q main; git gc -q; git fsck --strict 2>&1; git status --porcelain; cat a moved/b`).ok().prints("1\nmore\n2\n")
	p.bash(p.Dir, treeSum).ok().prints(before)

	stat := p.run("diff", "--stat").ok().Stdout
	for _, want := range []string{"M a ", "D dir/b", "A moved/b", `2 commits, the last "more"; HEAD now at branch topic; branch main moved; branch topic added`} {
		if !strings.Contains(stat, want) {
			t.Errorf("diff --stat lacks %q:\n%s", want, stat)
		}
	}
	p.run("apply", ".git/HEAD").refused("name it whole")
	p.run("apply").ok()
	for _, dir := range []string{p.Dir, mnt} {
		eventually(t, "a clean repository", func() bool {
			return p.bash(dir, `git fsck --strict 2>&1; git --no-optional-locks status --porcelain; git log --format=%s`).Stdout == "move\nmore\nfirst\n"
		})
	}
	p.run("undo").ok()
	p.bash(p.Dir, `git fsck --strict --no-dangling 2>&1; git status --porcelain; git log --format=%s`).ok().prints("first\n")
}

func TestAStagedMountFollowsTheHostAndItsSnapshots(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"a": "one\n", "d/b": "one\n"})
	mnt := p.mount("--stage")
	shows := func(want string) {
		t.Helper()
		eventually(t, want, func() bool { return p.bash(mnt, "grep -r . * | sort | xargs").Stdout == want+"\n" })
	}
	p.bash(mnt, "echo two >a; mv d e").ok()
	shows("a:two e/b:one")
	p.write("d/b", "hst\n")
	shows("a:two e/b:hst")
	p.run("sh", "--stage", "-c", "true").refused("one writer at a time")
	p.run("snapshot", "good").ok()
	p.bash(mnt, "echo bad >a; rm -r e; echo new >c").ok()
	shows("a:bad c:new")
	p.run("restore", "good").ok()
	shows("a:two e/b:hst")
	p.run("apply").refused("d/b")
	p.run("discard").ok()
	shows("a:one d/b:hst")
}

func TestAMountShowsARestoreDiscardOrApplyAtOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"a": "real\n"})
	mnt := p.mount("--stage")
	const script = `
		after() { cat a >/dev/null; (cd "$project"; exec "$mirage" "$@" >/dev/null); read -r line <a; echo "$line"; }
		echo kept >a; after snapshot s
		echo later >a; after restore s
		after discard
		echo applied >a; after apply
		after undo`
	got := p.bash(mnt, fmt.Sprintf("mirage=%q project=%q", binary, p.Dir)+script).ok().Stdout
	if want := "kept\nkept\nreal\napplied\napplied\n"; got != want {
		t.Errorf("the mount showed %q, want %q", got, want)
	}
}

func TestAStagedRunOffersAReview(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"a": "old\n", "b": "old\n", "c": "old\n"})
	c := d.console()
	c.press("mirage-mount run --stage -- sh -c 'echo fresh | tee a b c >/dev/null'; echo status $?\n", "Review them now?")
	c.press("\n", "undecided", "fresh")
	c.press("ar\r", "applied 1 change", "discarded 1 change", "status 0")
	d.host("cat a b c").ok().prints("fresh\nold\nold\n")
	d.inside("cat a b c", "--stage").ok().prints("fresh\nold\nfresh\n")
}

func TestReadOnlyDirectoriesAreAppliedAndUndone(t *testing.T) {
	asEachUser(t, map[string]string{"old/a": "old\n"}, func(d *developer) {
		d.host("chmod -R a-w old").ok()
		d.inside(`chmod -R u+w old; rm -r old; mkdir -p new/sub; echo new >new/sub/b; chmod -R a-w new`, "--stage").ok()
		d.host(`mirage-mount apply >/dev/null; find * -printf '%p %m\n'`).ok().prints("new 555\nnew/sub 555\nnew/sub/b 444\n")
		d.host(`mirage-mount undo >/dev/null; find * -printf '%p %m\n'; chmod u+w old`).ok().prints("old 555\nold/a 444\n")
	})
}

func TestAWorktreesRepositoryIsStagedWithIt(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"a": "old\n"})
	d.host(`git init -qb main; git add a; git commit -qm first; git worktree add -q ../linked`).ok()
	d.inside(`git branch made; git config core.fsmonitor ./a`, "--stage", "-C", "../linked").ok()
	d.host(`cd ../linked; git branch --list made; ! git config core.fsmonitor`).ok().prints("")
	d.host(`cd ../linked; mirage-mount diff --stat >&2`).ok().tells("branch made added", "config")
	d.host(`cd ../linked; mirage-mount apply ../project/.git/refs`).refused("broken repository")
	d.host(`cd ../linked; mirage-mount discard >/dev/null; mirage-mount run --stage -- git branch --list made`).ok().prints("")
}
