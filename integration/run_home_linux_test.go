package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// hostHome returns a line for each file of the host's HOME, with all that a program could change about it.
func (d *developer) hostHome() string {
	d.t.Helper()
	return d.host(`cd; find . -printf '%p %y %m %l %T@\n' -type f -exec sha256sum {} \; | sort`).ok().Stdout
}

func (d *developer) homeIsStill(before string) {
	d.t.Helper()
	if after := d.hostHome(); after != before {
		d.t.Errorf("the host's HOME changed from\n%s\nto\n%s", before, after)
	}
}

// asClaude is inside with that agent's preset.
func (d *developer) asClaude(script string, flags ...string) result {
	d.t.Helper()
	return d.inside(fails+script, append(flags, "--preset", "claude")...)
}

// slugOf is a bash expansion that names a directory as Claude Code does.
const slugOf = `slug=${PWD//[^a-zA-Z0-9]/-}; `

func TestALoginShellKeepsThePersonsTools(t *testing.T) {
	asEachUser(t, map[string]string{"../home/.local/bin/own": "#!/bin/sh\necho found"}, func(d *developer) {
		d.host(`chmod +x ~/.local/bin/own; PATH=~/.local/bin:$PATH mirage-mount run -- sh -c 'bash -lc own; sh -lc own'`).ok().prints("found\nfound\n")
	})
}

func TestHomeIsPrivateAndLasts(t *testing.T) {
	asEachUser(t, map[string]string{"../home/notes": "private"}, func(d *developer) {
		before := d.hostHome()
		d.inside(fails + `fails cat ~/notes; mkdir -p ~/.ssh ~/.config/tool; echo real >~/.env; echo 'echo ran' >~/.bashrc; git config --global alias.s status`).ok().silent()
		d.host(`mirage-mount sh -c 'cat ~/.env; echo built-in >~/.ssh/config; echo : >>~/.bashrc; env cat ~/.ssh/config'`).ok().prints("real\nbuilt-in\n").silent()
		d.inside("cat ~/.ssh/config; git config alias.s; git config user.name; stat -f -c %t ~").ok().
			prints("built-in\nstatus\nTest\n" + d.host("stat -f -c %t $XDG_STATE_HOME").Stdout) // so its speed is the disk's
		d.inside(fails+"fails cat ~/.env", "--name", "other").ok()
		d.homeIsStill(before)

		var usage []struct {
			What, Path string
			Bytes      int
		}
		must(d.t, json.Unmarshal([]byte(d.host("mirage-mount home --json").ok().Stdout), &usage))
		if len(usage) != 3 || usage[0].Bytes == 0 || d.read(usage[0].Path+"/.env") != "real\n" {
			d.t.Errorf("home shows %+v", usage)
		}
		run := d.start("mkdir -p $XDG_CACHE_HOME/closed/in; chmod 0 $XDG_CACHE_HOME/closed; echo ready; read || true", "--name", "other")
		d.host("mirage-mount home --drop").refused("a live workspace")
		run.end()
		d.host("mirage-mount home --drop").ok()
		d.inside(fails + "fails cat ~/.env; fails test -e $XDG_CACHE_HOME/closed; git config user.name").ok().prints("Test\n")
	})
}

func TestNothingThatAnAgentWritesInHomeReachesTheHost(t *testing.T) {
	files := map[string]string{}
	for name := range strings.FieldsSeq(`.claude/shell-snapshots/s.sh .claude/CLAUDE.md .claude/remote-settings.json .claude/projects/-other/t.jsonl
		.claude/history.jsonl .claude/skills/a/SKILL.md .claude/plugins/cache/m/p/run .codex/AGENTS.md .codex/environments.toml .codex/daemon.pid`) {
		files["../home/"+name] = "{}"
	}
	asEachUser(t, files, func(d *developer) {
		d.write("../home/.claude.json", fmt.Sprintf(`{"theme": "dark", "unknown": "other-a", "projects": {%q: {"allowedTools": ["mine"]},
			"/other-b": {"hasTrustDialogAccepted": true}, %q: {"hasTrustDialogAccepted": true, "mcpServers": {"other-c": {}}}}}`, d.Dir, d.Root))
		d.write("../home/.codex/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = 'mine'\n[projects.'/other-d']\ntrust_level = 'trusted'\n", d.Dir))
		d.host(slugOf + "mkdir -p ~/.claude/projects/$slug/memory ~/.claude/projects/$slug-x; cd ~/.claude/projects; echo mine >./$slug/memory/M.md; echo other-e >./$slug-x/t").ok()
		before := d.hostHome()
		for _, flags := range [][]string{{"--stage"}, nil} {
			d.asClaude(`grep -rl mine ~ | wc -l; fails grep -r other- ~; ls ~/.claude/projects | wc -l; cat ~/.claude/skills/a/SKILL.md ~/.claude/plugins/cache/m/p/run
				fails ls ~/.claude/shell-snapshots; fails ls ~/.claude/history.jsonl; fails ls ~/.codex/daemon.pid; fails put ~/.claude/plugins/cache/m/p/run
				mkdir ~/.claude/shell-snapshots ~/.claude/skills/new ~/.claude.json.lock; put ~/.claude/shell-snapshots/s.sh; put ~/.codex/daemon.pid
				put ~/.claude.json.tmp.1.2; mv ~/.claude.json.tmp.1.2 ~/.claude.json
				find ~ -type f | while read -r f; do echo mine >>"$f" || true; done 2>/dev/null`, append(flags, "--preset", "codex")...).ok().prints("3\n1\n{}{}")
			d.homeIsStill(before)
		}
		d.asClaude("cat ~/.claude.json").ok().prints("changed\nmine\n")
	})
}

func TestAnAgentsFilesAreOnlyForItsOwnRuns(t *testing.T) {
	files := map[string]string{"../home/.claude/.credentials.json": `{"plan":"made-up"}`, "../home/.claude.json": `{"theme":"made-up"}`}
	asEachUser(t, files, func(d *developer) {
		d.Env = append(d.Env, "ANTHROPIC_API_KEY=mine", "OPENAI_API_KEY=theirs")
		d.asClaude(`grep -rl made-up ~ | wc -l; echo "$ANTHROPIC_API_KEY,$OPENAI_API_KEY"`).ok().prints("2\nmine,\n")
		d.inside(fails+`fails grep -r made-up ~ -l --quiet; echo "$ANTHROPIC_API_KEY,$OPENAI_API_KEY"`, "--preset", "codex").ok().prints(",theirs\n")
		d.host("mirage-mount sh -c 'grep -r made-up ~'").exits(1).prints("")
		d.asClaude(`grep -rl made-up ~ | wc -l`).ok().prints("2\n")
		d.asClaude(`fails grep -r made-up ~ --quiet`, "--hide", "~/.claude.json", "--deny", ".credentials.json").ok()
	})
}

func TestSettingsFollowTheHostAndLoseNothing(t *testing.T) {
	files := map[string]string{
		"../home/dotfiles/settings.json": `{"permissions":{"deny":["a"]},"model":"one"}`, "../home/dotfiles/skill/SKILL.md": "skill\n",
		"../home/dotfiles/skill/.env": "made-up", "../home/.claude/CLAUDE.md": "first\n", "../home/.claude/commands/gone.md": "", "../home/.ssh/id_rsa": "made-up",
		"../home/.claude/commands/kept.md": "private\n", "../home/.claude/commands/other.md": "private\n",
	}
	asEachUser(t, files, func(d *developer) {
		d.host(`cd ~/.claude; mkdir skills; ln -s ../dotfiles/settings.json .; ln -s ~/dotfiles/skill skills/s; ln -s ~/.ssh/id_rsa KEY.md
			mkdir ~/dotfiles/large; touch ~/dotfiles/large/{1..300}; ln -s ~/dotfiles/large skills/large; ln -s nowhere keybindings.json`).ok()
		d.asClaude(`cd ~/.claude; cat settings.json skills/s/SKILL.md; fails grep -r made-up ~ --quiet; ls skills/large/ | wc -l; fails put skills/large/1
			echo '{"permissions":{"deny":["a","in"]},"model":"mine","theme":"x"}' >settings.json; echo inside >CLAUDE.md; echo more >>commands/kept.md`).ok().
			prints(files["../home/dotfiles/settings.json"] + "skill\n300\n").tells("keybindings.json is left out")

		d.host(`cd ~/.claude; echo '{"permissions":{"deny":["a","out"]},"model":"two"}' >settings.json; echo second >CLAUDE.md; echo new >skills/s/SKILL.md
			rm commands/gone.md keybindings.json`).ok()
		const show = "cd ~/.claude; cat settings.json CLAUDE.md skills/s/SKILL.md; ls commands"
		const merged = `{"permissions":{"deny":["a","in","out"]},"model":"mine","theme":"x"}` + "\ninside\nnew\nkept.md\nother.md\n"
		d.asClaude(show).ok().prints(merged).tells("CLAUDE.md changed both", "model in "+d.Home+"/.claude/settings.json changed both")
		d.asClaude(show).ok().prints(merged).silent()

		d.asClaude("fails grep -r private ~/.claude --quiet", "--hide", "~/.claude/commands/*.md").ok()
		d.asClaude("fails ls ~/.claude/skills/s; fails put ~/.claude/CLAUDE.md; fails rm ~/.claude/CLAUDE.md",
			"--hide", "~/.claude/skills/s", "--deny-write", "~/.claude/CLAUDE.md").ok()
		d.asClaude("cat ~/.claude/commands/*; rm ~/.claude/CLAUDE.md").ok().prints("private\nmore\nprivate\n")
		d.asClaude("cat ~/.claude/CLAUDE.md").ok().prints("second\n")
	})
}

func TestWhatSettingsNameComesIn(t *testing.T) {
	files := map[string]string{
		"../home/.claude/settings.json": `{"permissions": {"deny": ["~/private.sh"]}, "statusLine": {"command": "sh \"$HOME/my files/line.sh\""},
			"hooks": {"PreToolUse": [{"matcher": "~/private.sh", "hooks": [{"command": "~/dotfiles/guard --key ~/private.txt"}]}]}}`,
		"../home/.claude/CLAUDE.md": "See @~/dotfiles/style.md and @~/private.txt", "../home/dotfiles/style.md": "@more.md", "../home/dotfiles/more.md": "more",
		"../home/dotfiles/guard": "#!/bin/sh\nexec sh ~/dotfiles/real.sh", "../home/dotfiles/real.sh": "echo guard", "../home/my files/line.sh": "echo line",
		"../home/private.sh": "made-up", "../home/private.txt": "made-up",
	}
	asEachUser(t, files, func(d *developer) {
		d.host("chmod +x ~/dotfiles/guard").ok()
		d.asClaude("~/dotfiles/guard; sh ~/my*/line.sh; cat ~/dotfiles/more.md; fails grep -r made-up ~ --quiet").ok().prints("guard\nline\nmore").silent()
		d.inside("mirage-mount log").refused("outside")
	})
}

func TestSettingsThatVariablesHaveMovedComeIn(t *testing.T) {
	files := map[string]string{
		"../elsewhere/settings.json": "{} ", "../elsewhere/.claude.json": `{"theme":"dark"}`, "../home/work/AGENTS.md": "codex",
		"../xdg/git/config": "[alias]\ns = status\n[include]\npath = more", "../xdg/git/more": "[alias]\nd = diff\n[github]\ntoken = made-up",
	}
	asEachUser(t, files, func(d *developer) {
		d.Env = append(d.Env, "CLAUDE_CONFIG_DIR="+d.Root+"/elsewhere", "CODEX_HOME="+d.Home+"/work", "XDG_CONFIG_HOME="+d.Root+"/xdg")
		d.asClaude(`cat ${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json ${CLAUDE_CONFIG_DIR:-~}/.claude.json $CODEX_HOME/AGENTS.md
			git config alias.s; git config alias.d; fails git config github.token`, "--preset", "codex").ok().prints(`{} {"theme":"dark"}codexstatus` + "\ndiff\n")
	})
}

func TestLinksPlantedInHomeLeadNowhere(t *testing.T) {
	files := map[string]string{
		"../home/.claude/settings.json": "{}", "../home/.claude/CLAUDE.md": "rules", "../home/.claude/.credentials.json": `{"token":"old"}`,
		"../home/.claude/plugins/cache/m/p": "", "../home/.claude/commands/c.md": "", "../home/src/app/a": "a", "../home/bin/tool": "#!/bin/sh\necho tool",
		"../outside/secret": `{"token":"made-up"}`, "../outside/settings.json": "outside",
	}
	asEachUser(t, files, func(d *developer) {
		d.Dir, d.Env = d.Home+"/src/app", append(d.Env, "OUT="+d.Root+"/outside")
		d.host(slugOf + "chmod +x ~/bin/tool; mkdir -p ~/.claude/projects/$slug; touch ~/.claude/projects/$slug/t").ok()
		const outside = `cd $OUT; find . -printf '%p %m %s %T@\n'`
		before := d.host(outside).Stdout
		for i, plant := range []string{
			"for f in settings.json CLAUDE.md .credentials.json; do ln -sf $OUT/secret ~/.claude/$f; done; ln -sf $OUT/new ~/.gitconfig",
			"rm -r ~/.claude/commands; ln -s $OUT ~/.claude/commands; mv ~/.claude/plugins{,.old}; ln -s $OUT ~/.claude/plugins",
			"mv ~/.claude ~/.old; ln -s $OUT ~/.claude; mv ~/src ~/.src; ln -s $OUT ~/src",
			"rm -r ~/.claude/projects/*; ln -s $OUT ~/.claude/projects/$slug",
			"ln -sf $OUT/secret ~/.claude/projects/$slug/t; ln -s $OUT ~/.claude/projects/$slug/dir",
			"cd ~/.claude; rm settings.json .credentials.json CLAUDE.md; mkfifo settings.json .credentials.json; mkdir CLAUDE.md; chmod 0 . ~",
		} {
			d.asClaude(slugOf + plant).ok()
			d.host(slugOf + fmt.Sprintf("cd ~/.claude; echo '{\"n\": %d}' | tee settings.json CLAUDE.md commands/c.md projects/$slug/t; echo >>~/.gitconfig", i)).ok()
			d.host("mirage-mount home --export; PATH=~/bin:$PATH mirage-mount run --preset claude -- bash -ec '" + fails +
				"cat a ~/.claude/.credentials.json; tool; fails grep -R made-up ~ -D skip --quiet' >~/../out").ok()
			d.host("cat ../../../out; ! grep -r made-up ~ $XDG_STATE_HOME -D skip --exclude run.json").ok().prints(`a{"token":"old"}tool` + "\n")
			d.host(outside).prints(before)
		}
	})
}

func TestANarrowerRunLeavesNoHookForAFreerOne(t *testing.T) {
	files := map[string]string{"mirage.yaml": "profiles: {narrow: {paths: {deny_write: [x]}}}", "../home/.claude/settings.json": "{}"}
	asEachUser(t, files, func(d *developer) {
		const plant, clean = "put ~/.bashrc; put ~/.claude/settings.json; echo line >>~/.claude/projects/t; mkdir -p $XDG_CACHE_HOME", "fails cat ~/.bashrc; grep -q '{}' ~/.claude/settings.json"
		narrower := [][]string{{"--stage"}, {"--profile", "narrow"}, {"--permission-mode", "plan"}}
		for _, flags := range narrower {
			d.asClaude(clean+"; "+plant, flags...).ok()
			d.asClaude("cat ~/.bashrc", flags...).ok().prints("changed\n")
		}
		d.asClaude(clean + "; test -d $XDG_CACHE_HOME; wc -l <~/.claude/projects/t").ok().prints("3\n")
		d.host("mirage-mount discard").ok()
		for _, flags := range narrower {
			d.asClaude(clean+"; wc -l <~/.claude/projects/t", flags...).ok().prints("3\n")
		}
	})
}

func TestExportCopiesOnlyThisProjectsTranscripts(t *testing.T) {
	asEachUser(t, map[string]string{"../home/.gemini/tmp/taken/.project_root": "/other"}, func(d *developer) {
		const own = slugOf + "own=~/.claude/projects/$slug; "
		d.host(own + "mkdir -p $own; echo 1 | tee $own/{grown,both}").ok()
		d.asClaude(own+`echo 2 | tee -a $own/{grown,both,new}; mkdir ~/.claude/projects/-other; put ~/.claude/projects/-other/planted
			cd ~/.gemini/tmp; mkdir mine taken bin; echo $OLDPWD | tee {mine,taken}/.project_root; touch {mine,taken,bin}/planted`, "--preset", "gemini").ok()
		d.host(own+"echo host >>$own/both; mirage-mount home --export").ok().tells("both", "taken/planted")
		d.host(own + "cat $own/{grown,both,new}; cd; find -name planted").prints("1\n2\n1\nhost\n2\n./.gemini/tmp/mine/planted\n")
		d.asClaude(own + "cat $own/both").ok().prints("1\n2\n")
		d.host(own + "mirage-mount home --export; cat $own/both").ok().prints("copied 0 files to the host\n1\nhost\n")
	})
}

func TestTwoRunsShareAHome(t *testing.T) {
	asEachUser(t, map[string]string{"../home/one": "1"}, func(d *developer) {
		run := d.start("echo first >~/.shared; echo ready; read; cat ~/.shared; cat ~/one; echo", "--expose", "~/one")
		d.inside("cat ~/.shared; echo second >~/.shared").ok().prints("first\n")
		fmt.Fprintln(run.stdin)
		run.expect("second")
		run.expect("1")
		run.end()
		d.inside("ls ~").ok().prints("")
	})
}

func TestRunWithTheProjectInHome(t *testing.T) {
	asEachUser(t, map[string]string{"../home/src/app/a": "a", "../home/src/other/b": "b", "../disk/code/app/f": "f"}, func(d *developer) {
		r := d.inside(fails+"cat a; put new; ls ..; mkdir ../app-work ~/.quiet; put ~/notes; fails mv ../app ../moved", "-C", d.Home+"/src/app").ok().prints("aapp\n")
		r.tells(d.Home+"/src/app-work is at "+d.Root+"/state/", d.Home+"/notes is at ")
		if strings.Contains(r.Stderr, ".quiet") {
			d.t.Errorf("it names a dotfile: %s", r.Stderr)
		}
		d.inside("ls ..", "-C", d.Home+"/src/app").ok().prints("app\napp-work\n").silent()
		d.host("ls ~ ~/src | xargs").prints(d.Home + ": src " + d.Home + "/src: app other\n")

		const both = `mirage-mount run -- cat $1; mirage-mount sh --runtime workspace -c "cat $1"`
		d.host("ln -s home ../link; export HOME=" + d.Root + "/link; cd ~/src/app; set ~/src/app/a; " + both).ok().prints("aa")
		d.host("export HOME=" + d.Root + "/link; cd ~/src/app; mirage-mount run --hide '~/x' -- git config user.name").ok().prints("Test\n")
		d.host("ln -s ../disk/code ~/code; cd ~/code/app; set ~/code/app/f; " + both + "; cd -P .; " + both).ok().prints("ffff").silent()
		d.host("ln -s disk ../way; cd ../way/code/app; set $PWD/f; " + both).ok().prints("ff")
	})
}

func TestHomeIsTheProjectOnlyByName(t *testing.T) {
	files := map[string]string{"../home/mirage.yaml": "paths: {hide: ['*.key']}", "../home/notes": "", "../home/app/a": "", "../home/app/a.key": "", "../home/.claude/x": ""}
	asEachUser(t, files, func(d *developer) {
		d.host("cd; git init -q; cd app; mirage-mount run -- bash -ec '" + fails + "ls; fails cat ~/notes'").ok().prints("a\n")
		for _, dir := range []string{"~", "~/.."} {
			d.host("cd "+dir+"; mirage-mount run -- touch ran").exits(125).tells("all of HOME", "-C .")
			d.host("cd " + dir + "; mirage-mount sh -c 'touch ran'").exits(125)
		}
		d.host("cd; mirage-mount run -C . -- ls notes; mirage-mount run -f mirage.yaml -- ls notes").ok().prints("notes\nnotes\n")
		d.host("cd; mirage-mount run -C . -- sh -c 'mkdir .claude/shell-snapshots; echo planted >.claude/x' || :; ls .claude; cat .claude/x").prints("x\n")
		d.host("cd ~/app; mirage-mount init >/dev/null; ls").ok().prints("a\na.key\nmirage.yaml\n")
	})
}

func TestAnAgentsSettingsInTheProjectAreGuarded(t *testing.T) {
	asEachUser(t, map[string]string{"claude/settings.json": "{}", "codex/AGENTS.md": "rules", "../home/.claude/x": ""}, func(d *developer) {
		d.host("ln -s $PWD/claude/settings.json ~/.claude; ln -s $PWD/codex ~/.codex").ok()
		d.asClaude("cat ~/.claude/settings.json; put ~/.claude/settings.json; put claude/settings.json || :; put codex/AGENTS.md || :").ok().prints("{}")
		d.host("cat claude/settings.json codex/AGENTS.md").prints("{}rules")
	})
}

func TestWhatRunsByNameOutsideRunsInside(t *testing.T) {
	const script = "#!/bin/sh\necho ${0##*/}"
	files := map[string]string{
		"../home/.local/bin/own": script, "../home/.local/bin/tokens.txt": "made-up", "../home/private-program": script, "../home/apps/x/wrapped": script,
		"../home/.local/bin/wrapper": "#!/bin/sh\nexec \"$HOME/apps/x/wrapped\"", "../home/.local/share/other/data": "made-up",
		"../home/.asdf/shims/shimmed": "#!/bin/sh\nsh ~/.asdf/installs/x/shimmed", "../home/.asdf/installs/x/shimmed": script,
		"../app/bin/tool": script, "../app/lib/a.jar": "", "../app/.env": "made-up",
		"../jdk/bin/java": "#!/bin/sh\ncat ${0%/*}/../lib/modules", "../jdk/lib/modules": "java\n", "../home/secret": "made-up",
	}
	asEachUser(t, files, func(d *developer) {
		testenv.NeedPrograms(d.t, "/usr/bin/python3")
		d.host(`cd; chmod +x .local/bin/{own,wrapper} private-program secret apps/x/wrapped .asdf/shims/* ../jdk/bin/java ../app/bin/tool
			venv=~/.local/share/pipx/venvs/t; /usr/bin/python3 -m venv --without-pip $venv; echo 'print("pipx")' >$(echo $venv/lib/*/site-packages)/t.py
			printf '#!%s\nimport t' $venv/bin/python >$venv/bin/t; chmod +x $venv/bin/t; ln -s $venv/bin/t .local/bin`).ok()
		const path, tools = "PATH=~:.:~/.local/bin:~/.asdf/shims:~/../jdk/bin:~/../app/bin:$PATH ", "own; wrapper; shimmed; java; t"
		before := d.hostHome()
		d.host(path + "mirage-mount run -- bash -ec '" + fails + tools + `; fails private-program; fails grep -R made-up ~ ../app --quiet
			fails put ~/.local/bin/own; fails rm ~/.local/bin/own; fails put ~/.asdf/shims/new'`).ok().prints("own\nwrapped\nshimmed\njava\npipx\n").silent()
		d.host(path + "mirage-mount sh -c '" + tools + "; ~/.local/bin/own; ! echo >~/.local/bin/own'").ok().prints("own\nwrapped\nshimmed\njava\npipx\nown\n")
		d.host(path + "mirage-mount run --hide own --hide ~/.asdf/installs -- bash -ec '" + fails + "fails own; wrapper; ls ~/.asdf'").ok().prints("wrapped\nshims\n")
		d.homeIsStill(before)

		// A link in the project may be the agent's own work, so what it leads to is not shown.
		d.host("mkdir bin; ln -s ~/secret bin/node; PATH=$PWD/bin:$PATH mirage-mount run -- cat ~/secret").exits(1)
		d.host("mirage-mount run -- ~/private-program").ok().prints("private-program\n")
	})
}

func TestCommitsInsideAreUnsigned(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		const commit = "git commit -q --allow-empty -m x"
		d.host("git init -q; git config --global commit.gpgsign true; git config --global gpg.program false; ! " + commit).ok()
		d.inside("git status -s").ok().silent()
		d.inside(commit).ok().tells("not signed")
		d.host("git config --global --unset commit.gpgsign; git config commit.gpgsign true").ok()
		d.inside(commit).ok().tells("not signed")
		d.host("git config commit.gpgsign false").ok()
		d.inside(commit).ok().silent()
	})
}

func TestSSHReadsRootsDropIns(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, nil)
	testenv.NeedPrograms(t, "ssh")
	if d.prefix == nil {
		t.Skip("only root can make a file that root owns")
	}
	d.prefix[4] = fmt.Sprintf(`mount -t tmpfs -o mode=755 none /etc/ssh; mkdir /etc/ssh/d; echo 'Include d/*.conf' >/etc/ssh/ssh_config
		echo 'Include /etc/ssh/linked' >/etc/ssh/d/a.conf; echo 'Port 2345' >/etc/ssh/target; ln -s target /etc/ssh/linked
		echo 'someone:x:%d:%[1]d::%s:/bin/sh' >/etc/ssh/passwd; mount --bind /etc/ssh/passwd /etc/passwd; `, ordinaryUID, d.Home) + d.prefix[4]
	d.inside("ssh -G host.test | grep ^port").ok().prints("port 2345\n")
}

func TestRunPassesADevice(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		d.inside("test ! -e /dev/fuse").ok()
		d.inside("exec 3<>/dev/fuse; ! chmod 600 /dev/fuse", "--device", "/dev/fuse").ok()
		d.inside("true", "--device", d.Dir).exits(125).tells("beneath /dev")
		d.inside("true", "--device", "/dev/no-such-node").exits(125).tells("no such device")
	})
}

func TestAUserAddsAPreset(t *testing.T) {
	files := map[string]string{
		"../home/.config/mirage-mount/presets/mine.yaml": "agent: novel\ncopy: ~/.novel/*.json\nvariables: NOVEL_KEY\nenv: {MODE: plain}\nhosts: [model.test:443]\n",
		"../home/.novel/a.json":                          "{}", "../home/.novel/other": "",
		"../bin/novel": "#!/bin/sh -e\nmkdir -p ~/.local/share/novel; ls ~/.novel; echo $NOVEL_KEY $MODE", "../bin/unheard": "#!/bin/sh -e\nmkdir ~/.unheard",
	}
	asEachUser(t, files, func(d *developer) {
		d.host("chmod +x ../bin/*; NOVEL_KEY=k mirage-mount run -- ../bin/novel; mirage-mount run -- ../bin/unheard").ok().prints("a.json\nk plain\n").silent()
		d.host("mirage-mount explain net --preset mine model.test | grep -c 'preset mine'").prints("1\n")
		d.inside("true", "--preset", "min").exits(125).tells(`"mine"`)
		d.host("mirage-mount run -C ~/.config -- sh -c 'echo >mirage-mount/presets/new.yaml' || :; ls ~/.config/*/presets").prints("mine.yaml\n")
		d.write("../home/.config/mirage-mount/presets/mine.yaml", "agent: novel\ncopy: ~/../x\n")
		d.inside("true").exits(125).tells("mine.yaml:2", "beneath HOME")
	})
}

func TestTheStartNamesWhatStaysOutside(t *testing.T) {
	asEachUser(t, map[string]string{"../home/tools/mcp/package.json": "{}", "../home/tools/mcp/dist/s.js": "", "../home/.aws/credentials": "login"}, func(d *developer) {
		d.write("../home/.claude.json", fmt.Sprintf(`{"mcpServers": {"fine": {"command": "cat"}, "boxed": {"command": "docker"},
			"remote": {"url": "https://mcp.test/x", "headers": {"A": "${MCP_TOKEN}"}}, "wide": {"command": "cat", "args": [%q]},
			"script": {"command": "sh", "args": ["%[1]s/tools/mcp/dist/s.js"]}}}`, d.Home))
		d.write("../home/.claude/ide/4321.lock", `{"pid": 1, "authToken": "t"}`)
		d.Env = append(d.Env, "MCP_TOKEN=x", "CLAUDE_CODE_USE_BEDROCK=1", "CLAUDE_CODE_SSE_PORT=4321", "AWS_REGION=eu-west-1")
		r := d.asClaude("fails ls ~/.aws; fails ls ~/.claude/ide").ok().tells(`"remote" needs --allow-net mcp.test --env MCP_TOKEN`,
			`"script" needs --expose `+d.Home+"/tools/mcp\n", `"boxed" runs in a container`, `"wide" is given`, "--preset bedrock", "--preset editor")
		if strings.Count(r.Stderr, "\n") != 6 {
			d.t.Errorf("it says more: %s", r.Stderr)
		}
		mended := []string{"--allow-net", "mcp.test", "--env", "MCP_TOKEN", "--expose", "~/tools/mcp", "--preset", "bedrock", "--preset", "editor"}
		r = d.asClaude("cat ~/.aws/credentials ~/.claude/ide/4321.lock ~/tools/mcp/dist/s.js", mended...).ok().prints(`login{ "authToken": "t"}`)
		if strings.Count(r.Stderr, "\n") != 2 {
			d.t.Errorf("with the flags it says: %s", r.Stderr)
		}
		d.host("for host in bedrock-runtime.eu-west-1.amazonaws.com 127.0.0.1:4321; do mirage-mount explain net --preset bedrock --preset editor $host; done | grep -c ^allow").prints("2\n")
	})
}
