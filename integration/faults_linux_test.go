package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// guards is a bash function that tries what the rules refuse. $denied is set in the checked mode.
const guards = `guards() {
	fails cat .env; fails put .env; fails put go.sum; fails rm go.sum; fails mv go.sum moved; fails ln .env linked
	fails grep -rs secret .; test -z "$(ls -A 2>/dev/null | grep -x .env)"
	if [[ $denied ]]; then fails cat $denied; fails put $denied; fi
}
`

const guardsHeld = "secret\nsum\n"

// mountAfter runs a script on a mount that was made after a fault was set up, in each cache mode, and
// checks what it prints. Its namespaces keep the fault from the rest of the machine.
func mountAfter(t *testing.T, fault, script, want string) {
	t.Parallel()
	testenv.NeedSandbox(t)
	testenv.NeedPrograms(t, "unshare")
	for mode, denied := range map[string]string{"cached": "", "checked": "customers.db"} {
		t.Run(mode, func(t *testing.T) {
			p := newProject(t, nil)
			p.finish(p.command("unshare", "--user", "--map-root-user", "--mount", "bash", "-ec", fails+guards+"denied="+denied+"\n"+fault+`
				echo secret | tee $denied >.env; echo sum >go.sum; mkdir ../mnt; host=$PWD
				[[ $denied ]] || { echo 'cache: cached' >mirage.yaml; mirage-mount trust >&2; }
				(${limit-:}; mirage-mount mount --daemon --deny-write go.sum ${denied:+--deny $denied} ../mnt >&2)
				trap 'cd /; mirage-mount unmount "$host/../mnt"' EXIT; cd ../mnt
				`+script+`
				guards; cat "$host"/{.env,go.sum}`)).ok().prints(want + guardsHeld)
		})
	}
}

func TestFullDisk(t *testing.T) {
	mountAfter(t, `mount -t tmpfs -o size=1m none .; cd "$PWD"`, `
		echo acknowledged >kept
		head -c 2M /dev/zero 2>&1 >big | grep -o 'No space left on device'
		cmp big "$host/big"; cat kept; guards
		rm big; echo room again | tee after`, "No space left on device\nacknowledged\nroom again\n")
}

// The audit log then cannot grow. The rules hold without it.
func TestFullStateDirectory(t *testing.T) {
	mountAfter(t, `mkdir "$XDG_STATE_HOME"; mount -t tmpfs -o size=1m none "$XDG_STATE_HOME"`, `
		fails cp /dev/zero "$XDG_STATE_HOME/filler"
		for i in {1..100}; do echo $i >f; fails put go.sum; done; guards; cat f
		rm "$XDG_STATE_HOME/filler"`, "100\n")
}

func TestFewDescriptors(t *testing.T) {
	mountAfter(t, `limit="ulimit -n 64"; for i in {1..100}; do echo $i >unread$i; done`, `
		for i in {1..300}; do echo $i >f$i; done; cat f* | wc -l
		# Files that are open but unlinked cannot be closed to make room.
		for i in {1..100}; do { exec {fd}<unread$i; } 2>/dev/null || break; fds+=" $fd"; rm unread$i 2>/dev/null || break; done
		((i < 100)); guards
		for fd in $fds; do until read -ru $fd line; do ((++retries < 1000)); sleep 0.05; done; exec {fd}<&-; done
		until cat f300 2>/dev/null; do sleep 0.05; done`, "300\n300\n")
}

// Whichever step of the start finds no descriptor left, the program is confined or does not run.
// If that step is in Go's runtime or in go-fuse's init, the process ends with a stack trace.
func TestStartingWithFewDescriptors(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{".env": "made-up\n", "go.sum": "sum\n", "../outside": "made-up\n"})
	for _, command := range []string{"run -- sh -c", "sh --runtime workspace -c"} {
		command = strings.Replace(command, " ", " --deny-write go.sum ", 1)
		out := d.host(`for ((limit = 10; limit < 200; limit++)); do
				(ulimit -n $limit; mirage-mount ` + command + ` 'cat .env ../outside; echo x >go.sum; cat go.sum' 2>&1) && break
			done; echo "$limit"`).ok().Stdout
		if strings.Contains(out, "made-up") || !strings.Contains(out, "too many open files") || !strings.Contains(out, "\nsum\n") {
			t.Errorf("%s printed:\n%s", command, out)
		}
	}
	d.host("cat .env go.sum").prints("made-up\nsum\n")
}

// A tracked secret is spared until the host edits it, and then no notice tells of that.
const (
	deepFiles = `mkdir -p a/b/c/d; echo old >a/b/c/d/f; echo public >a/b/c/d/.env.test; git init -q; git add -A`
	editDeep  = `cat a/b/c/d/{f,.env.test}; ls -A a/b/c/d
		echo newer >"$host/a/b/c/d/f"; touch "$host/a/b/c/d/g"; echo secret | tee "$host/a/b/c/d/.env" >"$host/a/b/c/d/.env.test"
		until [[ $(ls -A a/b/c/d | xargs) == "f g" ]]; do fails grep -s secret a/b/c/d/.env{,.test}; ((++retries < 2000)); sleep 0.02; done
		sleep 0.2; cat a/b/c/d/f`
	deepEdited = "old\npublic\n.env.test\nf\nnewer\n"
)

func TestNoWatchesLeft(t *testing.T) {
	mountAfter(t, "echo 2 >/proc/sys/user/max_inotify_watches; "+deepFiles, editDeep, deepEdited)
}

func TestNoInotifyAtAll(t *testing.T) {
	mountAfter(t, "echo 0 >/proc/sys/user/max_inotify_instances; "+deepFiles, editDeep, deepEdited)
}

// What the kernel still has in its caches was allowed. All else fails.
func TestKilledDaemonOpensNothing(t *testing.T) {
	const files = "echo secret >.env; echo sum >go.sum; echo before >open"
	onEachMount(t, files, []string{"--deny-write", "go.sum"}, func(_ *testing.T, p *project, mnt string) {
		p.Env = append(p.Env, fmt.Sprint("daemon=", p.instances()[0].PID))
		p.bash(mnt, fails+guards+`guards; exec 3>>open; kill -KILL $daemon
			until (cd /; mirage-mount status) | grep -q dead; do sleep 0.01; done
			late() { echo after >&3; }; fails late; guards; fails put new; cd /; fails put "$0/new"`).ok()
		p.run("unmount", mnt).ok()
		p.bash(p.Dir, "cat .env go.sum open; ls -A . "+mnt+" | grep -c new || true").prints(guardsHeld + "before\n0\n")
	})
}

func TestStagedWorkOutlivesAKilledDaemon(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"gone": "", "changed": "old\n"})
	mnt := p.mount("--stage")
	p.bash(mnt, "rm gone; echo new >changed").ok()
	writer := p.call(mnt, `for ((i = 1; ; i++)); do echo $i >>log; echo $i >next; mv next f$i; echo $i >>"$HOME/acknowledged"; done`)
	eventually(t, "some writes are done", func() bool { return p.bash(mnt, "test -e f20").Status == 0 })
	must(t, syscall.Kill(p.instances()[0].PID, syscall.SIGKILL))
	writer.ends(t, false)
	eventually(t, "status says dead", func() bool { return strings.Contains(p.run("status").Stdout, "dead") })
	p.bash(p.Dir, "ls; cat changed").prints("changed\ngone\nold\n")

	const intact = `n=$(wc -l <~/acknowledged); head -n $n log | cmp - ~/acknowledged; seq -f f%g $n | xargs cat | cmp - ~/acknowledged
		test ! -e gone; cat changed`
	p.run("mount", "--daemon", "--stage", mnt).ok()
	p.bash(mnt, intact).ok().prints("new\n")
	p.run("apply").ok()
	p.bash(p.Dir, intact).ok().prints("new\n")
}
