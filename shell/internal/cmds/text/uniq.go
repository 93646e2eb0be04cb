package text

import (
	"cmp"
	"math"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const uniqOptions getopt.Spec = "# c|count d|repeated D all-repeated? f|skip-fields= group? i|ignore-case " +
	"s|skip-chars= u|unique w|check-chars= z|zero-terminated"

// A grouper is one run of uniq.
type grouper struct {
	*job.Job
	fields, chars, width int
	// The lines to show: that of a group of one, the first of a larger group, and its others.
	singles, firsts, others bool
	counted                 bool
	// parting says where empty lines go: none, separate, prepend, append or both.
	parting string
	end     byte
	groups  int
}

func uniq(j *job.Job) error {
	g, err := newGrouper(j)
	if err = cmp.Or(err, j.WantOperands(0, 2)); err != nil {
		return err
	}
	names := append(slices.Clone(j.Operands), "-", "-")
	in, err := j.Open(names[0])
	if err != nil {
		return job.FileError(names[0], err)
	}
	defer in.Close()
	if err = j.Redirect(names[1], func() { g.run(in) }); in.Err() != nil {
		return job.Fatalf("error reading %s", command.Quote(in.Name))
	}
	return err
}

func newGrouper(j *job.Job) (*grouper, error) {
	has := j.Flags.Has
	all := has("D", "all-repeated")
	g := &grouper{
		Job: j, singles: !has("d") && !all, firsts: !has("u"), others: all || has("group"),
		counted: has("c"), end: lineEnd(j),
	}
	var errs [5]error
	g.fields, errs[0] = uniqCount(j, j.Flags.Last("#", "f"), 0, "fields to skip")
	g.chars, errs[1] = uniqCount(j, "s", 0, "bytes to skip")
	g.width, errs[2] = uniqCount(j, "w", math.MaxInt, "bytes to compare")
	g.parting, errs[3] = job.Choose("--all-repeated", cmp.Or(j.ValueOr("all-repeated", ""), "none"), "none prepend separate")
	if has("group") {
		g.parting, errs[4] = job.Choose("--group", cmp.Or(j.ValueOr("group", ""), "separate"), "prepend append separate both")
	}
	switch {
	case has("group") && (all || has("c", "d", "u")):
		return nil, job.Usagef("--group is mutually exclusive with -c/-d/-D/-u")
	case all && g.counted:
		return nil, job.Usagef("printing all duplicated lines and repeat counts is meaningless")
	}
	return g, cmp.Or(errs[:]...)
}

func uniqCount(j *job.Job, option string, fallback int, what string) (int, error) {
	count, err := j.Number(option, fallback, 0, "")
	if err != nil {
		return 0, job.Fatalf("%s: invalid number of %s", j.ValueOr(option, ""), what)
	}
	return count, nil
}

func (g *grouper) key(line []byte) []byte {
	at := 0
	for left := g.fields; left > 0 && at < len(line); left-- {
		at = skipField(line, at)
	}
	line = line[at:]
	line = line[min(g.chars, len(line)):]
	return line[:min(g.width, len(line))]
}

func (g *grouper) run(in *job.Input) {
	compare := comparison(g.Job)
	// Where the first line of every group is shown as it stands, it need not wait.
	eager := g.singles && g.firsts && !g.counted
	var held, key []byte
	size := 0
	for line := range in.Lines(g.end) {
		if size > 0 && compare(key, g.key(line)) != 0 {
			g.finish(held, size, eager)
			size = 0
		}
		switch size++; {
		case eager && (size == 1 || g.others):
			g.show(line, size == 1)
		case g.others && size > 1:
			g.show(held, size == 2)
		}
		if size == 1 || g.others {
			held = append(held[:0], line...)
			key = g.key(held)
		}
	}
	if size > 0 {
		if g.finish(held, size, eager); g.parting == "append" || g.parting == "both" {
			g.PutByte(g.end)
		}
	}
}

func (g *grouper) finish(held []byte, size int, shown bool) {
	if shown || size == 1 && !g.singles || size > 1 && !g.firsts {
		return
	}
	if g.counted {
		putNumber(g.Job, size, 7)
		g.PutByte(' ')
	}
	g.PutLine(held, g.end)
}

func (g *grouper) show(line []byte, startsGroup bool) {
	if startsGroup && g.parting != "none" {
		if g.groups++; g.groups > 1 || g.parting == "prepend" || g.parting == "both" {
			g.PutByte(g.end)
		}
	}
	g.PutLine(line, g.end)
}
