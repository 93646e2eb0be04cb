package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

func init() { sections["mount"] = benchMount }

// A filesystem is one contender: its own copy of the tree, and a way to show it at dir.
type filesystem struct {
	name, dir      string
	mount, unmount func() error
}

func (b *bench) native(name, tree string) (filesystem, error) {
	nothing := func() error { return nil }
	f := filesystem{name: name, dir: b.path(strings.ReplaceAll(name, " ", "-")), mount: nothing, unmount: nothing}
	return f, b.run(b.dir, "cp", "-a", tree, f.dir)
}

// mounted mounts a copy of the tree, with a script that finds it in $1 and the mountpoint in $2.
func (b *bench) mounted(name, tree, mountScript, unmountScript string) (filesystem, error) {
	f, err := b.native(name, tree)
	if err != nil {
		return f, err
	}
	source, mountpoint, isMounted := f.dir, f.dir+".mount", false
	change := func(script string, to bool) func() error {
		return func() error {
			if isMounted == to {
				return nil
			}
			err := b.run(source, "bash", "-ec", script, b.binary, source, mountpoint)
			if err == nil {
				isMounted = to
			}
			return err
		}
	}
	f.dir, f.mount, f.unmount = mountpoint, change(mountScript, true), change(unmountScript, false)
	b.later(f.unmount)
	if err := os.Mkdir(mountpoint, 0o755); err != nil {
		return f, err
	}
	return f, f.mount()
}

const (
	mountOverlay = `mkdir -p "$1".{upper,work}; fuse-overlayfs -o "lowerdir=$1,upperdir=$1.upper,workdir=$1.work" "$2"`
	askForCached = `echo "cache: cached" >mirage.yaml; "$0" trust >/dev/null; `
	unmountOurs  = `"$0" unmount "$2"`
	unmountPeer  = `fusermount3 -u "$2"`
)

func (b *bench) filesystems(tree string) ([]filesystem, error) {
	native, err := b.native("native", tree)
	all := []filesystem{native}
	for _, c := range []struct{ name, mount, unmount string }{
		{"cached", askForCached + `"$0" mount --daemon "$2"`, unmountOurs},
		{"checked", `"$0" mount --daemon "$2"`, unmountOurs},
		{"bindfs", `bindfs --no-allow-other "$1" "$2"`, unmountPeer},
		{"fuse-overlayfs", mountOverlay, unmountPeer},
	} {
		if err != nil {
			break
		}
		var f filesystem
		f, err = b.mounted(c.name, tree, c.mount, c.unmount)
		all = append(all, f)
	}
	return all, err
}

// A workload is scripts that run in the filesystem's directory.
type workload struct {
	name, before, work, after string
	// fresh mounts the filesystem anew before each round.
	fresh bool
	slow  bool
	// few is for slow work that needs warm caches.
	few bool
}

const (
	untar     = "mkdir unpacked; tar xf ../some.tar -C unpacked --no-same-owner --no-same-permissions"
	writeBig  = "dd if=/dev/zero of=big bs=1M count=1024 status=none"
	searchAll = "grep -r --exclude-dir=.git -c zzyzx . | wc -l"
)

var readWorkloads = []workload{
	{name: "warm git status", work: "git status --porcelain"},
	{name: "warm grep -r", work: searchAll},
	{name: "warm find", work: "find . -type f -size +4k"},
	{name: "warm rg", work: "rg -c errors.New ."},
}

var otherWorkloads = []workload{
	{name: "first grep -r", work: searchAll, fresh: true},
	{name: "untar 3,000 files", work: untar, after: "rm -rf unpacked"},
	{name: "rm -rf of them", before: untar, work: "rm -rf unpacked"},
	{name: "write 1 GB", work: writeBig, after: "rm big", slow: true},
	{name: "read 1 GB", before: writeBig, work: "dd if=big of=/dev/null bs=1M status=none", after: "rm big", fresh: true, slow: true},
}

// workloadTree makes the files that the workloads need, and returns the tree.
func (b *bench) workloadTree() (string, error) {
	tree := b.path("tree")
	if err := b.sourceTree(tree, 10_000); err != nil {
		return "", err
	}
	return tree, b.script(tree, "git ls-files | head -n 3000 | tar cf ../some.tar -T -")
}

func benchMount(b *bench) error {
	if err := need("bindfs fuse-overlayfs fuse3 ripgrep git", "bindfs", "fuse-overlayfs", "fusermount3", "rg", "git"); err != nil {
		return err
	}
	tree, err := b.workloadTree()
	if err != nil {
		return err
	}
	if err := b.run(".", "bash", "-ec", `mkdir "$0"; git ls-files -z | tar c --null -T - | tar x -C "$0"`, b.path("module")); err != nil {
		return err
	}
	all, err := b.filesystems(tree)
	if err != nil {
		return err
	}
	return b.compare("10,000 files", all, slices.Concat(readWorkloads, otherWorkloads, []workload{goBuild}))
}

// goBuild compiles a package and links this very module, whose source the tree holds.
var goBuild = workload{
	name:   "go build after an edit",
	before: `[ -d module ] || cp -r ../module .; echo "var _ = $RANDOM$RANDOM" >>module/cmd/mirage-mount/main.go`,
	work:   "cd module; CGO_ENABLED=0 go build -buildvcs=false -trimpath -o out ./cmd/mirage-mount",
	after:  "rm module/out",
	few:    true,
}

func (b *bench) compare(title string, all []filesystem, workloads []workload) error {
	var names []string
	for _, f := range all {
		names = append(names, f.name)
	}
	if err := b.run(b.dir, "sync"); err != nil {
		return err
	}
	t := b.table(title, names...)
	for _, w := range workloads {
		t := t
		if w.slow {
			t = t.brief()
		}
		if w.few {
			t.warmUps, t.rounds = 1, min(t.rounds, 3)
		}
		if err := t.row(w.name, func(i int) trial { return w.on(b, all[i]) }); err != nil {
			return err
		}
	}
	return nil
}

func (w workload) on(b *bench, f filesystem) trial {
	return trial{
		before: func() error {
			if err := b.script(f.dir, w.before); err != nil || !w.fresh {
				return err
			}
			if err := f.unmount(); err != nil {
				return fmt.Errorf("remounting: %w", err)
			}
			return f.mount()
		},
		work:  func() error { return b.script(f.dir, w.work) },
		after: func() error { return b.script(f.dir, w.after) },
	}
}
