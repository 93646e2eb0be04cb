package jq

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// input is the sequence of files to read.
type input struct {
	names      []string // not yet opened
	raw, slurp bool
	slurped    bool
	failed     bool // a file could not be read

	name    string // empty until one is opened
	file    io.Closer
	decoder decoder
	partial string  // a last line with no newline, which goes on in the next file
	queued  []value // events of --stream
}

func (in *input) fileName() value {
	if in.name == "" {
		return nil
	}
	return in.name
}

// line is the number of lines that jq would have read by now, since it reads whole ones.
func (in *input) line() int {
	if d := &in.decoder; !in.raw && d.in != nil && bytes.IndexByte(d.in.Data(), '\n') >= 0 {
		return d.line + 1
	}
	return in.decoder.line
}

func (in *input) position() string {
	if in.name == "" {
		return "<unknown>"
	}
	return fmt.Sprintf("%s:%d", in.name, in.line())
}

func (in *input) close() {
	if in.file != nil {
		in.file.Close()
		in.file = nil
	}
}

// read returns the next input, or io.EOF.
func (s *session) read() (value, error) {
	in := &s.input
	if !in.slurp {
		return s.readOne()
	}
	if in.slurped {
		return nil, io.EOF
	}
	in.slurped = true
	var all []value
	for {
		v, err := s.readOne()
		switch {
		case err == nil:
			all = append(all, v)
		case !errors.Is(err, io.EOF):
			return nil, err
		case in.raw:
			return sum(append(all, ""))
		default:
			return all, nil
		}
	}
}

// readForProgram makes a fault in the input an error that the program can catch.
func (s *session) readForProgram() (value, error) {
	v, err := s.read()
	if fault, ok := errors.AsType[parseError](err); ok {
		s.input.close() // nothing after a fault can be trusted
		err = &thrown{string(fault)}
	}
	return v, err
}

func (s *session) readOne() (value, error) {
	in := &s.input
	for len(in.queued) == 0 {
		if in.file == nil && !s.openNext() {
			if in.partial != "" {
				return in.finishLine(nil), nil
			}
			return nil, io.EOF
		}
		v, err := in.decode()
		if readErr := in.decoder.in.Err(); readErr != nil && err != nil {
			s.unreadable("read", readErr)
			err = io.EOF
		}
		switch {
		case errors.Is(err, io.EOF):
			in.close()
		case err != nil || s.events == nil:
			return v, err
		default:
			if err := s.events.each(nil, v, in.queue); err != nil {
				return nil, err
			}
			slices.Reverse(in.queued)
		}
	}
	v := in.queued[len(in.queued)-1]
	in.queued = in.queued[:len(in.queued)-1]
	return v, nil
}

func (in *input) queue(v value) error {
	in.queued = append(in.queued, v)
	return nil
}

func (in *input) decode() (value, error) {
	if !in.raw {
		return in.decoder.next()
	}
	line, terminated, ok := in.decoder.in.Next('\n')
	if !ok {
		return nil, io.EOF
	}
	if !terminated {
		in.partial += string(line)
		return nil, io.EOF
	}
	in.decoder.line++
	if in.slurp {
		return in.finishLine(line) + "\n", nil
	}
	return in.finishLine(line), nil
}

func (in *input) finishLine(end []byte) string {
	if in.partial != "" {
		end, in.partial = append([]byte(in.partial), end...), ""
	}
	return validText(end)
}

func (s *session) openNext() bool {
	in := &s.input
	for len(in.names) > 0 && s.proc.Ctx.Err() == nil {
		in.name, in.names = in.names[0], in.names[1:]
		file, err := s.proc.OpenInput(in.name)
		if err != nil {
			s.unreadable("open", err)
			continue
		}
		if in.name == "-" {
			in.name = "<stdin>"
		}
		in.file, in.decoder = file, decoder{in: records.NewReader(s.proc.Ctx, file)}
		in.decoder.in.Waiting = s.out.Flush
		return true
	}
	return false
}

func (s *session) unreadable(verb string, err error) {
	if s.input.failed = true; s.proc.Ctx.Err() == nil {
		s.out.Flush()
		s.proc.Errorf("error: Could not %s file %s: %s", verb, s.input.name, command.Describe(err))
	}
}
