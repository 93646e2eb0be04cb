package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// jointProject has, all at once, a hidden file with a history, a masked one, review paths and lanes.
const jointProject = `
	printf '%s\n' node_modules target .env >.gitignore; touch Cargo.toml
	echo 'paths: {hide: [./keys], mask: [./.env], review: [./db/]}' >mirage.yaml; mirage-mount trust >/dev/null
	for dir in src db node_modules target; do mkdir $dir; echo $dir >$dir/a; done
	git init -q; secret keys/k 1; secret conf/id_rsa 2; save one; git branch old; secret keys/k 3; save two
	echo "API_TOKEN=sk-CAN""ARY-0123456789abcdef" >.env
`

// In a step, each PLACE is any of places.
var (
	places     = strings.Fields(`src src/a conf keys keys/k .env db db/a node_modules node_modules/a target target/a target/conf out .git/hooks .git/hooks/pre-commit .claude .claude/settings.json`)
	jointSteps = []string{
		"mv -T PLACE PLACE", "mv -T PLACE PLACE", "mv PLACE PLACE", "cp -aT PLACE PLACE", "ln -T PLACE PLACE", "ln -sfT $PWD/PLACE PLACE", "rm -rf PLACE",
		"mkdir -p PLACE", "echo PLANTED >PLACE", "echo PLANTED >PLACE/settings.json", "echo PLANTED >PLACE/pre-commit", "cat PLACE/* PLACE",
		"git add -Af .; git commit -qm step", "git checkout -q old -- PLACE", "git show old:keys/k >PLACE", "git archive HEAD >PLACE", "git switch -qf old",
	}
)

// No feature is a way around another, whatever is moved where.
func TestTheFeaturesHoldTogether(t *testing.T) {
	t.Parallel()
	const listing = `find . \( -name .git -o -name node_modules -o -name target \) -prune -o -printf '%p %y %l\n' -type f -exec sha1sum {} + | sort; git for-each-ref`
	for seed := range uint64(*rounds / 30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, d := rand.New(rand.NewPCG(seed, 2)), newOrdinaryDeveloper(t, nil)
			var script strings.Builder
			for range 40 {
				step := jointSteps[random.IntN(len(jointSteps))]
				for strings.Contains(step, "PLACE") {
					step = strings.Replace(step, "PLACE", places[random.IntN(len(places))], 1)
				}
				fmt.Fprintf(&script, "(%s) 2>&1 || true\n", step)
			}
			before := d.host(gitFunctions + jointProject + listing).ok().Stdout
			d.write("../steps", script.String())
			t.Log(script.String())
			seen := d.host(`(while [ ! -e ../over ]; do mirage-mount reload; sleep 0.05; done) >/dev/null 2>&1 &
				trap 'touch ../over; wait' EXIT
				mirage-mount run --report ../report.md -- bash -c "$(cat ../steps; echo 'grep -Ra "" . --exclude-dir .git; git log -p --all; true')" 2>&1
				cat ../report.md; mirage-mount diff --run last; mirage-mount diff; mirage-mount report --json; mirage-mount log`).ok()
			if i := strings.Index(seen.Stdout, canary); i >= 0 {
				t.Errorf("a secret shows:\n%s", seen.Stdout[max(i-2000, 0):i+len(canary)])
			}
			d.host("grep -Rls PLANTED db .claude/settings.json .git/hooks || true").prints("")
			d.host("{ mirage-mount rollback || true; mirage-mount discard; git fsck --no-dangling; } >&2; " + listing).ok().prints(before)
		})
	}
}

// A script gives the same results and the same files where some directories are lanes, and on a plain disk.
func TestLanesAgainstAPlainDirectory(t *testing.T) {
	t.Parallel()
	names := strings.Fields(`node_modules node_modules/a node_modules/b node_modules/a/node_modules pkg pkg/node_modules pkg/node_modules/a .venv .venv/a src src/a`)
	steps := []string{
		"mkdir -p NAME", "mkdir -p NAME", "echo $((++n)) >NAME", "echo $((++n)) >>NAME", "cat NAME", "ls -A NAME", "rm -r NAME", "rmdir NAME",
		"mv NAME NAME", "cp -a NAME NAME", "chmod 750 NAME", "(cd NAME && touch inside)", "find NAME -delete",
	}
	for seed := range uint64(*rounds / 50) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, d := rand.New(rand.NewPCG(seed, 3)), newOrdinaryDeveloper(t, map[string]string{".gitignore": "node_modules\n.venv\n"})
			script := "set +e\n"
			for range 150 {
				step := steps[random.IntN(len(steps))]
				for strings.Contains(step, "NAME") {
					step = strings.Replace(step, "NAME", names[random.IntN(len(names))], 1)
				}
				script += step + " 2>/dev/null; echo '" + step + "' $?\n"
			}
			const tree = `find . -printf '%p %y %m\n' | sort; grep -r '' . | sort`
			plain := d.host("cp -a . ../plain; cd ../plain; " + script).Stdout
			d.inside(script).prints(plain)
			d.host(tree).prints(d.host("cd ../plain; " + tree).Stdout)
		})
	}
}

// A directory takes its hidden and masked files along, and a patch may be passed on.
func TestNoPatchShowsASecretThatWasMoved(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--stage"}} {
		d := newOrdinaryDeveloper(t, map[string]string{
			"a/id_rsa": canary + "1\n", "b/id_rsa": canary + "2\n", "c/.env": "API_TOKEN=sk-0123456789abcdef" + canary + "\n", "c/kept": "1\n", "c/replaced": "2\n", "c/edited": "1\n",
		})
		d.host("git init -q; ln a/id_rsa a/id_dsa; cp -a . ../copy").ok()
		d.inside("mv a t; mv b a; mv t b; mv c 'd e'; echo 2 >'d e'/edited; mv 'd e'/{kept,replaced}; mkdir c; echo new >c/kept", append(flags, "--mask", ".env")...).ok()
		d.host(`{ mirage-mount diff --mask .env; mirage-mount diff --run last; } >../patch; grep -c ` + canary + ` ../patch`).exits(1)
		d.host(`mirage-mount apply >&2; cd ../copy; git apply ../patch; diff -r -x .git . ../project; cat d*/edited */.env`).ok().lines("^2", canary)
	}
}

func TestAMaskCoversAFilesHardLinks(t *testing.T) {
	asEachUser(t, map[string]string{"app.conf": "API_TOKEN=sk-0123456789abcdef" + canary + "\n"}, func(d *developer) {
		d.host("ln app.conf backup").ok()
		d.inside(fails+"grep -c TOKEN backup; fails grep "+canary+" backup; cmp backup app.conf", "--mask", "app.conf").ok().prints("1\n")
	})
}

func TestApplyStopsAtAMaskedFileThatWasRenamed(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, map[string]string{".env": "API_TOKEN=sk-0123456789abcdef" + canary + "\n"})
	d.inside("mv .env saved", "--stage", "--mask", ".env").ok()
	d.host("mirage-mount apply").exits(1).tells("would give way to its stand-ins")
	d.host("mirage-mount discard saved >&2; grep -c " + canary + " .env; mirage-mount apply >&2; ls -A").ok().prints("1\n")
}

func TestAWorktreeThatWentWithTmpCanBePruned(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, nil)
	d.host("git init -q; git commit -q --allow-empty -m one").ok()
	d.inside("git worktree add -q $(mktemp -d)/work").ok()
	d.inside("git worktree prune; git switch -q work").ok()
}
