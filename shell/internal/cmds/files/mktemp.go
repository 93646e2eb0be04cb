package files

import (
	"cmp"
	"crypto/rand"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const defaultTemplate = "tmp.XXXXXXXXXX"

func mktempCommand() command.Command {
	return job.Definition{
		Name: "mktemp", Options: "d|directory u|dry-run q|quiet suffix= p= tmpdir? t", Run: mktemp,
	}.Command()
}

// templateOf returns the template, and the directory that it is relative to, if any.
func templateOf(a getopt.Args, tmpdir string) (template, dir string) {
	template = defaultTemplate
	if len(a.Operands) > 0 {
		template = a.Operands[0]
	}
	given, _ := a.Value(a.Last("p", "tmpdir"))
	switch {
	case a.Has("t"):
		dir = cmp.Or(tmpdir, given, "/tmp")
	case a.Has("p", "tmpdir") || len(a.Operands) == 0:
		dir = cmp.Or(given, tmpdir, "/tmp")
	}
	return template, dir
}

func mktemp(j *job.Job) error {
	template, dir := templateOf(j.Flags, j.Getenv("TMPDIR"))
	end := strings.LastIndex(template, "X") + 1
	suffix, hasSuffix := j.Flags.Value("suffix")
	if !hasSuffix {
		suffix = template[end:]
	}
	prefix := strings.TrimRight(template[:end], "X")
	switch quoted := job.Curly(template); {
	case len(j.Operands) > 1:
		return job.Usagef("too many templates")
	case hasSuffix && end != len(template):
		return job.Fatalf("with --suffix, template %s must end in X", quoted)
	case end > 0 && strings.Contains(suffix, "/"):
		return job.Fatalf("invalid suffix %s, contains directory separator", job.Curly(suffix))
	case end-len(prefix) < 3:
		return job.Fatalf("too few X's in template %s", quoted)
	case j.Flags.Has("t") && strings.Contains(template, "/"):
		return job.Fatalf("invalid template, %s, contains directory separator", quoted)
	case dir != "" && path.IsAbs(template):
		return job.Fatalf("invalid template, %s; with --tmpdir, it may not be absolute", quoted)
	}
	const attempts = 100
	err := error(syscall.EEXIST)
	for i := 0; i < attempts && job.Is(err, syscall.EEXIST); i++ {
		name := walk.Join(dir, prefix+randomLetters(end-len(prefix))+suffix)
		if err = makeTemporary(j, name); err == nil {
			j.Print(name, "\n")
			return nil
		}
	}
	kind := "file"
	if j.Flags.Has("d") {
		kind = "directory"
	}
	if j.Status = 1; !j.Flags.Has("q") {
		full := walk.Join(dir, template[:end]+suffix)
		j.Warnf("failed to create %s via template %s: %s", kind, job.Curly(full), command.Describe(err))
	}
	return nil
}

func makeTemporary(j *job.Job, name string) error {
	switch {
	case j.Flags.Has("u"):
		_, err := j.FS.Lstat(name)
		if job.Is(err, syscall.ENOENT) {
			return nil
		}
		return cmp.Or(err, error(syscall.EEXIST))
	case j.Flags.Has("d"):
		return j.FS.Mkdir(name, 0o700&^j.Umask)
	}
	file, err := j.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600&^j.Umask)
	if err != nil {
		return err
	}
	return file.Close()
}

func randomLetters(n int) string {
	var letters strings.Builder
	for letters.Len() < n {
		letters.WriteString(rand.Text())
	}
	return letters.String()[:n]
}
