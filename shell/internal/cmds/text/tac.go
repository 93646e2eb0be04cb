package text

import (
	"bytes"
	"cmp"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const tacOptions getopt.Spec = "b|before s|separator="

type reverser struct {
	*job.Job
	separator []byte
	// lead is how much of a separator belongs to the record before it.
	lead int
}

func tac(j *job.Job) error {
	r := reverser{Job: j, separator: []byte(cmp.Or(j.ValueOr("s", "\n"), "\x00"))}
	if !j.Flags.Has("b") {
		r.lead = len(r.separator)
	}
	for in, err := range j.Inputs(j.Operands) {
		if err != nil {
			j.Failf("failed to open %s for reading: %s", command.Quote(in.Name), command.Describe(err))
		} else if err := r.input(in); err != nil && !j.Stopped() {
			j.Failf("%s: read error: %s", command.QuoteIfNeeded(in.Name), command.Describe(err))
		}
	}
	return nil
}

// input reads a named file backwards, a block at a time. Only a stream is held whole.
func (r reverser) input(in *job.Input) error {
	const blockSize = 128 << 10
	file, attr, regular := in.Regular()
	if !regular || in.Name == "-" {
		data, err := in.All()
		r.Put(r.records(data, len(data)))
		return err
	}
	var held []byte
	for at, fresh := attr.Size, 0; at > 0 && !r.Stopped(); {
		fresh = int(min(at, int64(max(blockSize, len(held)))))
		at -= int64(fresh)
		block := make([]byte, fresh, fresh+len(held))
		if n, err := file.ReadAt(block, at); n < fresh {
			return err
		}
		held = r.records(append(block, held...), min(fresh+len(held), fresh+len(r.separator)-1))
	}
	r.Put(held)
	return nil
}

// records writes, last first, what follows each separator in data[:limit], and returns the rest.
func (r reverser) records(data []byte, limit int) []byte {
	for {
		if limit = bytes.LastIndex(data[:limit], r.separator); limit < 0 {
			return data
		}
		r.Put(data[limit+r.lead:])
		data = data[:limit+r.lead]
	}
}

func rev(j *job.Job) error {
	for in, err := range j.Inputs(j.Operands) {
		if err != nil {
			j.Failf("cannot open %s: %s", in.Name, command.Describe(err))
			continue
		}
		for line := in.RawLine('\n'); len(line) > 0; line = in.RawLine('\n') {
			text := bytes.TrimSuffix(line, []byte("\n"))
			for rest := text; len(rest) > 0; {
				_, size := utf8.DecodeLastRune(rest)
				j.Put(rest[len(rest)-size:])
				rest = rest[:len(rest)-size]
			}
			j.Put(line[len(text):])
		}
		if err := in.Err(); err != nil {
			j.FailFile(in.Name, err)
		}
	}
	return nil
}
