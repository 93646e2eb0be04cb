// Package files holds the commands that list, describe, make, copy and remove files.
package files

import (
	"path"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// Commands returns the family.
func Commands() []command.Command {
	return []command.Command{
		lsCommand(), statCommand(), duCommand(), dfCommand(), treeCommand(), fileCommand(),
		mkdirCommand(), rmdirCommand(), touchCommand(), truncateCommand(), mktempCommand(), chmodCommand(),
		cpCommand(), mvCommand(), lnCommand(), rmCommand(), unlinkCommand(),
		readlinkCommand(), realpathCommand(), basenameCommand(), dirnameCommand(),
	}
}

// followOption returns the links to follow by the last of -P, -H and -L.
func followOption(a getopt.Args, otherwise walk.Follow) walk.Follow {
	switch a.Last("P", "H", "L") {
	case "P":
		return walk.Never
	case "H":
		return walk.Roots
	case "L":
		return walk.Always
	}
	return otherwise
}

// scaleOption returns the unit that the last of the size options asks for.
func scaleOption(j *job.Job, otherwise units.Scale, options ...string) (units.Scale, error) {
	switch option := j.Flags.Last(options...); option {
	case "":
		return otherwise, nil
	case "h":
		return units.Scale{Unit: 1024, Human: true}, nil
	case "si":
		return units.Scale{Unit: 1000, Human: true}, nil
	case "b":
		return units.Scale{Unit: 1}, nil
	case "k":
		return kibibytes, nil
	case "m":
		return units.Scale{Unit: 1 << 20}, nil
	default:
		text, _ := j.Flags.Value(option)
		scale, err := units.ParseScale(text)
		if err != nil {
			return scale, job.Fatalf("invalid %s argument '%s'", "--"[:min(len(option), 2)]+option, text)
		}
		return scale, nil
	}
}

var kibibytes = units.Scale{Unit: 1024}

// blockSize is the unit of Attr.Blocks.
const blockSize = 512

// isMountRoot reports whether a directory is the top of a mount.
func isMountRoot(j *job.Job, dir string) bool {
	resolved, err := j.FS.Realpath(dir)
	if err != nil {
		return false
	}
	_, prefix, err := j.FS.Statfs(resolved)
	return err == nil && path.Clean(prefix) == resolved
}

// kindName is the type of a file in the words of stat and rm.
func kindName(attr mounts.Attr) string {
	if attr.Mode.IsRegular() && attr.Size == 0 {
		return "regular empty file"
	}
	return filemode.KindOf(attr.Mode).Name
}
