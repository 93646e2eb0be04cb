package integration

import "testing"

func TestApplyKeepsGitSound(t *testing.T) {
	tryStories(t, []story{
		{"a stash dropped", twoStashes, "git stash drop -q stash@{1}", hostStashes + "mm apply" + listStashes, "On main: mine\nmine\ntwo\n"},
		{"a stash made", twoStashes, "echo x >>src/b; git stash -qm agent", hostStashes + "mm apply" + listStashes, "On main: mine\nmine\nagent\ntwo\none\n"},
		{"the first of each", "", "echo x >>src/b; git stash -qm agent", hostStashes + "mm apply" + listStashes, "On main: mine\nmine\nagent\n"},
		{"a branch checked out", "git branch f", "git branch -qD f", "git switch -q f; mm apply; git log --format=%s", "first\n"},
		{
			"the host moved on", "", "git switch -qc f; put src/b; save agent",
			`put src/a; save mine; mirage-mount apply 2>&1 | grep -c 'kept on f, since you have main'; git status -sb; git log -1 --format=%s f`, "1\n## main\nM  src/b\nagent\n",
		},
		{"the host only looked", "", "git switch -qc f; put src/b; save agent", "git gc -q; mirage-mount apply 2>&1 | wc -l; git status -sb", "1\n## f\n"},
		{"the host switched", "", "put src/b; save agent", `git switch -qc mine; mirage-mount apply 2>&1 | grep -c 'kept on main, since you have mine'`, "1\n"},
		{
			"a branch in another worktree", "", "put src/b; save agent",
			`git switch -q --detach; git worktree add -q ../w main; mirage-mount apply 2>&1 | grep -c 'kept on main-staged-'; git -C ../w status -s`, "1\n",
		},
		{"a deletion packed", "git branch f; git branch g", "git branch -qD f g", "git commit -qm mine --allow-empty; git branch -f g; git gc -q; mm apply; git branch", "  g\n* main\n"},
		{
			"only a log expired", "git branch feat/b; git pack-refs --all; git branch feat/a", "git reflog expire --expire=now --all; git update-ref -d refs/heads/feat/a",
			"mm apply; git branch", "  feat/b\n* main\n",
		},
		{"a stash popped and packed", hostStashes, "git stash pop -q", "git gc -q; mm apply; git for-each-ref refs/stash", ""},
		{"packed on both sides", "", "put src/b; save agent; git gc -q", "git gc -q; mm apply; git branch; git log --format=%s", "* main\nagent\nfirst\n"},
		{"a stash beside a branch", twoStashes, "put src/a; git stash -qm agent; put n", "mm apply --branch x" + listStashes, "On main: agent\nagent\ntwo\none\n"},
		{
			"others beside a branch", "git branch f; git branch g", "put n; save agent; git branch -qD f; git branch -f g; git branch h",
			"mm apply --branch x; git branch --format='%(refname:short) %(subject)' | sed 's/-staged-[^ ]*/-staged/'", "f first\ng first\ng-staged agent\nh agent\nmain first\nx agent\n",
		},
		{
			"a submodule undone", "git clone -q . up; echo up >>.gitignore", "git -c protocol.file.allow=always submodule -q add $PWD/up lib",
			"for n in 1 2 3 4 5; do GOMAXPROCS=8 mm apply; mm undo; done; test ! -e .git/modules", "",
		},
		{"nothing for a branch", "", "git worktree add -q w; put w/n", "fails mm apply --branch x", ""},
		{
			"a parent pruned", "put src/a; save second", "put src/b; save agent",
			`git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now
			for flag in '' --branch=x; do mirage-mount apply $flag 2>&1 | grep -c pruned; done; git fsck; mm apply src; cat src/b`, "1\n1\nchanged\n",
		},
		{
			"a shallow fetch", "git clone -q . ../up; git -C ../up commit -qm 2 --allow-empty; git -C ../up commit -qm 3 --allow-empty; mv ../up up",
			"git fetch -q --depth 1 file://$PWD/up main:got", "mm apply; git log --format=%s got", "3\n",
		},
	}, "--stage")
}

func TestApplyNamesTheHiddenFilesThatStayBehind(t *testing.T) {
	tryStories(t, []story{
		{"whole", "set_to src/.env A=1", "mv src lib", "mirage-mount apply 2>&1 | grep -A1 'not moved' | tail -1; ls -A src", "  src/.env\n.env\n"},
		{"in part", "set_to src/.env A=1", "mv src lib; touch new", "mirage-mount apply new 2>&1 | wc -l", "1\n"},
	}, "--stage")
}

func TestASnapshotOfAMoveOutlastsAnApply(t *testing.T) {
	const before, move, check = "set_to src/sub/u u; mkdir src/empty", "mv src lib", "; mm apply; test ! -e src; test -d lib/empty; cat lib/a lib/sub/u"
	tryStories(t, []story{
		{"undone", before, move, "mm snapshot one; mm apply; mm restore one; mm undo" + check, "a\nu\n"},
		{"in part", before, move, "mm snapshot one; mm apply src/a src/sub; mm restore one" + check, "a\nu\n"},
		{"not current", before, move, "mm snapshot one; mm discard; mm run --stage -- rm -r src; mm apply; mm restore one" + check, "a\nu\n"},
	}, "--stage")
}

func TestNoRealValueGivesWayToAStandIn(t *testing.T) {
	const (
		before = "set_to src/.env KEY=" + realToken
		edit   = "echo N=1 >>src/.env"
		stays  = " 2>&1 | grep -c stand-in; cat src/.env"
		want   = "1\nKEY=" + realToken + "\n"
	)
	tryStories(t, []story{
		{"moved and edited", before, "mv src lib; echo N=1 >>lib/.env", "mirage-mount apply" + stays, want},
		{"applied in part", before, "mv src lib; echo N=1 >>lib/.env", "mirage-mount apply src" + stays, want},
		{"rotated", "set_to src/.env KEY=the-old-value", edit, before + "; mirage-mount apply --force" + stays, want},
		{"removed by the host", before, edit, "rm src/.env; fails mm apply --force; test ! -e src/.env", ""},
		{"removed inside", before, "rm src/.env; put src/a", "mm apply; ls -A src", "a\nb\n"},
		{
			"not yet committed", ": >.gitignore; set_to src/.env KEY=; save env; " + before, edit + "; put src/a",
			"mm apply --branch x; git show x:src/.env x:src/a; mm apply; cat src/.env", "KEY=\nchanged\nKEY=" + realToken + "\nN=1\n",
		},
	}, "--stage", "--mask", ".env")
}
