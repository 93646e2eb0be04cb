package files

import (
	"io/fs"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
)

func mkdirCommand() command.Command {
	return job.Definition{
		Name: "mkdir", Options: "m|mode= p|parents v|verbose", Run: mkdir,
	}.Command()
}

func mkdir(j *job.Job) error {
	mode := fs.ModePerm &^ j.Umask
	if text, ok := j.Flags.Value("m"); ok {
		change, err := filemode.Parse(text)
		if err != nil {
			return job.Fatalf("invalid mode %s", job.Curly(text))
		}
		mode = change.Apply(fs.ModeDir|fs.ModePerm, j.Umask).Mode()
	}
	for _, name := range j.Operands {
		failed, err := makeDir(j, name, mode, false)
		j.Check(err, "cannot create directory", failed)
	}
	return j.WantOperands(1, -1)
}

// makeDir tries the whole name first, since its parents mostly exist. It returns the
// directory that could not be made.
func makeDir(j *job.Job, name string, mode fs.FileMode, isParent bool) (string, error) {
	err := j.FS.Mkdir(name, mode)
	if parent := job.Dirname(name); j.Flags.Has("p") && job.Is(err, syscall.ENOENT, syscall.ENOTDIR) && parent != name {
		if failed, err := makeDir(j, parent, fs.ModePerm&^j.Umask|0o300, true); err != nil {
			return failed, err
		}
		err = j.FS.Mkdir(name, mode)
	}
	if err != nil && j.Flags.Has("p") {
		switch attr, statErr := j.FS.Stat(name); {
		case statErr == nil && attr.Mode.IsDir():
			return name, nil
		case statErr == nil && isParent:
			return name, syscall.ENOTDIR
		}
	}
	if err == nil && mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		err = j.FS.Chmod(name, mode) // mkdir(2) drops these bits
	}
	if err == nil && j.Flags.Has("v") {
		j.Printf("mkdir: created directory %s\n", command.Quote(name))
	}
	return name, err
}

func rmdirCommand() command.Command {
	return job.Definition{
		Name: "rmdir", Options: "ignore-fail-on-non-empty p|parents v|verbose", Run: rmdir,
	}.Command()
}

func dirsToRemove(a getopt.Args, name string) []string {
	names := []string{name}
	for a.Has("p") && name != "/" && strings.Contains(job.TrimSlashes(name), "/") {
		name = job.Dirname(name)
		names = append(names, name)
	}
	return names
}

func rmdir(j *job.Job) error {
	for _, operand := range j.Operands {
		doing := "failed to remove"
		for _, name := range dirsToRemove(j.Flags, operand) {
			if j.Flags.Has("v") {
				j.Printf("rmdir: removing directory, %s\n", command.Quote(name))
			}
			err := j.FS.Rmdir(name)
			if job.Is(err, syscall.ENOTEMPTY) && j.Flags.Has("ignore-fail-on-non-empty") || !j.Check(err, doing, name) {
				break
			}
			doing = "failed to remove directory"
		}
	}
	return j.WantOperands(1, -1)
}
