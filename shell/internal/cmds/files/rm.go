package files

import (
	"cmp"
	"fmt"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

func unlinkCommand() command.Command {
	return job.Definition{
		Name: "unlink",
		Run: func(j *job.Job) error {
			err := j.WantOperands(1, 1)
			if err == nil {
				j.Check(j.FS.Unlink(j.Operands[0]), "cannot unlink", j.Operands[0])
			}
			return err
		},
	}.Command()
}

func rmCommand() command.Command {
	return job.Definition{
		Name:    "rm",
		Options: "f|force i I interactive? one-file-system no-preserve-root preserve-root? r|R|recursive d|dir v|verbose",
		Run:     rm,
	}.Command()
}

func rm(j *job.Job) error {
	r := remover{Job: j, recursive: j.Flags.Has("r"), emptyDirs: j.Flags.Has("d"), verbose: j.Flags.Has("v")}
	r.force = j.Flags.Last("f", "i", "I") == "f"
	when := ""
	switch j.Flags.Last("f", "i", "I", "interactive") {
	case "i":
		when = "always"
	case "I":
		when = "once"
	case "interactive":
		text, _ := j.Flags.Value("interactive")
		var err error
		if when, err = job.Choose("--interactive", cmp.Or(text, "always"), "never|no|none once always|yes"); err != nil {
			return err
		}
	}
	r.askAlways, r.askProtected = when == "always", !r.force && when != "never" && j.Terminal[0]
	if len(j.Operands) == 0 && !r.force {
		return j.WantOperands(1, -1)
	}
	if when == "once" && !r.confirmAll() {
		return nil
	}
	for _, name := range j.Operands {
		r.remove(name)
	}
	return nil
}

// A remover deletes files and trees, for rm and for mv across mounts.
type remover struct {
	*job.Job
	recursive, emptyDirs, force, verbose bool
	askAlways, askProtected              bool
	// kept holds the directories in which something had to stay.
	kept map[*walk.Node]bool
}

func (r *remover) confirmAll() bool {
	what := fmt.Sprintf("%d arguments", len(r.Operands))
	if len(r.Operands) == 1 {
		what = "1 argument"
	}
	if r.recursive {
		return r.Confirm("remove %s recursively", what)
	}
	return len(r.Operands) <= 3 || r.Confirm("remove %s", what)
}

func (r *remover) remove(name string) {
	r.kept = map[*walk.Node]bool{}
	walk.Walker{Visit: r.visit, Leave: r.leave, Error: r.fail}.Walk(r.Ctx, r.FS, name)
}

func (r *remover) fail(n *walk.Node, err error) {
	if r.force && job.Is(err, syscall.ENOENT, syscall.ENOTDIR) {
		return
	}
	r.Check(err, "cannot remove", n.Path)
	r.keep(n)
}

func (r *remover) keep(n *walk.Node) {
	for ; n != nil; n = n.Parent {
		r.kept[n] = true
	}
}

func (r *remover) visit(n *walk.Node) walk.Step {
	switch {
	case !n.Attr.Mode.IsDir():
		r.removeOne(n, r.FS.Unlink, "removed ")
	case !r.recursive && !r.emptyDirs:
		r.fail(n, syscall.EISDIR)
	case n.Name == "." || n.Name == "..":
		r.Failf("refusing to remove '.' or '..' directory: skipping %s", command.Quote(n.Path))
	case !r.recursive:
		r.leave(n)
	case (n.Parent == nil || n.Attr.Dev != n.Parent.Attr.Dev) && isMountRoot(r.Job, n.Path):
		r.fail(n, syscall.EBUSY) // before anything in it is lost
	case r.askAlways && !r.isEmpty(n) && !r.Confirm("descend into directory %s", command.Quote(n.Path)):
		r.keep(n)
	default:
		return walk.Continue
	}
	return walk.Skip
}

func (r *remover) isEmpty(dir *walk.Node) bool {
	entries, err := r.FS.ReadDir(dir.Path)
	return err == nil && len(entries) == 0
}

func (r *remover) leave(dir *walk.Node) walk.Step {
	if !r.kept[dir] {
		r.removeOne(dir, r.FS.Rmdir, "removed directory ")
	}
	return walk.Continue
}

func (r *remover) removeOne(n *walk.Node, remove func(string) error, done string) {
	protected := ""
	if n.Attr.Mode&0o200 == 0 && r.Host.UID != 0 {
		protected = "write-protected "
	}
	ask := r.askAlways || r.askProtected && protected != ""
	if ask && !r.Confirm("remove %s%s %s", protected, kindName(n.Attr), command.Quote(n.Path)) {
		return
	}
	if err := remove(n.Path); err != nil {
		r.fail(n, err)
	} else if r.verbose {
		r.Print(done, command.Quote(n.Path), "\n")
	}
}
