package integration

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestRunIsTransparent(t *testing.T) {
	asEachUser(t, map[string]string{"sub/a": "one\ntwo\n", "plain": "echo no interpreter line"}, func(d *developer) {
		d.inside("true").ok().prints("").silent()
		d.inside("pwd; id -u; umask").ok().prints(d.host("pwd; id -u; umask").Stdout)
		d.inside("exit 7").exits(7).silent()
		d.inside("kill -TERM $$").exits(143)
		d.host("mirage-mount run -- no-such-program").exits(127).tells("command not found")
		d.host("mirage-mount run -- ./plain").exits(126)
		d.host("chmod +x plain; mirage-mount run ./plain").ok().prints("no interpreter line\n")
		d.host(`mirage-mount run -- printf %s $'\xff' --help`).ok().prints("\xff--help")
		d.host("cd sub; mirage-mount run -- touch b; ls").ok().prints("a\nb\n")
		d.host("mirage-mount run -- yes | head -1; echo ${PIPESTATUS[0]}").ok().prints("y\n141\n")
		d.host("{ mirage-mount run -- bash -c 'read x; echo $x'; cat; } <sub/a").ok().prints("one\ntwo\n")
		d.host("mirage-mount run -- sh -c 'echo 1; echo 2 >/dev/stderr; seq 99999' >../out 2>&1; sed -n '1,2p;$p' ../out").
			ok().prints("1\n2\n99999\n")
		d.host("mirage-mount run").exits(125).tells("a command is missing")
		d.inside("true", "--hide", "[").exits(125).tells("--hide")
	})
}

func TestRunKeepsTheHostOutOfReach(t *testing.T) {
	files := map[string]string{".env": "made-up secret", "../other/file": "other project", "../home/notes": "private"}
	asEachUser(t, files, func(d *developer) {
		testenv.NeedPrograms(d.t, "unshare", "umount")
		d.inside(fails + `
			fails cat .env; fails cat ../other/file; fails cat ~/notes; fails ls "$XDG_STATE_HOME/mirage-mount"
			for process in /proc/[0-9]*; do fails cat "$process/root$PWD/.env"; fails cat "$process/cwd/.env"; done
			fails ls /proc/1/root/; fails cat /proc/1/exe; fails cat /proc/1/environ; fails cat /proc/1/fd/0
			fails umount -l /tmp; fails unshare --user true; fails unshare --mount true
			ln -s "/proc/self/root/..$PWD/.env" link; fails cat link
			grep -q '^CapEff:.0*$' /proc/self/status; grep -q '^CapBnd:.0*$' /proc/self/status
			grep -q '^NoNewPrivs:.1' /proc/self/status
			fails test -w /usr; fails test -w /etc; fails test -w /; fails test -w /proc/sys/kernel/core_pattern`).ok()

		// A directory as a stream, or a file opened for reading, is no way out either.
		d.host(`mirage-mount run -- bash -ec '` + fails + `
			fails cat /proc/self/fd/7/.env; fails cat /proc/self/fd/8; fails cat /proc/self/fd/0/.env' 7<. 8<.env <.`).ok()
		d.host(`mirage-mount run -- sh -c 'echo changed >/proc/self/fd/0' <../other/file; cat ../other/file`).prints("other project")
	})
}

func TestRunCannotTouchItsSupervisor(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		testenv.NeedPrograms(d.t, "perl")
		run := d.start(fails + `echo ready; read supervisor trace
			fails kill -0 $supervisor; fails test -e /proc/$supervisor
			attach() { perl -e 'exit(syscall($ARGV[0]+0, 0x4206, $ARGV[1]+0, 0, 0) != 0)' $trace $1; }
			fails attach $supervisor; fails attach 1
			kill -TERM 1; kill -INT 1; kill -KILL 1; echo alive`)
		fmt.Fprintln(run.stdin, run.Process.Pid, syscall.SYS_PTRACE)
		run.expect("alive")
		if status := run.end(); status != 0 {
			d.t.Errorf("status %d", status)
		}
	})
}

func TestRunCannotReachTheHostsSockets(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		testenv.NeedPrograms(d.t, "perl")
		sockets := []string{d.Root + "/run/bus", d.Root + "/agent.sock", d.path("in-project.sock"), "@" + d.Root}
		for _, name := range sockets {
			listener, err := net.Listen("unix", name)
			must(d.t, err)
			defer listener.Close()
		}
		const connect = `connect() { perl -MIO::Socket::UNIX -e '$_ = shift; s/^@/\0/; exit !IO::Socket::UNIX->new($_)' "$1"; }
			`
		each := "for socket in " + strings.Join(sockets, " ") + "; do "
		d.host(connect + each + "connect $socket; done").ok()
		d.inside(fails + connect + each + "fails connect $socket; done").ok()

		// Nor the control socket, even with the directory above it exposed.
		run := d.start(fails+connect+"echo ready; read socket; test -d ../run; fails connect $socket; fails connect ../run/bus; echo shut", "--expose", "../run:rw")
		control, err := filepath.Glob(d.Root + "/run/mirage-mount/*.sock")
		if must(d.t, err); len(control) != 1 {
			d.t.Fatalf("control sockets: %q", control)
		}
		d.host(connect + "connect " + control[0]).ok()
		fmt.Fprintln(run.stdin, control[0])
		run.expect("shut")
	})
}

// isRunning looks for a process whose command line has the text.
func isRunning(text string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.HasPrefix(string(line), text) {
			return true
		}
	}
	return false
}

func TestNothingOutlivesRun(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		daemon := "daemon-of-" + filepath.Base(d.Root)
		script := `setsid bash -c 'trap "" TERM HUP; exec -a ` + daemon + ` sleep 600' & echo ready; read || true`
		run := d.start(script)
		eventually(d.t, "the daemon runs", func() bool { return isRunning(daemon) })
		if run.end(); isRunning(daemon) {
			d.t.Error("the daemon outlived a run that ended")
		}
		run = d.start(script)
		eventually(d.t, "the daemon runs", func() bool { return isRunning(daemon) })
		run.kill()
		eventually(d.t, "the daemon of a killed run is gone", func() bool { return !isRunning(daemon) })

		d.host("mirage-mount status | grep -q dead; mirage-mount run -- true; ! mirage-mount status | grep dead").ok()

		run = d.start(`trap 'echo caught; exit 3' TERM; echo ready; while :; do sleep 0.01; done`)
		must(d.t, run.Process.Signal(syscall.SIGTERM))
		if run.expect("caught"); run.end() != 3 {
			d.t.Errorf("after SIGTERM: %v", run.ProcessState)
		}
	})
}

// The supervisor is killed while it drops pages that are being read.
func TestNothingOutlivesARunThatIsKilledInMidRead(t *testing.T) {
	asEachUser(t, map[string]string{"big": strings.Repeat("text", 1<<20)}, func(d *developer) {
		reader := "reader-of-" + filepath.Base(d.Root)
		big, err := os.OpenFile(d.path("big"), os.O_WRONLY, 0)
		must(d.t, err)
		defer big.Close()
		for range 8 {
			run := d.start(`for i in {1..8}; do (exec -a ` + reader + ` bash -c 'while :; do cat big; done' >/dev/null 2>&1) & done; echo ready; wait`)
			for range 50 {
				_, err = big.WriteAt([]byte("edit"), 0)
				must(d.t, err)
				time.Sleep(time.Millisecond)
			}
			must(d.t, run.Process.Kill())
			eventually(d.t, "the programs of a killed run are gone", func() bool { return !isRunning(reader) })
			run.kill()
		}
	})
}

func TestRunFiltersTheEnvironment(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"rules.yaml": "env: {FROM_FILE: f}\nvars: {hide: [\"QUIET_*\"]}\n"})
	d.Env = append(d.Env, "PLAIN=p", "DEPLOY_TOKEN=t", "DATABASE_URL=postgres://u:made-up@db/x", "SSH_AUTH_SOCK=/s", "QUIET_ONE=q")
	const show = `echo "$PLAIN,$DEPLOY_TOKEN,$DATABASE_URL,$SSH_AUTH_SOCK,$QUIET_ONE,$FROM_FILE,$NEW"`
	d.inside(show).ok().prints("p,,,,q,,\n")
	d.inside(show, "-f", "rules.yaml", "--env", "DEPLOY_TOKEN", "--env", "NEW=n").ok().prints("p,t,,,,f,n\n")
}

func TestRunExposes(t *testing.T) {
	files := map[string]string{
		"../ro/tool": "#!/bin/sh\necho ran", "../rw/tool": "#!/bin/sh\necho ran", "../rw/.env": "made-up",
		"../home/one": "1", "../home/two": "2", "../loose/one": "1", "../loose/two": "2",
	}
	asEachUser(t, files, func(d *developer) {
		d.host("chmod +x ../*/tool").ok()
		d.inside(fails+`cat ~/one ../loose/one; fails put ~/one; fails cat ~/two; fails cat ../loose/two; put ../loose/one
			fails put ../ro/new; put ../rw/new; fails cat ../rw/.env; fails ../ro/tool; fails ../rw/tool`,
			"--expose", "../ro", "--expose", "../rw:rw", "--expose", "~/one", "--expose", "../loose/one:rw").ok().prints("11")
		d.host("cat ../rw/new ../loose/one ~/one").prints("changed\nchanged\n1")
		d.inside("../rw/tool", "--expose", "../rw:rwx").ok().prints("ran\n")
		run := d.start(fails+"cat ~/one >/dev/null; fails rm ~/one; echo ready; read; cat ~/one; put ~/one", "--expose", "~/one:rw")
		d.host("echo replaced >~/new; mv ~/new ~/one").ok()
		fmt.Fprintln(run.stdin)
		run.expect("replaced")
		run.end()
		d.host("cat ~/one").prints("changed\n")

		d.inside("true", "--expose", "../missing").exits(125).tells("no such path")
		d.inside("true", "--expose", "/").exits(125).tells("further down")
		d.host("ln -s ../home planted").ok()
		d.inside("true", "--expose", "planted").exits(125).tells("name the target itself")
	})
}

func TestRunHonoursModesAndDirect(t *testing.T) {
	files := map[string]string{
		"tool": "#!/bin/sh\necho ran", "../data/tool": "#!/bin/sh\necho ran", "deps/.env": "not judged",
		"write.yaml":  "mode: write\n",
		"nested.yaml": "mounts: {./data: {vfs: disk, mode: write, config: {root: ../data}}}\n",
		"tree.yaml":   "mounts: {/data: {vfs: disk, mode: exec, config: {root: ../data}}, /scratch: {vfs: ram}}\n",
		"direct.yaml": "direct: [deps, build]\n",
	}
	asEachUser(t, files, func(d *developer) {
		d.host("chmod +x tool ../data/tool").ok()
		d.inside(fails+"fails ./tool; put new", "-f", "write.yaml").ok()
		d.inside(fails+"./tool; fails data/tool; put data/new", "-f", "nested.yaml").ok().prints("ran\n")
		d.inside(fails+"/data/tool; put /scratch/x; put /tmp/x; fails ls "+d.Dir, "-f", "tree.yaml").ok().prints("ran\n")

		d.inside("cat deps/.env; echo built >build/out", "-f", "direct.yaml").ok().prints("not judged")
		d.host("cat build/out").prints("built\n")
		const filesystem = "stat -f -c %t build; stat -c %d build"
		d.inside(filesystem, "-f", "direct.yaml").ok().prints(d.host(filesystem).Stdout) // so its speed is the host's
		d.inside("true", "-f", "direct.yaml", "--hide", "deps/.env").exits(125).tells("deps cannot be direct")
		d.host("rm -r build; ln -s .. build").ok()
		d.inside("true", "-f", "direct.yaml").exits(125).tells("build cannot be direct", "symbolic link")
	})
}

func TestRunSummarisesRefusals(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{".env": "made-up"})
	d.inside("cat .env || true; touch $'keep/\\e[2J' || true; mkdir keep || true", "--deny-write", "keep").ok().
		tells("read .env", "--mask ./.env", "write keep", "deny_write keep (--deny-write)")
	d.inside("cat .env", "--hide", "!./.env").ok().prints("made-up").silent()
}

func TestRunOnOtherLayouts(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{"check": fails + `
		cat a /etc/open /etc/resolv.conf; put new
		fails cat .env; fails cat /etc/roots-own; fails cat /etc/keys/key; fails cat ~/notes; fails ls /usr/share/state/mirage-mount/*`})
	testenv.NeedPrograms(t, "unshare")
	// In a namespace of the test's own, the project, HOME and the state lie in a system directory.
	d.finish(d.program("unshare", "--map-root-user", "--mount", "bash", "-ec", `
		mount -t tmpfs none /usr/share; mkdir /usr/share/{app,me}; cp check /usr/share/app; cd /usr/share/app
		export HOME=/usr/share/me XDG_STATE_HOME=/usr/share/state; echo a >a; touch .env ~/notes
		mount -t tmpfs -o mode=755 none /etc; ln -s ../run/resolver/stub.conf /etc/resolv.conf
		echo open >/etc/open; mkdir -m 700 /etc/keys; touch /etc/{roots-own,keys/key}; chmod 600 /etc/roots-own
		mirage-mount run -- bash -e check; mirage-mount sh --runtime sandbox -c 'env bash -e check'`)).
		ok().prints(strings.Repeat("a\nopen\nnameserver 127.0.0.1\noptions timeout:25\n", 2))
}

func TestRunNamesWhatTheMachineLacks(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, nil)
	testenv.NeedPrograms(t, "unshare")
	// Each machine is a namespace of the test's own.
	for setup, want := range map[string]string{
		"mount -t tmpfs none /dev":                       "cannot open /dev/fuse: no such file",
		"echo 0 >/proc/sys/user/max_user_namespaces":     "sysctl -w user.max_user_namespaces",
		"mount --bind /dev/null /proc/sys/kernel/ostype": "systempaths=unconfined",
	} {
		on := func(line string) result {
			return d.finish(d.program("unshare", "--map-root-user", "--mount", "bash", "-ec", setup+"; "+line))
		}
		on("mirage-mount run -- touch ran").exits(125).tells(want)
		on("mirage-mount doctor >&2").exits(1).tells(want)
	}
	d.host("test ! -e ran").ok()
	d.host("mirage-mount doctor --apparmor | grep -Fc " + binary).ok().prints("1\n")
}
