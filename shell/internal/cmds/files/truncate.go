package files

import (
	"errors"
	"math"
	"os"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
)

func truncateCommand() command.Command {
	return job.Definition{
		Name: "truncate", Options: "c|no-create o|io-blocks r|reference= s|size=", Run: truncate,
	}.Command()
}

// ioBlock is the size of a transfer that we give out as the best.
const ioBlock = 4096

// A resize is the value of --size.
type resize struct {
	operator byte // one of +-<>/%, or 0
	size     int64
}

func parseResize(text string) (resize, error) {
	var r resize
	number := strings.TrimSpace(text)
	if strings.IndexAny(number, "+-<>/%") == 0 {
		r.operator, number = number[0], number[1:]
	}
	var err error
	switch r.size, err = units.Parse(number); {
	case errors.Is(err, units.ErrRange):
		return r, job.Fatalf("Invalid number: %s: %s", job.Curly(text), command.Describe(syscall.EOVERFLOW))
	case err != nil:
		return r, job.Fatalf("Invalid number: %s", job.Curly(text))
	case r.size == 0 && (r.operator == '/' || r.operator == '%'):
		return r, job.Fatalf("division by zero")
	}
	return r, nil
}

// apply returns the new size, which is negative if it overflows.
func (r resize) apply(size int64) int64 {
	switch r.operator {
	case '+':
		return size + r.size
	case '-':
		return max(0, size-r.size)
	case '<':
		return min(size, r.size)
	case '>':
		return max(size, r.size)
	case '/':
		return size / r.size * r.size
	case '%':
		return units.Blocks(size, r.size) * r.size
	}
	return r.size
}

func resizeOption(j *job.Job) (resize, error) {
	if !j.Flags.Has("s", "r") {
		return resize{}, job.Usagef("you must specify either ‘--size’ or ‘--reference’")
	}
	r := resize{operator: '+'}
	if text, ok := j.Flags.Value("s"); ok {
		var err error
		if r, err = parseResize(text); err != nil {
			return r, err
		}
	}
	if j.Flags.Has("o") {
		if r.size > math.MaxInt64/ioBlock {
			return r, job.Fatalf("overflow in %d * %d byte blocks", r.size, ioBlock)
		}
		r.size *= ioBlock
	}
	name, ok := j.Flags.Value("r")
	if !ok {
		return r, nil
	}
	if r.operator == 0 {
		return r, job.Usagef("you must specify a relative ‘--size’ with ‘--reference’")
	}
	attr, err := j.FS.Stat(name)
	if err != nil {
		return r, job.Cannot(err, "cannot stat", name)
	}
	return resize{size: r.apply(attr.Size)}, nil
}

func truncate(j *job.Job) error {
	r, err := resizeOption(j)
	if err != nil {
		return err
	}
	if len(j.Operands) == 0 {
		return job.Usagef("missing file operand")
	}
	flag := os.O_WRONLY | syscall.O_NONBLOCK
	if !j.Flags.Has("c") {
		flag |= os.O_CREATE
	}
	for _, name := range j.Operands {
		file, err := j.FS.OpenFile(name, flag, 0o666&^j.Umask)
		if err != nil {
			if !j.Flags.Has("c") || !job.Is(err, syscall.ENOENT) {
				j.Failf("cannot open %s for writing: %s", command.Quote(name), command.Describe(err))
			}
			continue
		}
		attr, err := file.Attr()
		if size := r.apply(attr.Size); j.Check(err, "cannot fstat", name) {
			if err := file.Truncate(size); err != nil {
				j.Failf("failed to truncate %s at %d bytes: %s", command.Quote(name), size, command.Describe(err))
			}
		}
		j.Check(file.Close(), "failed to close", name)
	}
	return nil
}
