package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// cutAtEachFlush runs a command on a filesystem in an image, and after each of its renames and flushes prints what a copy of
// the image shows once the next command has looked at it. The copy has only what had reached the device.
const cutAtEachFlush = `
cut() {
	cp --sparse=always image cut; mount -o loop cut other
	unshare --mount bash -ec 'mount --bind other disk; cd disk/project; mirage-mount sh -c true 2>/dev/null; ls -A | xargs; cat */* | xargs
		eval "$0" >/dev/null 2>&1; cat */* | xargs' "$1"
	umount other
}
for call in fsync renameat2; do for n in $(seq 99); do
	cp --sparse=always start image; mount -o loop,commit=600 image disk
	status=0; (cd disk/project; exec strace -f -o /dev/null -e inject=$call:signal=KILL:when=$n mirage-mount $command) >/dev/null 2>&1 || status=$?
	touch disk/other; sync disk/other
	cut "$finish"; umount disk
	test $status = 137 || break
done; done`

func TestAPowerCutLosesNothing(t *testing.T) {
	t.Parallel()
	const old, changed = "1 2 3", "one 3 four"
	const change = `bash -c 'echo one >d/a; rm d/b; mkdir e; echo four >e/d'`
	for name, c := range map[string]struct{ run, command, finish, want string }{
		"apply":    {"run --stage", "apply", "mirage-mount apply", changed},
		"rollback": {"run", "rollback", "mirage-mount rollback --run 1", old},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDeveloper(t, nil)
			testenv.NeedPrograms(t, "unshare", "strace", "mkfs.ext4")
			inNamespace := func(script string) result {
				return d.finish(d.command("unshare", "--mount", "bash", "-ec", "export XDG_STATE_HOME=$PWD/disk/state GOMAXPROCS=1; "+script))
			}
			if inNamespace("truncate -s 96M start; mkfs.ext4 -q -J size=4 start; mkdir disk other; mount -o loop start disk").Status != 0 {
				t.Skip("it needs loop devices")
			}
			inNamespace(`mount -o loop start disk; mkdir -p disk/project/d; cd disk/project; echo 1 >d/a; echo 2 >d/b; echo 3 >d/c
				mirage-mount ` + c.run + " -- " + change + "; cd ../..; umount disk").ok()
			lines := strings.Split(inNamespace(fmt.Sprintf("command=%q finish=%q", c.command, c.finish)+cutAtEachFlush).ok().Stdout, "\n")
			seen := map[string]bool{}
			for cut := range slices.Chunk(lines[:len(lines)-1], 3) {
				seen[cut[1]] = true
				if strings.Contains(cut[0], ".mirage") || cut[1] != old && cut[1] != changed || cut[2] != c.want {
					t.Errorf("after a cut the project holds %q", cut)
				}
			}
			if last := lines[len(lines)-3]; len(seen) != 2 || last != c.want {
				t.Errorf("the cuts showed %v, and the one after the end %q", seen, last)
			}
		})
	}
}
