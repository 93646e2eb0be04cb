package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// onEachMount runs a test on a project, after a script on the host, mounted in each cache mode.
func onEachMount(t *testing.T, prepare string, flags []string, test func(t *testing.T, p *project, mnt string)) {
	t.Parallel()
	for _, mode := range cacheModes {
		t.Run(mode, func(t *testing.T) {
			p := newProject(t, nil)
			p.bash(p.Dir, prepare).ok()
			mnt := p.useMode(mode).mount(flags...)
			if got := p.instances()[0].Mode; got != mode {
				t.Fatalf("the mode is %s", got)
			}
			test(t, p, mnt)
		})
	}
}

func runPosixSuite(t *testing.T, mnt string) {
	for name, test := range posixtest.All {
		// The first links to the machine's own password file; the second fails on any disk.
		if name == "OpenSymlinkRace" || name == "FcntlFlockLocksFile" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(mnt, name)
			must(t, os.Mkdir(dir, 0o755))
			test(t, dir)
		})
	}
}

// Not parallel: one of the suite's tests counts this process's descriptors.
func TestPosix(t *testing.T) {
	for _, mode := range cacheModes {
		t.Run(mode, func(t *testing.T) { runPosixSuite(t, newProject(t, nil).useMode(mode).mount()) })
	}
}

const gitWork = `git init -q repo; cd repo
for i in 1 2 3; do seq $i 500 >file$i; git add .; git commit -qm $i; done
git gc -q --aggressive; cd ..
git clone -q repo clone; git clone -q --no-local repo copy
for r in repo clone copy; do git -C $r fsck --strict; git -C $r status --short; git -C $r rev-list --count HEAD; done`

func TestGitOnTheMount(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	onEachMount(t, "", nil, func(_ *testing.T, p *project, mnt string) {
		p.bash(mnt, gitWork).ok().prints("3\n3\n3\n")
		p.bash(p.Dir, "git -C repo fsck --strict; git -C clone status --short").ok().prints("")
	})
}

func TestCompileAndRun(t *testing.T) {
	testenv.NeedPrograms(t, "cc")
	onEachMount(t, "", nil, func(_ *testing.T, p *project, mnt string) {
		p.bash(mnt, `for n in 1 2; do
			printf '#include <stdio.h>\nint main(void) { puts("build %s"); }' $n >main.c
			cc -c main.c; cc -o main main.o; ./main
		done`).ok().prints("build 1\nbuild 2\n")
	})
}

func TestSQLiteInWALMode(t *testing.T) {
	testenv.NeedPrograms(t, "sqlite3")
	onEachMount(t, "", nil, func(_ *testing.T, p *project, mnt string) {
		p.bash(mnt, `sqlite3 db 'pragma journal_mode=wal; create table t(n)'
			for w in 1 2 3; do yes "insert into t values($w);" | head -100 | sqlite3 -cmd '.timeout 60000' -cmd 'pragma synchronous=off' db & done; wait
			sqlite3 db 'pragma integrity_check; select count(*) from t'`).ok().prints("wal\nok\n300\n")
	})
}

// Root would hide what goes wrong with fusermount3, with files that their owner cannot write, and with
// clearing up after a killed daemon.
func TestMountAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, "fusermount3", "git", "jq")
	d := newOrdinaryDeveloper(t, map[string]string{"go.sum": "sum\n"})
	script := `mkdir ../mnt; mirage-mount mount --daemon --deny-write go.sum ../mnt >&2; trap 'cd /; mirage-mount unmount "$m"' EXIT
		cd ../mnt; m=$PWD; (` + gitWork + `)
		(umask 222; exec 3>made; sleep 1; echo late >&3); exec 4>>changed; chmod 0 changed; sleep 1; echo late >&4; exec 4>&-
		chmod 400 changed; cat made changed; (: 1<>go.sum) 2>/dev/null || echo refused at open
		cd ../project; kill -KILL $(mirage-mount status --json | jq .[0].pid); until mirage-mount status | grep -q dead; do sleep 0.01; done
		mirage-mount mount --daemon "$m" >&2; cat "$m/go.sum"; grep -c "$m" /proc/mounts`
	d.nameTheUser()
	d.useMode("cached")
	d.host(script).ok().prints("3\n3\n3\nlate\nlate\nrefused at open\nsum\n1\n")
}

func TestHiddenDirectoryLeavesNoTrace(t *testing.T) {
	const files = "mkdir private src; echo secret >private/plan; echo open >src/a"
	onEachMount(t, files, []string{"--hide", "private/"}, func(t *testing.T, p *project, mnt string) {
		const look = "exec 2>&1; grep -r . .; find .; tar c . | tar tv; echo */* .[!.]*; du -a; ls -laR"
		builtIn := p.run("sh", "--runtime", "workspace", "--hide", "private/", "-c", look)
		for _, seen := range []string{p.bash(mnt, look).ok().Stdout, builtIn.ok().Stdout} {
			if strings.Contains(seen, "private") || strings.Contains(seen, "plan") || strings.Contains(seen, "secret") || !strings.Contains(seen, "open") {
				t.Errorf("seen:\n%s", seen)
			}
		}
	})
}

func TestHiddenFileCannotBeReadOrReplaced(t *testing.T) {
	testenv.NeedPrograms(t, "python3")
	t.Parallel()
	const files = "echo secret >.env.local; echo other >other"
	flags := []string{"--no-presets", "--hide", ".env.local"}
	try := func(p *project, mnt string) {
		p.bash(mnt, "cat .env.local").refused("No such file or directory")
		p.bash(mnt, `python3 -c 'open(".env.local")'`).refused("FileNotFoundError")
		p.bash(mnt, `python3 -c 'open(".env.local", "w")'`).refused("PermissionError")
		for _, attempt := range []string{"echo x >>.env.local", "mv other .env.local", "ln -f other .env.local", "ln -s .env.local l; echo x >l"} {
			p.bash(mnt, attempt).refused("Permission denied")
		}
	}
	t.Run("direct", func(t *testing.T) {
		onEachMount(t, files, flags, func(_ *testing.T, p *project, mnt string) {
			try(p, mnt)
			p.bash(p.Dir, "cat .env.local other").prints("secret\nother\n")
		})
	})
	t.Run("staged", func(t *testing.T) {
		onEachMount(t, files, append(flags, "--stage"), func(_ *testing.T, p *project, mnt string) {
			try(p, mnt)
			p.bash(mnt, "echo more >>other").ok()
			p.run("apply").ok()
			p.bash(p.Dir, "cat .env.local other").prints("secret\nother\nmore\n")
		})
	})
}

func TestRuleOnALinkCoversItsTarget(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"dotfiles/zshrc": "secret"})
	p.Env = append(p.Env, "HOME="+p.Dir)
	must(t, os.Symlink("dotfiles/zshrc", p.path(".zshrc")))
	mnt := p.mount("-C", ".", "--deny", "~/.zshrc")
	for _, name := range []string{".zshrc", "dotfiles/zshrc"} {
		p.bash(mnt, "cat "+name).refused("Permission denied")
		if explained := p.run("explain", "read", "-C", ".", "--deny", "~/.zshrc", name).ok().Stdout; !strings.HasPrefix(explained, "deny") {
			t.Errorf("%s is refused, but explained as\n%s", name, explained)
		}
	}
}

func TestPatternsCoverFilesMadeLater(t *testing.T) {
	onEachMount(t, "", []string{"--no-presets", "--hide", "**/.env"}, func(t *testing.T, p *project, mnt string) {
		p.write("a/b/.env", "secret")
		p.write("a/b/open", "")
		eventually(t, "the host's files show", func() bool { return p.bash(mnt, "ls -A a/b").Stdout == "open\n" })
		p.bash(mnt, "cat a/b/.env").refused("No such file")
		p.bash(mnt, "mkdir c; touch c/.env").refused("Permission denied")
	})
}

func TestRereadingAfterHostEdits(t *testing.T) {
	onEachMount(t, "echo first >f", nil, func(t *testing.T, p *project, mnt string) {
		checked := p.instances()[0].Mode == "checked"
		for i, text := range []string{"grown to a longer line", "short", "replaced whole"} {
			p.bash(mnt, "cat f").ok()
			name := []string{"f", "f", "new"}[i]
			p.write(name, text)
			must(t, unix.Rename(p.path(name), p.path("f")))
			isNew := func() bool { got, _ := os.ReadFile(filepath.Join(mnt, "f")); return string(got) == text }
			if !checked {
				eventually(t, "the edit shows", isNew)
			}
			if !isNew() {
				t.Errorf("the file does not read as %q", text)
			}
		}
	})
}

func TestDaemonKilledInMidWrite(t *testing.T) {
	onEachMount(t, "", nil, func(t *testing.T, p *project, mnt string) {
		writer := p.call(mnt, `for ((i = 1; ; i++)); do echo $i >>log; echo $i >"$HOME/acknowledged.new"; mv "$HOME"/acknowledged{.new,}; done`)
		eventually(t, "some writes are done", func() bool { info, err := os.Stat(p.path("log")); return err == nil && info.Size() > 20 })
		must(t, unix.Kill(p.instances()[0].PID, unix.SIGKILL))
		writer.ends(t, false)
		eventually(t, "status says dead", func() bool { return strings.Contains(p.run("status").Stdout, "dead") })
		p.run("mount", "--daemon", mnt).ok()
		p.bash(mnt, `n=$(cat "$HOME/acknowledged"); head -n $n log | cmp - <(seq $n)`).ok()
	})
}
