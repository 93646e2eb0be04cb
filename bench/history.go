package main

import (
	"fmt"
	"os"
)

func init() { sections["history"] = benchHistory }

const manyCommits = 100_000

// importCommits writes a stream for git fast-import, in which each commit changes two of 5,000 files.
const importCommits = `BEGIN {
	for (i = 1; i <= commits; i++) {
		printf "commit refs/heads/main\ncommitter bench <bench@localhost> %d +0000\ndata <<END\nchange %d\nEND\n", 1500000000 + i, i
		for (j = 0; j < 2; j++) {
			file = (i * 7919 + j * 104729) % 5000
			printf "M 644 inline d%d/e%d/f%d\ndata <<END\n%d %d\nEND\n", file % 20, file % 200, file, i, j
		}
	}
}`

func benchHistory(b *bench) error {
	if err := need("git mawk", "git", "awk"); err != nil {
		return err
	}
	empty, long := b.path("empty"), b.path("long")
	err := b.run(b.dir, "bash", "-ec", `git init -qb main empty; git init -qb main long; cd long
		awk -v commits="$2" "$1" | git fast-import --quiet; git repack -qad; git reset -q --hard`, "bash", importCommits, fmt.Sprint(manyCommits))
	if err != nil {
		return err
	}
	inside := func(dir string, argv ...string) func() error {
		return func() error { return b.run(dir, append([]string{b.binary, "run", "--"}, argv...)...) }
	}
	forget := func() error { return os.RemoveAll(b.path("state", "mirage-mount", "git")) }
	readOne := []string{"git", "cat-file", "-t", "HEAD"}

	t := b.table("later starts", "empty repository", "100,000 commits")
	err = t.row("run -- true", func(i int) trial { return trial{work: inside([]string{empty, long}[i], "true")} })
	if err != nil {
		return err
	}
	const commit = "git -c user.name=bench -c user.email=bench@localhost -c gc.auto=0 -c maintenance.auto=false commit -q --allow-empty -m more"
	err = t.row("a read of an object, after one more commit", func(i int) trial {
		dir := []string{empty, long}[i]
		return trial{before: func() error { return b.script(dir, commit) }, work: inside(dir, readOne...)}
	})
	if err != nil {
		return err
	}

	t = b.table("the first start, 100,000 commits", "git rev-list --objects --all", "a read of an object", "run -- true").brief()
	return t.row("nothing hidden", func(i int) trial {
		native := func() error { return b.script(long, "git rev-list --objects --all >/dev/null") }
		return trial{before: forget, work: []func() error{native, inside(long, readOne...), inside(long, "true")}[i]}
	})
}
