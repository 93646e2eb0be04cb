package files

import (
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
)

func touchCommand() command.Command {
	return job.Definition{
		Name: "touch", Options: "a c|no-create d|date= f h|no-dereference m r|reference= t= time=", Run: touch,
	}.Command()
}

func touch(j *job.Job) error {
	atime, mtime, err := touchTimes(j)
	if err != nil {
		return err
	}
	access, modify := j.Flags.Has("a"), j.Flags.Has("m")
	for _, word := range j.Flags.Values("time") {
		which, err := job.Choose("--time", word, "atime|access|use mtime|modify")
		if err != nil {
			return err
		}
		access, modify = access || which == "atime", modify || which == "mtime"
	}
	if access && !modify {
		mtime = time.Time{}
	} else if modify && !access {
		atime = time.Time{}
	}
	if len(j.Operands) == 0 {
		return job.Usagef("missing file operand")
	}
	for _, name := range j.Operands {
		if name != "-" {
			touchOne(j, name, atime, mtime)
		}
	}
	return nil
}

func touchTimes(j *job.Job) (atime, mtime time.Time, err error) {
	now := time.Now().In(datetime.Zone(j.Proc))
	if stamp, ok := j.Flags.Value("t"); ok {
		if j.Flags.Has("d", "r") {
			return now, now, job.Usagef("cannot specify times from more than one source")
		}
		if now, err = datetime.ParseStamp(stamp, now); err != nil {
			return now, now, job.Fatalf("invalid date format %s", job.Curly(stamp))
		}
	}
	atime, mtime = now, now
	if name, ok := j.Flags.Value("r"); ok {
		attr, err := j.Examine(name, !j.Flags.Has("h"))
		if err != nil {
			return now, now, job.Cannot(err, "failed to get attributes of", name)
		}
		atime, mtime = attr.Atime.In(now.Location()), attr.Mtime.In(now.Location())
	}
	if date, ok := j.Flags.Value("d"); ok {
		for _, t := range []*time.Time{&atime, &mtime} {
			if *t, err = datetime.Parse(date, *t); err != nil {
				return now, now, job.Fatalf("invalid date format %s", job.Curly(date))
			}
		}
	}
	return atime, mtime, nil
}

func touchOne(j *job.Job, name string, atime, mtime time.Time) {
	setTimes := j.FS.Chtimes
	if j.Flags.Has("h") {
		setTimes = j.FS.Lchtimes
	}
	err := setTimes(name, atime, mtime)
	switch missing := job.Is(err, syscall.ENOENT); {
	case missing && j.Flags.Has("c"):
		return
	case j.Flags.Has("c", "h"):
		j.Check(err, "setting times of", name)
		return
	case missing:
		var file command.File
		if file, err = j.Create(name, 0); err == nil {
			err = file.Close()
		}
		// A new file keeps the file system's idea of now, which lags ours: the next file
		// to be written must not look older.
		if err == nil && j.Flags.Has("d", "r", "t") {
			err = setTimes(name, atime, mtime)
		}
	}
	j.Check(err, "cannot touch", name)
}
