package main

import (
	"errors"
	"fmt"
)

func init() { sections["shell"] = benchShell }

// A shellRow is a line, and how many times it makes up one timing.
type shellRow struct {
	name, line string
	times      int
	slow       bool
}

var (
	grepRow = shellRow{name: "grep -r over 2,000 files", line: "grep -rn TODO part0 | wc -l"}
	sortRow = shellRow{name: "sort and uniq -c, 200,000 lines", line: "sort words | uniq -c | wc -l"}

	startRows = []shellRow{{name: "true", line: "true"}, grepRow, sortRow}
	warmRows  = []shellRow{
		{name: "1,000 trivial lines", line: "echo hi", times: 1000},
		{name: "100 small pipelines", line: "echo b a c | tr ' ' '\\n' | sort | head -n 2", times: 100},
		{name: "a loop of 10,000 turns", line: "i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done; echo $i"},
		grepRow,
		{name: "find over them", line: "find part0 -name '*.go' -size +4k | wc -l"},
		sortRow,
		{name: "sed, 100 MB", line: "sed 's/status=404/missing/' log | wc -c", slow: true},
		{name: "awk, 100 MB", line: "awk '{ n[$2] += $7 } END { for (k in n) if (n[k] % 2) odd++; print odd }' log", slow: true},
	}
)

const justBashName = "just-bash"

const makeTexts = `
	awk 'BEGIN { srand(1); for (i = 0; i < 200000; i++) print "word" int(rand() * 50000) }' >words
	awk 'BEGIN {
		srand(1)
		for (size = 0; size < 1e8; size += length(line) + 1) {
			line = sprintf("2026-01-%02d host%d GET /api/items/%d status=%d bytes %d",
				1 + rand() * 28, rand() * 50, rand() * 1e5, 204 + int(rand() * 4) * 100, rand() * 1e6)
			print line
		}
	}' >log`

func benchShell(b *bench) error {
	if err := need("npm", "node", "npm"); err != nil {
		return err
	}
	tree := b.path("tree")
	if err := b.sourceTree(tree, 2000); err != nil {
		return err
	}
	if err := b.script(tree, makeTexts); err != nil {
		return err
	}
	starting := func(argv ...string) session {
		return func(line string) (string, error) { return b.output(tree, append(argv, line)...) }
	}
	err := compareShells(b.table("from process start", "bash and GNU", "mirage-mount sh"), startRows,
		starting("bash", "-c"), starting(b.binary, "sh", "--runtime", "workspace", "-c"))
	if err != nil {
		return err
	}
	bash, bashErr := b.bashSession(tree)
	ours, ourErr := b.jsonSession(tree, b.binary, "sh", "--runtime", "workspace", "--json")
	justBash, peerErr := b.justBashSession(tree)
	if err := errors.Join(bashErr, ourErr, peerErr); err != nil {
		return err
	}
	return compareShells(b.table("in a warm session", "bash and GNU", "mirage-mount sh", justBashName), warmRows, bash, ours, justBash)
}

// compareShells also checks that each prints what the first does.
func compareShells(t table, rows []shellRow, shells ...session) error {
	for _, row := range rows {
		t := t
		if row.slow {
			t = t.brief()
		}
		var want string
		timed := make([]bool, len(shells))
		err := t.row(row.name, func(i int) trial {
			if row.slow && t.contenders[i] == justBashName && timed[i] {
				return trial{} // it takes a minute
			}
			timed[i] = true
			return trial{work: func() error {
				for range max(1, row.times) {
					got, err := shells[i](row.line)
					switch {
					case err != nil:
						return err
					case i == 0:
						want = got
					case got != want:
						return fmt.Errorf("it printed %q where bash prints %q", got, want)
					}
				}
				return nil
			}}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
