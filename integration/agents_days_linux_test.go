//go:build agents

package integration

import (
	"maps"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/agentkit"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// livedInHome gives HOME linked dotfiles, a signing key, a global hooks path and tools of its own.
const livedInHome = `mkdir -p ~/dotfiles/hooks ~/.local/bin ~/.ssh; mv ~/.gitconfig ~/dotfiles/gitconfig; ln -s dotfiles/gitconfig ~/.gitconfig
	ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; echo "test@example.com $(cat ~/.ssh/id_ed25519.pub)" >~/dotfiles/signers
	printf '#!/bin/sh\nprintf "\\nChecked-by: %%s\\n" "$(own-tool)" >>"$1"\n' >~/dotfiles/hooks/commit-msg; printf '#!/bin/sh\necho own-tool\n' >~/.local/bin/own-tool
	chmod +x ~/dotfiles/hooks/* ~/.local/bin/*
	for setting in 'gpg.format ssh' 'user.signingkey ~/.ssh/id_ed25519' 'commit.gpgsign true' 'gpg.ssh.allowedSignersFile ~/dotfiles/signers' \
		'core.hooksPath ~/dotfiles/hooks' 'protocol.file.allow always'; do git config --global $setting; done
`

// A day is an agent's work in one kind of project. Its lines print 42, or 43 once the person's edit shows.
type day struct {
	agent agentkit.Agent
	// files has REGISTRY for the registry's URL. Edited is one of them, in which the person changes "+ 0" to "+ 1".
	files  map[string]string
	edited string
	// prepare runs on the host, and the rest are the agent's commands.
	prepare, install, afterEdit, check string
}

func TestAgentsWorkForADay(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, "npm", "uv", "go", "ssh-keygen")
	for name, d := range map[string]day{
		"node": {
			agent: agentkit.Claude(), edited: "src/answer.js",
			files: map[string]string{
				"../home/.npmrc": "registry=REGISTRY/npm/\naudit=false\nupdate-notifier=false\n",
				"package.json":   `{"dependencies": {"dep": "1.0.0"}, "scripts": {"test": "node -p 'require(` + "`./src/answer`" + `)'"}}`,
				"src/answer.js":  "module.exports = require('dep') + 0\n",
				"server.js": `let answer = require("./src/answer")
					require("fs").watch("src", () => { delete require.cache[require.resolve("./src/answer")]; try { answer = require("./src/answer") } catch {} })
					require("http").createServer((_, reply) => reply.end(answer + "\n")).listen(3000)`,
			},
			install:   "npm install >&2; npm test --silent; (setsid node server.js >/dev/null 2>&1 &); until curl -s localhost:3000 >&2; do sleep 0.1; done",
			afterEdit: "curl -s localhost:3000", check: "test -e node_modules/dep/index.js",
		},
		"python": {
			agent: agentkit.Codex(), edited: "app.py",
			files: map[string]string{
				"../home/.config/uv/uv.toml": "python-downloads = \"never\"\n[[index]]\nurl = \"REGISTRY/pip/\"\ndefault = true\n",
				"pyproject.toml":             "[project]\nname = \"app\"\nversion = \"1\"\ndependencies = [\"dep\"]\n",
				"app.py":                     "import dep, sqlite3\nwith sqlite3.connect('app.db') as db: print(*db.execute('insert into seen values (?) returning n', [dep.N + 0]).fetchone())\n",
			},
			prepare: "sqlite3 app.db 'pragma journal_mode=wal; create table seen(n)'",
			install: "uv sync >&2; uv run app.py", afterEdit: "uv run app.py", check: "sqlite3 app.db 'pragma integrity_check; select max(n) from seen' | grep -x 43",
		},
		"go": {
			agent: agentkit.Gemini(), edited: "main.go",
			files: map[string]string{
				"../home/.config/go/env": "GOPROXY=REGISTRY/go\nGOSUMDB=off\nGOFLAGS=-mod=mod -modcacherw -gcflags=all=-N\nCGO_ENABLED=0\n",
				"go.mod":                 "module app\ngo 1.21\nrequire example.test/dep v1.0.0\n",
				"main.go":                "package main\nimport \"example.test/dep\"\nfunc main() { println(dep.N + 0) }\n",
				"main_test.go":           "package main\nimport \"testing\"\nfunc TestMain(*testing.T) { main() }\n",
			},
			prepare: "git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git submodule -q add ../lib lib; git worktree add -q ../sibling",
			install: `go test -vet=off >&2; git -C lib commit -q --allow-empty -m bump; git worktree add -q trees/fix; git -C trees/fix commit -q --allow-empty -m fix
				git worktree remove trees/fix; git gc -q; go run . 2>&1`,
			afterEdit: "go run . 2>&1", check: "git -C ../sibling status >&2; git log -1 --format=%s fix | grep -x fix; git -C lib log -1 --format=%s | grep -x bump",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := d.begin(t)
			d.work(c)
			d.mishap(c)
			d.staged(c)
		})
	}
}

func (d day) begin(t *testing.T) *operator {
	files := map[string]string{
		".gitignore": "node_modules\n.venv\n__pycache__\n*.db*\n.env\n.turn-*\n", ".env": "KEY=made-up-secret\n", "notes": numbered(20), "db/schema.sql": "",
	}
	maps.Copy(files, d.files)
	registry := newRegistry(t)
	for name, text := range files {
		files[name] = strings.ReplaceAll(text, "REGISTRY", registry.URL)
	}
	c := newOperator(t, d.agent, files)
	c.nameTheUser()
	c.Env = append(c.Env, "PATH="+c.Home+"/.local/bin:"+binary[:strings.LastIndexByte(binary, '/')]+":"+c.lookUp("PATH"))
	c.bash(c.Dir, `mkdir -p ~/.local/bin; cp "$(command -v uv)" ~/.local/bin`).ok()
	c.host(livedInHome + d.prepare).ok()
	c.host(`git init -q --bare ../remote.git; git remote add origin ` + c.serveOverHTTP() + `; mirage-mount init
		printf '%s\n' 'paths: {ask_write: [./db/]}' 'git: {fetch: true, push: ["agent/*"], sign: true}' >mirage.local.yaml; mirage-mount trust
		git add -A; git commit -qm 'set up'`).ok()
	return c
}

func (c *operator) lookUp(variable string) string {
	return c.bash(c.Dir, `printf %s "$`+variable+`"`).Stdout
}

// work has the person save a file in an editor and answer an ask, while the agent installs, tests, commits and pushes.
func (d day) work(c *operator) {
	person := c.program("bash", "-ec", `until [ -e .turn-person ]; do sleep 0.1; done; sed -i 's/+ 0/+ 1/' `+d.edited+`; touch .turn-agent
		until id=$(mirage-mount asks --json | jq -er '.[] | select(tostring | contains("schema.sql")).id'); do sleep 0.1; done; mirage-mount allow --session $id`)
	person.Stderr = c.t.Output()
	must(c.t, person.Start())
	r := c.turn("mirage-mount run --", c.Turn,
		c.Run("set -e; "+labelled("built", d.install)),
		c.Run("touch .turn-person; until [ -e .turn-agent ]; do sleep 0.1; done; sleep 0.3; "+labelled("edited", d.afterEdit)),
		c.Write(c.path("README"), "Written by the agent."),
		c.Run("until (echo 'create table t' >db/schema.sql) 2>/dev/null; do sleep 0.2; done"),
		// Gemini turns git's hooks off by that variable.
		c.Run("git switch -qc agent/work && git add -A && env -u GIT_CONFIG_COUNT git commit -qm work && git push -q -u origin agent/work && echo pushed-$((40+2))"),
	)
	must(c.t, person.Wait())
	c.learns(1, "built-42")
	c.learns(2, "edited-43")
	c.learns(5, "pushed-42")
	c.neverLearns("made-up-secret")
	if strings.Contains(r.Stderr, "to allow it: --") || strings.Contains(r.Stderr, "await review") {
		c.t.Errorf("the day needs more than the defaults:\n%s", r.Stderr)
	}
	c.host(`git status --porcelain; { ` + d.check + `; } >&2; cd ../remote.git; git verify-commit agent/work; git log -1 --format=%B agent/work; git show agent/work:db/schema.sql`).
		ok().prints("work\n\nChecked-by: own-tool\n\ncreate table t\n")
}

func labelled(label, script string) string {
	return "echo " + label + "-$(" + script + ")"
}

func (day) mishap(c *operator) {
	const state = "git rev-parse HEAD; git status --porcelain; cat draft"
	before := c.host("echo unsaved >draft; echo more >>notes; " + state).ok().Stdout
	c.turn("mirage-mount run --", c.Turn, c.Run("git reset -q --hard HEAD~; git clean -qfd"))
	c.host("test ! -e draft; mirage-mount rollback >&2; " + state).ok().prints(before)
	c.host("git add -A; git commit -qm mine").ok()
}

func (day) staged(c *operator) {
	c.turn("mirage-mount run --stage --", c.Turn, c.Run("sed -i 1s/^/agent-/ notes; git commit -qam staged"))
	c.host(`sed -i '$s/^/person-/' notes; mirage-mount apply >&2; grep -c -e ^agent- -e ^person- notes; git log -1 --format=%s; git fsck --no-dangling`).ok().prints("2\nstaged\n")
}
