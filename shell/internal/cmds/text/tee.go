package text

import (
	"cmp"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const teeOptions getopt.Spec = "a|append i|ignore-interrupts p"

// A fanOut writes to standard output and to each file that still takes writes.
type fanOut struct {
	*job.Job
	files []command.File // nil for one that has failed
}

func tee(j *job.Job) error {
	flag := os.O_TRUNC
	if j.Flags.Has("a") {
		flag = os.O_APPEND
	}
	out := fanOut{j, make([]command.File, len(j.Operands))}
	for i, name := range j.Operands {
		if file, err := j.Create(name, flag); err != nil {
			j.FailFile(name, err)
		} else {
			out.files[i] = file
		}
	}
	err, _ := j.Copy(out, j.Stdin, 0) // Out keeps its error
	for i := range out.files {
		out.drop(i, nil)
	}
	if err != nil {
		return job.Fatalf("read error: %s", command.Describe(err))
	}
	return nil
}

func (f fanOut) Write(p []byte) (int, error) {
	f.Put(p)
	err := f.Out.Flush()
	for i, file := range f.files {
		if file == nil {
			continue
		}
		if _, err := file.Write(p); err != nil {
			f.drop(i, err)
		}
	}
	if job.Is(err, syscall.EPIPE) && f.Flags.Has("p") {
		f.Out.Reset(io.Discard)
		if slices.ContainsFunc(f.files, func(file command.File) bool { return file != nil }) {
			err = nil
		}
	}
	return len(p), err
}

func (f fanOut) drop(i int, cause error) {
	if f.files[i] == nil {
		return
	}
	if err := cmp.Or(cause, f.files[i].Close()); err != nil {
		f.FailFile(f.Operands[i], err)
	}
	f.files[i] = nil
}
