package main

func init() { sections["stage"] = benchStage }

func benchStage(b *bench) error {
	if err := need("fuse-overlayfs fuse3 ripgrep git", "fuse-overlayfs", "fusermount3", "rg", "git"); err != nil {
		return err
	}
	tree, err := b.workloadTree()
	if err != nil {
		return err
	}
	native, err := b.native("native", tree)
	if err != nil {
		return err
	}
	staged, err := b.mounted("staged", tree, askForCached+`"$0" mount --stage --daemon "$2"`, unmountOurs)
	if err != nil {
		return err
	}
	overlay, err := b.mounted("fuse-overlayfs", tree, mountOverlay, unmountPeer)
	if err != nil {
		return err
	}
	if err := b.compare("10,000 files, staged", []filesystem{native, staged, overlay}, append(readWorkloads, otherWorkloads...)); err != nil {
		return err
	}
	return b.compareWithCopy(staged)
}

// compareWithCopy changes every file on the staged mount, and times the commands on that stage.
func (b *bench) compareWithCopy(staged filesystem) error {
	project := b.path(staged.name)
	ours := func(args ...string) func() error {
		return func() error { return b.run(project, append([]string{b.binary}, args...)...) }
	}
	for _, step := range []func() error{
		ours("discard"),
		func() error {
			return b.script(staged.dir, `find part* -type f -exec bash -c 'for f; do echo changed >>"$f"; done' - {} +`)
		},
		staged.unmount,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	copying := trial{
		work:  func() error { return b.script(project, "mkdir ../copy; cp -r part* ../copy") },
		after: func() error { return b.script(project, "rm -rf ../copy") },
	}
	t := b.table("10,000 changed files", "cp -r", "mirage-mount")
	if err := t.row("diff --stat", func(i int) trial { return []trial{copying, {work: ours("diff", "--stat")}}[i] }); err != nil {
		return err
	}
	return t.row("apply", func(i int) trial { return []trial{copying, {work: ours("apply"), after: ours("undo")}}[i] })
}
