package files

import (
	"cmp"
	"path"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func basenameCommand() command.Command {
	return job.Definition{Name: "basename", Options: "+ a|multiple s|suffix= z|zero", Run: basename}.Command()
}

func basename(j *job.Job) error {
	names := j.Operands
	suffix, _ := j.Flags.Value("s")
	if len(names) == 0 || !j.Flags.Has("a", "s") {
		if err := j.WantOperands(1, 2); err != nil {
			return err
		}
		names, suffix = names[:1], strings.Join(names[1:], "")
	}
	for _, name := range names {
		if name != "" {
			name = path.Base(name)
		}
		j.Print(cmp.Or(strings.TrimSuffix(name, suffix), name), j.Terminator("z"))
	}
	return nil
}

func dirnameCommand() command.Command {
	return job.Definition{Name: "dirname", Options: "z|zero", Run: func(j *job.Job) error {
		for _, name := range j.Operands {
			j.Print(job.Dirname(name), j.Terminator("z"))
		}
		return j.WantOperands(1, -1)
	}}.Command()
}
