package files

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const chmodOptions getopt.Spec = "c|changes f|silent|quiet v|verbose no-preserve-root preserve-root reference= R|recursive"

// dashedMode names a mode that looks like an option, such as -w.
const dashedMode = "mode"

func chmodCommand() command.Command {
	return job.Definition{
		Name: "chmod", Parse: parseChmod, Run: chmod,
	}.Command()
}

func parseChmod(args []string) (getopt.Args, error) {
	var others []string
	var modes []getopt.Option
	for _, arg := range args {
		if len(arg) > 1 && arg[0] == '-' && strings.IndexAny(arg[1:], "rwxXstugoa,+=01234567") == 0 && !slices.Contains(others, "--") {
			modes = append(modes, getopt.Option{Name: dashedMode, Value: arg, HasValue: true})
		} else {
			others = append(others, arg)
		}
	}
	a, err := chmodOptions.Parse(others)
	a.Options = append(a.Options, modes...)
	return a, err
}

func chmodOperands(a getopt.Args) (mode string, names []string) {
	if a.Has(dashedMode, "reference") || len(a.Operands) == 0 {
		return strings.Join(a.Values(dashedMode), ","), a.Operands
	}
	return a.Operands[0], a.Operands[1:]
}

func chmod(j *job.Job) error {
	mode, names := chmodOperands(j.Flags)
	if len(names) == 0 {
		return j.WantOperands(len(j.Operands)+1, -1)
	}
	if name, ok := j.Flags.Value("reference"); ok {
		attr, err := j.FS.Stat(name)
		if err != nil {
			return job.Cannot(err, "failed to get attributes of", name)
		}
		mode = fmt.Sprintf("%05o", filemode.Of(attr.Mode))
	}
	change, err := filemode.Parse(mode)
	if err != nil {
		return job.Usagef("invalid mode: %s", job.Curly(mode))
	}
	c := modeChanger{j, change}
	for _, name := range names {
		walk.Walker{Follow: walk.Roots, Visit: c.visit, Error: c.unreachable}.Walk(j.Ctx, j.FS, name)
	}
	return nil
}

type modeChanger struct {
	*job.Job
	change filemode.Change
}

func (c modeChanger) fail(err error) {
	if c.Status = 1; !c.Flags.Has("f") {
		c.Warnf("%v", err)
	}
}

func (c modeChanger) unreachable(n *walk.Node, err error) {
	doing := "cannot access"
	if n.Attr.Mode.IsDir() {
		doing = "cannot read directory"
	}
	c.fail(job.Cannot(err, doing, n.Path))
	if c.Flags.Has("v") {
		c.Printf("%s could not be accessed\n", command.Quote(n.Path))
	}
}

func (c modeChanger) visit(n *walk.Node) walk.Step {
	switch {
	case !job.IsLink(n.Attr):
		c.apply(n.Path, n.Attr.Mode)
	case n.Depth == 0:
		c.fail(job.Fatalf("cannot operate on dangling symlink %s", command.Quote(n.Path)))
	case c.Flags.Has("v"):
		c.Printf("neither symbolic link %s nor referent has been changed\n", command.Quote(n.Path))
	}
	if c.Flags.Has("R") {
		return walk.Continue
	}
	return walk.Skip
}

func (c modeChanger) apply(name string, mode fs.FileMode) {
	letters := func(b filemode.Bits) string { return filemode.String(b.Mode())[1:] }
	show := func(b filemode.Bits) string { return fmt.Sprintf("%04o (%s)", b, letters(b)) }
	before, after := filemode.Of(mode), c.change.Apply(mode, c.Umask)
	err := c.FS.Chmod(name, after.Mode())
	if err != nil {
		c.fail(job.Cannot(err, "changing permissions of", name))
	}
	switch telling := c.Flags.Last("c", "v"); {
	case err != nil && telling == "v":
		c.Printf("failed to change mode of %s from %s to %s\n", command.Quote(name), show(before), show(after))
	case err == nil && telling != "" && before != after:
		c.Printf("mode of %s changed from %s to %s\n", command.Quote(name), show(before), show(after))
	case err == nil && telling == "v":
		c.Printf("mode of %s retained as %s\n", command.Quote(name), show(before))
	}
	if unmasked := c.change.Apply(mode, 0); err == nil && c.Flags.Has(dashedMode) && after&^unmasked != 0 {
		c.Failf("%s: new permissions are %s, not %s", command.QuoteIfNeeded(name), letters(after), letters(unmasked))
	}
}
