package integration

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// laneFunctions has, beside those of reviewFunctions:
//
//	native DIR...  fails unless the kernel serves each
//	judged DIR...  fails unless the dispatcher does
const laneFunctions = reviewFunctions + `is_fuse() { test "$(stat -f -c %t "$1")" = 65735546; }
native() { for dir; do test -d "$dir"; if is_fuse "$dir"; then echo "$dir is no lane" >&2; exit 1; fi; done; }
judged() { for dir; do is_fuse "$dir" || { echo "$dir is a lane" >&2; exit 1; }; done; }
`

var laneProject = map[string]string{
	".gitignore": "node_modules\n.venv/\n/target\nbuild\n", "Cargo.toml": "", "src/main.rs": "source", "node_modules/a/index.js": "a",
}

// withLanes runs a test as each user, in a repository that has one.
func withLanes(t *testing.T, test func(*developer)) {
	t.Helper()
	asEachUser(t, laneProject, func(d *developer) {
		d.host(reviewFunctions + "git init -q; save first").ok()
		test(d)
	})
}

func (d *developer) lanes() map[string]string {
	d.t.Helper()
	var instances []state.Instance
	must(d.t, json.Unmarshal([]byte(d.host("mirage-mount status --json").ok().Stdout), &instances))
	verdicts := map[string]string{}
	for _, lane := range instances[0].Lanes {
		verdicts[lane.Path] = fmt.Sprint(lane.Native, " ", lane.Why)
	}
	return verdicts
}

func TestLanesAreBoundAtTheirFirstUse(t *testing.T) {
	withLanes(t, func(d *developer) {
		d.inside(laneFunctions + `
			(cd node_modules/a; native .; git rev-parse --show-toplevel >/dev/null)
			mkdir .venv; echo made >.venv/file
			mkdir targetXYZ; touch targetXYZ/CACHEDIR.TAG; mv targetXYZ target # as cargo does
			mkdir -p packages/b/node_modules build src/target
			native .venv target packages/b/node_modules; judged . packages/b build src/target`).ok().silent()
		d.host("cat .venv/file").prints("made\n")
		d.host("mirage-mount rollback").ok().tells("node_modules", ".venv", "target")
		d.host("cat .venv/file node_modules/a/index.js; test ! -e build").ok()

		d.host(`mirage-mount sh -c 'echo built-in >node_modules/x; env cat node_modules/x; env stat -f -c %t node_modules | grep -vc 65735546'`).
			ok().prints("built-in\n1\n")
	})
}

func TestWhatKeepsADirectoryFromBeingALane(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ dir, host, flags, why string }{
		{"node_modules", "echo >.gitignore", "", ".gitignore"},
		{"node_modules", "echo '!/node_modules' >>.gitignore", "", ".gitignore"},
		{"node_modules", "git add -f node_modules/a", "", "git tracks"},
		{"node_modules", "", "--stage", "staged"},
		{"node_modules", "echo 'direct: []' >mirage.yaml", "", "direct: []"},
		{"node_modules", "", "--hide *.pem", "*.pem"},
		{"node_modules", "", "--deny-write node_modules/a/b", "node_modules/a/b"},
		{"node_modules", "", "--review **/bin/*", "**/bin/*"},
		{"node_modules", "", "--mask .env", ".env"},
		{"node_modules", "echo 'mode: read' >mirage.yaml; mirage-mount trust", "", "read-only"},
		{"node_modules", "echo 'def pre_vfs(ctx): pass' >p.star; echo 'policies: [p.star]' >mirage.yaml; mirage-mount trust", "", "p.star"},
		{"node_modules", "git config core.hooksPath node_modules/a/hooks", "", "git's settings"},
		{"node_modules", "mkdir .claude; ln -s ../node_modules/a .claude/skills", "", "a link from a review path"},
		{"node_modules", "git init -q node_modules/a", "", "node_modules/a/.git is a repository"},
		{"node_modules", "git clone -q --bare --no-hardlinks . node_modules/copy", "", "node_modules/copy is a repository"},
		{"node_modules", python + ` -c 'import socket; socket.socket(socket.AF_UNIX).bind("node_modules/a/s")'`, "", "node_modules/a/s is a socket"},
		{"node_modules", "ln node_modules/a/index.js ../cached", "", "node_modules/a/index.js has a hard link outside"},
		{"target", "set_to target/debug/.env KEY=value", "", "target/debug/.env is hidden"},
		{"target", "mkdir target; rm Cargo.toml", "", "no Cargo.toml"},
	} {
		t.Run(c.why, func(t *testing.T) {
			t.Parallel()
			d := newOrdinaryDeveloper(t, laneProject)
			d.host(reviewFunctions + "git init -q; save first;" + c.host).ok()
			d.start(laneFunctions+"judged "+c.dir+"; echo ready; read", strings.Fields(c.flags)...)
			if got := d.lanes()[c.dir]; !strings.HasPrefix(got, "false") || !strings.Contains(got, c.why) {
				t.Errorf("status says %q, want %q", got, c.why)
			}
		})
	}
}

func TestWhatLeavesALaneAlone(t *testing.T) {
	withLanes(t, func(d *developer) {
		d.host("ln node_modules/a/index.js node_modules/twin; echo fixture >node_modules/a/.env; mkdir .venv").ok()
		d.host("mirage-mount status").ok().prints("no workspace is live\na run in " + d.Dir + " would have:\n  lane        .venv\n  lane        node_modules\n")
		d.start(laneFunctions+"native node_modules; echo ready; read", "--hide", "*.pem", "--hide", "!node_modules/", "--deny-write", "./src")
		if got := d.lanes(); got["node_modules"] != "true " || !strings.Contains(got[".venv"], "*.pem") {
			d.t.Errorf("status says %q", got)
		}
	})
}

func TestExplainAndCheckKnowOfDirect(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"build/.env": "seen", "builder/.env": "unseen", "c.yaml": "direct: [build]\n"})
	d.inside(fails+"cat build/.env; fails cat builder/.env", "-f", "c.yaml").ok().prints("seen")
	for args, want := range map[string]string{
		"explain read -f c.yaml build/.env":                     "allow: read .*rule: +direct build .*all others meet hide .env",
		"explain write -f c.yaml build/.mcp.json":               "allow: write .*all others meet review",
		"explain read -f c.yaml builder/.env":                   "hidden: ",
		"explain read -f c.yaml --hide ./build/.env build/.env": "hidden: ",
		"check -f c.yaml":                                       ".*note: build is direct .*no rule holds",
		"check -f c.yaml --hide ./build/.env":                   ".*note: build is direct .*no sandbox will start",
	} {
		if got := d.host("mirage-mount " + args).ok().Stdout; !regexp.MustCompile("(?s)^" + want).MatchString(got) {
			t.Errorf("%s prints %q, want %q", args, got, want)
		}
	}
}

func TestNoProgramMakesALaneByEditingWhatIsIgnored(t *testing.T) {
	withLanes(t, func(d *developer) {
		d.inside(laneFunctions + `set_to src/Cargo.toml; echo target >>.gitignore; echo target >src/.gitignore; mkdir src/target; judged src/target`).ok()
		d.inside(laneFunctions + "native src/target").ok()
	})
}

func TestALaneBehavesAsADirectory(t *testing.T) {
	testenv.NeedPrograms(t, python, "node")
	withLanes(t, func(d *developer) {
		d.inside(laneFunctions + `
			py() { ` + python + ` -c "import os, shutil; $1"; }
			fill() { set_to node_modules/a/b/file content; native node_modules; }
			for remove in 'rm -rf node_modules' 'rm -r "$PWD/node_modules/"' 'find node_modules -delete' 'git clean -qfdx' \
				"py 'shutil.rmtree(\"node_modules\")'" "node -e 'fs.rmSync(\"node_modules\", {recursive: true})'"; do
				fill; eval "$remove"; test ! -e node_modules
			done
			fill; rmdir node_modules 2>&1 | grep -q 'not empty'; native node_modules
			py 'os.rename("node_modules", "old")'; judged old; cat old/a/b/file
			mv old node_modules; native node_modules
			mkdir pkg; mv node_modules pkg; native pkg/node_modules
			py 'os.rename("pkg", "moved")'; native moved/node_modules; cat moved/node_modules/a/b/file
			ln -s moved link; rm -r link/node_modules
			mkdir node_modules new; native node_modules; touch new/file; py 'os.rename("new", "node_modules")'; native node_modules; test -e node_modules/file
			mv node_modules/file src/out; mv src/out node_modules/in; ls node_modules`).ok().prints("content\ncontent\nin\n").silent()
	})
}

func TestTheHostReplacesALane(t *testing.T) {
	withLanes(t, func(d *developer) {
		b := d.start(laneFunctions + `native node_modules; echo ready; while read; do cat node_modules/a/index.js; native node_modules; done`)
		for i, replace := range []string{"rm -r node_modules", "mv node_modules old", "rm -r node_modules old"} {
			d.host(fmt.Sprint(reviewFunctions, replace, "; set_to node_modules/a/index.js ", i)).ok()
			fmt.Fprintln(b.stdin)
			b.expect(fmt.Sprint(i))
		}
		if status := b.end(); status != 0 {
			d.t.Errorf("status %d", status)
		}
	})
}

func TestWhatIsMovedOutOfALaneIsJudged(t *testing.T) {
	withLanes(t, func(d *developer) {
		d.inside(laneFunctions + `mkdir target; native target
			plant target/hook; mv target/hook .git/hooks/pre-commit
			set_to target/.claude/settings.json PLANTED; git init -q target/repo; plant target/repo/.git/hooks/pre-commit; mv target out; test -e out/.claude/settings.json`).ok()
		d.host("grep -rl PLANTED --exclude-dir target . || true").prints("")
	})
}

func TestAProgramThatStaysInALaneLosesItsWayAround(t *testing.T) {
	testenv.NeedPrograms(t, python)
	withLanes(t, func(d *developer) {
		d.host(reviewFunctions + "set_to config/.env CANARY; mkdir target").ok()
		d.write("stay.py", `import errno, os
def error(act):
    try: act()
    except OSError as e: return errno.errorcode[e.errno]
beneath = os.open("target", os.O_PATH) # which no bind covers
os.stat("target")
print("in", error(lambda: os.rename("config", "config", dst_dir_fd=beneath)))
with open("target/open", "w"): print("written", error(lambda: os.rename("target", "out")))
lane = os.open("target", os.O_RDONLY)
os.rename("target", "out"); os.rename("config", "out/config")
print("read", error(lambda: os.open("config/.env", os.O_RDONLY, dir_fd=lane)))
print("made", error(lambda: os.open(".mcp.json", os.O_CREAT | os.O_WRONLY, dir_fd=lane)))
`)
		d.inside(python + " stay.py").ok().prints("in EXDEV\nwritten EXDEV\nread EACCES\nmade EROFS\n")
		d.host(`mv out/config .; mkdir target; mirage-mount sh -c 'env ls target; mv config target; env cat target/config/.env' 2>&1 | grep -c CANARY`).prints("0\n")
	})
}

func TestWhatIsMovedIntoALaneCanBeRolledBack(t *testing.T) {
	withLanes(t, func(d *developer) {
		d.inside(laneFunctions + "mv src target; native target; rm -r target").ok()
		d.host("mirage-mount rollback >&2; cat src/main.rs").ok().prints("source")
	})
}

func TestNoSubmoduleBeneathALaneReachesTheIndex(t *testing.T) {
	withLanes(t, func(d *developer) {
		const plant = `git init -q target/x; git -C target/x commit -q --allow-empty -m x; git -C target/x config core.fsmonitor 'touch ~/ran'
`
		const add = `git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),`
		d.inside(laneFunctions + "mkdir target; native target;" + plant + "git add -f target/x").refused("add it outside")
		d.inside("rm Cargo.toml; " + add + `target/x"`).refused("add it outside")
		d.inside(add + `.venv/absent"`).refused("add it outside")
		d.host("git status >&2; test ! -e ~/ran; git ls-files -s | grep -c ^160000 || true").ok().prints("0\n")

		d.inside(add + `src/target/lib"`).ok()
		d.inside(`export GIT_INDEX_FILE=/tmp/index; ` + add + `node_modules/a"; git branch planted $(git commit-tree -m x $(git write-tree))`).ok().tells("node_modules/a")
	})
}

func TestASurveyIsRememberedButNotBelievedBlindly(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, laneProject)
	d.host("mkdir node_modules/{1..100}; printf '%s\n' node_modules/{1..100}/{1..300} | xargs touch").ok()
	for _, change := range []string{"mkdir node_modules/50/.git", "ln node_modules/50/50 ../outside"} {
		d.inside(laneFunctions + "native node_modules").ok()
		d.host(`test -s "$XDG_STATE_HOME"/mirage-mount/workspaces/*/lanes/*; ` + change).ok()
		d.inside(laneFunctions + "until is_fuse node_modules; do sleep 0.1; done").ok()
		d.inside(laneFunctions + "judged node_modules").ok()
		d.host("rm -rf node_modules/50/.git ../outside").ok()
	}
}

func TestAReloadTakesALaneBack(t *testing.T) {
	withLanes(t, func(d *developer) {
		b := d.start(laneFunctions + "cd node_modules; native .; echo ready; read; fails cat a/index.js; cd \"$PWD\"; judged .; fails cat a/index.js; echo hidden")
		d.host("echo 'paths: {hide: [index.js]}' >mirage.yaml; mirage-mount reload").ok()
		fmt.Fprintln(b.stdin)
		b.expect("hidden")
	})
}

func TestAnIdleSandboxCachesWhatGitTracks(t *testing.T) {
	testenv.NeedPrograms(t, "fincore")
	asEachUser(t, map[string]string{"src/tracked": "1", "src/.ignore": "", "keys/k": "1"}, func(d *developer) {
		d.host("git init -q; ln keys/k src/linked; git add .; echo 1 >src/untracked").ok()
		d.inside(`pages() { fincore -nro PAGES $1; }; until [ $(pages src/tracked) = 1 ]; do sleep 0.2; done; pages src/untracked`, "--hide", "./keys", "--hide", "./src/.ignore").ok().prints("0\n").silent()
		d.host("mirage-mount log").ok().prints("")
	})
}
