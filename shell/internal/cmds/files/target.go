package files

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// targetOptions are those that cp, mv and ln share.
const targetOptions = " b backup? S|suffix= t|target-directory= T|no-target-directory f|force i|interactive v|verbose"

// A transfer is one source, and the name that it gets.
type transfer struct{ source, dest string }

// splitTarget separates the sources from the last operand or the value of -t.
func splitTarget(a getopt.Args) (sources []string, target string) {
	if dir, ok := a.Value("t"); ok || len(a.Operands) < 2 {
		return a.Operands, dir
	}
	last := len(a.Operands) - 1
	return a.Operands[:last], a.Operands[last]
}

func into(a getopt.Args, sources []string, dir string) []transfer {
	transfers := make([]transfer, len(sources))
	for i, source := range sources {
		name := path.Base(source)
		switch {
		case a.Has("parents"):
			name = strings.Trim(source, "/")
		case name == ".." || name == "/":
			name = "."
		}
		if a.Has("strip-trailing-slashes") {
			source = job.TrimSlashes(source)
		}
		transfers[i] = transfer{source, walk.Join(dir, name)}
	}
	return transfers
}

// planTransfers works out where each source goes. If follow is not set, a link to a
// directory does not count as one.
func planTransfers(j *job.Job, follow bool) ([]transfer, error) {
	sources, target := splitTarget(j.Flags)
	switch named := j.Flags.Has("t"); {
	case len(j.Operands) == 0:
		return nil, job.Usagef("missing file operand")
	case named && j.Flags.Has("T"):
		return nil, job.Fatalf("cannot combine --target-directory (-t) and --no-target-directory (-T)")
	case !named && len(j.Operands) == 1:
		return nil, job.Usagef("missing destination file operand after %s", command.Quote(j.Operands[0]))
	case j.Flags.Has("T") && len(j.Operands) > 2:
		return nil, job.Usagef("extra operand %s", command.Quote(j.Operands[2]))
	case j.Flags.Has("T"):
		return []transfer{{sources[0], target}}, nil
	}
	attr, err := j.Examine(target, follow || j.Flags.Has("t"))
	if err == nil && attr.Mode.IsDir() {
		return into(j.Flags, sources, target), nil
	}
	switch err = cmp.Or(err, error(syscall.ENOTDIR)); {
	case j.Flags.Has("t"):
		return nil, job.Cannot(err, "target directory", target)
	case len(sources) > 1:
		return nil, job.Cannot(err, "target", target)
	case j.Flags.Has("parents"):
		return nil, job.Usagef("with --parents, the destination must be a directory")
	}
	return []transfer{{sources[0], target}}, nil
}

// backups moves files out of the way. The zero value makes none.
type backups struct{ control, suffix string }

func backupOption(j *job.Job) (backups, error) {
	if !j.Flags.Has("b", "backup", "S") {
		return backups{}, nil
	}
	text, _ := j.Flags.Value("backup")
	text = cmp.Or(text, j.Getenv("VERSION_CONTROL"), "existing")
	control, err := job.Choose("backup type", text, "none|off simple|never existing|nil numbered|t")
	if err != nil || control == "none" {
		return backups{}, err
	}
	if j.Args[0] != "ln" && j.Flags.Last("f", "i", "n") == "n" {
		return backups{}, job.Usagef("options --backup and --no-clobber are mutually exclusive")
	}
	suffix, _ := j.Flags.Value("S")
	if suffix = cmp.Or(suffix, j.Getenv("SIMPLE_BACKUP_SUFFIX")); suffix == "" || strings.Contains(suffix, "/") {
		suffix = "~"
	}
	return backups{control, suffix}, nil
}

func (b backups) wanted() bool { return b.control != "" }

// nameFor returns the name of the next backup of a file.
func (b backups) nameFor(j *job.Job, name string) string {
	name = job.TrimSlashes(name)
	highest := 0
	if b.control != "simple" {
		entries, _ := j.FS.ReadDir(job.Dirname(name)) // if it cannot be listed, no backups are known
		for _, e := range entries {
			if rest, ok := strings.CutPrefix(e.Name, path.Base(name)+".~"); ok && strings.HasSuffix(rest, "~") {
				n, _ := strconv.Atoi(strings.TrimSuffix(rest, "~"))
				highest = max(highest, n)
			}
		}
	}
	if highest > 0 || b.control == "numbered" {
		return fmt.Sprintf("%s.~%d~", name, highest+1)
	}
	return name + b.suffix
}

// restore puts a backup back after a failure. An empty name means that none was made.
func restore(j *job.Job, backup, dest string) {
	if backup != "" {
		j.Check(j.FS.Rename(backup, dest, 0), "cannot un-backup", dest)
	}
}

// sameFile reports whether two names, with their attributes, are one file.
func sameFile(j *job.Job, t transfer, source, dest mounts.Attr) bool {
	if source.Ino != 0 || dest.Ino != 0 {
		return source.SameFile(dest)
	}
	return source.Mode == dest.Mode && source.Size == dest.Size && sameName(j, t, !job.IsLink(source))
}

// sameName reports whether source and destination are one directory entry, or if follow
// is set, lead to one.
func sameName(j *job.Job, t transfer, follow bool) bool {
	if !follow {
		if path.Base(t.source) != path.Base(t.dest) {
			return false
		}
		t = transfer{job.Dirname(t.source), job.Dirname(t.dest)}
	}
	source, sourceErr := j.FS.Realpath(t.source)
	dest, destErr := j.FS.Realpath(t.dest)
	return sourceErr == nil && destErr == nil && source == dest
}

func (t transfer) quoted(between string) string {
	return command.Quote(t.source) + between + command.Quote(t.dest)
}

// announce prints the line of -v.
func (t transfer) announce(j *job.Job, verb, backup string) {
	if !j.Flags.Has("v") {
		return
	}
	if j.Print(verb, t.quoted(" -> ")); backup != "" {
		j.Print(" (backup: ", command.Quote(backup), ")")
	}
	j.Print("\n")
}

// An overwriter decides what cp and mv do about a destination that exists.
type overwriter struct {
	*job.Job
	verb    string // "copy" or "move"
	backups backups
	// made holds the operands' destinations so far, which a later one must not replace.
	made map[string]string
}

// declines reports whether -n, -u or the user wants the destination kept.
func (o *overwriter) declines(t transfer, source, dest mounts.Attr, mode string) bool {
	return mode == "n" ||
		o.Flags.Has("u") && !source.Mode.IsDir() && !source.Mtime.After(dest.Mtime) ||
		mode == "i" && !o.Confirm("overwrite %s", command.Quote(t.dest))
}

// clear checks that source may take the place of dest, and makes the backup if one is wanted.
func (o *overwriter) clear(t transfer, source, dest mounts.Attr) (backup string, err error) {
	displaces := o.verb == "move" && o.backups.wanted()
	earlier, justMade := o.made[t.dest]
	switch quoted := command.Quote(t.dest); {
	case source.Mode.IsDir() && !dest.Mode.IsDir() && !displaces:
		return "", job.Fatalf("cannot overwrite non-directory %s with directory %s", quoted, command.Quote(t.source))
	case !source.Mode.IsDir() && dest.Mode.IsDir() && !displaces:
		return "", job.Fatalf("cannot overwrite directory %s with non-directory", quoted)
	case justMade && earlier != t.source && !dest.Mode.IsDir() && o.backups.control != "numbered":
		return "", job.Fatalf("will not overwrite just-created %s with %s", quoted, command.Quote(t.source))
	case !o.backups.wanted() || dest.Mode.IsDir() && !displaces:
		return "", nil
	}
	backup = o.backups.nameFor(o.Job, t.dest)
	if sameName(o.Job, transfer{t.source, backup}, false) {
		done := map[string]string{"copy": "copied", "move": "moved"}[o.verb]
		return "", job.Fatalf("backing up %s might destroy source;  %s not %s", command.Quote(t.dest), command.Quote(t.source), done)
	}
	if err := o.FS.Rename(t.dest, backup, 0); err != nil {
		return "", job.Cannot(err, "cannot backup", t.dest)
	}
	return backup, nil
}
