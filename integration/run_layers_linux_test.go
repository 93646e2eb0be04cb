package integration

import (
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// Each of these guards has another behind it, so only a direct look shows that it is there.
func TestRunHasEveryLayer(t *testing.T) {
	asEachUser(t, map[string]string{"../outside": "", "closed": ""}, func(d *developer) {
		// The files in /proc of a process that cannot be dumped belong to root.
		d.inside(fails + `test -O /proc/self/environ; ((UID == 0)) || fails test -O /proc/1/environ`).ok()
		d.inside(fails + `cat closed; chmod 0 closed; fails cat closed; chmod 600 closed`).ok()
		// With a file's own descriptor, a program could change its mode.
		d.host(`mirage-mount run -- sh -c 'test -p /dev/stdin && test -p /dev/stdout' <../outside >>../outside`).ok()
	})
}

func TestDirectKeepsTheProjectsMode(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, map[string]string{
		"build/tool": "#!/bin/sh\n", "../data/sub/file": "",
		"read.yaml":   "mode: read\ndirect: [build]\n",
		"write.yaml":  "mode: write\ndirect: [build]\n",
		"nested.yaml": "direct: [data/sub]\nmounts: {./data: {vfs: disk, config: {root: ../data}}}\n",
	})
	d.host("chmod +x build/tool").ok()
	d.inside(fails+"cat build/tool; fails put build/new", "-f", "read.yaml").ok()
	d.inside(fails+"put build/new; fails build/tool", "-f", "write.yaml").ok()
	d.inside("true", "-f", "nested.yaml").exits(125).tells("not a directory of the project itself")
}

// Where mounts are shared, as under systemd, one that the host makes later would arrive writable.
func TestNoMountOfTheHostPropagates(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, nil)
	testenv.NeedPrograms(t, "unshare")
	d.finish(d.program("unshare", "--map-root-user", "--mount", "bash", "-ec", `mount --make-rshared /
		grep -q shared: /proc/self/mountinfo; mirage-mount run -- grep -cE 'shared:|master:' /proc/self/mountinfo`)).prints("0\n")
}
