package files

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/vercmp"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const lsOptions getopt.Spec = "a|all A|almost-all b|escape block-size= B|ignore-backups c C color? d|directory f F classify? " +
	"file-type format= full-time g group-directories-first G|no-group h|human-readable si H|dereference-command-line " +
	"hide= indicator-style= i|inode I|ignore= k|kibibytes l L|dereference m n|numeric-uid-gid N|literal o p " +
	"q|hide-control-chars show-control-chars Q|quote-name quoting-style= r|reverse R|recursive s|size S sort= time= " +
	"time-style= t T|tabsize= u U v w|width= x X 1 zero"

func lsCommand() command.Command {
	return job.Definition{
		Name: "ls", Options: lsOptions, Fatal: 2, Run: ls,
	}.Command()
}

// A listed is one file of a listing.
type listed struct {
	name, path string
	attr       mounts.Attr
	// unknown is set for a link that was to be followed and could not be.
	unknown bool
}

type lister struct {
	*job.Job
	lsSettings
	headings, started bool
	// inColor is set once the first colour is printed, which a reset precedes.
	inColor bool
	// open holds the real names of the directories being listed, when links are followed.
	open []string
}

func ls(j *job.Job) error {
	settings, err := readLsSettings(j)
	if err != nil {
		return err
	}
	l := &lister{Job: j, lsSettings: settings, headings: len(j.Operands) > 1 || j.Flags.Has("R")}
	var all []listed
	for _, name := range job.OrDot(j.Operands) {
		if attr, err := l.examineOperand(name); err != nil {
			l.fail(err, "cannot access", name, true)
		} else {
			all = append(all, listed{name: name, path: name, attr: attr})
		}
	}
	l.sort(all)
	opens := func(f listed) bool { return f.attr.Mode.IsDir() && !j.Flags.Has("d") }
	if files := slices.DeleteFunc(slices.Clone(all), opens); len(files) > 0 {
		l.print(files, all)
		l.started = true
	}
	for _, f := range all {
		if opens(f) {
			l.listDir(f, true)
		}
	}
	return nil
}

func (l *lister) fail(err error, doing, name string, isOperand bool) {
	if l.Check(err, doing, name); isOperand {
		l.Status = 2
	}
}

func (l *lister) examineOperand(name string) (mounts.Attr, error) {
	if l.Flags.Has("H", "L") {
		return l.FS.Stat(name)
	}
	attr, err := l.FS.Lstat(name)
	if job.IsLink(attr) && !l.Flags.Has("d") && l.format != "long" && l.indicators != "classify" {
		if target, err := l.FS.Stat(name); err == nil && target.Mode.IsDir() {
			return target, nil
		}
	}
	return attr, err
}

func (l *lister) listDir(dir listed, isOperand bool) {
	if l.Stopped() {
		return
	}
	entries, err := l.FS.ReadDir(dir.path)
	if err != nil {
		l.fail(err, "cannot open directory", dir.path, isOperand)
		return
	}
	if l.Flags.Has("R") && l.Flags.Has("L") {
		resolved, err := l.FS.Realpath(dir.path)
		if err != nil || slices.Contains(l.open, resolved) {
			l.Warnf("%s: not listing already-listed directory", command.QuoteIfNeeded(dir.path))
			l.Status = 2
			return
		}
		l.open = append(l.open, resolved)
		defer func() { l.open = l.open[:len(l.open)-1] }()
	}
	if l.headings {
		if l.started {
			l.Print("\n")
		}
		l.Print(l.quote(dir.path), ":\n")
	}
	l.started = true
	files := l.choose(dir, entries)
	l.sort(files)
	if l.format == "long" || l.Flags.Has("s") {
		var blocks int64
		for _, f := range files {
			blocks += f.attr.Blocks
		}
		l.Print("total ", l.blockScale.Format(blocks*blockSize), l.Terminator("zero"))
	}
	l.print(files, files)
	for _, f := range files {
		if f.attr.Mode.IsDir() && f.name != "." && f.name != ".." && l.Flags.Has("R") {
			l.listDir(f, false)
		}
	}
}

// choose returns the entries that are to be shown.
func (l *lister) choose(dir listed, entries []command.Entry) []listed {
	if l.dots == "a" {
		parent, err := l.FS.Stat(walk.Join(dir.path, ".."))
		if err != nil {
			parent = dir.attr // the top of all that there is to see
		}
		entries = append([]command.Entry{{Name: ".", Attr: dir.attr}, {Name: "..", Attr: parent}}, entries...)
	}
	files := make([]listed, 0, len(entries))
	for _, e := range entries {
		if l.dots == "" && e.Name[0] == '.' || job.MatchesAny(l.ignored, e.Name, fnmatch.Period) {
			continue
		}
		f := listed{name: e.Name, path: walk.Join(dir.path, e.Name), attr: e.Attr}
		if job.IsLink(f.attr) && l.Flags.Has("L") {
			l.follow(&f)
		}
		files = append(files, f)
	}
	return files
}

func (l *lister) follow(f *listed) {
	target, err := l.FS.Stat(f.path)
	needsAttr := l.format == "long" || l.order == "time" || l.order == "size" || l.indicators != "none" || l.Flags.Has("s", "i", "R")
	if err == nil {
		f.attr = target
	} else if needsAttr {
		l.fail(err, "cannot access", strings.TrimPrefix(f.path, "./"), false)
		f.attr, f.unknown = mounts.Attr{Mode: fs.ModeSymlink}, true
	}
}

func (l *lister) sort(files []listed) {
	if l.order == "none" {
		return
	}
	slices.SortStableFunc(files, func(a, b listed) int { return cmp.Or(l.compare(a, b), strings.Compare(a.name, b.name)) })
	if l.Flags.Has("r") {
		slices.Reverse(files)
	}
	if l.Flags.Has("group-directories-first") {
		var dirs, others []listed
		for _, f := range files {
			if f.attr.Mode.IsDir() || job.IsLink(f.attr) && l.targetMode(f).IsDir() {
				dirs = append(dirs, f)
			} else {
				others = append(others, f)
			}
		}
		copy(files, append(dirs, others...))
	}
}

// targetMode returns the mode of what a link leads to, or 0.
func (l *lister) targetMode(link listed) fs.FileMode {
	attr, err := l.FS.Stat(link.path)
	if err != nil {
		return 0
	}
	return attr.Mode
}

func (l *lister) compare(a, b listed) int {
	switch l.order {
	case "size":
		return cmp.Compare(b.attr.Size, a.attr.Size)
	case "time":
		return l.timeOf(b.attr).Compare(l.timeOf(a.attr))
	case "extension":
		return strings.Compare(path.Ext(a.name), path.Ext(b.name))
	case "version":
		return vercmp.Compare(a.name, b.name)
	case "width":
		return displayWidth(a.name) - displayWidth(b.name)
	}
	return 0
}

func (l *lister) timeOf(attr mounts.Attr) time.Time {
	switch l.clock {
	case "atime":
		return attr.Atime
	case "ctime":
		return attr.Ctime
	}
	return attr.Mtime
}
