package assembly_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func onHost(t *testing.T, dir, script string) {
	t.Helper()
	testenv.NeedPrograms(t, "git")
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=T -c user.email=t@example.com "$@"; }; `+script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestWhatThePresetsCover(t *testing.T) {
	// The names of the directories above the project must make no difference.
	root := layOut(t, map[string]string{
		"testdata/.codex/p/.git/config": "[core]\nhooksPath = tools/hooks\n[include]\npath = ../shared.gitconfig\n",
		"testdata/.codex/p/.git/HEAD":   "ref: refs/heads/main\n",
		"testdata/.codex/p/bare/HEAD":   "ref: refs/heads/main\n",
		"testdata/.codex/p/old/.git":    "gitdir: ../.git/modules/old",
	})
	_, session := open(t, assembly.Options{Dir: root + "/testdata/.codex/p"})
	expect(t, session, outcomes{
		"hidden": ".env a/.env.local id_rsa a/id_ed25519 .ssh/config .aws/credentials .netrc .git-credentials a/b.tfstate",
		"review": `.git/hooks/pre-commit .git/config .git/config.worktree .git/commondir HEAD a/.git/config bare/hooks/update new/.git .git/info/grafts
			.git/modules/a/b/hooks/post-merge .git/modules/a/config .git/worktrees/w/config.worktree old/.git
			.git/modules/vendor/a/config .git/modules/vendor/a/hooks/x vendor/a/.git/config a.sample/.git/hooks/x
			.husky/pre-commit tools/hooks/pre-push shared.gitconfig .claude/settings.json a/.claude/hooks/x .mcp.json .gemini/settings.json
			opencode.json a/opencode.jsonc .opencode/plugin/a.js`,
		"allow": `.env.example .env.sample .env.template id_rsa.pub node_modules/a/.env a/testdata/id_rsa .environment
			.git/hooks/pre-commit.sample .git/index .git/HEAD .git/refs/heads/config .git/worktrees/w/gitdir .git/objects/ab/c
			vendor/a.git/config/a.go node_modules/a/.claude/settings.json .husky/_/h CLAUDE.md .vscode/tasks.json`,
	})
}

func TestSecretsSparesOnlyWhatTheIndexHolds(t *testing.T) {
	root := layOut(t, map[string]string{
		"main/.env.a": "1", "main/.env.edited": "1", "main/.env.gone": "1", "main/.aws/task.json": "1", "main/sub/.env": "1",
		"main/.env.link": "-> .env.a",
	})
	onHost(t, root+"/main", `git init -q --object-format=sha256; git add -A; git commit -qm first; git worktree add -q ../linked
		printf 2 >.env.edited; rm .env.gone; echo 1 >.aws/credentials; cp .env.a .env.copy`)
	_, session := open(t, assembly.Options{Dir: root + "/main"})
	expect(t, session, outcomes{
		"allow":  ".env.a .env.gone .env.link .aws/task.json sub/.env",
		"hidden": ".env.edited .env.copy .env.new .aws/credentials",
	})

	// What the workspace writes stays in sight, until the host touches it.
	must(t, afero.WriteFile(session.View(), root+"/main/.env.a", []byte("mine"), 0o644))
	expect(t, session, outcomes{"allow": ".env.a"})
	onHost(t, root+"/main", "echo secret >>.env.a; git rm -q --cached sub/.env")
	expect(t, session, outcomes{"hidden": ".env.a sub/.env"})

	must(t, os.WriteFile(root+"/linked/sub/mirage.yaml", nil, 0o644))
	for _, dir := range []string{"/linked", "/linked/sub"} {
		_, session = open(t, assembly.Options{Dir: root + dir})
		expect(t, session, outcomes{"allow": root + "/linked/sub/.env", "hidden": ".env.new"})
	}
}

func TestSecretsReadsNoIndexThatAFileInsidePointsOutTo(t *testing.T) {
	root := layOut(t, map[string]string{"elsewhere/.env": "1", "p/sub/.env": "1", "p/sub/.git": "gitdir: $ROOT/elsewhere/.git"})
	onHost(t, root+"/elsewhere", "git init -q; git add -A")
	_, session := open(t, assembly.Options{Dir: root + "/p"})
	expect(t, session, outcomes{"hidden": "sub/.env"})
}

func TestASubmoduleMayPointOnlyAtADirectoryOfItsProject(t *testing.T) {
	root := layOut(t, map[string]string{".git/modules/lib/HEAD": ""})
	_, session := open(t, assembly.Options{Dir: root})
	for _, c := range []struct {
		gitDir, workTree string
		passes           bool
	}{
		{".git/modules/lib", "../../../lib", true},
		{".git/modules/lib", "../../../..", false},
		{".git/modules/lib", "../../hooks", false},
		{".git/modules/lib", "/lib", false},
		{".git", "../lib", false},
	} {
		must(t, afero.WriteFile(session.View(), root+"/new", []byte("[core]\nworktree = "+c.workTree), 0o644))
		name := root + "/" + c.gitDir + "/config"
		must(t, session.View().Rename(root+"/new", name))
		if landed, _ := os.ReadFile(name); strings.HasSuffix(string(landed), "= "+c.workTree) != c.passes {
			t.Errorf("%+v: the host has %q", c, landed)
		}
	}
}

func TestMilderFilesAreFlagged(t *testing.T) {
	root := layOut(t, map[string]string{".idea/old.xml": "", "node_modules/a/x": ""})
	ws, session := open(t, assembly.Options{Dir: root})
	for _, name := range []string{"a.go", ".envrc", "node_modules/a/.npmrc"} {
		must(t, afero.WriteFile(session.View(), root+"/"+name, []byte("x"), 0o644))
	}
	must(t, session.View().Rename(root+"/a.go", root+"/.idea/run.xml"))
	must(t, session.View().Remove(root+"/.idea/old.xml"))
	if got := ws.Flagged(); !slices.Equal(got, []string{root + "/.envrc", root + "/.idea/run.xml"}) {
		t.Errorf("got %v", got)
	}
}
