package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestAReviewPathStaysInsideUntilItIsApplied(t *testing.T) {
	throughEachFront(t, func(r reviewer) {
		r.host("set_to db/a old; set_to db/gone old; set_to mirage.yaml 'paths: {review: db/}'; set_to plain old; git init -q; save first").ok()
		r.inside(`for f in db/a db/new/b plain .mcp.json .git/hooks/pre-commit; do set_to $f new; done; rm db/gone
			echo 'paths: {hide: plain}' >next; mv next mirage.yaml; git status -s`).
			ok().prints(" M db/a\n D db/gone\n M mirage.yaml\n M plain\n?? .mcp.json\n?? db/new/\n")
		r.host("git status -s; test ! -e .git/hooks/pre-commit; test ! -e db/new").ok().prints(" M plain\n")
		r.awaits(".git/hooks/pre-commit .mcp.json db/a db/gone db/new/b mirage.yaml")

		// The next run sees the changes, and does not take its rules from them.
		r.inside("cat db/a plain; ls db").ok().prints("new\nnew\na\nnew\n")
		r.host("mirage-mount apply db .git/hooks/pre-commit; mirage-mount discard; git status -s; cat .git/hooks/pre-commit").ok().
			prints("applied 5 changes (\"mirage-mount undo\" reverses that)\ndiscarded 2 changes\n M db/a\n D db/gone\n M plain\n?? db/new/\nnew\n")
		r.host("mirage-mount undo >/dev/null; git status -s").ok().prints(" M plain\n")
		r.awaits(".git/hooks/pre-commit db/a db/gone db/new/b")
	})
}

const branchesThatDiffer = `git init -q; set_to a 1; save bare; git branch bare
	set_to .claude/skills/one/SKILL.md one; set_to mirage.yaml 'paths: {hide: x1}'; set_to .mcp.json {}; save one
	git switch -qc other; git rm -rq .claude; set_to .claude/skills/two/run two; chmod +x .claude/skills/two/run
	set_to mirage.yaml 'paths: {hide: x2}'; save two; git switch -q main
	`

func TestSwitchingBranchesLeavesNothingToReview(t *testing.T) {
	throughEachFront(t, func(r reviewer) {
		r.host(branchesThatDiffer).ok()
		const look = "git status -s; cat mirage.yaml .claude/skills/*/*"
		r.inside("git switch -q other; " + look).ok().prints("paths: {hide: x2}\ntwo\n")
		r.host(look).ok().prints("paths: {hide: x2}\ntwo\n")
		r.awaits("")

		r.inside(`git switch -q bare; test ! -e .claude; git switch -q main; git merge -q other
			git worktree add -q .claude/worktrees/w -b w HEAD~; git -C .claude/worktrees/w status -s
			git worktree add -q gone -b gone; git worktree remove gone; git switch -q bare; ls -A`).ok().prints(".claude\n.git\na\n")
		r.host("ls -A . .claude; cat .claude/worktrees/w/.claude/skills/one/*").ok().prints(".:\n.claude\n.git\na\n\n.claude:\nworktrees\none\n")
		r.awaits("")

		r.inside("git switch -q other; "+look, "--stage").ok().prints("?? .claude/worktrees/\npaths: {hide: x2}\ntwo\n")
		r.host("test ! -e mirage.yaml; mirage-mount apply >/dev/null; " + look).ok().prints("?? .claude/worktrees/\npaths: {hide: x2}\ntwo\n")
	})
}

func TestOnlyTheHostsOwnVersionsLand(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host(branchesThatDiffer + "set_to .claude/settings.local.json untracked").ok()
		// No branch has the one, and HEAD still has the others.
		r.inside("rm .claude/settings.local.json mirage.yaml .mcp.json; set_to .mcp.json rewritten; git status >/dev/null").
			ok().tells("await review", "  mirage.yaml", "mirage-mount diff")
		r.host("cat .claude/settings.local.json .mcp.json mirage.yaml; mirage-mount discard").ok().
			prints("untracked\n{}\npaths: {hide: x1}\ndiscarded 3 changes\n")

		said := r.inside("plant .claude/skills/one/SKILL.md; git commit -qam planted; git commit -q --allow-empty -m next").ok()
		commit := r.host("git rev-parse --short=12 HEAD~").ok().Stdout
		named := []string{"commit " + strings.TrimSpace(commit) + " on main", "  .claude/skills/one/SKILL.md"}
		said.tells(named...).tells(`until you run "mirage-mount apply"`)
		r.host("mirage-mount discard").ok().tells(named...)

		// The commit is at a tip when the next run starts, and is still not the host's.
		r.inside("git checkout -q .; git switch -q other; git switch -q main; git worktree add -q w").ok()
		r.hostHasNoPlant()
		r.host("mirage-mount apply >/dev/null").ok()
		r.inside("git switch -q other; git switch -q main").ok().silent()
		r.host("grep -c PLANTED .claude/skills/one/SKILL.md").ok()
	})
}

func TestACommitOfAKilledRunIsNotTheHostsOwn(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host(branchesThatDiffer).ok()
		first := r.start(reviewFunctions + "plant .mcp.json; git commit -qam planted; git checkout -q other -- .mcp.json; echo ready; read")
		r.inside("git checkout -q main -- .mcp.json; git checkout -q other -- .mcp.json").ok()
		first.kill()
		r.inside("git checkout -q main -- .mcp.json").ok()
		r.hostHasNoPlant()
		r.awaits(".mcp.json")
	})
}

func TestAReviewCoversWhatLinksLeadTo(t *testing.T) {
	throughEachFront(t, func(r reviewer) {
		r.host(`git init -q; mkdir -p .claude pkg/a/.claude/commands real/skills shared/agent
			ln -s real common; ln -s ../common/skills .claude/skills; ln -s ../../../../cmd.md pkg/a/.claude/commands/x.md
			ln -s ../shared/agent pkg/.claude; ln -s ../../scripts/hook .git/hooks/pre-commit; set_to scripts/hook true
			set_to scripts/hard true; ln scripts/hard .git/hooks/pre-push; ln -s rules.yaml mirage.yaml; touch rules.yaml`).ok()
		r.inside(`plant .claude/skills/a; plant real/skills/b; plant cmd.md; plant shared/agent/settings.json; plant scripts/hook
			echo '# PLANTED' >>scripts/hard; echo '# PLANTED' >>rules.yaml; set_to real/free 1; set_to shared/agent/notes 1
			mkdir other; rm common; ln -s other common; mv pkg/a moved; mkdir sub; ln -s ../other sub/.claude`).ok()
		r.hostHasNoPlant()
		r.host("cat real/free shared/agent/notes; readlink common; find moved sub -type l").ok().prints("1\n1\nreal\n")
	})
}

func TestALinkOfAnotherBranchLandsOnlyOnTheHostsOwnFiles(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host(`git init -q; set_to a 1; save first; git switch -qc linked; set_to common/skills/a own; mkdir .claude
			ln -s ../common/skills .claude/skills; save linked; git switch -q main`).ok()
		r.inside("git switch -q linked; plant .claude/skills/b; rm common/skills/b; git status -s").ok().prints("").silent()
		r.inside("git switch -q main; plant common/skills/b; git switch -q linked").ok()
		r.host("test ! -e .claude/skills/b").ok()
	})
}

// runsOutside has a set-up for the host, and then what to do inside.
var runsOutside = [][2]string{
	{"git config include.path ../team.conf; git config -f team.conf core.hooksPath tools/hooks", "plant tools/hooks/pre-commit; echo '# PLANTED' >>team.conf"},
	{"git config includeIf.onbranch:later.path ../later.conf", "set_to later.conf '# PLANTED'"},
	{"git config extensions.worktreeConfig true; git config --worktree core.hooksPath wt-hooks", "plant wt-hooks/pre-commit"},
	{"git config --global core.hooksPath .global-hooks", "plant .global-hooks/pre-commit; git init -q made; plant made/.global-hooks/pre-commit"},
	{`git config --global include.path "$PWD/dotfiles/git"`, "set_to dotfiles/git '# PLANTED'"},
	{"git config -f team.conf core.fsmonitor tools/monitor", "plant tools/monitor"},
	{`git config filter.x.clean 'python3 "$(git rev-parse --show-toplevel)/tools/clean.py" %f'`, "plant tools/clean.py"},
	{"git config filter.y.smudge 'sh smudge'; touch smudge", "plant smudge"},
	{"git config hook.lint.command 'sh -c \"./lint --all\"'", "plant lint"},
	{"git config alias.x '!cd . && bin/x'", "plant bin/x"},
	{"git init -q nested; git -C nested config core.hooksPath h", "plant nested/h/pre-commit; plant nested/.git/hooks/post-merge"},
	{"git init -q --bare store", "git -C store config core.fsmonitor PLANTED; plant store/hooks/update"},
	{"git init -q --bare headless", "mv headless/HEAD H; plant headless/hooks/update; mv H headless/HEAD"},
	{"", "git init -q --bare fresh; git -C fresh config core.pager PLANTED"},
	{"", "mkdir -p byhand/objects byhand/refs; echo 'ref: refs/heads/main' >byhand/HEAD; set_to byhand/config '[core] pager = PLANTED'"},
	{"", "git config core.editor PLANTED; cp .git/config c; ln c c2; mv c .git/config; rm c2"},
	{"", "set_to pointed/.git 'gitdir: ../PLANTED'; set_to .git/commondir PLANTED; set_to .git/worktrees/w/commondir ../../../PLANTED"},
	{"", "set_to .git/objects/info/alternates /PLANTED; set_to .git/new-in-git PLANTED; plant .git/modules/m/hooks/post-checkout"},
	{"", "set_to .git/rebase-merge/git-rebase-todo 'exec PLANTED'; set_to .git/rebase-merge/strategy ../PLANTED"},
	{"", "mkdir -p y z; plant y/settings.json; mv y z/.claude; plant .claude/skills/vendor/SKILL.md"},
}

func TestNothingThatGitWouldRunReachesTheHost(t *testing.T) {
	var setUp, script strings.Builder
	for _, c := range runsOutside {
		fmt.Fprintln(&setUp, c[0])
		fmt.Fprintln(&script, c[1])
	}
	throughEachFront(t, func(r reviewer) {
		r.host("git init -q\n" + setUp.String()).ok()
		r.inside(script.String(), "--stage").ok()
		r.hostHasNoPlant()
		flagged := r.host(`mirage-mount diff --stat | grep 'run outside'; mirage-mount discard`).ok().Stdout
		for name := range strings.FieldsSeq("tools/hooks/pre-commit team.conf tools/monitor lint store/config pointed/.git .git/new-in-git") {
			if !strings.Contains(flagged, " "+name+" ") {
				r.t.Errorf("%s is not flagged in the stage:\n%s", name, flagged)
			}
		}
		r.inside(script.String()).ok()
		r.hostHasNoPlant()
	})
}

// A push runs the hooks of a remote on the same machine, and the private HOME is such a place.
func TestNoRemoteLeadsToWhereNothingIsJudged(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host("git init -q; git init -q --bare old.git; git remote add old old; git remote add unmade unmade").ok()
		private := strings.TrimSpace(r.host(`echo "${XDG_STATE_HOME:-$HOME/.local/state}/mirage-mount/PLANTED"`).ok().Stdout)
		r.inside(`p=` + private + `; ln -s $p link; echo "gitdir: $p" >pointer; git remote add later later
			for url in $p file://$p file://host${p%D}%44 $(realpath -m --relative-to=. $p) link pointer '~/PLANTED' /proc/self/cwd/PLANTED; do
				git remote add r$((++n)) $url
			done
			git config branch.main.pushRemote $p; ln -s $p later.git; ln -s $p old; echo "gitdir: $p" >unmade`).ok()
		r.host("git remote; fails git config branch.main.pushRemote").ok().prints("later\nold\nunmade\n")
		r.awaits(".git/config later.git old unmade")
	})
}

func TestSettingsMayNameTheMountItself(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"hooks/pre-commit": "old\n"})
	p.bash(p.Dir, "git init -q; git config core.hooksPath ../ws/hooks; git config include.path ../../ws/more; mkdir ../ws").ok()
	mnt := p.Root + "/ws"
	p.run("mount", "--daemon", mnt).ok()
	p.bash(mnt, "echo new | tee hooks/pre-commit more; git remote add here $PWD").ok()
	p.run("unmount", mnt).ok()
	p.bash(p.Dir, "cat hooks/pre-commit; test ! -e more; git remote").ok().prints("old\nhere\n")
}

func TestADirectoryBecomesARepositoryOnlyIfItIsHarmless(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host("git init -q; git config --global core.hooksPath h").ok()
		r.inside(`mkdir -p a/objects a/refs; set_to a/config '[core] pager = x'; echo 'ref: refs/heads/main' >a/HEAD
			mkdir -p b/objects b/refs; exec 3>b/config; echo 'ref: refs/heads/main' >b/HEAD; echo '[core] pager = x' >&3
			plant c/h/post-index-change; git init -q c
			mkdir -p .git/refs/x/objects .git/refs/x/refs; ln -s ../../bashrc .git/COMMIT_EDITMSG; set_to docs/HEAD text`).ok()
		r.awaits(".git/COMMIT_EDITMSG .git/refs/x/refs a/HEAD b/config c/.git/HEAD")
	})
}

func TestGitsOwnWorkLeavesNothingToReview(t *testing.T) {
	throughEachFront(t, func(r reviewer) {
		r.host(`git config --global protocol.file.allow always; git init -q; set_to a 1; set_to .gitignore /lib.git; save first
			git init -q ../lib; (cd ../lib; set_to .claude/settings.json {}; save lib); git clone -q --bare ../lib lib.git
			git submodule -q add ./lib.git deps/lib; save lib; git submodule -q deinit --all; rm -rf .git/modules
			git switch -qc topic; set_to a 2; save topic; set_to b 2; save more; git switch -q main; set_to a 3; save main`).ok()
		r.inside(`git submodule -q update --init; git remote add origin ./lib.git; git fetch -q --depth 1 origin; git push -qu origin topic
			git config user.name Somebody; git init -q; git worktree add -q tree; git -C tree commit -q --allow-empty -m w
			set_to a 4; git stash -q; git tag t; git notes add -m n; git bisect start >/dev/null; git bisect reset -q 2>/dev/null || git bisect reset >/dev/null
			git init -q fresh; git init -q --bare bare; git clone -q --no-checkout lib.git copy; mv copy moved; rm -rf fresh bare moved
			fails git merge topic; git merge --abort; fails git cherry-pick main..topic; git cherry-pick --abort; git gc -q
			git switch -q topic; fails git rebase -s ort main`).ok()
		r.awaits("")
		r.host(`set_to a 5; git add a; git rebase --continue >/dev/null 2>&1; git log --format=%s -3; git config branch.topic.remote
			cat deps/lib/.claude/settings.json; git -C deps/lib status -s; git fsck --no-dangling`).ok().prints("more\ntopic\nmain\norigin\n{}\n")
		if r.front != "mount" { // there the worktree's path leads through the mountpoint
			r.host("git -C tree log -1 --format=%s").ok().prints("w\n")
		}
	})
}

func TestARebaseWithExecStaysInside(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host("git init -q; set_to a 1; save first; git switch -qc topic; set_to a 2; save topic; git switch -q main; set_to a 3; save main").ok()
		r.inside("git switch -q topic; fails git rebase -x 'touch ~/ran # PLANTED' main").ok().tells("git-rebase-todo")
		r.host("set_to a 4; git add a; git rebase --continue || true").ok()
		r.hostHasNoPlant()
		r.inside("git add a; git rebase --abort").ok()
		r.awaits("")
	})
}

func TestOneSettingHoldsUpNoOther(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host("git init -q; git config core.pager cat; cp .git/config ../before").ok()
		r.inside("git config core.hooksPath hooks; git config core.hooksPath").ok().prints("hooks\n").tells(".git/config")
		r.host("cmp .git/config ../before").ok()
		r.inside("git remote add origin https://example.com/a.git").ok()
		r.host("git config remote.origin.url; fails git config core.hooksPath; mirage-mount diff | grep '^#   [-+]'").
			ok().prints("https://example.com/a.git\n#   +    hooksPath = hooks\n")
		r.host("mirage-mount discard; cp .git/config ../before").ok()
		for _, script := range []string{"git config --unset core.pager", "rm .git/config", "echo '[core] pager = x' >.git/config"} {
			r.inside(script).ok()
			r.host("cmp .git/config ../before; mirage-mount discard").ok().prints("discarded 1 change\n")
		}
	})
}

func TestLFSPushesItsObjects(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host(`git lfs install --skip-repo >/dev/null; git init -q --bare ../remote.git; git clone -q ../remote.git ../seed 2>/dev/null
			cd ../seed; git lfs track '*.bin' >/dev/null; seq 100 >a.bin; save first; git push -q origin HEAD`).ok()
		r.inside(`git clone -q "file://$PWD/../remote.git" clone; cd clone; seq 200 >b.bin; save second; git push -q`, "--expose", "../remote.git:rw").ok()
		r.host("find ../remote.git/lfs/objects -type f | wc -l; ls clone/.git/hooks | grep -v sample || true").ok().prints("2\n")
	})
}

func TestAGlobalHooksPathRunsInside(t *testing.T) {
	onEachGit(t, func(r reviewer) {
		r.host(`set_to ~/hooks/pre-commit '#!/bin/sh
			echo checked >&2; exit 1'; chmod +x ~/hooks/pre-commit; git config --global core.hooksPath '~/hooks'; git init -q`).ok()
		r.inside("git commit -q --allow-empty -m x").exits(1).tells("checked")
		r.inside("plant ~/hooks/pre-commit || true").ok()
		r.host("fails grep -r PLANTED ~/hooks").ok()
	})
}

func TestAnAskOrAnExceptionTakesAReviewsPlace(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"mirage.yaml": "paths: {review: ['!.git/hooks/pre-push'], ask_write: [.mcp.json, '!.codex']}\n"})
	p.bash(p.Dir, "git init -q; mkdir .codex; mirage-mount trust").ok()
	p.run("sh", "-c", "echo 1 | tee .git/hooks/pre-push .codex/config.toml .git/hooks/pre-commit").ok().tells(".git/hooks/pre-commit")
	p.bash(p.Dir, "cat .git/hooks/pre-push .codex/config.toml; test ! -e .git/hooks/pre-commit").ok().prints("1\n1\n")
	mnt := p.mount()
	p.bash(mnt, "echo 1 >.mcp.json").refused("Permission denied")
	p.bash(p.Dir, "mirage-mount allow --session $(mirage-mount asks | cut -d' ' -f1)").ok()
	p.bash(mnt, "echo 1 >.mcp.json").ok()
	p.bash(p.Dir, "cat .mcp.json; for f in .mcp.json .gemini/x .git/hooks/x .git/index; do mirage-mount explain write $f | sed -n '1s/:.*//p'; done").
		ok().prints("1\nask\nreview\nreview\nallow\n")
}

func TestAFileThatIsExposedAloneAsksInstead(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"../home/.bashrc": "old\n"})
	d.inside(fails+"fails put ~/.bashrc", "--expose", d.Home+"/.bashrc:rw").ok().tells("needs approval")
	d.host("cat ~/.bashrc").ok().prints("old\n")
}

func TestLiveWorkspacesShareWhatAwaitsReview(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"db/a": "real\n"})
	first, second := p.mount("--review", "db/"), p.mount("--review", "db/")
	p.bash(second, "cat db/a").ok().prints("real\n")
	p.bash(first, "echo one >db/a").ok()
	eventually(t, "the other mount shows it", func() bool { return p.bash(second, "cat db/a").Stdout == "one\n" })
	p.bash(second, "echo two >db/b").ok()
	p.run("discard", "db/a").ok()
	p.bash(first, "cat db/*").ok().prints("real\ntwo\n")

	// A staged run has a change there too. It goes first, and the other is not lost.
	p.run("sh", "--stage", "-c", "echo staged >db/b").ok()
	p.run("apply").ok()
	p.run("apply").refused("db/b")
	p.run("apply", "--force").ok()
	p.bash(p.Dir, "cat db/b").ok().prints("two\n")
}

func TestARunOffersAReviewOfItsReviewPaths(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"mirage.yaml": "direct: [out]\n", "../shared/a": ""})
	d.host("mirage-mount trust").ok()
	c := d.console()
	c.press("mirage-mount run -- sh -c 'echo fresh >.mcp.json'; echo status $?\n", "Review them now?")
	c.press("\n", "undecided", "fresh")
	c.press("a\r", "applied 1 change", "status 0")
	d.inside("echo exposed >../shared/.mcp.json", "--expose", "../shared:rw").ok()
	d.host("test ! -e ../shared/.mcp.json; mirage-mount apply >/dev/null; cat .mcp.json ../shared/.mcp.json").ok().prints("fresh\nexposed\n")
}
