package main

import "fmt"

func init() { sections["scale"] = benchScale }

const manyFiles = 100_000

func benchScale(b *bench) error {
	if err := need("ripgrep git", "rg", "git"); err != nil {
		return err
	}
	// Both read one copy of the tree, which is large.
	native := filesystem{name: "native", dir: b.path("tree")}
	if err := b.sourceTree(native.dir, manyFiles); err != nil {
		return err
	}
	cached := filesystem{name: "cached", dir: b.path("mount")}
	if err := b.run(native.dir, "bash", "-ec", askForCached+`mkdir "$1"; "$0" mount --daemon "$1"`, b.binary, cached.dir); err != nil {
		return err
	}
	b.later(func() error { return b.run(b.dir, b.binary, "unmount", cached.dir) })

	daemon, err := b.daemon()
	if err != nil {
		return err
	}
	before := daemon.residentKB()
	if err := b.compare("100,000 files", []filesystem{native, cached}, readWorkloads); err != nil {
		return err
	}
	fmt.Printf("\nThe daemon has grown by %d bytes a file, and has %d descriptors open.\n",
		(daemon.residentKB()-before)*1024/manyFiles, daemon.descriptors())

	// The kernel forgets a directory's files when its name goes.
	if err := b.script(native.dir, `mkdir ../away; mv part* ../away; sleep 3`); err != nil {
		return err
	}
	fmt.Printf("Once the kernel has forgotten them, %d bytes a file and %d descriptors are left.\n",
		(daemon.residentKB()-before)*1024/manyFiles, daemon.descriptors())
	daemon.printIdleCost()
	return nil
}
