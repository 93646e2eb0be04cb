package files

import (
	"cmp"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

func cpCommand() command.Command {
	return job.Definition{
		Name: "cp",
		Options: "a|archive attributes-only d H l|link L|dereference n|no-clobber P|no-dereference p preserve? " +
			"no-preserve= parents r|R|recursive reflink? remove-destination sparse= strip-trailing-slashes " +
			"s|symbolic-link u|update x|one-file-system" + targetOptions,
		Run: cp,
	}.Command()
}

func cpFollows(a getopt.Args) walk.Follow {
	switch last := a.Last("a", "d", "P", "H", "L"); {
	case last == "a" || last == "d" || last == "" && a.Has("r") && !a.Has("l"):
		return walk.Never
	default:
		return followOption(a, walk.Always)
	}
}

func cp(j *job.Job) error {
	switch when, given := j.Flags.Value("reflink"); {
	case given && when != "auto" && when != "never":
		return command.Lacksf("--reflink=%s is not supported; use --reflink=auto", cmp.Or(when, "always"))
	case j.Flags.Has("l") && j.Flags.Has("s"):
		return job.Usagef("cannot make both hard and symbolic links")
	}
	c := newCopier(j, "copy")
	c.follow, c.recursive = cpFollows(j.Flags), j.Flags.Has("r", "a")
	c.overwrite = j.Flags.Last("i", "n")
	var err error
	if c.keep, err = preserveOption(j.Flags); err != nil {
		return err
	}
	if c.backups, err = backupOption(j); err != nil {
		return err
	}
	transfers, err := planTransfers(j, true)
	for _, t := range transfers {
		if !j.Flags.Has("parents") || c.makeParents(t) {
			c.copyTree(t)
		}
	}
	return err
}

// preserved says what a copy keeps of the original.
type preserved struct {
	mode, times, links bool
	// defaultMode is set if not even the permissions that the umask allows are kept.
	defaultMode bool
}

func preserveOption(a getopt.Args) (preserved, error) {
	var keep preserved
	for _, o := range a.Options {
		list, known := map[string]string{
			"a": "all", "d": "links", "p": "mode,timestamps",
			"preserve": cmp.Or(o.Value, "mode,timestamps"), "no-preserve": o.Value,
		}[o.Name]
		if !known {
			continue
		}
		on := o.Name != "no-preserve"
		for word := range strings.SplitSeq(list, ",") {
			what, err := job.Choose("--"+o.Name, word, "mode timestamps ownership links context xattr all")
			if err != nil {
				return keep, err
			}
			switch what {
			case "mode":
				keep.mode, keep.defaultMode = on, !on
			case "timestamps":
				keep.times = on
			case "links":
				keep.links = on
			case "all":
				keep = preserved{on, on, on, !on}
			case "context", "xattr":
				if on {
					return keep, command.Lacksf("--preserve=%s is not supported", what)
				}
			}
		}
	}
	return keep, nil
}

// makeParents makes the directories that --parents calls for.
func (c *copier) makeParents(t transfer) bool {
	parent := transfer{job.Dirname(t.source), job.Dirname(t.dest)}
	if _, err := c.FS.Stat(parent.dest); err == nil || parent.source == t.source {
		return true
	}
	attr, err := c.FS.Stat(parent.source)
	if !c.Check(err, "failed to get attributes of", parent.source) || !c.makeParents(parent) {
		return false
	}
	if !c.Check(c.FS.Mkdir(parent.dest, c.newMode(attr)|0o700), "cannot make directory", parent.dest) {
		return false
	}
	if c.Flags.Has("v") {
		c.Printf("%s -> %s\n", parent.source, parent.dest)
	}
	return true
}
