package diff

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// A file is one side of a comparison.
type file struct {
	name string
	attr mounts.Attr
	// absent is set for a missing file that counts as empty.
	absent bool
	lines  []string
}

// A pair is two files and how they differ.
type pair struct {
	old, new *file
	changes  []linediff.Change
	hunks    []linediff.Hunk
}

func (d *differ) fail(name string, err error) {
	if !d.Stopped() {
		d.Warnf("%s: %s", name, command.Describe(err))
	}
	d.Status = trouble
}

func (d *differ) report(format string, args ...any) {
	d.Printf(format+"\n", args...)
	d.Status = max(d.Status, different)
}

// mayLack reports whether a file missing from the old (0) or new (1) side counts as empty.
func (d *differ) mayLack(side int) bool {
	return d.Flags.Has("N") || side == 0 && d.Flags.Has("unidirectional-new-file")
}

func (d *differ) examine(name string) (*file, error) {
	if name == "-" {
		return &file{name: name, attr: mounts.Attr{Mtime: time.Now()}}, nil
	}
	attr, err := d.Examine(name, !d.Flags.Has("no-dereference"))
	return &file{name: name, attr: attr}, err
}

// examinePair reports a file that cannot be examined, and then returns nil.
func (d *differ) examinePair(names [2]string) *pair {
	var files [2]*file
	var errs [2]error
	for i, name := range names {
		files[i], errs[i] = d.examine(name)
	}
	p := &pair{old: files[0], new: files[1]}
	for i, err := range errs {
		if job.Is(err, syscall.ENOENT) && errs[1-i] == nil && d.mayLack(i) {
			files[i].absent, files[i].attr = true, mounts.Attr{Mode: files[1-i].attr.Mode & fs.ModeDir, Mtime: time.Unix(0, 0)}
		} else if err != nil {
			d.fail(names[i], err)
			p = nil
		}
	}
	return p
}

func (d *differ) operands(oldName, newName string) error {
	p := d.examinePair([2]string{oldName, newName})
	if p != nil && p.old.attr.Mode.IsDir() != p.new.attr.Mode.IsDir() {
		switch {
		case oldName == "-" || newName == "-":
			return job.Fatalf("cannot compare '-' to a directory")
		case p.old.attr.Mode.IsDir():
			oldName = walk.Join(oldName, path.Base(newName))
		default:
			newName = walk.Join(newName, path.Base(oldName))
		}
		p = d.examinePair([2]string{oldName, newName})
	}
	if p != nil {
		d.compare(p, nil)
	}
	return nil
}

// compare is given the pairs of directories that lead to p.
func (d *differ) compare(p *pair, parents []*pair) {
	oldKind, newKind := p.old.attr.Mode.Type(), p.new.attr.Mode.Type()
	switch nested := len(parents) > 0; {
	case oldKind == fs.ModeDir && newKind == fs.ModeDir && nested && !d.Flags.Has("r"):
		d.Printf("Common subdirectories: %s and %s\n", p.old.name, p.new.name)
	case oldKind == fs.ModeDir && newKind == fs.ModeDir:
		d.directories(p, parents)
	case oldKind == fs.ModeSymlink && newKind == fs.ModeSymlink:
		d.links(p)
	case (oldKind|newKind)&(fs.ModeDir|fs.ModeSymlink) != 0 || nested && oldKind|newKind != 0:
		d.report("File %s is a %s while file %s is a %s", p.old.name, kindOf(p.old.attr), p.new.name, kindOf(p.new.attr))
	default:
		d.contents(p, nested)
	}
}

func kindOf(attr mounts.Attr) string {
	if attr.Mode.IsRegular() && attr.Size == 0 {
		return "regular empty file"
	}
	kinds := map[fs.FileMode]string{
		0: "regular file", fs.ModeDir: "directory", fs.ModeSymlink: "symbolic link", fs.ModeNamedPipe: "fifo", fs.ModeSocket: "socket",
	}
	return cmp.Or(kinds[attr.Mode.Type()], "special file")
}

func (d *differ) links(p *pair) {
	oldText, oldErr := d.FS.Readlink(p.old.name)
	newText, newErr := d.FS.Readlink(p.new.name)
	if err := cmp.Or(oldErr, newErr); err != nil {
		d.fail(p.old.name, err)
	} else if oldText != newText {
		d.report("Symbolic links %s and %s differ", p.old.name, p.new.name)
	}
}

func (d *differ) directories(p *pair, parents []*pair) {
	if slices.ContainsFunc(parents, func(above *pair) bool {
		return (p.old.absent || above.old.attr.SameFile(p.old.attr)) && (p.new.absent || above.new.attr.SameFile(p.new.attr))
	}) {
		d.Warnf("%s: recursive directory loop", p.old.name)
		d.Status = trouble
		return
	}
	dirs := [2]*file{p.old, p.new}
	listed := map[string][2]*command.Entry{}
	for side, dir := range dirs {
		entries, err := d.FS.ReadDir(dir.name)
		if err != nil && !dir.absent {
			d.fail(dir.name, err)
			return
		}
		for _, entry := range entries {
			both := listed[entry.Name]
			both[side] = &entry
			listed[entry.Name] = both
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		switch lacking := slices.Index(new(listed[name])[:], nil); {
		case d.Stopped():
			return
		case job.MatchesAny(d.excluded, name, 0):
		case lacking >= 0 && !d.mayLack(lacking):
			d.report("Only in %s: %s", dirs[1-lacking].name, name)
		default:
			if child := d.childPair(p, name, listed[name]); child != nil {
				d.compare(child, append(parents, p))
			}
		}
	}
}

// childPair saves two round trips where the listings say enough.
func (d *differ) childPair(p *pair, name string, entries [2]*command.Entry) *pair {
	names := [2]string{walk.Join(p.old.name, name), walk.Join(p.new.name, name)}
	if slices.ContainsFunc(entries[:], func(e *command.Entry) bool { return e == nil || job.IsLink(e.Attr) }) {
		return d.examinePair(names)
	}
	return &pair{old: &file{name: names[0], attr: entries[0].Attr}, new: &file{name: names[1], attr: entries[1].Attr}}
}

// label returns the name to show for the old (0) or new (1) file.
func (d *differ) label(side int, fallback string) string {
	if labels := d.Flags.Values("L"); side < len(labels) {
		return labels[side]
	}
	return fallback
}

func (d *differ) contents(p *pair, nested bool) {
	var inputs [2]*job.Input
	for side, f := range []*file{p.old, p.new} {
		name := f.name
		if f.absent {
			name = "/dev/null"
		}
		in, err := d.Open(name)
		if err != nil {
			d.fail(f.name, err)
			return
		}
		defer in.Close()
		inputs[side] = in
	}
	names := d.label(0, p.old.name) + " and " + d.label(1, p.new.name)
	binary := !d.Flags.Has("a") && (isBinary(inputs[0]) || isBinary(inputs[1]))
	brief := d.Flags.Has("q")
	same := true
	switch {
	case p.old.name == "-" && p.new.name == "-":
	case binary || brief && d.key == nil && !d.Flags.Has("B", "I", "strip-trailing-cr"):
		same = sameBytes(inputs)
	default:
		same = d.compareLines(p, inputs)
	}
	for _, in := range inputs {
		if err := cmp.Or(in.Err(), d.Ctx.Err()); err != nil {
			d.fail(in.Name, err)
			return
		}
	}
	switch {
	case !same && brief:
		d.report("Files %s differ", names)
	case !same && binary:
		d.report("Binary files %s differ", names)
	case !same || d.showsAll && !brief && !binary:
		d.show(p, nested)
	}
	if same && d.Flags.Has("s") {
		d.Printf("Files %s are identical\n", names)
	}
}

func (d *differ) show(p *pair, nested bool) {
	if nested {
		words := slices.Concat([]string{"diff"}, d.switches(), []string{d.label(0, quoteName(p.old.name)), d.label(1, quoteName(p.new.name))})
		d.Print(strings.Join(words, " "), "\n")
	}
	d.print(d, p)
	d.Status = max(d.Status, min(len(p.hunks), different))
}

// switches returns the arguments that are not operands, quoted for a shell.
func (d *differ) switches() []string {
	var words []string
	operands := d.Operands
	for _, arg := range slices.Backward(d.Args[1:]) {
		if last := len(operands) - 1; last >= 0 && arg == operands[last] {
			operands = operands[:last]
		} else {
			words = slices.Insert(words, 0, command.QuoteIfNeeded(arg))
		}
	}
	return words
}

func quoteName(name string) string {
	if escaped := job.Escape(name, `"`); escaped != name || strings.Contains(name, " ") {
		return `"` + escaped + `"`
	}
	return name
}

func isBinary(in *job.Input) bool {
	const probe = 4096
	start := in.Peek()
	return bytes.IndexByte(start[:min(len(start), probe)], 0) >= 0
}

func sameBytes(inputs [2]*job.Input) bool {
	for {
		a, b := inputs[0].Peek(), inputs[1].Peek()
		n := min(len(a), len(b))
		if n == 0 || !bytes.Equal(a[:n], b[:n]) {
			return len(a)+len(b) == 0
		}
		inputs[0].Discard(n)
		inputs[1].Discard(n)
	}
}

// compareLines leaves errors to be found in the inputs and the context.
func (d *differ) compareLines(p *pair, inputs [2]*job.Input) (same bool) {
	for side, f := range []*file{p.old, p.new} {
		data, _ := inputs[side].All()
		if d.Flags.Has("strip-trailing-cr") {
			data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		}
		f.lines = linediff.Lines(string(data))
	}
	opts := linediff.Options{Key: d.key, Context: d.context, Minimal: d.Flags.Has("d")}
	p.changes, _ = linediff.Compare(d.Ctx, p.old.lines, p.new.lines, opts)
	for i, c := range p.changes {
		p.changes[i].Minor = !slices.ContainsFunc(c.Old.Of(p.old.lines), d.matters) && !slices.ContainsFunc(c.New.Of(p.new.lines), d.matters)
	}
	p.hunks = linediff.Hunks(p.changes, d.context, len(p.old.lines))
	return len(p.hunks) == 0
}

func (d *differ) matters(line string) bool {
	if d.Flags.Has("B") && (line == "\n" || d.Flags.Has("b", "w", "Z") && strings.Trim(line, whiteSpace) == "") {
		return false
	}
	return !matches(d.ignored, line)
}

func matches(pattern *regex.Regexp, line string) bool {
	if pattern == nil {
		return false
	}
	found, _ := pattern.MatchString(strings.TrimSuffix(line, "\n")) // a search that gives up hides no change
	return found
}
