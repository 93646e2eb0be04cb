package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var gitSeeds = flag.Int("gitseeds", 2, "how many seeds TestRandomGitCommands tries")

// In a step, N stands for its number, and BRANCH and FILE for any one. A stashed change to a hidden file needs its bytes.
var (
	insideSteps = []string{
		"echo N >>FILE; save N", "echo N >>FILE; git commit -qam N", "echo N >FILE; git add FILE", "git mv FILE moved-N; save N", "git rm -qf FILE",
		"git commit -q --amend --allow-empty -am N", "git switch -q BRANCH", "git switch -q BRANCH", "git switch -qC BRANCH HEAD~",
		"git merge -q -m N BRANCH || give_up merge", "git rebase -q BRANCH || give_up rebase",
		"git cherry-pick BRANCH || give_up cherry-pick", "git revert --no-edit HEAD || give_up revert",
		"echo N >>FILE; git stash -q", "git stash show --name-only | grep -qx db || git stash pop -q || git reset -q --hard", "git reset -q --hard BRANCH", "git tag -am N tag-N",
		"git gc -q --prune=now", "git repack -qAd", "git pack-refs --all", "git blame -s FILE", "git log -p --all",
		"git worktree add -qb tree-N trees/N BRANCH; (cd trees/N; echo N >a; git commit -qam N); git worktree remove trees/N",
		"git push -qf mirror.git HEAD:refs/heads/pushed", "git fetch -q mirror.git pushed:refs/fetched/N",
	}
	// These run outside, once the hidden files have been brought up to date.
	hostSteps = []string{
		"secret db N; save N", "secret conf/keys/k N; echo N >>FILE; save N", "secret conf/keys/N N; save N", "secret db N; git stash -q",
		"secret .env N; save N; git rm -q .env; save N", "secret db N; git add db; git reset -q --hard", "git gc -q", "git repack -qd",
	}
)

// A conflict in a hidden file stops git before there is anything to abort.
const giveUp = "give_up() { git $1 --abort || true; exit 1; }\n"

func TestRandomGitCommands(t *testing.T) {
	const steps, perRun = 24, 4
	for seed := range uint64(*gitSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withEachGit(t, func(u gitUser) {
				random := rand.New(rand.NewPCG(seed, 0))
				pick := func(list ...string) string { return list[random.IntN(len(list))] }
				step := func(n int, list []string) string {
					command := strings.NewReplacer("BRANCH", pick("main", "other", "third"), "FILE", pick("a", "b", "conf/c"), "N", fmt.Sprint(n)).Replace(pick(list...))
					// The next line is not part of a condition, so -e holds in it.
					return giveUp + "set +e\n(set -e; " + command + ") >/dev/null 2>&1\necho \"" + fmt.Sprint(n) + ": $?\"; set -e\n" +
						"git for-each-ref; git rev-parse HEAD; git ls-files -s; git status -s -uno\n"
				}
				// Outside too, two changes to a hidden file are to be a conflict.
				u.host(withKeys + `git branch third; echo c >conf/c; save three; printf '%s\n' mirror.git trees >.git/info/exclude
					printf '%s -merge\n' db 'conf/keys/*' .env >.git/info/attributes; git init -q --bare mirror.git; cp -a . ../plain`).ok()
				for n := 0; n < steps; n += perRun {
					outside := "git reset -q --hard; git clean -qfd\n" + step(n, hostSteps) + "git push -qf mirror.git 'refs/*:refs/all/*'\n"
					u.host(outside).ok().prints(u.host("cd ../plain; " + outside).ok().Stdout)
					var plain, sealed string
					for i := 1; i <= perRun; i++ {
						next := step(n+i, insideSteps)
						plain, sealed = plain+next, sealed+next+"sealed mirror.git\n"
					}
					seen := u.inside(sealed, hideKeys...).ok()
					if strings.Contains(seen.Stderr, "mirror.git needs the content of a hidden file") { // as after the revert of a change to one
						u.isWhole(".")
						u.isWhole("mirror.git")
						return
					}
					seen.prints(u.host("cd ../plain; " + plain).ok().Stdout)
					const look = "git for-each-ref; git ls-files -st; git -C mirror.git for-each-ref"
					u.host(look).prints(u.host("cd ../plain; " + look).Stdout)
					if u.isWhole("."); u.t.Failed() {
						return
					}
				}
				u.isWhole("mirror.git")
			})
		})
	}
}
