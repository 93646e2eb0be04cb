package job

import (
	"bufio"
	"cmp"
	"os"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Put writes bytes to standard output.
func (j *Job) Put(data []byte) { _, _ = j.Out.Write(data) } // Out keeps the error

// PutByte writes one byte to standard output.
func (j *Job) PutByte(c byte) { _ = j.Out.WriteByte(c) } // Out keeps the error

// PutLine writes a line and its terminator to standard output.
func (j *Job) PutLine(line []byte, end byte) {
	j.Put(line)
	j.PutByte(end)
}

// Pad writes c count times to standard output.
func (j *Job) Pad(c byte, count int) {
	for count > 0 && j.Out.WriteByte(c) == nil {
		count--
	}
}

// Visible spells a byte as cat -v does.
func Visible(c byte) string {
	switch {
	case c >= utf8.RuneSelf:
		return "M-" + Visible(c-utf8.RuneSelf)
	case c < ' ' || c == 0x7f:
		return "^" + string(rune(c^0x40))
	}
	return string(rune(c))
}

// WriteTo sends the output of produce to a file in place of standard output, and closes it.
func (j *Job) WriteTo(file command.File, name string, produce func()) error {
	stdout := j.Out
	j.Out = bufio.NewWriterSize(file, readSize/2)
	produce()
	err := cmp.Or(j.Out.Flush(), file.Close())
	if j.Out = stdout; err != nil {
		return FileError(name, err)
	}
	return nil
}

// Redirect creates a file, and sends the output of produce there. "-" is standard output.
func (j *Job) Redirect(name string, produce func()) error {
	if name == "-" {
		produce()
		return nil
	}
	file, err := j.Create(name, os.O_TRUNC)
	if err != nil {
		return FileError(name, err)
	}
	return j.WriteTo(file, name, produce)
}

// FailFile reports "name: file: cause" and makes the command fail. It is silent once the
// job has stopped, as err then only says so.
func (j *Job) FailFile(file string, err error) {
	if !j.Stopped() {
		j.Failf("%v", FileError(file, err))
	}
}

// FileError returns the error "file: cause".
func FileError(file string, err error) error {
	return Fatalf("%s: %s", command.QuoteIfNeeded(file), command.Describe(err))
}

// RuneWidth is wcwidth, with 0 for what cannot be printed.
func RuneWidth(r rune) int {
	switch {
	case r < utf8.RuneSelf && r >= ' ' && r != 0x7f:
		return 1
	case !unicode.IsGraphic(r) || unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
