package awk

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// A runError ends the program. The closures panic with it.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// A machine compiles a program to closures over itself, and runs them.
type machine struct {
	*program
	proc *command.Proc

	fs, rs, ofs, ors, subsep, convfmt, ofmt *value
	nr, fnr, rstart, rlength                *value

	record     record
	frame      []slot
	depth      int
	result     value
	stack      []value
	scratch    []byte
	converting bool
	regexes    map[string]*regex.Regexp
	random     *rand.PCG
	seed       float64
	ticks      uint8
	status     int

	stdin          *records.Reader
	stdout, stderr *stream
	streams        map[streamKey]*stream
	opened         []streamKey
	current        *stream // the main input
	argument       int     // the last element of ARGV that was used
	hadInput       bool
}

func newMachine(p *command.Proc, program *program, operands []string) *machine {
	m := &machine{
		program: program, proc: p, regexes: map[string]*regex.Regexp{}, streams: map[streamKey]*stream{},
		random: rand.NewPCG(rand.Uint64(), 0), stdin: records.NewReader(p.Ctx, p.Stdin),
	}
	var lock sync.Mutex
	m.stdout = &stream{Writer: records.Writer{To: lockedWriter{&lock, p.Stdout}}}
	m.stderr = &stream{Writer: records.Writer{To: lockedWriter{&lock, p.Stderr}}}
	m.stdin.Waiting = func() { m.flush(m.stdout) }

	preset := func(name string, v value) *value {
		*m.scalar(name) = v
		return m.scalar(name)
	}
	m.fs, m.rs, m.ofs, m.ors = preset("FS", str(" ")), preset("RS", str("\n")), preset("OFS", str(" ")), preset("ORS", str("\n"))
	m.subsep, m.convfmt, m.ofmt = preset("SUBSEP", str("\x1c")), preset("CONVFMT", str("%.6g")), preset("OFMT", str("%.6g"))
	m.nr, m.fnr, m.rstart, m.rlength = preset("NR", num(0)), preset("FNR", num(0)), preset("RSTART", num(0)), preset("RLENGTH", num(-1))
	preset("ARGC", num(float64(1+len(operands))))
	for i, operand := range append([]string{p.Args[0]}, operands...) {
		*m.global("ARGV").global.table().at(integerKey(int64(i))) = input(operand)
	}
	for _, pair := range p.Env {
		name, content, _ := strings.Cut(pair, "=")
		*m.global("ENVIRON").global.table().at(textKey(name)) = input(content)
	}
	m.setRecord(str(""))
	return m
}

func (m *machine) scalar(name string) *value { return &m.global(name).global.value }

func (m *machine) stop(format string, args ...any) { panic(runError{fmt.Errorf(format, args...)}) }

// fail stops the program for a fault of its own.
func (m *machine) fail(format string, args ...any) {
	m.stop("run time error: %s\n\tFILENAME=\"%s\" FNR=%d NR=%d", fmt.Sprintf(format, args...),
		m.scalar("FILENAME").s, truncate(m.fnr.number()), truncate(m.nr.number()))
}

func (m *machine) check(err error) {
	if err != nil {
		panic(runError{err})
	}
}

// tick is called in every loop, and now and then looks for a cancellation.
func (m *machine) tick() {
	if m.ticks++; m.ticks == 0 {
		m.check(m.proc.Ctx.Err())
	}
}

// stages are the compiled parts of a program.
type stages struct{ begin, rules, end action }

func (m *machine) compile() (s stages, err error) {
	defer catch[syntaxError](&err)
	for _, f := range m.functions {
		f.run = m.statement(f.body)
	}
	rules := make([]action, len(m.rules))
	for i, r := range m.rules {
		rules[i] = m.rule(r)
	}
	return stages{m.block(m.begin), sequence(rules), m.block(m.end)}, nil
}

func (m *machine) run(s stages, assignments []string) (err error) {
	defer catch[runError](&err)
	for _, text := range assignments {
		if !m.assign(text) {
			m.stop("improper assignment: -v %s", text)
		}
	}
	outcome := m.guarded(s.begin)
	for outcome != flowExit && len(m.rules)+len(m.end) > 0 {
		if outcome == flowNextFile {
			m.closeCurrent()
		}
		outcome = m.guarded(func() flow { return m.eachRecord(s.rules) })
	}
	m.guarded(s.end)
	return nil
}

func (m *machine) eachRecord(rules action) flow {
	for {
		text, ok := m.nextRecord()
		if !ok {
			return flowExit
		}
		m.setRecord(input(text))
		if outcome := rules(); outcome > flowNext {
			return outcome
		}
	}
}

// guarded runs an action, and catches a next or an exit from inside a function.
func (m *machine) guarded(a action) (outcome flow) {
	defer func() {
		if problem := recover(); problem != nil {
			var isFlow bool
			if outcome, isFlow = problem.(flow); !isFlow {
				panic(problem)
			}
			m.frame, m.depth, m.stack = nil, 0, m.stack[:0]
		}
	}()
	return a()
}
