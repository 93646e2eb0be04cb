package integration

import (
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testenv"
)

// mountAfter runs a test's script on a mount that was made after a fault was set up. Its namespaces
// keep the fault from the rest of the machine.
func mountAfter(t *testing.T, fault, script string) result {
	t.Parallel()
	testenv.NeedSandbox(t)
	testenv.NeedPrograms(t, "unshare")
	p := newProject(t, nil)
	return p.finish(p.command("unshare", "--user", "--map-root-user", "--mount", "bash", "-ec", fails+fault+`
		echo secret >.env; echo sum >go.sum; mkdir ../mnt; host=$PWD
		(${limit-:}; mirage-mount mount --daemon --deny-write go.sum ../mnt >&2)
		trap 'cd /; mirage-mount unmount "$host/../mnt"' EXIT; cd ../mnt
		`+script+`
		fails cat .env; fails put .env; fails put go.sum; cat "$host"/{.env,go.sum}`))
}

const guardsHeld = "secret\nsum\n"

func TestFullDisk(t *testing.T) {
	mountAfter(t, `mount -t tmpfs -o size=1m none .; cd "$PWD"`, `
		echo acknowledged >kept
		head -c 2M /dev/zero 2>&1 >big | grep -o 'No space left on device'
		cmp big "$host/big"; cat kept
		fails cat .env; rm big; echo room again | tee after`).ok().prints("No space left on device\nacknowledged\nroom again\n" + guardsHeld)
}

func TestFewDescriptors(t *testing.T) {
	mountAfter(t, `limit="ulimit -n 64"; for i in {1..100}; do echo $i >unread$i; done`, `
		for i in {1..300}; do echo $i >f$i; done; cat f* | wc -l
		# Files that are open but unlinked cannot be closed to make room.
		for i in {1..100}; do exec {fd}<unread$i; fds+=" $fd"; rm unread$i 2>/dev/null || break; done
		fails cat .env; fails put go.sum
		for fd in $fds; do until read -ru $fd line; do ((++retries < 50)); sleep 0.05; done; exec {fd}<&-; done
		until cat f300 2>/dev/null; do sleep 0.05; done`).ok().prints("300\n300\n" + guardsHeld)
}

func TestNoWatchesLeft(t *testing.T) {
	mountAfter(t, `echo 2 >/proc/sys/user/max_inotify_watches; mkdir -p a/b/c/d; echo old >a/b/c/d/f`, `
		cat a/b/c/d/f; ls a/b/c/d
		echo newer >"$host/a/b/c/d/f"; touch "$host/a/b/c/d/"{g,.env}; sleep 0.2
		cat a/b/c/d/f; ls -A a/b/c/d`).ok().prints("old\nf\nnewer\nf\ng\n" + guardsHeld)
}
