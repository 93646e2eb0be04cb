package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

var hideKeys = []string{"--hide", "conf/keys/", "--deny", "db"}

// withKeys has hidden files in two commits, and branches that change and add one.
const withKeys = `git init -q; echo 1 >a; echo 1 >b; secret conf/keys/k 1; secret db 1; save one
	secret conf/keys/k 2; echo 2 >a; save two
	git switch -qc other HEAD~; secret conf/keys/k other; secret conf/keys/new other; echo other >b; save other; git switch -q main
`

func TestAnUntrackedSecretIsHiddenInHistory(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host("git init -q; secret .env 1; echo a >a; save one; git rm -q --cached .env; echo .env >.gitignore; save two").ok()
		version := u.host("git version; fails sealed").ok().Stdout
		for _, storage := range []string{"true", "git gc -q"} {
			u.host(storage).ok()
			u.inside("git version; sealed; git log -p --format= -- a | tail -1; git status -s").ok().prints(version + "+a\n")
		}
		// To go where it is tracked, or to list it in an index, does not make it one that the project commits.
		u.inside("git switch -qd HEAD~; fails cat .env; git status -s; sealed").ok().prints("")
		u.inside("fails cat .env; sealed; git switch -q main").ok()
		const list = "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD~:.env),.env; fails cat .env; sealed"
		u.inside(list, "--stage").ok()
		u.inside(list).ok()
		u.inside("fails cat .env; sealed").ok()
		u.isWhole(".")
	})
}

func TestEveryPlaceOfAHiddenBlobIsSealed(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(withKeys + `secret db stashed; git stash -q; secret .env untracked; git stash -qu
			secret db amended; save gone; git reset -q --hard HEAD~; git reflog expire --expire=now HEAD main
			secret db dangling; git add db; git reset -q --hard
			secret conf/keys/k in-a-tree; git add -A; git write-tree; git reset -q --hard
			git config rerere.enabled true; fails git merge other; git merge --abort
			(seq 200; echo visible) >like-a-key; save similar; secret db verbose; git commit -qaevm verbose
			git fsck --lost-found --no-progress; secret db staged; git add db`).ok()
		for _, storage := range []string{"true", "git repack -qadk --write-midx -b", "git gc -q --cruft"} {
			u.host(storage).ok()
			u.inside("sealed; git show HEAD:like-a-key | tail -1; git status -s; git stash list | wc -l", hideKeys...).ok().prints("visible\nM  db\n2\n")
		}
		u.inside("fails ln .git/COMMIT_EDITMSG linked; git commit -qm inside; sealed", hideKeys...).ok()
		u.inside("fails sealed", "--no-presets").ok()
	})
}

func TestHistoryIsHiddenBehindEveryDoor(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.prefix = nil
		u.host(withKeys + "git gc -q").ok()
		flags := strings.Join(hideKeys, " ")
		const look = `git cat-file --batch-all-objects --batch | grep -ac -e CAN.RY -e stand-in; git status -s`
		u.host("mirage-mount sh " + flags + " -c '" + look + "'").ok().prints("3\n")
		u.host("mirage-mount sh --stage " + flags + " -c '" + look + "'").ok().prints("3\n")
		u.host("cd " + u.mount(hideKeys...) + "; sealed; echo 3 >a; git commit -qam three; git status -s").ok().prints("")
		u.host("git show --format= --name-only; git ls-files -t | grep -c ^S || true").prints("a\n0\n")
	})
}

func TestGitWorksAroundHiddenFiles(t *testing.T) {
	const work = `echo 3 >a; git status -s; git diff --stat | tail -1; git stash -q; git stash pop -q; git commit -qam three; git blame -s a
		git switch -q other; git status -s; git switch -qc topic main~2; echo topic >c; save topic; git rebase -q main
		git switch -q main; git merge -q --no-ff -m merged topic; git revert --no-edit HEAD -m1 >/dev/null
		git switch -qc picked main~4; git cherry-pick other >/dev/null; git switch -q main
		git worktree add -q w topic; (cd w; git status -s; echo w >c; git commit -qam in-a-worktree); git worktree remove w
		git init -q; git config core.filemode; git gc -q --prune=now; echo 4 >a; git commit -qam four; git for-each-ref`
	for name, flags := range map[string][]string{"direct": nil, "staged": {"--stage"}} {
		t.Run(name, func(t *testing.T) {
			withEachGit(t, func(u gitUser) {
				u.host(withKeys + "git gc -q; cp -a . ../plain").ok()
				want := u.host("cd ../plain; " + work).ok().Stdout
				u.inside(work+"; sealed", append(flags, hideKeys...)...).ok().prints(want)
				if flags != nil {
					u.host("mirage-mount apply").ok()
				}
				u.host("git for-each-ref; git ls-files -st; tail -1 conf/keys/k").
					prints(u.host("cd ../plain; git for-each-ref; git ls-files -st").Stdout + "TOKEN=" + canary + "-2\n")
				u.isWhole(".")
			})
		})
	}
}

func TestGitsFilesCanBeWrittenInPlace(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(withKeys).ok()
		u.inside(`cp .git/index /tmp/index; git rm -q --cached a; cp /tmp/index .git/index; git status -s
			printf '[user]\n\tname = inside\n' >>.git/config; git config user.name; git status -s`, "--no-presets", "--hide", "db").ok().prints("inside\n")
		u.host("git config user.name; git ls-files -t a db").prints("inside\nH a\nH db\n")
		u.isWhole(".")
	})
}

func TestAStagedCommitCanBeUndone(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(withKeys).ok()
		u.inside("echo 3 >a; git commit -qam three", "--stage", "--hide", "db").ok()
		u.host(`mirage-mount apply >&2; git log -1 --format=%s; git ls-files -t db
			mirage-mount undo >&2; git log -1 --format=%s; git ls-files -t db; git status -s`).ok().prints("three\nH db\ntwo\nH db\n")
	})
}

func TestWhatNeedsHiddenBytesFailsAndSaysWhy(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(withKeys + "git init -q --bare ../empty.git; git clone -q --bare . ../full.git").ok()
		flags := append([]string{"--expose", "../empty.git:rw", "--expose", "../full.git:rw"}, hideKeys...)
		u.inside(`echo 3 >a; git commit -qam three; git push -q ../full.git main; git fetch -q ../full.git other; cd ../full.git; sealed`, flags...).ok()
		u.inside("git push -q ../empty.git main", flags...).refused("has to be done outside")
		for _, how := range []string{"--no-local", "--local"} {
			u.inside("git clone -q "+how+" . copy", flags...).refused("outside")
			u.host("test ! -e copy").ok()
		}
		for _, merge := range []string{"merge", "merge -X theirs", "cherry-pick"} {
			u.inside("git "+merge+" other", flags...).refused("both sides changed it: do that outside")
			u.host("git status -s; git log -1 --format=%s").prints("three\n")
		}
		u.inside("git switch -q other", flags...).ok().tells("left the files as they were", "conf/keys/k, conf/keys/new")
		for _, dir := range []string{".", "../full.git", "../empty.git"} {
			u.isWhole(dir)
		}
	})
}

func TestAHiddenBlobCannotBeMovedIntoSight(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host("git init -q; secret notes 0; save public; git mv notes db; save private\n" + withKeys).ok()
		before := u.host("git ls-files -s").Stdout
		u.inside(`key=$(git rev-parse HEAD:db); keys=$(git rev-parse HEAD:conf/keys)
			fails git update-index --add --cacheinfo 100644,$key,harmless
			fails git update-index --add --cacheinfo 100644,$key,.env
			fails git read-tree --prefix=harmless/ $keys
			fails git commit-tree -m blob $(printf '100644 blob %s\tharmless\n' $key | git mktree)
			fails git commit-tree -m tree $(printf '040000 tree %s\tharmless\n' $keys | git mktree)

			# The same in a pack, and with the commit sent before its tree.
			mkdir /tmp/objects; aside() { GIT_OBJECT_DIRECTORY=/tmp/objects GIT_ALTERNATE_OBJECT_DIRECTORIES=$PWD/.git/objects git "$@"; }
			tree=$(printf '100644 blob %s\tlater\n' $key | aside mktree); commit=$(aside commit-tree -m later $tree)
			printf '%s\n' $commit $tree | aside pack-objects -q --stdout >/tmp/pack; fails git index-pack --stdin </tmp/pack
			aside cat-file commit $commit | git hash-object -w -t commit --stdin >/dev/null
			printf '100644 blob %s\tlater\n' $key | git mktree || true; fails git cat-file -e $tree

			fails sh -c "git cat-file blob $key >copy"; test ! -s copy; rm copy
			git cat-file blob $key | fails git hash-object -w --stdin
			fails git update-index --add --cacheinfo 100644,$(git cat-file blob $key | git hash-object --stdin),db
			git branch -q public $(git rev-list --max-parents=0 HEAD)`, hideKeys...).ok().tells("the name harmless, which is not hidden")
		u.inside("sealed", hideKeys...).ok()
		u.host("git ls-files -s").prints(before)

		u.inside("git cat-file blob HEAD:db >copy", append(hideKeys, "--stage")...).ok()
		u.host("mirage-mount apply").refused("stand-in")
		u.host("test ! -e copy").ok()
	})
}

func TestABlobThatIsPublicAnywayIsSpared(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(`git init -q; echo PORT=1 | tee .env.example >.env; touch db empty; save one; git rm -q .env; save two
			git switch -qc old; git rm -q .env.example; save three`).ok()
		u.inside("git show main:.env.example main:empty; git switch -q main; git status -s", "--hide", "db").ok().prints("PORT=1\n")
	})
}

func TestATrackedDotenvStaysUsable(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(`git init -q; secret .env early; save zero; echo PORT=1 >.env; save one; echo PORT=2 >.env; save two
			git switch -qc other; echo VITE_KEY=public >.env; save other; git switch -q main; secret .env local; git stash -q`).ok()
		u.inside(`sealed; git switch -q other; cat .env; git switch -qd main~; cat .env; git switch -q main
			echo PORT=3 >.env; git status -s; git commit -qam three; git clone -q --depth 1 file://$PWD copy; cat copy/.env; rm -rf copy`).
			ok().prints("VITE_KEY=public\nPORT=1\n M .env\nPORT=3\n")
	})
}

func TestTheHostsObjectsCannotBeHarmed(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(`git init -q; echo 1 >a; save one; git gc -q; echo 2 >a; save two; echo dangling | git hash-object -w --stdin`).ok()
		const list = "find .git/objects -type f | sort | xargs sha1sum"
		before := u.host(list).Stdout
		u.inside(`cd .git/objects; loose=$(git rev-parse HEAD:a | sed 's|..|&/|'); chmod u+w $loose
			fails put $loose; fails truncate -s0 pack/*.pack; fails ln $loose ../../linked
			cp $loose /tmp/object; mkdir -p 00; cp /tmp/object tmp; fails mv tmp 00/$(printf %038d 0)
			rm -f tmp; echo junk >tmp; fails mv -f tmp $loose; echo /etc >info/alternates; rm info/alternates
			cd ../..; fails mv .git moved; fails mv .git/objects .git/moved
			git gc -q --prune=now; git fsck --no-progress; git log --format=%s
			rm -r .git/objects/pack/*; fails rm -r .git/objects`).ok().prints("two\none\n")
		u.host(list).prints(before)

		// What was made inside can go, also in a later run.
		u.inside("git clone -q . copy; cd copy; echo 3 >a; git commit -qam three; git gc -q").ok()
		u.isWhole("copy")
		u.inside("rm -rf copy").ok()
		u.host("test ! -e copy").ok()
	})
}

func TestARepositoryWithoutItsHeadStillHides(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(withKeys + "git clone -q --bare --no-hardlinks . mirror").ok()
		u.inside("rm -rf mirror/{HEAD,refs,config}; sealed mirror", append(hideKeys, "--no-presets")...).ok()
		u.inside("fails mv mirror/objects mirror/moved; sealed mirror", append(hideKeys, "--no-presets")...).ok()
	})
}

func TestTheHostsCommitsShowAtOnce(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host("git init -q; echo 1 >a; save one").ok()
		run := u.start(gitFunctions+`git log -p >/dev/null; echo ready
			while read -r; do git log -1 --format=%s; git show HEAD:a; git status -s; sealed; echo looked; done`, hideKeys...)
		for i, storage := range []string{"true", "git gc -q", "git repack -qd"} {
			u.host(fmt.Sprintf("secret db %d; echo %[1]d >a; save %[1]d; %s; sleep 0.2", i, storage)).ok()
			fmt.Fprintln(run.stdin)
			run.expect(fmt.Sprint(i))
			run.expect(fmt.Sprint(i))
			run.expect("looked")
		}
	})
}

func TestLargeFilesAreHiddenToo(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		testenv.NeedPrograms(u.t, "git-lfs")
		u.host(`git init -q; git lfs install --local; git lfs track db '*.bin'; secret db 1; echo shown >a.bin; save one
			secret db never-committed; git status -s; git add db; git reset -q --hard`).ok()
		oid := strings.TrimSpace(u.host("sha256sum db | cut -c-64").Stdout)
		u.inside(`sealed; fails cat .git/lfs/objects/`+oid[:2]+"/"+oid[2:4]+"/"+oid+`
			rm a.bin; git checkout -q a.bin; cat a.bin; echo new >b.bin; git add b.bin; git commit -qm two; rm -rf .git/lfs/objects/*/*/*`, "--hide", "db").ok().prints("shown\n")
		u.host("rm *.bin db; git checkout -q .; cat *.bin; tail -1 db").ok().prints("shown\nnew\nTOKEN=" + canary + "-1\n")
	})
}

func TestBitsOfTheFirstReleaseAreCleared(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host(`git init -q; touch ours theirs; save one; git update-index --skip-worktree ours theirs; mkdir -p $XDG_STATE_HOME/mirage-mount/git
			printf '%s\0ours\0' $PWD >$XDG_STATE_HOME/mirage-mount/git/$(printf %s $PWD | sha256sum | cut -c-32).journal
			mirage-mount run -- true; git ls-files -t; git update-index --skip-worktree ours; mirage-mount run -- true; git ls-files -t`).
			ok().prints("H ours\nS theirs\nS ours\nS theirs\n")
	})
}
