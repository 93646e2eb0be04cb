package files

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
)

const (
	statLong = "  File: %N\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: %Hd,%Ld\tInode: %-11i Links: %h\n" +
		"Access: (%04a/%10.10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n"
	statTerse  = "%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o\n"
	statfsLong = "  File: \"%n\"\n    ID: %-8i Namelen: %-7l Type: %T\nBlock size: %-10s Fundamental block size: %S\n" +
		"Blocks: Total: %-10b Free: %-10f Available: %a\nInodes: Total: %-10c Free: %d\n"
	statfsTerse = "%n %i %l %t %s %S %b %f %a %c %d\n"

	// fileSystemName is the type and the source of every mount.
	fileSystemName = "mirage"
)

func statCommand() command.Command {
	return job.Definition{
		Name: "stat", Options: "L|dereference f|file-system c|format= printf= t|terse", Run: stat,
	}.Command()
}

func statFormat(a getopt.Args) string {
	format, _ := a.Value(a.Last("c", "printf"))
	switch {
	case a.Last("c", "printf") == "c":
		return format + "\n"
	case a.Has("printf"):
		return format
	case a.Has("f") && a.Has("t"):
		return statfsTerse
	case a.Has("f"):
		return statfsLong
	case a.Has("t"):
		return statTerse
	}
	return statLong
}

func stat(j *job.Job) error {
	format, zone := statFormat(j.Flags), datetime.Zone(j.Proc)
	for _, name := range j.Operands {
		var expand func(job.Field, string) string
		if j.Flags.Has("f") {
			usage, _, err := j.FS.Statfs(name)
			if !j.Check(err, "cannot read file system information for", name) {
				continue
			}
			expand = mountStatus{name, usage}.expand
		} else {
			attr, err := statOperand(j, name)
			if !j.Check(err, "cannot statx", name) {
				continue
			}
			expand = fileStatus{j, name, attr, zone}.expand
		}
		if err := printStatus(j, format, expand); err != nil {
			return err
		}
	}
	return j.WantOperands(1, -1)
}

func statOperand(j *job.Job, name string) (mounts.Attr, error) {
	if name != "-" {
		return j.Examine(name, j.Flags.Has("L"))
	}
	if file, ok := j.Stdin.(command.File); ok {
		return file.Attr()
	}
	return mounts.Attr{Mode: fs.ModeNamedPipe | 0o600, Nlink: 1, UID: j.Host.UID, GID: j.Host.GID}, nil
}

func printStatus(j *job.Job, format string, expand func(f job.Field, letters string) string) error {
	escapes := j.Flags.Last("c", "printf") == "printf"
	for format != "" {
		first, rest := format[:1], format[1:]
		switch {
		case first == `\` && escapes:
			first, rest = statEscape(j, rest)
		case first == "%" && (rest == "" || rest[0] == '%'):
			rest = strings.TrimPrefix(rest, "%")
		case first == "%" && (escapes || rest != "\n"):
			field, after := job.CutField(rest)
			if after == "" || after[0] == '%' || after == "\n" && !escapes {
				return job.Fatalf("%s: invalid directive", job.Curly(strings.TrimSuffix(format[:len(format)-len(after)]+after[:min(1, len(after))], "\n")))
			}
			n := 1
			if slices.Contains([]string{"Hd", "Ld", "Hr", "Lr"}, after[:min(2, len(after))]) {
				n = 2
			}
			first, rest = expand(field, after[:n]), after[n:]
		}
		j.Print(first)
		format = rest
	}
	return nil
}

func statEscape(j *job.Job, text string) (char, rest string) {
	if c, n := job.Unescape(text); n > 0 {
		return string([]byte{c}), text[n:]
	}
	for n := min(3, len(text)); n > 1 && text[0] == 'x'; n-- {
		if c, err := strconv.ParseUint(text[1:n], 16, 8); err == nil {
			return string([]byte{byte(c)}), text[n:]
		}
	}
	switch {
	case text == "":
		j.Warnf("warning: backslash at end of format")
		return `\`, ""
	case text[0] == 'e':
		return "\x1b", text[1:]
	case text[0] != '"':
		j.Warnf(`warning: unrecognized escape '\%c'`, text[0])
	}
	return text[:1], text[1:]
}

type fileStatus struct {
	*job.Job
	name string
	attr mounts.Attr
	zone *time.Location
}

func (s fileStatus) expand(f job.Field, letters string) string {
	a := s.attr
	if n, verb := s.number(letters); verb != 0 {
		return f.Number(n, verb)
	}
	if i := strings.Index("xyzXYZ", letters); i >= 0 {
		t := [...]time.Time{a.Atime, a.Mtime, a.Ctime}[i%3]
		if i < 3 {
			return f.Text(datetime.Format(datetime.FullISO, t.In(s.zone)))
		}
		return epochSeconds(f, t)
	}
	switch letters {
	case "A":
		return f.Text(filemode.String(a.Mode))
	case "F":
		return f.Text(kindName(a))
	case "U":
		return f.Text(cmp.Or(s.Host.UserNames[a.UID], "UNKNOWN"))
	case "G":
		return f.Text(cmp.Or(s.Host.GroupNames[a.GID], "UNKNOWN"))
	case "m":
		_, prefix, err := s.FS.Statfs(s.name)
		s.Check(err, "failed to find the mount of", s.name)
		return f.Text(cmp.Or(prefix, "?"))
	case "n":
		return f.Text(s.name)
	case "N":
		return s.nameAndTarget(f)
	case "w":
		return f.Text("-")
	}
	return "?"
}

func (s fileStatus) number(letters string) (n int64, verb rune) {
	switch a := s.attr; letters {
	case "a":
		return int64(filemode.Of(a.Mode)), 'o'
	case "b":
		return a.Blocks, 'd'
	case "B":
		return blockSize, 'd'
	case "d":
		return int64(a.Dev), 'd'
	case "D":
		return int64(a.Dev), 'x'
	case "Hd":
		return int64(unix.Major(a.Dev)), 'd'
	case "Ld":
		return int64(unix.Minor(a.Dev)), 'd'
	case "f":
		return int64(filemode.KindOf(a.Mode).Unix) | int64(filemode.Of(a.Mode)), 'x'
	case "g":
		return int64(a.GID), 'd'
	case "h":
		return int64(a.Nlink), 'd'
	case "i":
		return int64(a.Ino), 'd'
	case "o":
		return ioBlock, 'd'
	case "s":
		return a.Size, 'd'
	case "u":
		return int64(a.UID), 'd'
	case "r", "R", "Hr", "Lr", "t", "T", "W":
		return 0, 'd'
	}
	return 0, 0
}

func (s fileStatus) nameAndTarget(f job.Field) string {
	quote := command.Quote
	if !s.Flags.Has("c", "printf") {
		quote = func(name string) string { return name }
	}
	text := f.Text(quote(s.name))
	if job.IsLink(s.attr) {
		if target, err := s.FS.Readlink(s.name); s.Check(err, "cannot read symbolic link", s.name) {
			text += " -> " + f.Text(quote(target))
		}
	}
	return text
}

// epochSeconds takes the precision to be that of the fraction.
func epochSeconds(f job.Field, t time.Time) string {
	digits := f.Precision
	if f.Precision = -1; f.BareDot {
		digits = 9
	}
	if digits <= 0 {
		return f.Number(t.Unix(), 'd')
	}
	return f.Text(datetime.Format(fmt.Sprintf("%%s.%%%dN", digits), t))
}

type mountStatus struct {
	name  string
	usage capability.Usage
}

func (s mountStatus) expand(f job.Field, letters string) string {
	const longestName = 255
	u := s.usage
	n, ok := map[string]uint64{
		"a": u.Available, "b": u.Blocks, "c": u.Files, "d": u.FreeFiles, "f": u.FreeBlocks,
		"s": uint64(u.BlockSize), "S": uint64(u.BlockSize), "l": longestName, "i": 0, "t": 0,
	}[letters]
	switch {
	case ok:
		return f.Number(int64(n), 'd')
	case letters == "n":
		return f.Text(s.name)
	case letters == "T":
		return f.Text(fileSystemName)
	}
	return "?"
}
