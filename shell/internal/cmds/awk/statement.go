package awk

import "strconv"

// A flow says where to go after a statement.
type flow uint8

const (
	flowOn flow = iota
	flowBreak
	flowContinue
	flowReturn
	flowNext
	flowNextFile
	flowExit
)

type action func() flow

func always(f flow) action { return func() flow { return f } }

func sequence(actions []action) action {
	if len(actions) == 1 {
		return actions[0]
	}
	return func() flow {
		for _, a := range actions {
			if f := a(); f != flowOn {
				return f
			}
		}
		return flowOn
	}
}

func (m *machine) block(list []*stmt) action {
	actions := make([]action, len(list))
	for i, s := range list {
		actions[i] = m.statement(s)
	}
	return sequence(actions)
}

func (m *machine) rule(r rule) action {
	if r.action == nil {
		r.action = &stmt{keyword: "print"}
	}
	body := m.statement(r.action)
	if r.from == nil {
		return body
	}
	selects := m.asTruth(r.from)
	if r.to != nil {
		starts, ends, within := selects, m.asTruth(r.to), false
		selects = func() bool {
			if !within && !starts() {
				return false
			}
			within = !ends()
			return true
		}
	}
	return branch(selects, body, always(flowOn))
}

func branch(condition func() bool, yes, no action) action {
	return func() flow {
		if condition() {
			return yes()
		}
		return no()
	}
}

func (m *machine) statement(s *stmt) action {
	if s == nil {
		return always(flowOn)
	}
	switch s.keyword {
	case "":
		if resultOf(s.args[0]) == numberResult {
			return effect(m.asNumber(s.args[0]))
		}
		return effect(m.asValue(s.args[0]))
	case "{":
		return m.block(s.block)
	case "if":
		return branch(m.asTruth(s.args[0]), m.statement(s.body), m.statement(s.otherwise))
	case "for", "do":
		return m.loop(s)
	case "in":
		return m.forIn(s)
	case "print", "printf":
		return m.print(s)
	case "delete":
		return m.deletion(s.args[0])
	case "exit", "return":
		return m.leave(s)
	}
	return always(map[string]flow{"break": flowBreak, "continue": flowContinue, "next": flowNext, "nextfile": flowNextFile}[s.keyword])
}

func effect[T any](evaluate func() T) action {
	return func() flow {
		evaluate()
		return flowOn
	}
}

// afterBody says whether a loop ends, and with what.
func afterBody(f flow) (result flow, ends bool) {
	if f == flowBreak {
		return flowOn, true
	}
	return f, f > flowContinue
}

func (m *machine) loop(s *stmt) action {
	start, body, step, testFirst := m.statement(s.init), m.statement(s.body), m.statement(s.step), s.keyword == "for"
	condition := func() bool { return true }
	if len(s.args) > 0 {
		condition = m.asTruth(s.args[0])
	}
	return func() flow {
		start()
		for more := !testFirst || condition(); more; more = condition() {
			if result, ends := afterBody(body()); ends {
				return result
			}
			m.tick()
			step()
		}
		return flowOn
	}
}

func (m *machine) forIn(s *stmt) action {
	name, table, body := m.place(s.args[0].args[0]), m.arrayOf(s.args[0].variable), m.statement(s.body)
	return func() flow {
		for _, k := range table().keys() {
			m.tick()
			name.set(str(k.String()))
			if result, ends := afterBody(body()); ends {
				return result
			}
		}
		return flowOn
	}
}

func (m *machine) deletion(target *expr) action {
	table := m.arrayOf(target.variable)
	if len(target.args) == 0 {
		return func() flow {
			table().clear()
			return flowOn
		}
	}
	subscript := m.subscript(target.args)
	return func() flow {
		table().remove(subscript())
		return flowOn
	}
}

func (m *machine) leave(s *stmt) action {
	result := func() value { return value{} }
	if len(s.args) > 0 {
		result = m.asValue(s.args[0])
	} else if s.keyword == "exit" {
		return always(flowExit)
	}
	if s.keyword == "exit" {
		return func() flow {
			m.status = truncate(result().number()) & 0xff
			return flowExit
		}
	}
	return func() flow {
		m.result = result()
		return flowReturn
	}
}

// push evaluates arguments onto the stack, where they stay until it is cut back to base.
func (m *machine) push(args []func() value) (base int) {
	base = len(m.stack)
	for _, arg := range args {
		v := arg()
		m.stack = append(m.stack, v)
	}
	return base
}

func (m *machine) print(s *stmt) action {
	list := s.args
	if len(list) == 0 {
		list = []*expr{theRecord()}
	}
	args, formatted := m.asValues(list), s.keyword == "printf"
	var target func() string
	if s.target != nil {
		target = m.asText(s.target)
	}
	return func() flow {
		base, out := m.push(args), m.stdout
		if target != nil {
			out = m.openOutput(target(), s.redirect)
		}
		if values := m.stack[base:]; formatted {
			out.Buffer = m.appendFormatted(out.Buffer, "printf", m.text(values[0]), values[1:])
		} else {
			out.Buffer = m.appendRecord(out.Buffer, values)
		}
		m.stack = m.stack[:base]
		if out.Spill(); out.Err != nil || out == m.stderr {
			m.flush(out)
		}
		return flowOn
	}
}

func (m *machine) appendRecord(buffer []byte, values []value) []byte {
	for i, v := range values {
		if i > 0 {
			buffer = append(buffer, m.text(*m.ofs)...)
		}
		if v.kind != kindNumber {
			buffer = append(buffer, v.s...)
		} else if whole, ok := asInteger(v.n); ok {
			buffer = strconv.AppendInt(buffer, whole, 10)
		} else {
			buffer = append(buffer, m.formatNumber(v.n, m.ofmt)...)
		}
	}
	return append(buffer, m.text(*m.ors)...)
}
