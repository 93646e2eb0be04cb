package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// inEachCacheMode runs a test on a project under git, with the default presets, in both
// modes of the mount. The repository's first commit holds the files.
func inEachCacheMode(t *testing.T, files map[string]string, test func(t *testing.T, p *project, mnt string)) {
	testenv.NeedPrograms(t, "git", "bash")
	for _, mode := range cacheModes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, files)
			p.bash(p.Dir, "git init -q; git add -A; git commit -q --allow-empty -m first; echo /mirage.yaml >.git/info/exclude").ok()
			test(t, p, p.useMode(mode).mount())
		})
	}
}

// checkNothingRefused reads the log, since git passes over some refusals in silence.
func checkNothingRefused(p *project, mnt string) {
	p.t.Helper()
	p.run("unmount", mnt).ok()
	p.run("log", "--denied").ok().prints("")
}

func TestPresetsLeaveGitAlone(t *testing.T) {
	files := map[string]string{"a.txt": "a\n", ".env.test": "A=public\n", ".aws/task.json": "{}\n", ".idea/x.xml": "1\n"}
	inEachCacheMode(t, files, func(_ *testing.T, p *project, mnt string) {
		p.bash(mnt, `
			git init -q --bare ../remote.git
			git remote add origin ../remote.git
			git push -q -u origin main
			git config user.name Somebody
			git init -q
			git init -q fresh
			test "$(git -C fresh config core.filemode)" = true
			git init -q --bare inner.git
			git clone -q ../remote.git copy
			test -z "$(git -C copy status --porcelain)"
			git worktree add -q tree
			git -C tree commit -q --allow-empty -m second
			git worktree remove tree
			git -c protocol.file.allow=always submodule add -q "$PWD/../remote.git" lib
			git -C lib status --porcelain
			git branch -m main trunk
			rm -rf fresh inner.git copy
			git gc -q
			git config branch.trunk.remote
		`).ok().prints("origin\n")
		checkNothingRefused(p, mnt)
	})
}

func TestSwitchingBranchesThatDifferInSparedFiles(t *testing.T) {
	inEachCacheMode(t, map[string]string{".env.test": "A=1\n", ".vscode/tasks.json": "1\n"}, func(t *testing.T, p *project, mnt string) {
		p.bash(p.Dir, `
			git switch -q -c other
			echo A=2 >.env.test; echo B=1 >.env.ci; echo 2 >.vscode/tasks.json; mkdir .aws; echo C=1 >.aws/task.json
			git add -A; git commit -q -m other; git switch -q main
		`).ok()
		eventually(t, "the host's switch shows", func() bool { return p.bash(mnt, "git status -s -b").Stdout == "## main\n" })
		p.bash(mnt, `
			git switch -q other; cat .env.test .env.ci .aws/task.json; git status --porcelain
			git switch -q main; cat .env.test; git status --porcelain
			echo A=3 >.env.test; git status --porcelain; git stash -q; cat .env.test
			rm .env.test; git checkout -q .env.test; cat .env.test
		`).ok().prints("A=2\nB=1\nC=1\nA=1\n M .env.test\nA=1\nA=1\n")
		if said := p.run("unmount", mnt).ok().Stderr; !strings.Contains(said, ".vscode/tasks.json") {
			t.Errorf("the editor's tasks were not flagged: %q", said)
		}
		p.run("log", "--denied").ok().prints("")
	})
}

func TestHistoryShowsAgainOnceTheHostUndoesAnEdit(t *testing.T) {
	inEachCacheMode(t, nil, func(t *testing.T, p *project, mnt string) {
		p.run("unmount", mnt).ok()
		p.bash(p.Dir, "echo A=public >.env; git add .env; git commit -qm defaults; echo A=secret >.env").ok()
		mnt = p.mount()
		shows := func() bool { return p.bash(mnt, "git status -s; git show HEAD:.env").Stdout == "A=public\n" }
		if shows() {
			t.Error("the history of an edited file shows")
		}
		p.write(".env", "A=public\n")
		eventually(t, "history shows again", shows)
	})
}

func TestHostEditHidesASparedFile(t *testing.T) {
	inEachCacheMode(t, map[string]string{".env": "A=public\n"}, func(t *testing.T, p *project, mnt string) {
		p.bash(mnt, "cat .env; ls -A | grep env").ok().prints("A=public\n.env\n")
		p.write(".env", "A=secret\n")
		eventually(t, "the file is hidden", func() bool {
			r := p.bash(mnt, "cat .env || true; ls -A -I mirage.yaml")
			if strings.Contains(r.Stdout, "secret") {
				t.Fatal("the secret was read")
			}
			return r.Stdout == ".git\n"
		})
		p.bash(mnt, "echo x >.env").refused("Permission denied")
		p.bash(mnt, "mkdir c; echo x >c/.env").refused("Permission denied")

		p.write(".env", "A=public\n")
		eventually(t, "the file is back", func() bool { return p.bash(mnt, "cat .env").Stdout == "A=public\n" })
	})
}

func TestProtectHoldsWhatWouldRunOutside(t *testing.T) {
	inEachCacheMode(t, map[string]string{"mirage.yaml": "paths: {hide: x}\n"}, func(_ *testing.T, p *project, mnt string) {
		const look = "cat .git/config mirage.yaml; ls .git/hooks/pre-commit .git/hooks/pre-push .git/commondir .mcp.json */.claude/* .claude/* sub/* 2>/dev/null || true"
		before := p.bash(p.Dir, look).Stdout
		for _, script := range []string{
			"git config core.hooksPath /tmp/h",
			"git config core.fsmonitor ./x",
			"git config include.path ../x",
			"git config alias.st '!sh x'",
			"git remote add evil 'ext::sh x'",
			"echo '[core] pager = x' >>.git/config",
			"cp .git/config c; ln c c2; mv c .git/config",
			"rm -f .git/config",
			"echo x >.git/hooks/pre-commit",
			"mv .git/hooks/pre-push.sample .git/hooks/pre-push",
			"mkdir -p h; echo x >h/pre-commit; mv -T .git/hooks .git/old",
			"echo ../x >.git/commondir",
			"mkdir -p .claude; echo {} >.claude/settings.json",
			"mkdir -p y z; echo {} >y/settings.json; mv y z/.claude",
			"echo {} >.mcp.json",
			"echo >>mirage.yaml",
			"mkdir -p sub; echo >sub/mirage.yaml",
			"mv .git elsewhere || true",
		} {
			p.bash(mnt, script).ok()
			p.bash(p.Dir, look).prints(before)
			p.run("discard").ok()
		}
	})
}

func TestPresetsLeaveNpmAlone(t *testing.T) {
	testenv.NeedPrograms(t, "npm", "tar")
	t.Parallel()
	p := newProject(t, map[string]string{"package.json": `{"name": "app", "dependencies": {"dep": "file:../dep.tgz"}}`})
	for name, content := range map[string]string{
		"package.json": `{"name": "dep", "version": "1.0.0"}`,
		".env":         "A=1\n", ".claude/settings.json": "{}", ".husky/pre-commit": "true\n", ".vscode/tasks.json": "{}",
	} {
		p.write(filepath.Join(p.Root, "package", name), content)
	}
	p.Env = append(p.Env, "npm_config_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
	p.bash(p.Root, "tar czf dep.tgz package; cd project; npm install").ok()
	mnt := p.mount()
	p.bash(mnt, "npm ci").ok()
	if _, err := os.Stat(filepath.Join(mnt, "node_modules/dep/.env")); err != nil {
		t.Error(err)
	}
	checkNothingRefused(p, mnt)
}
