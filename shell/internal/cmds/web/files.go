package web

import (
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// maxHeld bounds a file that must be held in memory, such as that of curl -d.
const maxHeld = 64 << 20

// A localError is a failure to read or write one of the command's own files.
type localError struct {
	name    string
	writing bool
	cause   error
}

func (e *localError) Error() string { return e.name + ": " + command.Describe(e.cause) }
func (e *localError) Unwrap() error { return e.cause }

// isStream reports whether a name stands for one of the command's streams, or for nothing.
func isStream(name string) bool {
	return slices.Contains([]string{"-", "/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}, name)
}

// open returns an input and its size, or -1 if that is unknown.
func open(j *job.Job, name string) (io.ReadCloser, int64, error) {
	switch {
	case name == "/dev/null":
		return http.NoBody, 0, nil
	case isStream(name):
		return io.NopCloser(j.Stdin), -1, nil
	}
	file, err := j.FS.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, 0, &localError{name: name, cause: err}
	}
	attr, err := file.Attr()
	if err == nil && attr.Mode.IsDir() {
		err = syscall.EISDIR
	}
	if err != nil {
		file.Close()
		return nil, 0, &localError{name: name, cause: err}
	}
	if !attr.Mode.IsRegular() {
		return file, -1, nil
	}
	return file, attr.Size, nil
}

func readAll(j *job.Job, name string) ([]byte, error) {
	file, _, err := open(j, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxHeld+1))
	if len(data) > maxHeld {
		err = errTooMuchHeld
	}
	if err != nil {
		return nil, &localError{name: name, cause: err}
	}
	return data, nil
}

var errTooMuchHeld = errors.New("more than 64 MiB cannot be held in memory: send it with curl -T")

// A sink is an output that is opened by its first write, so that a failed request leaves
// an existing file as it was.
type sink struct {
	job  *job.Job
	name string
	flag int
	out  io.Writer
	file command.File
	// written counts the bytes since it was opened.
	written int64
}

func newSink(j *job.Job, name string) *sink { return &sink{job: j, name: name, flag: os.O_TRUNC} }

func (s *sink) Write(p []byte) (n int, err error) {
	if s.out == nil {
		err = s.open()
	}
	if err == nil && len(p) > 0 {
		n, err = s.out.Write(p)
		s.written += int64(n)
	}
	if err != nil {
		return n, &localError{name: s.name, writing: true, cause: err}
	}
	return n, nil
}

// touch opens the output though there is nothing to write.
func (s *sink) touch() error {
	_, err := s.Write(nil)
	return err
}

func (s *sink) open() (err error) {
	switch s.name {
	case "-", "/dev/stdout":
		s.out = s.job.Stdout
	case "/dev/stderr":
		s.out = s.job.Stderr
	case "/dev/null":
		s.out = io.Discard
	default:
		if s.file, err = s.job.Create(s.name, s.flag); err == nil {
			s.out = s.file
		}
	}
	return err
}

// Close lets the next write open the output afresh.
func (s *sink) Close() error {
	file := s.file
	if s.out, s.file, s.written = nil, nil, 0; file == nil {
		return nil
	}
	if err := file.Close(); err != nil {
		return &localError{name: s.name, writing: true, cause: err}
	}
	return nil
}

// makeDirs leaves failures to be met when the file inside is created.
func makeDirs(j *job.Job, dir string) {
	if _, err := j.FS.Stat(dir); job.Is(err, syscall.ENOENT) && job.Dirname(dir) != dir {
		makeDirs(j, job.Dirname(dir))
		_ = j.FS.Mkdir(dir, 0o777&^j.Umask)
	}
}

// sizeOf returns 0 for a file that is not there.
func sizeOf(j *job.Job, name string) int64 {
	if isStream(name) {
		return 0
	}
	attr, _ := j.FS.Stat(name)
	return attr.Size
}

// A payload is the body of a request, in parts. It can be sent again after a redirect.
type payload []part

// A part is text, or the content of a file.
type part struct{ text, file string }

// open returns the body and its length, or -1 if that is unknown.
func (p payload) open(j *job.Job) (io.ReadCloser, int64, error) {
	body := &joinedFiles{}
	var readers []io.Reader
	var length int64
	for _, part := range p {
		reader, size := io.Reader(strings.NewReader(part.text)), int64(len(part.text))
		if part.file != "" {
			file, fileSize, err := open(j, part.file)
			if err != nil {
				body.Close()
				return nil, 0, err
			}
			reader, size, body.files = file, fileSize, append(body.files, file)
		}
		if readers, length = append(readers, reader), length+size; size < 0 {
			length = math.MinInt64
		}
	}
	if body.Reader = io.MultiReader(readers...); length == 0 {
		return http.NoBody, 0, body.Close()
	}
	return body, max(length, -1), nil
}

type joinedFiles struct {
	io.Reader
	files []io.Closer
}

func (f *joinedFiles) Close() error {
	for _, file := range f.files {
		file.Close()
	}
	return nil
}
