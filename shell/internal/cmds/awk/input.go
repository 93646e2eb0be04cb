package awk

import (
	"bytes"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// read returns the next record of a source.
func (m *machine) read(in *records.Reader) (text string, ok bool) {
	var data []byte
	switch rs := m.text(*m.rs); len(rs) {
	case 1:
		data, _, ok = in.Next(rs[0])
	case 0:
		for in.More() && in.Data()[0] == '\n' {
			in.Discard(1)
		}
		data, ok = m.readUntil(in, "\n\n+")
		data = bytes.TrimSuffix(data, []byte("\n"))
	default:
		data, ok = m.readUntil(in, rs)
	}
	if !ok && in.Err() != nil {
		m.stop("read error (%s)", command.Describe(in.Err()))
	}
	return string(data), ok
}

// readUntil returns a record that a regular expression ends.
func (m *machine) readUntil(in *records.Reader, pattern string) (data []byte, ok bool) {
	re := m.dynamicRegex(pattern)
	for {
		data = in.Data()
		start, end, err := re.Find(data, 0)
		for start >= 0 && start == end && end < len(data) {
			start, end, err = re.Find(data, end+1)
		}
		m.check(err)
		// A match that reaches the end of the buffer may go on.
		if start < end && (end < len(data) || in.Drained()) {
			in.Discard(end)
			return data[:start], true
		}
		if in.Drained() {
			in.Discard(len(data))
			return data, len(data) > 0
		}
		// A long record is searched again only each time that it doubles.
		for in.Fill() && len(data) > pipeCapacity && len(in.Data()) < 2*len(data) {
			continue
		}
	}
}

// nextRecord returns the next record of the main input.
func (m *machine) nextRecord() (text string, ok bool) {
	for m.current != nil || m.openNext() {
		if text, ok = m.read(m.current.reader); ok {
			m.nr.setNumber(m.nr.number() + 1)
			m.fnr.setNumber(m.fnr.number() + 1)
			return text, true
		}
		m.closeCurrent()
	}
	return "", false
}

func (m *machine) closeCurrent() {
	if m.current != nil {
		m.current.finish()
		m.current = nil
	}
}

// openNext works through ARGV to the next file, or to standard input if it names none.
func (m *machine) openNext() bool {
	argv := m.global("ARGV").global.table()
	name := ""
	for name == "" && m.argument+1 < truncate(m.scalar("ARGC").number()) {
		m.tick()
		m.argument++
		if e := argv.find(integerKey(int64(m.argument))); e != nil && !m.assign(m.text(e.value)) {
			name = m.text(e.value)
		}
	}
	if name == "" && m.hadInput {
		return false
	} else if name == "" {
		name = "-"
	}
	s, err := m.openFile(name)
	if err != nil {
		m.stop("cannot open %s (%s)", name, command.Describe(err))
	}
	m.current, m.hadInput = s, true
	*m.scalar("FILENAME"), *m.fnr = input(name), num(0)
	return true
}

func cutAssignment(text string) (name, content string, ok bool) {
	name, content, ok = strings.Cut(text, "=")
	return name, content, ok && name != "" && nameLength(name) == len(name)
}

// assign carries out an argument of the form name=value, and reports whether it is one.
func (m *machine) assign(text string) bool {
	name, content, ok := cutAssignment(text)
	if !ok {
		return false
	}
	v := m.global(name)
	if v.shape == shapeArray {
		m.stop("cannot command line assign to %s: it is an array", name)
	}
	m.place(&expr{kind: exprVar, variable: v}).set(input(unescape(content)))
	return true
}

func (m *machine) getline(e *expr) func() float64 {
	target := m.placeOrRecord(e.args[0])
	deliver := func(text string, ok bool) float64 {
		if ok {
			target.set(input(text))
		}
		return boolean(ok)
	}
	if e.args[1] == nil {
		return func() float64 { return deliver(m.nextRecord()) }
	}
	name := m.asText(e.args[1])
	return func() float64 {
		if s := m.openInput(name(), e.text); s != nil {
			return deliver(m.read(s.reader))
		}
		return -1
	}
}
