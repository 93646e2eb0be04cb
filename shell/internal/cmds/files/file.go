package files

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func fileCommand() command.Command {
	return job.Definition{
		Name: "file", Options: "b|brief i|mime mime-type mime-encoding L|dereference h|no-dereference N|no-pad F|separator= E",
		Run: file,
	}.Command()
}

// A fileType is what file makes of a file.
type fileType struct{ description, mime, charset string }

func binaryType(description, mime string) fileType { return fileType{description, mime, "binary"} }

func file(j *job.Job) error {
	widest := 0
	for _, name := range j.Operands {
		widest = max(widest, displayWidth(name))
	}
	separator, ok := j.Flags.Value("F")
	if !ok {
		separator = ":"
	}
	for _, name := range j.Operands {
		if !j.Flags.Has("b") {
			shown := name
			if name == "-" {
				shown = "/dev/stdin"
			}
			if j.Print(shown, separator, " "); !j.Flags.Has("N") {
				j.Print(strings.Repeat(" ", widest-displayWidth(name)))
			}
		}
		j.Print(describeFile(j, name), "\n")
	}
	return j.WantOperands(1, -1)
}

func describeFile(j *job.Job, name string) string {
	t, err := identify(j, name)
	switch {
	case err != nil && j.Flags.Has("E"):
		j.Status = 1
		return fmt.Sprintf("ERROR: cannot stat `%s' (%s)", name, command.Describe(err))
	case err != nil:
		return fmt.Sprintf("cannot open `%s' (%s)", name, command.Describe(err))
	case t.charset != "" && (j.Flags.Has("i") || j.Flags.Has("mime-type") && j.Flags.Has("mime-encoding")):
		return t.mime + "; charset=" + t.charset
	case j.Flags.Has("i", "mime-type"):
		return t.mime
	case j.Flags.Has("mime-encoding"):
		return cmp.Or(t.charset, "binary")
	}
	return t.description
}

func identify(j *job.Job, name string) (fileType, error) {
	if name != "-" {
		switch attr, err := j.Examine(name, j.Flags.Last("L", "h") == "L"); {
		case err != nil:
			return fileType{}, err
		case job.IsLink(attr):
			return identifyLink(j, name)
		case !attr.Mode.IsRegular():
			kind := strings.TrimSuffix(kindName(attr), " file")
			return binaryType(kind, "inode/"+strings.NewReplacer("acter special", "device", " special", "device").Replace(kind)), nil
		}
	}
	in, err := j.OpenInput(name)
	if err != nil {
		return fileType{}, err
	}
	defer in.Close()
	const examined = 1 << 20
	head, err := io.ReadAll(bufio.NewReaderSize(io.LimitReader(in, examined), 64<<10))
	return identifyContent(head, len(head) < examined), err
}

func identifyLink(j *job.Job, name string) (fileType, error) {
	text, err := j.FS.Readlink(name)
	t := fileType{description: "symbolic link to " + text, mime: "inode/symlink"}
	if _, err := j.FS.Stat(name); err != nil {
		t.description = "broken " + t.description
	} else {
		t.charset = "binary"
	}
	return t, err
}
