package files

import (
	"cmp"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

func lnCommand() command.Command {
	return job.Definition{
		Name: "ln", Options: "L|logical n|no-dereference P|physical r|relative s|symbolic" + targetOptions,
		Run: ln,
	}.Command()
}

// withImpliedTarget adds the working directory to a lone operand.
func withImpliedTarget(a getopt.Args) []string {
	if len(a.Operands) == 1 && !a.Has("t", "T") {
		return []string{a.Operands[0], "./"}
	}
	return a.Operands
}

func ln(j *job.Job) error {
	if j.Flags.Has("r") && !j.Flags.Has("s") {
		return job.Fatalf("cannot do --relative without --symbolic")
	}
	b, err := backupOption(j)
	if err != nil {
		return err
	}
	j.Operands = withImpliedTarget(j.Flags)
	j.Flags.Operands = j.Operands
	transfers, err := planTransfers(j, !j.Flags.Has("n"))
	l := linker{j, b, j.Flags.Has("s")}
	for _, t := range transfers {
		if err := l.link(t); err != nil {
			j.Failf("%v", err)
		}
	}
	return err
}

type linker struct {
	*job.Job
	backups  backups
	symbolic bool
}

func (l linker) link(t transfer) error {
	text, err := l.linkText(t)
	if err != nil {
		return err
	}
	dest, err := l.FS.Lstat(t.dest)
	mode, backup := l.Flags.Last("f", "i"), ""
	replace := err == nil && (mode != "" || l.backups.wanted())
	switch {
	case !replace:
	case dest.Mode.IsDir():
		return job.Fatalf("%s: cannot overwrite directory", command.QuoteIfNeeded(t.dest))
	case sameName(l.Job, t, false) && (!l.symbolic || !l.backups.wanted()):
		return job.Fatalf("%s are the same file", t.quoted(" and "))
	case mode == "i" && !l.Confirm("replace %s", command.Quote(t.dest)):
		return nil
	case l.backups.wanted():
		backup, replace = l.backups.nameFor(l.Job, t.dest), false
		if err := l.FS.Rename(t.dest, backup, 0); err != nil {
			return job.Cannot(err, "cannot backup", t.dest)
		}
	}
	create, kind, arrow := l.FS.Link, "hard", " => "
	if l.symbolic {
		create, kind, arrow = l.FS.Symlink, "symbolic", " -> "
	}
	both := transfer{t.dest, text}.quoted(arrow)
	if err := replaceWith(l.Job, t.dest, replace, func(name string) error { return create(text, name) }); err != nil {
		restore(l.Job, backup, t.dest)
		if l.symbolic && text != "" || job.Is(err, syscall.EEXIST, syscall.EROFS, syscall.ENOSPC) {
			both = command.Quote(t.dest)
		}
		return job.Fatalf("failed to create %s link %s: %s", kind, both, command.Describe(err))
	}
	if l.Flags.Has("v") {
		if backup != "" {
			l.Print(command.Quote(backup), " ~ ")
		}
		l.Print(both, "\n")
	}
	return nil
}

// linkText returns the text of a symbolic link, or the name to make a hard link to.
func (l linker) linkText(t transfer) (string, error) {
	if l.Flags.Has("r") {
		r := resolver{job: l.Job, need: nothing}
		source, sourceErr := r.resolve(t.source)
		dir, dirErr := r.resolve(job.Dirname(t.dest))
		if err := cmp.Or(sourceErr, dirErr); err != nil {
			return "", job.Cannot(err, "failed to access", t.source)
		}
		return relative(source, dir), nil
	}
	if l.symbolic {
		return t.source, nil
	}
	text := t.source
	attr, err := l.FS.Lstat(text)
	if err == nil && job.IsLink(attr) && l.Flags.Last("L", "P") == "L" {
		text, err = l.FS.Realpath(text)
	}
	switch {
	case err != nil:
		return "", job.Cannot(err, "failed to access", t.source)
	case attr.Mode.IsDir():
		return "", job.Fatalf("%s: hard link not allowed for directory", command.QuoteIfNeeded(t.source))
	}
	return text, nil
}

// replaceWith makes a link at name. To replace a file it makes the link beside it and
// renames that, so that a refusal loses nothing.
func replaceWith(j *job.Job, name string, replace bool, create func(name string) error) error {
	if !replace {
		return create(name)
	}
	temporary := walk.Join(job.Dirname(name), "."+randomLetters(12))
	if err := create(temporary); err != nil {
		return err
	}
	err := j.FS.Rename(temporary, name, 0)
	// A rename onto another name of the same file succeeds and leaves both.
	if removeErr := j.FS.Unlink(temporary); !job.Is(removeErr, syscall.ENOENT) {
		return cmp.Or(err, removeErr)
	}
	return err
}
