package files

import (
	"cmp"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

func readlinkCommand() command.Command {
	return job.Definition{
		Name:    "readlink",
		Options: "f|canonicalize e|canonicalize-existing m|canonicalize-missing n|no-newline q|s|quiet|silent v|verbose z|zero",
		Run:     readlink,
	}.Command()
}

func readlink(j *job.Job) error {
	end := j.Terminator("z")
	if j.Flags.Has("n") && len(j.Operands) > 1 {
		j.Warnf("ignoring --no-newline with multiple arguments")
	} else if j.Flags.Has("n") {
		end = ""
	}
	read := j.FS.Readlink
	if mode := j.Flags.Last("f", "e", "m"); mode != "" {
		read = resolver{job: j, need: existenceOf(mode)}.resolve
	}
	for _, name := range j.Operands {
		text, err := read(name)
		switch {
		case err == nil:
			j.Print(text, end)
		case j.Flags.Last("q", "v") == "v":
			failOn(j, name, err)
		default:
			j.Status = 1
		}
	}
	return j.WantOperands(1, -1)
}

func failOn(j *job.Job, name string, err error) {
	j.Failf("%s: %s", command.QuoteIfNeeded(name), command.Describe(err))
}

func realpathCommand() command.Command {
	return job.Definition{
		Name: "realpath",
		Options: "e|canonicalize-existing m|canonicalize-missing L|logical P|physical q|quiet relative-to= " +
			"relative-base= s|strip|no-symlinks z|zero",
		Run: realpath,
	}.Command()
}

func realpath(j *job.Job) error {
	links := j.Flags.Last("L", "P", "s")
	r := resolver{job: j, need: existenceOf(j.Flags.Last("e", "m")), keepLinks: links == "s", dotsFirst: links == "L"}
	var base, from string
	for option, dir := range map[string]*string{"relative-base": &base, "relative-to": &from} {
		if name, ok := j.Flags.Value(option); ok {
			var err error
			if *dir, err = r.resolve(name); err != nil {
				failOn(j, name, err)
				return nil
			}
		}
	}
	from, base = cmp.Or(from, base), cmp.Or(base, "/")
	for _, name := range j.Operands {
		resolved, err := r.resolve(name)
		switch {
		case err != nil && j.Flags.Has("q"):
			j.Status = 1
		case err != nil:
			failOn(j, name, err)
		case from != "" && isWithin(from, base) && isWithin(resolved, base):
			j.Print(relative(resolved, from), j.Terminator("z"))
		default:
			j.Print(resolved, j.Terminator("z"))
		}
	}
	return j.WantOperands(1, -1)
}

// existence says how much of a name must exist.
type existence uint8

const (
	allButLast existence = iota
	everything
	nothing
)

func existenceOf(option string) existence {
	switch option {
	case "e":
		return everything
	case "m":
		return nothing
	}
	return allButLast
}

// A resolver makes names absolute and free of links, also those that do not exist.
type resolver struct {
	job       *job.Job
	need      existence
	keepLinks bool
	dotsFirst bool // take ".." before the link that precedes it
}

func (r resolver) resolve(name string) (string, error) {
	if name == "" {
		return "", syscall.ENOENT
	}
	if !path.IsAbs(name) {
		dir, err := r.job.FS.Realpath(".")
		if err != nil {
			return "", err
		}
		name = walk.Join(dir, name)
	}
	if r.keepLinks || r.dotsFirst {
		name = path.Clean(name)
	}
	resolved, err := r.job.FS.Realpath(name)
	switch {
	case r.keepLinks && (err == nil || r.need == nothing || r.need == allButLast && job.Is(err, syscall.ENOENT)):
		return name, nil
	case err == nil || r.need == everything || r.need == allButLast && !job.Is(err, syscall.ENOENT):
		return resolved, err
	}
	return r.stepwise(name)
}

func (r resolver) stepwise(name string) (string, error) {
	resolved, err := symlink.Follow(name, func(at, rest string) (string, error) {
		text, err := r.job.FS.Readlink(at)
		if last := strings.Trim(rest, "/") == ""; r.need == nothing || job.Is(err, syscall.EINVAL) || last && job.Is(err, syscall.ENOENT) {
			return text, nil
		}
		return text, err
	})
	if r.need == nothing {
		return resolved, nil
	}
	return resolved, err
}

// isWithin reports whether name is dir or lies beneath it. Both are clean.
func isWithin(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, walk.Join(dir, ""))
}

// relative returns the way to name from dir. Both are clean and absolute.
func relative(name, dir string) string {
	up := "."
	for ; !isWithin(name, dir); dir = path.Dir(dir) {
		up += "/.."
	}
	return path.Join(up, name[len(dir):])
}
