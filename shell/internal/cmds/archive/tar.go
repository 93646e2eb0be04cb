package archive

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
)

const tarOptions getopt.Spec = "+ c|create x|extract|get t|list r|append u|update f|file= C|directory= v|verbose " +
	"z|gzip|gunzip|ungzip j|bzip2 J|xz zstd I|use-compress-program= a|auto-compress " +
	"T|files-from= null verbatim-files-from exclude= X|exclude-from= exclude-vcs " +
	"wildcards no-wildcards recursion no-recursion h|dereference one-file-system P|absolute-names strip-components= " +
	"transform|xform= show-transformed-names|show-stored-names O|to-stdout k|keep-old-files skip-old-files keep-newer-files " +
	"overwrite U|unlink-first m|touch p|preserve-permissions|same-permissions no-same-permissions o|no-same-owner " +
	"no-xattrs owner= group= numeric-owner mode= mtime= sort= H|format= posix remove-files ignore-failed-read full-time warning="

// nameOption stands for an operand among the options, since -C binds those that follow it.
const nameOption = "name"

const tarFailure = 2

func tarCommand() command.Command {
	return job.Definition{Name: "tar", Parse: parseTar, Fatal: tarFailure, Run: runTar}.Command()
}

func parseTar(args []string) (getopt.Args, error) {
	var all getopt.Args
	args = fromOldStyle(args)
	for len(args) > 0 {
		a, err := tarOptions.Parse(args)
		if all.Options = append(all.Options, a.Options...); err != nil {
			return all, err
		}
		names := min(1, len(a.Operands))
		if used := len(args) - len(a.Operands); used > 0 && args[used-1] == "--" {
			names = len(a.Operands)
		}
		for _, name := range a.Operands[:names] {
			all.Options = append(all.Options, getopt.Option{Name: nameOption, Value: name})
		}
		args = a.Operands[names:]
	}
	return all, nil
}

// fromOldStyle turns "cfC a.tar dir" into "-c -f a.tar -C dir".
func fromOldStyle(args []string) []string {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return args
	}
	var options []string
	rest := args[1:]
	for _, letter := range args[0] {
		options = append(options, "-"+string(letter))
		if strings.ContainsRune("fCTXHI", letter) && len(rest) > 0 {
			options, rest = append(options, rest[0]), rest[1:]
		}
	}
	return append(options, rest...)
}

func archiveName(a getopt.Args) string {
	name, _ := a.Value("f")
	return cmp.Or(name, "-")
}

// A tarName is a file or member that was asked for, with the options in force at its place.
type tarName struct {
	name, dir          string
	excluded           []string
	wildcards, shallow bool
	found              bool
}

// A tarJob holds what packing and unpacking share.
type tarJob struct {
	*job.Job
	names []*tarName
	// last has the options in force at the end of the line.
	last       tarName
	transforms []transform
	verbosity  int
	// listing is where -v prints: standard error, if the archive or files go to standard output.
	listing io.Writer
	zone    *time.Location
	// ownerWidth only grows, as a listing goes on.
	ownerWidth int
	warned     map[string]bool
}

func runTar(j *job.Job) error {
	mode := j.Flags.Last("c", "x", "t", "r", "u")
	switch {
	case mode == "":
		return job.Usagef("You must specify one of the '-Acdtrux', '--delete' or '--test-label' options")
	case slices.ContainsFunc([]string{"c", "x", "t", "r", "u"}, func(other string) bool { return other != mode && j.Flags.Has(other) }):
		return job.Usagef("You may not specify more than one '-Acdtrux', '--delete' or  '--test-label' option")
	}
	t := &tarJob{Job: j, verbosity: len(j.Flags.Values("v")), listing: j.Out, zone: datetime.Zone(j.Proc), warned: map[string]bool{}}
	if err := t.readNames(); err != nil {
		return err
	}
	var err error
	if t.transforms, err = parseTransforms(j); err != nil {
		return err
	}
	if mode == "x" || mode == "t" {
		err = t.unpack()
	} else {
		err = t.pack()
	}
	if err == nil && j.Status == tarFailure {
		j.Warnf("Exiting with failure status due to previous errors")
	}
	return err
}

func (t *tarJob) readNames() error {
	for _, o := range t.Flags.Options {
		switch o.Name {
		case "C":
			t.last.dir = beneath(t.last.dir, o.Value)
		case "wildcards", "no-wildcards":
			t.last.wildcards = o.Name == "wildcards"
		case "recursion", "no-recursion":
			t.last.shallow = o.Name == "no-recursion"
		case "exclude":
			t.last.excluded = append(t.last.excluded, o.Value)
		case "exclude-vcs":
			t.last.excluded = append(t.last.excluded, strings.Fields(
				"CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes .gitmodules .bzr .bzrignore .hg .hgignore .hgtags _darcs")...)
		case nameOption:
			t.addName(o.Value)
		case "T", "X":
			if err := t.readList(o); err != nil {
				return unrecoverable(o.Value, "Cannot open", err)
			}
		}
	}
	return nil
}

func (t *tarJob) addName(name string) {
	n := t.last
	n.name = name
	t.names = append(t.names, &n)
}

func (t *tarJob) readList(o getopt.Option) error {
	in, err := t.OpenInput(o.Value)
	if err != nil {
		return err
	}
	defer in.Close()
	var list strings.Builder
	if readErr, _ := t.Copy(&list, in, 0); readErr != nil {
		return readErr
	}
	separator := "\n"
	if o.Name == "T" && (t.Flags.Has("null") || strings.Contains(list.String(), "\x00")) {
		separator = "\x00"
	}
	for line := range strings.SplitSeq(list.String(), separator) {
		switch {
		case line == "":
		case o.Name == "X":
			t.last.excluded = append(t.last.excluded, line)
		default:
			t.addName(line)
		}
	}
	return nil
}

func (n *tarName) excludes(name string) bool {
	return job.MatchesTail(n.excluded, name, fnmatch.LeadingDir)
}

func tarQuote(name string) string { return job.Escape(name, ":") }

// unrecoverable returns an error that ends tar at once.
func unrecoverable(name, doing string, err error) error {
	return job.Fatalf("%s: %s: %s\ntar: Error is not recoverable: exiting now", tarQuote(name), doing, command.Describe(err))
}

func (t *tarJob) failf(format string, args ...any) {
	t.Warnf(format, args...)
	t.Status = tarFailure
}

func (t *tarJob) fail(name, doing string, err error) {
	t.failf("%s: %s: %s", tarQuote(name), doing, command.Describe(err))
}

// relativeName cuts off the leading slashes and all up to the last "..", with one warning
// for each such prefix.
func (t *tarJob) relativeName(name, kind string) string {
	if t.Flags.Has("P") {
		return name
	}
	rest := name
	if i := strings.LastIndex("/"+name+"/", "/../"); i >= 0 {
		rest = name[i+len(".."):]
	}
	rest = strings.TrimLeft(rest, "/")
	if prefix := name[:len(name)-len(rest)]; prefix != "" && !t.warned[kind+prefix] {
		t.warned[kind+prefix] = true
		t.Warnf("Removing leading `%s' from %s", job.Mask(prefix), kind)
	}
	return cmp.Or(rest, ".")
}

// show prints a member, by name or at length.
func (t *tarJob) show(h *tar.Header, name string) {
	name = job.Escape(name, "")
	if t.verbosity == 1 {
		fmt.Fprintln(t.listing, name)
	}
	if t.verbosity <= 1 {
		return
	}
	user, group := h.Uname, h.Gname
	if t.Flags.Has("numeric-owner") {
		user, group = "", ""
	}
	owner := job.Escape(cmp.Or(user, strconv.Itoa(h.Uid))+"/"+cmp.Or(group, strconv.Itoa(h.Gid)), "")
	mode, size := filemode.String(h.FileInfo().Mode()), strconv.FormatInt(h.Size, 10)
	switch h.Typeflag {
	case tar.TypeSymlink:
		name += " -> " + job.Escape(h.Linkname, "")
	case tar.TypeLink:
		mode, name = "h"+mode[1:], name+" link to "+job.Escape(h.Linkname, "")
	}
	layout := "2006-01-02 15:04"
	if t.Flags.Has("full-time") {
		layout = time.DateTime
	}
	const leastOwnerWidth = 19
	t.ownerWidth = max(t.ownerWidth, leastOwnerWidth, len(owner)+1+len(size))
	fmt.Fprintf(t.listing, "%s %s%*s %s %s\n", mode, owner, t.ownerWidth-len(owner), size, h.ModTime.In(t.zone).Format(layout), name)
}
