package main

import (
	"bytes"
	"io"
	"os"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/escape"
)

func init() { sections["terminal"] = benchTerminal }

// benchTerminal gives the filter's own time beside that of a whole run, which is the most that it can add.
func benchTerminal(b *bench) error {
	if err := need("bsdutils", "script"); err != nil {
		return err
	}
	const line = "\x1b[1;32m   Compiling\x1b[0m some-package v1.2.3 (/srv/app/crates/some-package) \x1b[2m[12/340]\x1b[0m\n"
	output := bytes.Repeat([]byte(line), 100_000_000/len(line))
	dir, err := b.project("project", "")
	if err != nil {
		return err
	}
	if err := os.WriteFile(dir+"/output", output, 0o600); err != nil {
		return err
	}
	onTerminal := func(command string) func() error {
		return func() error {
			return b.run(dir, "bash", "-ec", `program=$1 script -qec "$0" /dev/null >/dev/null`, command, b.binary)
		}
	}
	work := []func() error{onTerminal(`"$program" run -- cat output`), onTerminal("cat output"), func() error {
		filter := escape.NewFilter(io.Discard, func() bool { return false })
		for piece := range slices.Chunk(output, 4<<10) {
			if _, err := filter.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}}
	return b.table("on a terminal", "run", "native", "the filter alone").brief().row("100 MB in colour", func(i int) trial { return trial{work: work[i]} })
}
