package main

import "strconv"

func init() { sections["rollback"] = benchRollback }

// benchRollback times whole runs, so that the count at their end is in the figure.
func benchRollback(b *bench) error {
	tree := b.path("project")
	if err := b.switchingTree(tree, 1); err != nil {
		return err
	}
	if err := b.sourceTree(b.path("unpacked"), 3000); err != nil {
		return err
	}
	if err := b.script(tree, `tar -C ../unpacked --exclude .git -cf pack.tar .; echo 'history: false' >off.yaml; echo '{}' >on.yaml`); err != nil {
		return err
	}
	t := b.table("a whole run", "history: false", "with history")
	for _, row := range []struct{ name, before, work string }{
		{"true", "", "true"},
		{"git switch there and back", "", "git switch -q other; git switch -q -"},
		{"untar 3,000 files", "rm -rf out; mkdir out", "tar -C out -xf pack.tar"},
		{"rm -rf of them", "mkdir -p out; tar -C out -xf pack.tar", "rm -rf out"},
	} {
		err := t.row(row.name, func(i int) trial {
			return trial{
				before: func() error { return b.script(tree, row.before) },
				work: func() error {
					return b.run(tree, b.binary, "run", "-f", []string{"off.yaml", "on.yaml"}[i], "--", "bash", "-ec", row.work)
				},
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// switchingTree makes a repository of 10,000 files, with a branch "other" in which 880 differ, or one so many times as large.
func (b *bench) switchingTree(dir string, scale int) error {
	if err := b.sourceTree(dir, scale*10_000); err != nil {
		return err
	}
	return b.script(dir, `git switch -qc other; git ls-files | awk 'NR % 11 == 0' | head -`+strconv.Itoa(scale*880)+` | while read -r f; do echo other >>"$f"; done
		git -c user.name=bench -c user.email=bench@example.com commit -qam other; git switch -q -; git gc -q`)
}
