//go:build release

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/manual"
	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
)

const released = "6651ff1"

func TestRelease(t *testing.T) {
	if exec.Command("git", "cat-file", "-e", released).Run() != nil {
		t.Skip("this clone lacks the commit " + released)
	}
	source := t.TempDir()
	build := exec.Command("bash", "-ec", `git archive $1 | tar x -C "$0"; cd "$0"; CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/mirage-mount`, source, released)
	build.Dir = ".."
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the release: %v\n%s", err, output)
	}
	t.Run("what it stored opens", func(t *testing.T) { openStored(t, filepath.Join(source, "bin/mirage-mount")) })
	t.Run("its examples run", func(t *testing.T) { runExamples(t, source) })
}

func openStored(t *testing.T, old string) {
	begin := func(files map[string]string) *project {
		p := newProject(t, files)
		p.Env = append(p.Env, "old="+old)
		return p
	}

	p := begin(map[string]string{"a": "1\n", "gone": "", "mirage.yaml": "env: {GREETING: trusted}\n"})
	p.bash(p.Dir, `$old trust; $old sh --deny-write a -c 'echo 2 >a' || true
		$old sh --stage -c 'echo 2 >a; mkdir new; ln -s ../a new/link'; $old snapshot first; $old sh --stage -c 'rm gone'`).ok()
	p.bash(p.Dir, `mirage-mount sh -c 'echo $GREETING'; mirage-mount log --denied --json | jq -r .refusal.kind; mirage-mount diff --json | jq -r '.files[].path'
		mirage-mount restore first >&2; mirage-mount apply >&2; cat new/link; ls gone`).ok().prints("trusted\ndeny\na\ngone\nnew/link\n2\ngone\n")

	p = begin(nil)
	p.bash(p.Dir, `for i in {1..3000}; do echo old >$i; done; $old sh --stage -c 'for i in {1..3000}; do echo new >$i; done'
		$old apply & until read -r text <1 && [ $text = new ]; do :; done 2>/dev/null; kill -KILL $!; wait; grep -lx old * >/dev/null`).ok()
	p.bash(p.Dir, `mirage-mount diff >/dev/null; cat * | sort -u | wc -l; mirage-mount apply >&2; cat * | uniq -c`).ok().prints("1\n   3000 new\n")

	redis, err := service.Redis(t.TempDir())
	must(t, err)
	defer redis.Kill()
	p = begin(map[string]string{"redis.yaml": "mounts: {/r: {vfs: redis, config: {url: 'redis://" + redis.Address + "'}}}"})
	p.bash(p.Dir, `$old sh -f redis.yaml -c 'mkdir -p /r/d/empty; echo kept >/r/d/f'; mirage-mount sh -f redis.yaml -c 'ls /r/d; cat /r/d/f'`).ok().prints("empty\nf\nkept\n")

	c := p.serveWith(old)
	c.create("w", ramConfig)
	c.prints("w/shell", "mkdir /d; cd /d; echo kept >f; name=value", "")
	snapshot := c.expect("GET /workspaces/w/snapshot", "", 200)
	must(t, c.process.Process.Signal(syscall.SIGTERM))
	must(t, c.process.Wait())
	c = p.serve()
	c.load(`{"id": "loaded"}`, snapshot, 201)
	c.prints("loaded/shell", "cat f; echo $name", "kept\nvalue\n")
}

// differences has what an example of the release prints otherwise today, and the changelog's step. Advice to a person needs none.
var differences = []struct{ then, now, step string }{
	{"(cached)", "(checked)", "`mount` is in the checked mode by default"},
	{"to allow it: --hide '!./.env'", "to allow it: --mask ./.env...", ""},
}

func runExamples(t *testing.T, source string) {
	changelog, err := os.ReadFile("../CHANGELOG.md")
	must(t, err)
	var pairs []string
	for _, d := range differences {
		if pairs = append(pairs, d.then, d.now); !strings.Contains(string(changelog), d.step) {
			t.Errorf("the changelog lacks the step %q", d.step)
		}
	}
	for _, block := range manual.Blocks(t, source, "console") {
		block.Text = strings.NewReplacer(pairs...).Replace(block.Text)
		t.Run(block.Place, func(t *testing.T) { typeIn(t, block) })
	}
	for _, block := range manual.Blocks(t, source, "python") {
		tryStarlark(t, block)
	}
	today, err := filepath.Abs("..")
	must(t, err)
	// Its Go examples, and its tests of the other examples' files, become a module that uses today's.
	programs := exec.Command("bash", "-ec", `mkdir -p client/examples; cd client; cp ../workspace/*example_test.go .; cp -r ../examples/go examples; cp "$0"/go.{mod,sum} .
		go mod edit -module client -require $1@v0.0.0 -replace "$1=$0"; CGO_ENABLED=0 go test -trimpath -mod=mod ./...`, today, strings.TrimSuffix(module, "/"))
	programs.Dir = source
	if output, err := programs.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
