package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// meaning prints a project's files with their modes, and what git makes of it.
const meaning = `find . -path ./.git -prune -o -printf '%p %y %m %l\n' | sort
find . -path ./.git -prune -o -type f -readable -exec sha1sum {} + | sort -k2
if test -d .git; then git fsck --no-dangling 2>&1; git for-each-ref; cat .git/HEAD; git ls-files -s; git status --porcelain; fi`

var livedIn = map[string]string{
	"src/a": numbered(30), "src/b": "b\n", "bin/tool": "#!/bin/sh\n", ".gitignore": "out/\n", "out/built": "built\n", "notes": "untracked\n",
}

func numbered(lines int) (text string) {
	for i := range lines {
		text += fmt.Sprintln(i + 1)
	}
	return text
}

func (d *developer) commitAll() string {
	return d.host(`head -c 300000 /dev/urandom >big; ln -s src/a link; chmod 750 bin/tool; mkdir empty; git init -q; git add -- . ':!notes'; git commit -qm first
		` + meaning).ok().Stdout
}

func TestRollbackRestoresWhatARunDestroyed(t *testing.T) {
	asEachUser(t, livedIn, func(d *developer) {
		before := d.commitAll()
		for _, script := range []string{
			`rm -r src out notes link big empty; chmod 0 bin/tool; echo new >new`,
			`echo more >>src/a; git commit -qam second; git switch -qc topic; git mv src lib; git commit -qm moved; git gc -q; git tag v1`,
			`echo more >>notes; git add notes; git reset -q --hard; git clean -qfdx`,
			`mv src out/; mkdir src; echo other >src/a; : >big; ln -sfn notes link; rm -r bin; echo file >bin`,
			`rm -rf .git src 2>/dev/null || true`,
		} {
			d.inside(script).ok()
			after := d.host(`test -f .git/HEAD || exit 0; ` + meaning).ok().Stdout
			d.host("mirage-mount rollback >&2; " + meaning).ok().prints(before)
			d.host("mirage-mount diff --stat").ok().prints("nothing is staged\n")
			d.host(`mirage-mount rollback >&2; test -f .git/HEAD || exit 0; ` + meaning).ok().prints(after)
			d.host("mirage-mount rollback >&2; " + meaning).ok().prints(before)
		}
	})
}

func TestEveryDoorKeepsHistory(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, livedIn)
	before := d.commitAll()
	d.host("mirage-mount sh -c 'rm -r src'; mirage-mount sh -c true; mirage-mount rollback >&2; " + meaning).ok().prints(before)
	d.bash(d.mount(), "rm -r src; echo new >notes").ok()
	d.host("mirage-mount rollback >&2; " + meaning).ok().prints(before)
	d.host("mirage-mount runs").ok().lines(`^ID`, `^1 .* 0 +2 +0 +sh -c 'rm -r src'`, `^2 .* 0 +0 +0 +sh -c true`, `^3 .*rollback --run 1`, `^4 .* running +3 .* mount`, `^5 `)
}

func TestRollbackKeepsLaterWork(t *testing.T) {
	asEachUser(t, livedIn, func(d *developer) {
		d.commitAll()
		d.inside(`sed -i s/^3$/agent/ src/a; echo agent >src/b; mkdir made; echo agent >made/file`).ok()
		d.host(`sed -i s/^20$/mine/ src/a; echo mine >src/b; echo mine >made/mine`).ok()
		untouched := d.host(meaning).ok().Stdout
		d.host("mirage-mount rollback").refused("src/b")
		d.host(meaning).ok().prints(untouched)
		d.host("mirage-mount rollback nowhere").refused("changed nothing at")
		d.host("mirage-mount rollback src/a made >&2; grep -c agent src/a || true; grep mine src/a; ls made; cat src/b").ok().prints("0\nmine\nmine\nmine\n")
		d.host("mirage-mount rollback --run 1 --force >&2; cat src/b; mirage-mount rollback >&2; cat src/b").ok().prints("b\nmine\n")

		d.inside(`git commit -qm agent --allow-empty`).ok()
		d.host(`git commit -qm mine --allow-empty; mirage-mount rollback`).refused("refs/heads/main")
	})
}

func TestRollbackAfterAKillAndToACheckpoint(t *testing.T) {
	asEachUser(t, livedIn, func(d *developer) {
		before := d.commitAll()
		run := d.start(`echo one >src/b; echo ready; read; echo two >src/b; rm big; echo more >>src/a; echo done; read`)
		eventually(d.t, "a checkpoint", func() bool { return strings.Contains(d.host("mirage-mount runs last").Stdout, "1.1") })
		d.host("sed -i s/^1$/mine/ src/a").ok()
		_, err := run.stdin.Write([]byte("\n"))
		must(d.t, err)
		run.expect("done")
		run.kill()
		eventually(d.t, "its end", func() bool { return strings.Contains(d.host("mirage-mount runs").Stdout, "killed") })
		d.host("mirage-mount rollback --to 1.9").refused("no checkpoint")
		d.host("mirage-mount rollback --to 1.1 >&2; cat src/b; head -1 src/a; tail -1 src/a; test -s big").ok().prints("one\nmine\n30\n")
		d.host("mirage-mount rollback >&2; mirage-mount rollback --run 1 >&2; sed -i s/^mine$/1/ src/a; " + meaning).ok().prints(before)
	})
}

func TestARunIsReported(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, livedIn)
	d.commitAll()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	host := server.Listener.Addr().String()
	d.inside(fails+`sed -i s/^3$/three/ src/a; git commit -qam second; echo x >out/more; printf 'a\0' >$'odd\xff'; fails put notes; curl -s http://`+host+` >/dev/null; exit 3`,
		"--deny-write", "notes", "--allow-net", host).exits(3)
	d.host("mirage-mount report | grep .").ok().lines(`^run 1: run bash`, `status 3`, `^A odd.*binary`, `^M src/a +\+1 -1`, `^out/: 1 change`, `1 commit.*branch main moved`, `^2 files`,
		`commits:`, `second`, `hosts:`, host, `refused:`, `write notes`)
	d.host(`mirage-mount report --json | jq -c '[.status, .files_changed, .refusals[0].verb, (.changes.files[0].exact | @base64d | length > 0)]'
		mirage-mount runs --json | jq length; mirage-mount diff --run last src | git apply -R; git diff --quiet HEAD~ -- src`).ok().prints("[3,3,\"write\",true]\n1\n")
	d.host("mirage-mount report 7").refused(`no run "7"`)
	d.host("mirage-mount snapshot x; mirage-mount restore x").refused("rollback")
	d.pane("mirage-mount run -- rm notes").press("", "changed 1 file", "ended 0")
}

func TestHistoryHasLimitsAndIsPrivate(t *testing.T) {
	asEachUser(t, map[string]string{"mirage.yaml": "history: {runs: 2, size: 2MB}\ndirect: [cache]", "cache/x": ""}, func(d *developer) {
		d.host("mirage-mount trust; head -c 3000000 /dev/urandom >huge; echo 0 >small").ok()
		d.inside("rm huge cache/x; echo 1 >small").ok().tells("cannot be rolled back at these files", "huge")
		d.host("mirage-mount runs").ok().tells("huge")
		d.host("mirage-mount rollback").exits(1).tells("huge", "cache")
		d.host("cat small; find $XDG_STATE_HOME/mirage-mount/workspaces/*/runs -perm /77 ! -type l").ok().prints("0\n")
		state := filepath.Join(d.Root, "state")
		d.inside(fails+"echo 2 >small; test -z \"$(find "+state+" -name run.json)\"", "--expose", state).ok()
		d.host("mirage-mount runs --json | jq -c 'map(.id)'").ok().prints(`["2","3"]` + "\n")
	})
}

func TestSuggestLeavesTheNetworkOff(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"mirage.yaml": "network: false"})
	d.inside(fails + `fails curl -f http://docs.test`).ok()
	d.host("mirage-mount suggest --save; test ! -e mirage.local.yaml").ok().lines(`^network:`, `allowed_domains:`, `# - "docs.test:80"  # it lifts network: false`)
}

func TestSuggestLetsTheRefusedCallsPass(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{
		"mirage.yaml": "paths: {ask_write: [db/], deny_write: [go.sum]}\ncommands: {ask: [touch]}", "db/a b": "", "db/other": "", "go.sum": "", ".env": "KEY=1",
	})
	d.host("git init -q").ok()
	d.inside(fails + `fails put 'db/a b'; fails put go.sum; fails cat .env; fails touch 'x y'; fails curl -f http://docs.test; fails curl -f https://github.com`).ok()
	d.host("mirage-mount suggest --save").ok().lines(`^commands:`, `ask:`, `^    - "!touch 'x y'"`, `^network:`, `allowed_domains:`, `^    - "docs.test:80"`,
		`# - "github.com:443"  # anybody`, `^paths:`, `ask_write:`, `^    - "!./db/a b"`, `deny_write:`, `# - "!./go.sum"  # it lifts`, `mask:`, `^    - "./.env"`)
	d.inside(fails + `put 'db/a b'; touch 'x y'; fails put db/other; fails put go.sum; grep -q KEY .env; fails touch z`).ok()
	d.host("mirage-mount explain net docs.test:80; mirage-mount explain net github.com | head -1").ok().lines("^allow", "rule:", "^deny")
}
