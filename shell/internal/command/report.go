package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Errorf prints "name: message" on standard error.
func (p *Proc) Errorf(format string, args ...any) {
	fmt.Fprintf(p.Stderr, "%s: %s\n", p.Args[0], fmt.Sprintf(format, args...))
}

// FileError prints "name: file: cause", the usual report of a file that cannot be read.
func (p *Proc) FileError(file string, err error) {
	p.Errorf("%s: %s", QuoteIfNeeded(file), Describe(err))
}

// Lacksf returns the error for what the real program can do and the built-in one cannot. It must
// be returned before the command has read its input, printed or changed anything.
func Lacksf(format string, args ...any) error {
	return getopt.Unsupported(fmt.Sprintf(format, args...))
}

// HandOver runs the real program if err is from [Lacksf] or is about an unknown option, and
// reports whether it has.
func (p *Proc) HandOver(err error) (status int, ran bool) {
	if _, lacks := errors.AsType[getopt.Unsupported](err); !lacks || p.RunReal == nil {
		return 0, false
	}
	return p.RunReal()
}

// UsageError reports bad arguments as the GNU tools do, and returns status. It answers
// --help and --version, which the option parser returns as an error, and returns 0.
func (p *Proc) UsageError(status int, err error) int {
	if request, ok := errors.AsType[*getopt.Request](err); ok {
		if request.Version {
			return p.answer(p.Args[0] + " (mirage-mount)\n")
		}
		return p.Help("Usage: "+p.Args[0]+" [OPTION]... [OPERAND]...\n", request.Spec.Summary()+"  --help\n")
	}
	if status, ran := p.HandOver(err); ran {
		return status
	}
	p.Errorf("%v\nTry '%s --help' for more information.", err, p.Args[0])
	return status
}

// WriteError reports a failed write to standard output, and returns the status to exit with.
func (p *Proc) WriteError(status int, err error) int {
	if errors.Is(err, syscall.EPIPE) {
		return StatusBrokenPipe
	}
	p.Errorf("write error: %s", Describe(err))
	return status
}

// OpenInput opens a file operand for reading; "-" is standard input.
func (p *Proc) OpenInput(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(p.Stdin), nil
	}
	return p.FS.OpenFile(name, os.O_RDONLY, 0)
}

// Describe words an error as strerror does: "No such file or directory". The reason
// for a refusal is left out; it travels in the line's refusal record.
func Describe(err error) string {
	errno := mounts.Errno(err)
	if errno == syscall.EIO && !errors.Is(err, syscall.EIO) {
		return err.Error()
	}
	text := errno.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}
