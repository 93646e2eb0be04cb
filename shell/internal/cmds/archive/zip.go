package archive

import (
	"archive/zip"
	"bufio"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const zipOptions getopt.Spec = "r|recurse-paths q|quiet j|junk-paths D|no-dir-entries y|symlinks m|move u|update d|delete X|no-extra " +
	"@|names-stdin x|exclude= i|include= 0 1 2 3 4 5 6 7 8 9"

// The exit statuses of zip.
const (
	zipInvalid     = 3
	zipNothingToDo = 12
	zipCannotWrite = 15
	zipBadUsage    = 16
	zipCannotRead  = 18
)

func zipCommand() command.Command {
	return job.Definition{Name: "zip", Parse: parseZip, Fatal: zipBadUsage, Run: runZip}.Command()
}

func parseZip(args []string) (getopt.Args, error) {
	return zipOptions.Parse(spreadLists(args, "-x", "--exclude", "-i", "--include"))
}

// spreadLists turns "-x a b" into "-x a -x b", for options whose list runs to the next option.
func spreadLists(args []string, options ...string) []string {
	var spread []string
	list := ""
	for _, arg := range args {
		switch {
		case slices.Contains(options, arg):
			list = arg
		case list == "" || strings.HasPrefix(arg, "-"):
			spread, list = append(spread, arg), ""
		default:
			spread = append(spread, list, arg)
		}
	}
	return spread
}

func zipName(name string) string {
	if name != "-" && !strings.Contains(path.Base(name), ".") {
		return name + ".zip"
	}
	return name
}

// A zipSource is a file that is to become a member.
type zipSource struct {
	*walk.Node
	member string
	stored bool
}

type zipper struct {
	*job.Job
	name string
	// progress is where zip prints, its errors too.
	progress io.Writer
	self     mounts.Attr
	old      []*zip.File
	sources  []*zipSource
	byMember map[string]*zipSource
	writer   *zip.Writer
	deflater deflater
	zone     *time.Location
}

func runZip(j *job.Job) error {
	if len(j.Operands) == 0 {
		return job.Usagef("name an archive and the files to put in it")
	}
	z := &zipper{Job: j, name: zipName(j.Operands[0]), progress: j.Out, byMember: map[string]*zipSource{}, zone: datetime.Zone(j.Proc)}
	if z.name == "-" {
		z.progress = j.Stderr
	} else if file, err := j.FS.OpenFile(z.name, os.O_RDONLY, 0); err == nil {
		defer file.Close()
		if z.old, z.self, err = readZip(file); err != nil {
			return z.abort(zipInvalid, "Zip file structure invalid", z.name)
		}
	} else if !job.Is(err, syscall.ENOENT) {
		return z.cannotWrite(err)
	}
	if err := z.gather(); err != nil || z.Status != 0 {
		return err
	}
	if len(z.sources) == 0 && !slices.ContainsFunc(z.old, z.deletes) {
		if j.Status = zipNothingToDo; j.Flags.Has("u") {
			return nil
		}
		return z.abort(zipNothingToDo, "Nothing to do!", z.name)
	}
	if err := z.save(); err != nil {
		return z.cannotWrite(err)
	}
	z.removeSources()
	return nil
}

func (z *zipper) sayf(format string, args ...any) {
	if !z.Flags.Has("q") {
		fmt.Fprintf(z.progress, format, args...)
	}
}

// abort prints a last message in zip's own form, which leaves nothing for the job to report.
func (z *zipper) abort(status int, problem, detail string) error {
	z.Status = status
	_, err := fmt.Fprintf(z.progress, "\nzip error: %s (%s)\n", problem, detail)
	return err
}

func (z *zipper) cannotWrite(err error) error {
	z.Warnf("%s: %s", z.name, command.Describe(err))
	return z.abort(zipCannotWrite, "Could not create output file", z.name)
}

func (z *zipper) deletes(f *zip.File) bool {
	return z.Flags.Has("d") && job.MatchesAny(z.Operands[1:], f.Name, 0)
}

func (z *zipper) gather() error {
	if z.Flags.Has("d") {
		return nil
	}
	names := slices.Clone(z.Operands[1:])
	if z.Flags.Has("@") {
		var list strings.Builder
		if err, _ := z.Copy(&list, z.Stdin, 0); err != nil {
			return job.Cannot(err, "cannot read", "-")
		}
		names = append(names, strings.FieldsFunc(list.String(), func(r rune) bool { return r == '\n' })...)
	}
	if slices.Contains(names, "-") {
		return job.Fatalf("a member cannot be read from standard input")
	}
	w := walk.Walker{Follow: walk.Always, Visit: z.visit}
	if z.Flags.Has("y") {
		w.Follow = walk.Never
	}
	w.Error = func(n *walk.Node, _ error) { z.sayf("\tzip warning: name not matched: %s\n", n.Path) }
	for _, name := range names {
		w.Walk(z.Ctx, z.FS, name)
	}
	if z.Flags.Has("u") {
		for _, f := range z.old {
			if s := z.byMember[f.Name]; s != nil && s.Attr.Mtime.Unix() <= f.Modified.Unix() {
				delete(z.byMember, f.Name)
			}
		}
		z.sources = slices.DeleteFunc(z.sources, func(s *zipSource) bool { return z.byMember[s.member] == nil })
	}
	return nil
}

func (z *zipper) visit(n *walk.Node) walk.Step {
	isDir := n.Attr.Mode.IsDir()
	full := strings.TrimLeft(path.Clean(n.Path), "/")
	if isDir {
		full += "/"
	}
	member := full
	if z.Flags.Has("j") {
		member = n.Name
	}
	matches := func(option string) bool {
		return job.MatchesAny(z.Flags.Values(option), full, 0) || job.MatchesAny(z.Flags.Values(option), "./"+full, 0)
	}
	switch earlier := z.byMember[member]; {
	case isDir && (z.Flags.Has("j", "D") || full == "./" || full == "/"), n.Attr.SameFile(z.self):
	case matches("x") || z.Flags.Has("i") && !matches("i"):
	case job.IsLink(n.Attr) && !z.Flags.Has("y"):
		z.sayf("\tzip warning: name not matched: %s\n", n.Path)
	case earlier == nil:
		z.byMember[member] = &zipSource{Node: n, member: member}
		z.sources = append(z.sources, z.byMember[member])
	case path.Clean(earlier.Path) != path.Clean(n.Path):
		_ = z.abort(zipBadUsage, "Invalid command arguments", "cannot repeat names in zip file") // the job reports a failed write
		return walk.Stop
	}
	if z.Flags.Has("r") {
		return walk.Continue
	}
	return walk.Skip
}

// save writes a changed archive beside the old one, so that a failure loses nothing.
func (z *zipper) save() error {
	if z.name == "-" {
		return z.write(z.Out)
	}
	name, mode := z.name, 0o666&^z.Umask
	if z.self.Nlink > 0 {
		name, mode = walk.Join(job.Dirname(name), "zi"+rand.Text()[:8]), z.self.Mode.Perm()
	}
	file, err := z.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, bufferSize)
	if err = cmp.Or(z.write(out), out.Flush(), file.Close()); err == nil && name != z.name {
		err = z.FS.Rename(name, z.name, 0)
	}
	if err != nil {
		_ = z.FS.Unlink(name) // the first error is the one to report
	}
	return err
}

func (z *zipper) removeSources() {
	if z.Flush(); !z.Flags.Has("m") || z.Stopped() {
		return
	}
	for _, s := range slices.Backward(z.sources) {
		switch {
		case !s.stored:
		case s.Attr.Mode.IsDir() && !s.Followed:
			_ = z.FS.Rmdir(s.Path) // it stays if anything in it was left out
		default:
			z.Check(z.FS.Unlink(s.Path), "cannot remove", s.Path)
		}
	}
}
