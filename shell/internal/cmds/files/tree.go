package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/internal/git/gitignore"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
	"github.com/mirage-mount/mirage-mount/shell/internal/vercmp"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const treeOptions getopt.Spec = "a d l f x L= P= I= gitignore ignore-case prune noreport charset= filelimit= " +
	"N Q p u g s h si du F v t U r dirsfirst filesfirst i n"

func treeCommand() command.Command {
	return job.Definition{
		Name:    "tree",
		Options: treeOptions,
		Run:     tree,
	}.Command()
}

// A branch is a file with all that is shown beneath it.
type branch struct {
	*walk.Node
	children []*branch
	// target is the text of a link, and leadsTo the mode of what it names.
	target  string
	leadsTo fs.FileMode
	note    string
	size    int64
	// ignored is the .gitignore of a directory.
	ignored gitignore.List
}

func (b *branch) isDir() bool { return b.Attr.Mode.IsDir() || b.leadsTo.IsDir() }

type treePrinter struct {
	*job.Job
	maxDepth, fileLimit int
	wanted, unwanted    []string
	matching            fnmatch.Flags
	// lines are what precedes an entry: a tee, a corner, a bar and a blank.
	lines [4]string
	// open holds the branches that the walk is inside.
	open        []*branch
	dirs, files int
}

func tree(j *job.Job) error {
	t := &treePrinter{Job: j}
	if err := t.readOptions(); err != nil {
		return err
	}
	w := walk.Walker{Follow: walk.Roots, Visit: t.visit, Listed: t.listed, Error: t.fail}
	if j.Flags.Has("l") {
		w.Follow = walk.Always
	}
	var used int64
	for _, name := range job.OrDot(j.Operands) {
		if t.open = nil; !w.Walk(j.Ctx, j.FS, name) {
			return nil
		}
		root := t.open[0]
		t.arrange(root)
		t.print(root, "", "")
		used += root.size
	}
	if !j.Flags.Has("noreport") {
		t.report(used)
	}
	return nil
}

func (t *treePrinter) readOptions() (err error) {
	if text, ok := t.Flags.Value("L"); ok {
		if t.maxDepth, _ = strconv.Atoi(text); t.maxDepth < 1 {
			return job.Fatalf("Invalid level, must be greater than 0.")
		}
	}
	if text, ok := t.Flags.Value("filelimit"); ok {
		t.fileLimit, err = parseCount(text, "invalid file limit %s")
	}
	alternatives := func(option string) []string {
		return strings.FieldsFunc(strings.Join(t.Flags.Values(option), "|"), func(r rune) bool { return r == '|' })
	}
	if t.wanted, t.unwanted = alternatives("P"), alternatives("I"); t.Flags.Has("ignore-case") {
		t.matching = fnmatch.Fold
	}
	switch charset, _ := t.Flags.Value("charset"); {
	case t.Flags.Has("i"):
	case slices.Contains([]string{"", "utf-8", "utf8"}, strings.ToLower(charset)):
		t.lines = [4]string{"├── ", "└── ", "│\u00a0\u00a0 ", "    "}
	default:
		t.lines = [4]string{"|-- ", "`-- ", "|   ", "    "}
	}
	return err
}

func (t *treePrinter) matches(patterns []string, b *branch) bool {
	return job.MatchesAny(patterns, b.Name, t.matching) || b.isDir() && job.MatchesAny(patterns, b.Name+"/", t.matching)
}

// ignores asks the .gitignore of each directory above b, the nearest first.
func (t *treePrinter) ignores(b *branch) bool {
	if !t.Flags.Has("gitignore") {
		return false
	}
	names := []string{b.Name}
	for _, dir := range slices.Backward(t.open[:b.Depth]) {
		if verdict := dir.ignored.Judge(names, b.isDir()); verdict != gitignore.Unmatched {
			return verdict == gitignore.Matched
		}
		names = slices.Insert(names, 0, dir.Name)
	}
	return false
}

func (t *treePrinter) shows(b *branch) bool {
	switch {
	case b.Name[0] == '.' && !t.Flags.Has("a"), t.matches(t.unwanted, b), t.ignores(b):
		return false
	case b.isDir():
		return true
	}
	return !t.Flags.Has("d") && (len(t.wanted) == 0 || t.matches(t.wanted, b))
}

// add puts a file in the tree, and returns nil if it is not to be shown.
func (t *treePrinter) add(n *walk.Node) *branch {
	b := &branch{Node: n, size: n.Attr.Size}
	if n.Depth > 0 && (n.Followed || job.IsLink(n.Attr)) {
		b.target, _ = t.FS.Readlink(n.Path) // a link that cannot be read shows as a name
		if attr, err := t.FS.Stat(n.Path); err == nil {
			b.leadsTo = attr.Mode
		}
	}
	if n.Depth > 0 {
		if !t.shows(b) {
			return nil
		}
		t.open[n.Depth-1].children = append(t.open[n.Depth-1].children, b)
	}
	t.open = append(t.open[:n.Depth], b)
	return b
}

func (t *treePrinter) visit(n *walk.Node) walk.Step {
	b := t.add(n)
	switch {
	case b == nil:
		return walk.Skip
	case n.Depth == 0:
		if !b.isDir() {
			b.note = "  [error opening dir]"
		}
	case n.Depth == t.maxDepth && !t.Flags.Has("du"), n.Attr.Dev != n.Parent.Attr.Dev && t.Flags.Has("x"):
		return walk.Skip
	}
	return walk.Continue
}

// listed reads a directory's .gitignore, and applies --filelimit.
func (t *treePrinter) listed(dir *walk.Node, entries []command.Entry) []command.Entry {
	if t.Flags.Has("gitignore") && slices.ContainsFunc(entries, isGitignore) {
		data, _ := records.ReadFile(t.Proc, walk.Join(dir.Path, ".gitignore")) // unread, it ignores nothing
		t.open[dir.Depth].ignored = gitignore.Parse(data, gitignore.Git)
	}
	if t.fileLimit == 0 {
		return entries
	}
	entries = slices.DeleteFunc(entries, func(e command.Entry) bool {
		return !t.shows(&branch{Node: &walk.Node{Name: e.Name, Attr: e.Attr, Depth: dir.Depth + 1}})
	})
	if len(entries) <= t.fileLimit {
		return entries
	}
	t.open[dir.Depth].note = fmt.Sprintf("  [%d entries exceeds filelimit, not opening dir]", len(entries))
	return nil
}

func isGitignore(e command.Entry) bool { return e.Name == ".gitignore" && e.Attr.Mode.IsRegular() }

func (t *treePrinter) fail(n *walk.Node, err error) {
	switch {
	case errors.Is(err, walk.ErrLoop):
		if b := t.add(n); b != nil {
			b.note = "  [recursive, not followed]"
		}
	case n.Attr.Mode.IsDir() || t.add(n) != nil:
		t.open[n.Depth].note, t.Status = "  [error opening dir]", 2
	}
}

// arrange sorts, prunes and sums up a branch.
func (t *treePrinter) arrange(b *branch) {
	for _, child := range b.children {
		t.arrange(child)
	}
	if t.Flags.Has("prune") && !t.Flags.Has("d") {
		b.children = slices.DeleteFunc(b.children, func(c *branch) bool { return c.isDir() && len(c.children) == 0 })
	}
	if t.Flags.Has("du") {
		for _, child := range b.children {
			b.size += child.size
		}
	}
	if b.Depth == t.maxDepth && b.Depth > 0 {
		b.children = nil
	}
	switch t.Flags.Last("v", "t") {
	case "v":
		slices.SortStableFunc(b.children, func(x, y *branch) int { return vercmp.Compare(x.Name, y.Name) })
	case "t":
		slices.SortStableFunc(b.children, func(x, y *branch) int { return cmp.Compare(x.Attr.Mtime.Unix(), y.Attr.Mtime.Unix()) })
	}
	if t.Flags.Has("r") {
		slices.Reverse(b.children)
	}
	if first := t.Flags.Last("dirsfirst", "filesfirst"); first != "" {
		rank := func(b *branch) int {
			if b.isDir() == (first == "dirsfirst") {
				return 0
			}
			return 1
		}
		slices.SortStableFunc(b.children, func(x, y *branch) int { return rank(x) - rank(y) })
	}
}

func (t *treePrinter) print(b *branch, lead, indent string) {
	switch {
	case b.Depth == 0 && (b.isDir() && len(b.children) == 0 && b.note == "" || b.Attr.Nlink == 0):
	case b.isDir():
		t.dirs++
	default:
		t.files++
	}
	t.Print(lead, t.details(b), t.label(b), b.note, "\n")
	for i, child := range b.children {
		if i < len(b.children)-1 {
			t.print(child, indent+t.lines[0], indent+t.lines[2])
		} else {
			t.print(child, indent+t.lines[1], indent+t.lines[3])
		}
	}
}

func (t *treePrinter) label(b *branch) string {
	name, mode := b.Name, b.Attr.Mode
	if t.Flags.Has("f") {
		name = job.TrimSlashes(b.Path)
	} else if b.Depth == 0 {
		name = b.Path
	}
	if name = t.quote(name); b.target != "" {
		name, mode = name+" -> "+t.quote(b.target), b.leadsTo
	}
	if t.Flags.Has("F") && !t.Flags.Has("d") {
		name += typeMark(mode)
	}
	return name
}

func (t *treePrinter) quote(name string) string {
	if !t.Flags.Has("N") && job.Mask(name) != name {
		name = job.Escape(name, "")
	}
	if t.Flags.Has("Q") {
		return `"` + name + `"`
	}
	return name
}

func (t *treePrinter) details(b *branch) string {
	var fields []string
	if t.Flags.Has("p") {
		fields = append(fields, filemode.String(b.Attr.Mode))
	}
	if t.Flags.Has("u") {
		fields = append(fields, fmt.Sprintf("%-8s", t.Host.UserName(b.Attr.UID)))
	}
	if t.Flags.Has("g") {
		fields = append(fields, fmt.Sprintf("%-8s", t.Host.GroupName(b.Attr.GID)))
	}
	if t.Flags.Has("s", "h", "si", "du") {
		fields = append(fields, t.size(b.size))
	}
	if len(fields) == 0 {
		return ""
	}
	return "[" + strings.Join(fields, " ") + "]  "
}

// size rounds to the nearest, unlike coreutils.
func (t *treePrinter) size(bytes int64) string {
	if !t.Flags.Has("h", "si") {
		return fmt.Sprintf("%11d", bytes)
	}
	base, prefixes := 1024.0, " KMGTPE"
	if t.Flags.Has("si") {
		base, prefixes = 1000, " kMGTPE"
	}
	value := float64(bytes)
	for ; value >= base; value /= base {
		prefixes = prefixes[1:]
	}
	switch {
	case prefixes[0] == ' ':
		return fmt.Sprintf("%4d", bytes)
	case value >= 10:
		return fmt.Sprintf("%3.0f%c", value, prefixes[0])
	}
	return fmt.Sprintf("%3.1f%c", value, prefixes[0])
}

func (t *treePrinter) report(used int64) {
	count := func(n int, one, many string) string {
		if n == 1 {
			return "1 " + one
		}
		return fmt.Sprintf("%d %s", n, many)
	}
	t.Print("\n")
	if t.Flags.Has("du") && t.Flags.Has("h", "si") {
		t.Print(" ", t.size(used), " used in ")
	} else if t.Flags.Has("du") {
		t.Print(" ", t.size(used), " bytes used in ")
	}
	if t.Print(count(t.dirs, "directory", "directories")); !t.Flags.Has("d") {
		t.Print(", ", count(t.files, "file", "files"))
	}
	t.Print("\n")
}
