package files

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

func duCommand() command.Command {
	return job.Definition{
		Name: "du",
		Options: "0|null a|all apparent-size B|block-size= b|bytes c|total H|D|dereference-args d|max-depth= exclude= " +
			"h|human-readable inodes k L|dereference l|count-links m P|no-dereference S|separate-dirs si s|summarize " +
			"t|threshold= time x|one-file-system",
		Run: du,
	}.Command()
}

// A tally is the size of some files, and the time of the newest.
type tally struct {
	size   int64
	newest time.Time
}

func (t *tally) add(other tally) {
	if t.size += other.size; other.newest.After(t.newest) {
		t.newest = other.newest
	}
}

type measurer struct {
	*job.Job
	scale     units.Scale
	maxDepth  int
	threshold int64 // the least size shown or, if negative, the greatest
	excluded  []string
	zone      *time.Location
	// open holds the tallies of the directories that the walk is inside.
	open  []dirTally
	total tally
	seen  map[posix.FileID]bool
}

type dirTally struct{ own, beneath tally }

func du(j *job.Job) error {
	m := &measurer{Job: j, excluded: j.Flags.Values("exclude"), zone: datetime.Zone(j.Proc), seen: map[posix.FileID]bool{}}
	if err := m.readOptions(); err != nil {
		return err
	}
	w := walk.Walker{Follow: followOption(j.Flags, walk.Never), Visit: m.visit, Leave: m.leave, Error: m.fail}
	for _, name := range job.OrDot(j.Operands) {
		w.Walk(j.Ctx, j.FS, name)
	}
	if j.Flags.Has("c") {
		m.print(m.total, "total")
	}
	return nil
}

func (m *measurer) readOptions() (err error) {
	if m.scale, err = scaleOption(m.Job, kibibytes, "h", "si", "b", "k", "m", "B"); err != nil {
		return err
	}
	if m.Flags.Has("inodes") && !m.scale.Human {
		m.scale = units.Scale{Unit: 1}
	}
	if text, ok := m.Flags.Value("t"); ok {
		size, negative := strings.CutPrefix(text, "-")
		if m.threshold, err = units.Parse(size); err != nil {
			return job.Fatalf("invalid -t argument '%s'", text)
		}
		if negative {
			m.threshold = -m.threshold
		}
	}
	depth, limited := m.Flags.Value("d")
	switch {
	case limited:
		if m.maxDepth, err = parseCount(depth, "invalid maximum depth %s"); err != nil {
			return job.Usagef("%v", err)
		}
	case !m.Flags.Has("s"):
		m.maxDepth = math.MaxInt
	}
	switch {
	case m.Flags.Has("s") && m.Flags.Has("a"):
		return job.Usagef("cannot both summarize and show all entries")
	case m.Flags.Has("s") && m.maxDepth > 0:
		return job.Usagef("warning: summarizing conflicts with --max-depth=%d", m.maxDepth)
	}
	return nil
}

func (m *measurer) fail(n *walk.Node, err error) {
	switch {
	case errors.Is(err, walk.ErrLoop):
	case n.Attr.Mode.IsDir():
		m.Check(err, "cannot read directory", n.Path)
	default:
		m.Check(err, "cannot access", n.Path)
	}
}

func (m *measurer) skips(n *walk.Node) bool {
	if job.MatchesTail(m.excluded, n.Path, 0) || n.Parent != nil && n.Attr.Dev != n.Parent.Attr.Dev && m.Flags.Has("x") {
		return true
	}
	mayRecur := n.Attr.Nlink > 1 && !n.Attr.Mode.IsDir() || len(m.Operands) > 1 || m.Flags.Has("L")
	if !mayRecur || n.Attr.Ino == 0 || m.Flags.Has("l") {
		return false
	}
	seen := m.seen[n.Attr.ID()]
	m.seen[n.Attr.ID()] = true
	return seen
}

func (m *measurer) visit(n *walk.Node) walk.Step {
	if m.Stopped() {
		return walk.Stop
	}
	if m.skips(n) {
		return walk.Skip
	}
	t := tally{n.Attr.Blocks * blockSize, n.Attr.Mtime}
	if m.Flags.Has("inodes") {
		t.size = 1
	} else if m.Flags.Has("b", "apparent-size") {
		t.size = n.Attr.Size
	}
	m.total.add(t)
	if n.Attr.Mode.IsDir() {
		m.open = append(m.open[:n.Depth], dirTally{own: t})
		return walk.Continue
	}
	if n.Depth > 0 {
		m.open[n.Depth-1].own.add(t)
	}
	if n.Depth == 0 || m.Flags.Has("a") {
		m.report(n, t)
	}
	return walk.Continue
}

func (m *measurer) leave(n *walk.Node) walk.Step {
	dir := m.open[n.Depth]
	whole := dir.own
	if whole.add(dir.beneath); n.Depth > 0 {
		m.open[n.Depth-1].beneath.add(whole)
	}
	if m.Flags.Has("S") {
		whole = dir.own
	}
	m.report(n, whole)
	return walk.Continue
}

func (m *measurer) report(n *walk.Node, t tally) {
	if n.Depth <= m.maxDepth && t.size >= m.threshold && (m.threshold >= 0 || t.size <= -m.threshold) {
		m.print(t, n.Path)
	}
}

func (m *measurer) print(t tally, name string) {
	if m.Print(m.scale.Format(t.size), "\t"); m.Flags.Has("time") {
		m.Print(datetime.Format("%F %R\t", t.newest.In(m.zone)))
	}
	m.Print(name, m.Terminator("0"))
}
