package awk

const maxCallDepth = 20000

// A place is something to assign to. Call find, change the value, and then call commit
// if it is set, with no evaluation in between.
type place struct {
	find   func() *value
	commit func()
}

func (p place) set(v value) {
	if *p.find() = v; p.commit != nil {
		p.commit()
	}
}

// fixedPlace returns where e lives, if it is an ordinary global.
func (m *machine) fixedPlace(e *expr) *value {
	if e.kind != exprVar || e.variable.global == nil || e.variable.name == "NF" {
		return nil
	}
	e.variable.use(shapeScalar, e.line)
	return &e.variable.global.value
}

func (m *machine) place(e *expr) place {
	if v := m.fixedPlace(e); v != nil {
		return place{find: func() *value { return v }}
	}
	var held value
	switch {
	case e.kind == exprElement:
		subscript, table := m.subscript(e.args), m.arrayOf(e.variable)
		return place{find: func() *value { return table().at(subscript()) }}
	case e.kind == exprField:
		index, i := m.asNumber(e.args[0]), 0
		find := func() *value {
			i = truncate(index())
			held = m.field(i)
			return &held
		}
		return place{find, func() { m.setField(i, held) }}
	case e.variable.global != nil:
		find := func() *value {
			held = num(float64(m.fieldCount()))
			return &held
		}
		return place{find, func() { m.setFieldCount(truncate(held.number())) }}
	}
	e.variable.use(shapeScalar, e.line)
	i := e.variable.index
	return place{find: func() *value { return &m.frame[i].value }}
}

// placeOrRecord takes a missing target for $0.
func (m *machine) placeOrRecord(e *expr) place {
	if e == nil {
		e = theRecord()
	}
	return m.place(e)
}

func theRecord() *expr { return &expr{kind: exprField, args: []*expr{number(0)}} }

func (s *slot) table() *array {
	if s.array == nil {
		s.array = &array{}
	}
	return s.array
}

func (m *machine) arrayOf(v *variable) func() *array {
	if v.global != nil {
		table := v.global.table()
		return func() *array { return table }
	}
	return func() *array { return m.frame[v.index].table() }
}

func (m *machine) subscript(list []*expr) func() key {
	if len(list) > 1 {
		text := m.joined(list, m.subsep)
		return func() key { return textKey(text()) }
	}
	only := m.asValue(list[0])
	return func() key {
		v := only()
		if v.kind == kindNumber {
			if index, ok := asInteger(v.n); ok {
				return integerKey(index)
			}
		}
		return textKey(m.text(v))
	}
}

func (m *machine) assignment(e *expr) func() value {
	target, source := m.place(e.args[0]), m.asValue(e.args[1])
	return func() value {
		v := source()
		target.set(v)
		return v
	}
}

// update compiles ++, += and their kin.
func (m *machine) update(e *expr) func() float64 {
	target := m.place(e.args[0])
	if e.kind == exprPostfix {
		step := e.number
		return func() float64 {
			v := target.find()
			old := v.number()
			if v.setNumber(old + step); target.commit != nil {
				target.commit()
			}
			return old
		}
	}
	operator, source := e.text[0], m.asNumber(e.args[1])
	return func() float64 {
		operand := source()
		v := target.find()
		result := calculate(operator, v.number(), operand)
		if v.setNumber(result); target.commit != nil {
			target.commit()
		}
		return result
	}
}

func (m *machine) call(e *expr) func() value {
	f := m.functions[e.text]
	args := make([]func() slot, len(e.args))
	for i, arg := range e.args {
		if f.params[i].shape == shapeArray {
			table := m.arrayOf(arg.variable)
			args[i] = func() slot { return slot{array: table()} }
		} else {
			scalar := m.asValue(arg)
			args[i] = func() slot { return slot{value: scalar()} }
		}
	}
	return func() value {
		frame := f.newFrame()
		for i, arg := range args {
			frame[i] = arg()
		}
		if m.depth++; m.depth > maxCallDepth {
			m.fail("functions are nested more than %d deep", maxCallDepth)
		}
		m.tick()
		caller := m.frame
		m.frame = frame
		outcome := f.run()
		m.frame, m.depth = caller, m.depth-1
		clear(frame)
		f.spare = append(f.spare, frame)
		switch outcome {
		case flowOn:
			return value{}
		case flowReturn:
			return m.result
		}
		panic(outcome) // next or exit, which must leave the expression too
	}
}

func (f *function) newFrame() []slot {
	last := len(f.spare) - 1
	if last < 0 {
		return make([]slot, len(f.params))
	}
	frame := f.spare[last]
	f.spare = f.spare[:last]
	return frame
}
