package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

func init() { sections["shell"] = benchShell }

var shellLines = []struct{ name, line string }{
	{"true, from process start", "true"},
	{"grep -r over 2,000 files", "grep -rn TODO part0 | wc -l"},
	{"find over them", "find part0 -name '*.go' -size +4k | wc -l"},
	{"sort and uniq -c, 200,000 lines", "sort words | uniq -c | wc -l"},
	{"sed, 200,000 lines", "sed 's/[0-9]*$/N/' words | wc -c"},
	{"awk, 200,000 lines", "awk '{ n[$1]++ } END { for (k in n) c++; print c }' words"},
	{"a loop of 10,000 turns", "i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done; echo $i"},
}

// warmLines is how many lines make up one timing of a warm session, so that the table's
// milliseconds read as microseconds a line.
const warmLines = 1000

func benchShell(b *bench) error {
	tree := b.path("tree")
	if err := b.sourceTree(tree, 2000); err != nil {
		return err
	}
	const words = `awk 'BEGIN { srand(1); for (i = 0; i < 200000; i++) print "word" int(rand() * 50000) }' > words`
	if err := b.script(tree, words); err != nil {
		return err
	}
	shells := [][]string{{"bash", "-c"}, {b.binary, "sh", "--runtime", "workspace", "-c"}}
	t := b.table("shell", "bash and GNU", "mirage-mount sh")
	for _, row := range shellLines {
		want, err := b.output(tree, "bash", "-c", row.line)
		if err != nil {
			return err
		}
		if err := t.row(row.name, func(i int) trial {
			return trial{work: func() error { return b.expect(want, tree, append(shells[i], row.line)) }}
		}); err != nil {
			return err
		}
	}
	return b.warmSessions(t, tree)
}

func (b *bench) expect(want, dir string, argv []string) error {
	got, err := b.output(dir, argv...)
	if err == nil && got != want {
		err = fmt.Errorf("it printed %q where bash prints %q", got, want)
	}
	return err
}

func (b *bench) warmSessions(t table, dir string) error {
	bash, err := b.converse(dir, "echo hi\n", "hi", "bash")
	if err != nil {
		return err
	}
	ours, err := b.converse(dir, `{"command": "echo hi"}`+"\n", `"stdout":"hi\n"`, b.binary, "sh", "--json")
	if err != nil {
		return err
	}
	return t.row("1,000 trivial lines in a warm session, one by one", func(i int) trial {
		return trial{work: []func() error{bash, ours}[i]}
	})
}

// converse starts a program, and returns work that sends it a request and waits for the reply,
// warmLines times.
func (b *bench) converse(dir, request, reply string, argv ...string) (work func() error, err error) {
	ctx, cancel := context.WithTimeout(b.ctx, commandLimit)
	cmd := b.command(ctx, dir, argv...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		cancel()
		return nil, err
	}
	b.later(func() error {
		defer cancel()
		return errors.Join(in.Close(), cmd.Wait())
	})
	replies := bufio.NewReader(out)
	return func() error {
		for range warmLines {
			if _, err := io.WriteString(in, request); err != nil {
				return err
			}
			if got, err := replies.ReadString('\n'); !strings.Contains(got, reply) {
				return errors.Join(fmt.Errorf("the reply is %q", got), err)
			}
		}
		return nil
	}, nil
}
