package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// gzipProgram is the one compressor that tar needs no other program for.
const gzipProgram = "gzip"

func isFilter(compressor string) bool { return compressor != "" && compressor != gzipProgram }

// askedCompressor returns the program that the options name, or "".
func (t *tarJob) askedCompressor() string {
	switch t.Flags.Last("z", "j", "J", "zstd", "I") {
	case "z":
		return gzipProgram
	case "j":
		return "bzip2"
	case "J":
		return "xz"
	case "zstd":
		return "zstd"
	}
	return t.ValueOr("I", "")
}

// compressorBySuffix returns the program that -a picks for a name, or "".
func compressorBySuffix(name string) string {
	switch suffix := path.Ext(name); suffix {
	case ".gz", ".tgz", ".taz":
		return gzipProgram
	case ".bz2", ".tbz", ".tbz2":
		return "bzip2"
	case ".xz", ".txz":
		return "xz"
	case ".zst", ".tzst":
		return "zstd"
	case ".lz":
		return "lzip"
	case ".lzma":
		return "lzma"
	case ".Z":
		return "compress"
	}
	return ""
}

// A childError is the exit status of a compressor that failed.
type childError int

func (status childError) Error() string {
	return fmt.Sprintf("Child returned status %d\ntar: Error is not recoverable: exiting now", int(status))
}

// findCompressor fails before any file is touched if a program cannot be run.
func (t *tarJob) findCompressor(program string) error {
	name, _, _ := strings.Cut(strings.TrimSpace(program), " ")
	if _, found := t.LookPath(name); !found {
		return unrecoverable(name, "Cannot exec", syscall.ENOENT)
	}
	return nil
}

// startFilter runs a compressor beside tar, judged like any other command, and calls ended
// when it ends. Its messages are held until wait, so that they do not cut into tar's.
func (t *tarJob) startFilter(program string, in io.Reader, out io.Writer, ended func()) (wait func() int) {
	var messages bytes.Buffer
	child := t.Child(strings.Fields(program)...)
	child.Stdin, child.Stdout, child.Stderr = in, out, &messages
	done := make(chan int, 1)
	go func() {
		done <- t.Spawn(child)
		ended()
	}()
	return func() int {
		status := <-done
		_, _ = messages.WriteTo(t.Stderr) // the status tells of a failure too
		return status
	}
}

// compressWith passes all that write writes through a program, to out.
func (t *tarJob) compressWith(program string, out io.Writer, write func(io.Writer) error) error {
	r, w := io.Pipe()
	wait := t.startFilter(program, r, out, func() { r.CloseWithError(syscall.EPIPE) })
	buffered := bufio.NewWriterSize(w, bufferSize)
	err := cmp.Or(write(buffered), buffered.Flush(), w.Close())
	if status := wait(); status != 0 {
		return childError(status)
	}
	return err
}

// decompressWith gives read what a program makes of in.
func (t *tarJob) decompressWith(program string, in io.Reader, read func(io.Reader) error) error {
	if err := t.findCompressor(program); err != nil {
		return err
	}
	r, w := io.Pipe()
	wait := t.startFilter(program+" -d", in, w, func() { w.Close() })
	err := read(bufio.NewReaderSize(r, bufferSize))
	r.CloseWithError(syscall.EPIPE)
	if status := wait(); status != 0 && status != command.StatusBrokenPipe {
		return childError(status)
	}
	return err
}
