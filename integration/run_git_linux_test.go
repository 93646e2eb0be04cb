package integration

import (
	"fmt"
	"testing"
)

const commitAll = "git init -q; git add -A; git commit -qm first\n"

func TestGitInAFreshRepository(t *testing.T) {
	asEachUser(t, map[string]string{"a": "a"}, func(d *developer) {
		d.host("git init -q").ok()
		run := d.start("echo ready; git status -s; git add .; git status -s; read")
		run.expect("?? a")
		run.expect("A  a")
		const look = "ls -A; git status -s --ignored"
		d.host(look).prints(".git\na\nA  a\n")
		run.kill()
		d.host(look).prints(".git\na\nA  a\n")
		d.inside("git commit -qm x; git log --format=%an").ok().prints("Test\n").silent()
	})
}

func TestGitLeavesAModifiedSecretAlone(t *testing.T) {
	asEachUser(t, map[string]string{".env.local": "old\n", "a": "1\n"}, func(d *developer) {
		d.host(commitAll + "echo made-up secret >.env.local").ok()
		d.inside(`echo 2 >a; git diff --name-status; git add -A; git stash -q; cat a; git stash pop -q
			git commit -qam second; git show --name-status --format=; git status -s`).
			ok().prints("M\ta\n1\nM\ta\n")
		d.host("cat .env.local; git status -s; git ls-files -t").prints("made-up secret\n M .env.local\nH .env.local\nH a\n")
	})
}

func TestGitNeverCommitsAHiddenFileAsDeleted(t *testing.T) {
	files := map[string]string{"private/a b": "1", "customers.db": "2", "own": "3", "a": "4"}
	flags := []string{"--hide", "private/", "--hide", "own", "--deny", "customers.db"}
	const marked, unmarked = "H a\nS customers.db\nS own\nS private/a b\n", "H a\nH customers.db\nS own\nH private/a b\n"
	asEachUser(t, files, func(d *developer) {
		d.host(commitAll + "git update-index --skip-worktree own").ok()
		d.inside("git status -s; echo 5 >a; git commit -qam x; git show --name-status --format=", flags...).ok().prints("M\ta\n")
		d.host("git ls-files -t").prints(unmarked)

		run := d.start("git ls-files -t >/tmp/t; git commit -q --allow-empty -m y; echo ready; read", flags...)
		d.host("git ls-files -t").prints(unmarked)
		d.inside("git ls-files -t", flags...).ok().prints(marked)
		run.kill()
		d.host("git ls-files -t").prints(unmarked)
		d.inside("git ls-files -t").ok().prints(unmarked)
	})
}

func TestGitKeepsUpWithASecretEditedMeanwhile(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{".env": "as committed"})
	d.host(commitAll).ok()
	run := d.start("git status -s; echo ready; read; until git ls-files -t | grep -q ^S; do sleep 0.1; done; git status -s; echo clean")
	d.write(".env", "made-up secret")
	fmt.Fprintln(run.stdin)
	run.expect("clean")
	run.end()
	d.host("git status -s").prints(" M .env\n")
}

func TestGitFollowsChangesToALargeIndex(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, nil)
	d.host("seq 1000 | xargs touch; " + commitAll).ok()
	for range 2 {
		d.inside("true").ok().silent()
	}
	d.inside("git status -s", "--hide", "77").ok().prints("")
	d.inside("true", "--hide", "late").ok().silent()
	d.host("touch late; git add late; git commit -qm late").ok()
	d.inside("git status -s", "--hide", "late").ok().prints("")
}

func TestLaunchNamesTrackedSecrets(t *testing.T) {
	asEachUser(t, map[string]string{".env": "made-up"}, func(d *developer) {
		d.host(commitAll).ok()
		d.inside("! git show HEAD:.env | grep made-up", "--hide", ".env").ok()
		d.inside("git status -s").ok().prints("").tells("stay visible", "  .env")
	})
}

func TestNoProgramOfTheRepositoryRunsOnTheHost(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"secret": "1"})
	d.host(commitAll + `printf '#!/bin/sh\ntouch "%s/ran"\n' ~ >.git/hooks/post-index-change; chmod +x .git/hooks/post-index-change
		git config core.fsmonitor "$PWD/.git/hooks/post-index-change"; cp .git/hooks/post-index-change git
		PATH=$PWD:$PATH mirage-mount run --hide secret -- true; test ! -e ~/ran
		git status >/dev/null 2>&1; test -e ~/ran`).ok()
}

func TestGitInALinkedWorktree(t *testing.T) {
	asEachUser(t, map[string]string{"a": "1", "secret": "2"}, func(d *developer) {
		d.host(commitAll + "git worktree add -q ../w; git worktree add -q ../v").ok()
		d.inside(fails+`echo 2 >a; git add -A; git commit -qm second; git checkout -qb topic; git stash list; git tag t; git pack-refs --all
			cd `+d.Dir+`
			fails cat a; fails put .git/hooks/pre-commit; fails put .git/index; fails put .git/HEAD
			fails put .git/worktrees/v/HEAD; fails put .git/worktrees/w/gitdir; fails put .git/worktrees/w/commondir
			fails rm -r .git/worktrees/v; put ../w/.git`, "-C", "../w", "--hide", "secret").ok()
		d.host("git show --name-status --format=%s topic; git status -s; git -C ../v status -s; git -C ../w ls-files -t").
			ok().prints("second\n\nM\ta\nH a\nH secret\n")

		// A .git file that names a repository is not enough to be shown it.
		for _, target := range []string{".git", ".git/worktrees/w"} {
			d.write("../stranger/.git", "gitdir: "+d.path(target))
			d.inside(fails+"fails ls "+d.path(".git"), "-C", "../stranger").ok()
		}
	})
}

func TestGitInASubmodule(t *testing.T) {
	asEachUser(t, map[string]string{"a": "1", "../lib/b": "1", "../lib/secret": "2"}, func(d *developer) {
		d.host("(cd ../lib; " + commitAll + ")\n" + commitAll + "git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib").ok()
		d.inside("git status -s; git -C lib status -s", "--hide", "secret").ok().prints("")
		d.inside(fails+`echo 2 >b; git commit -qam second; fails cat ../a; fails cat ../.git/config
			put ../.git/modules/lib/hooks/pre-commit`, "-C", "lib").ok()
		d.host("test ! -e .git/modules/lib/hooks/pre-commit; git -C lib log -1 --format=%s").prints("second\n")
	})
}

func TestGitKeepsTrackingButNotHooksPath(t *testing.T) {
	asEachUser(t, map[string]string{"a": "1"}, func(d *developer) {
		d.host(commitAll + "git init -q --bare ../remote.git").ok()
		d.inside(fails+"git remote add origin ../remote.git; git push -qu origin main; git config core.hooksPath hooks",
			"--expose", "../remote.git:rw").ok().tells(".git/config", "await review")
		d.host("git config branch.main.remote; git config core.hooksPath || git -C ../remote.git log --format=%s").prints("origin\nfirst\n")
	})
}

func TestGitSwitchesBranchesWithEditorFiles(t *testing.T) {
	asEachUser(t, map[string]string{".idea/x.xml": "1\n", ".vscode/tasks.json": "1\n"}, func(d *developer) {
		d.host(commitAll + "git checkout -qb other; echo 2 | tee .idea/x.xml >.vscode/tasks.json; git commit -qam other").ok()
		d.inside("git checkout -q main; git status -s; cat .idea/x.xml .vscode/tasks.json").
			ok().prints("1\n1\n").tells("look at them first", ".idea/x.xml", ".vscode/tasks.json")
		d.inside("git checkout -q other", "--no-presets").ok().silent()
		d.inside(fails+"fails put .vscode/tasks.json", "--deny-write", ".vscode").ok()
	})
}
