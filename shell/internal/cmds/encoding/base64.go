package encoding

import (
	"bytes"
	"cmp"
	"encoding/base64"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const base64Options getopt.Spec = "d|decode i|ignore-garbage w|wrap="

func runBase64(j *job.Job) error {
	width, err := j.Number("w", 76, 0, "invalid wrap size")
	if err = cmp.Or(err, j.WantOperands(0, 1)); err != nil {
		return err
	}
	for in, err := range j.Inputs(j.Operands) {
		switch {
		case err != nil:
			return job.FileError(in.Name, err)
		case !j.Flags.Has("d"):
			encode64(j, in, width)
		case !decode64(j, in) && in.Err() == nil:
			return job.Fatalf("invalid input")
		}
		if in.Err() != nil {
			return job.Fatalf("read error: %s", command.Describe(in.Err()))
		}
	}
	return nil
}

func encode64(j *job.Job, in *job.Input, width int) {
	var text []byte
	column := 0
	for len(in.Peek()) > 0 {
		text = base64.StdEncoding.AppendEncode(text[:0], in.Block(max(3, len(in.Peek())/3*3)))
		rest := text
		for width > 0 && column+len(rest) >= width {
			j.PutLine(rest[:width-column], '\n')
			rest, column = rest[width-column:], 0
		}
		j.Put(rest)
		column += len(rest)
	}
	if width > 0 && column > 0 {
		j.PutByte('\n')
	}
}

func inAlphabet(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '+' || c == '/'
}

// decode64 reports whether all the input was valid. It writes what comes before a fault.
func decode64(j *job.Job, in *job.Input) bool {
	lenient := j.Flags.Has("i")
	var text, data []byte
	for chunk := range in.Chunks() {
		for _, c := range chunk {
			if c != '\n' && (!lenient || c == '=' || inAlphabet(c)) {
				text = append(text, c)
			}
		}
		rest := text
		for len(rest) >= 4 {
			// Padding may end any group, as when two encodings are joined.
			size := len(rest) / 4 * 4
			if i := bytes.IndexAny(rest[:size], "=\r"); i >= 0 {
				size = i/4*4 + 4
			}
			var err error
			if data, err = base64.StdEncoding.AppendDecode(data[:0], rest[:size]); err != nil || rest[size-4] == '\r' {
				putDecodable(j, rest)
				return false
			}
			j.Put(data)
			rest = rest[size:]
		}
		text = append(text[:0], rest...)
	}
	putDecodable(j, text)
	return len(text) == 0
}

func putDecodable(j *job.Job, text []byte) {
	valid := 0
	for valid < len(text) && inAlphabet(text[valid]) {
		valid++
	}
	data, _ := base64.RawStdEncoding.AppendDecode(nil, text[:valid]) // the caller reports the fault
	j.Put(data)
}
