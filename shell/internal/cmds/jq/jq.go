// Package jq is the command of that name.
//
// gojq parses programs, and supplies the functions of numbers, dates and characters.
// Its own evaluator keeps objects in Go maps, which would reorder a user's file and
// change what .[] and to_entries yield, so programs run here, on objects that keep
// their order.
package jq

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/itchyny/gojq"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// Commands returns the commands of this package.
func Commands() []command.Command {
	return []command.Command{{Name: "jq", Run: run}}
}

//go:embed prelude.jq
var prelude string

const (
	statusFalse    = 1
	statusUsage    = 2
	statusCompile  = 3
	statusNoResult = 4 // also for input that is not JSON
	statusError    = 5
)

// A session is one run of jq.
type session struct {
	proc       *command.Proc
	named      *object
	positional []value
	oneLine    bool // the program is

	input  input
	events filter // for --stream

	out             records.Writer
	style           style
	raw, unbuffered bool
	terminator      string

	depth   int
	regexes map[string]*regex.Regexp
	zone    *time.Location
}

func newSession(p *command.Proc) *session {
	return &session{proc: p, named: newObject(0), out: records.Writer{To: p.Stdout}, regexes: map[string]*regex.Regexp{}}
}

func run(p *command.Proc) int {
	c, err := parseCommandLine(p.Args[1:])
	switch {
	case err != nil:
		return p.UsageError(statusUsage, err)
	case c.Has("V"):
		return p.Version("jq-1.6")
	case c.Has("h"):
		return p.Help(usage, spec.Summary())
	}
	s := newSession(p)
	if err := s.configure(c); err != nil {
		return p.UsageError(statusUsage, err)
	}
	if c.Has("f") {
		text, err := records.ReadFile(p, c.program)
		if err != nil {
			p.Errorf("Could not open %s: %s", c.program, command.Describe(err))
			return statusUsage
		}
		c.program = string(text)
	}
	program, err := s.compile(c.program)
	if err == nil && c.Has("stream") {
		s.events, err = s.compile("tostream")
	}
	if status, ran := p.HandOver(err); ran {
		return status
	}
	if err != nil {
		p.Errorf("error: %v\njq: 1 compile error", err)
		return statusCompile
	}
	status := s.runAll(program, c.Has("n"), c.Has("e"))
	s.input.close()
	switch s.out.Flush(); {
	case s.out.Err != nil:
		return p.WriteError(statusUsage, s.out.Err)
	case s.input.failed:
		return statusUsage
	}
	return status
}

func (s *session) compile(source string) (filter, error) {
	query, err := gojq.Parse(source)
	if fault, ok := errors.AsType[*gojq.ParseError](err); ok {
		line := strings.Count(source[:max(min(fault.Offset, len(source))-1, 0)], "\n")
		return nil, fmt.Errorf("syntax error, %w at <top-level>, line %d:\n%s", err, line+1, strings.Split(source, "\n")[line])
	} else if err != nil {
		return nil, err
	}
	if len(query.Imports) > 0 {
		return nil, command.Lacksf("import and include are not supported")
	}
	s.oneLine = !strings.Contains(source, "\n")
	c := compiler{session: s, prelude: map[string]*filter{}}
	program := c.query(query, &scope{})
	return program, c.err
}

// runAll runs the program on each input. The last one decides the status.
func (s *session) runAll(program filter, nullInput, judgeResult bool) (status int) {
	for more := true; more; more = !nullInput {
		var in value
		var err error
		if !nullInput {
			if in, err = s.read(); errors.Is(err, io.EOF) {
				break
			}
		}
		verdict := statusNoResult
		if err == nil {
			err = program(nil, item{v: in}, func(x item) error {
				if verdict = 0; !truthy(x.v) {
					verdict = statusFalse
				}
				return s.print(x.v)
			})
		}
		if status = 0; judgeResult {
			status = verdict
		}
		if err != nil {
			var fatal bool
			if status, fatal = s.report(err); fatal {
				break
			}
		}
	}
	return status
}

func (s *session) report(err error) (status int, fatal bool) {
	if h, ok := errors.AsType[halt](err); ok {
		return h.status, true
	}
	if s.out.Flush(); s.out.Err != nil || s.proc.Ctx.Err() != nil {
		return statusError, true
	}
	if fault, ok := errors.AsType[parseError](err); ok {
		fmt.Fprintf(s.proc.Stderr, "parse error: %s\n", fault)
		return statusNoResult, true
	}
	note := ""
	if t, ok := errors.AsType[*thrown](err); ok && rank(t.payload) != rank("") {
		note = " (not a string)"
	}
	s.proc.Errorf("error (at %s)%s: %v", s.input.position(), note, err)
	return statusError, false
}

func (s *session) print(v value) error {
	if text, isString := v.(string); isString && s.raw && !s.style.ascii {
		s.out.Buffer = append(s.out.Buffer, text...)
	} else {
		s.out.Buffer = s.style.append(s.out.Buffer, v, 0)
	}
	if s.out.Buffer = append(s.out.Buffer, s.terminator...); s.unbuffered {
		s.out.Flush()
	}
	s.out.Spill()
	return s.out.Err
}

func (s *session) warn(text string) error {
	s.out.Flush()
	_, err := io.WriteString(s.proc.Stderr, text)
	return err
}
