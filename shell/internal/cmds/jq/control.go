package jq

import (
	"errors"
	"slices"

	"github.com/itchyny/gojq"
)

// A jump is a break on its way to its label.
type jump struct{ label *env }

func (jump) Error() string { return "break" }

func (c *compiler) control(t *gojq.Term, s *scope) filter {
	switch t.Type {
	case gojq.TermTypeIf:
		otherwise := c.query(t.If.Else, s)
		for _, branch := range slices.Backward(t.If.Elif) {
			otherwise = choose(c.query(branch.Cond, s), c.query(branch.Then, s), otherwise)
		}
		return choose(c.query(t.If.Cond, s), c.query(t.If.Then, s), otherwise)
	case gojq.TermTypeTry:
		if t.Try.Catch == nil {
			return try(c.query(t.Try.Body, s), nil)
		}
		return try(c.query(t.Try.Body, s), c.query(t.Try.Catch, s))
	case gojq.TermTypeReduce:
		r := t.Reduce
		return c.fold(&gojq.Foreach{Query: r.Query, Patterns: r.Patterns, Start: r.Start, Update: r.Update}, true, s)
	case gojq.TermTypeForeach:
		return c.fold(t.Foreach, false, s)
	case gojq.TermTypeLabel:
		body := c.query(t.Label.Body, s.bind("*"+t.Label.Ident))
		return func(e *env, in item, out sink) error {
			label := &env{parent: e}
			return label.land(body(label, in, out))
		}
	case gojq.TermTypeBreak:
		found, steps := s.lookup("*" + t.Break)
		if found == nil {
			return c.reject("$*label-%s is not defined", t.Break[1:])
		}
		return func(e *env, _ item, _ sink) error { return jump{e.up(steps)} }
	}
	return c.reject("%s is not supported", t)
}

// land ends a jump to this label.
func (e *env) land(err error) error {
	if j, ok := errors.AsType[jump](err); ok && j.label == e {
		return nil
	}
	return err
}

func choose(condition, yes, no filter) filter {
	return func(e *env, in item, out sink) error {
		return condition(e, item{v: in.v}, func(x item) error {
			if truthy(x.v) {
				return yes(e, in, out)
			}
			return no(e, in, out)
		})
	}
}

// attempt runs f, and tells an error that it threw from one that came back from out.
func attempt(out sink, f func(sink) error) (caught *thrown, err error) {
	downstream := false
	err = f(func(x item) error {
		err := out(x)
		downstream = err != nil
		return err
	})
	if t, ok := errors.AsType[*thrown](err); ok && !downstream {
		return t, nil
	}
	return nil, err
}

func try(body, handler filter) filter {
	return func(e *env, in item, out sink) error {
		caught, err := attempt(out, func(out sink) error { return body(e, in, out) })
		if caught == nil || handler == nil {
			return err
		}
		return handler(e, item{v: caught.payload}, out)
	}
}

func (c *compiler) binding(q *gojq.Query, s *scope) filter {
	// In jq, "as" takes only the term before it: a + b as $x | c is a + (b as $x | c).
	if left := q.Left; left.Term == nil && len(left.Patterns) == 0 {
		return c.query(&gojq.Query{
			FuncDefs: left.FuncDefs, Left: left.Left, Op: left.Op,
			Right: &gojq.Query{Left: left.Right, Op: q.Op, Right: q.Right, Patterns: q.Patterns},
		}, s)
	}
	source := c.query(q.Left, s)
	bind, inner := c.patterns(q.Patterns, s)
	body := c.query(q.Right, inner)
	return func(e *env, in item, out sink) error {
		return source.each(e, in.v, func(v value) error {
			return bind(e, v, out, func(e *env, out sink) error { return body(e, in, out) })
		})
	}
}

// fold compiles foreach or, if only the last state is wanted, reduce.
func (c *compiler) fold(f *gojq.Foreach, lastOnly bool, s *scope) filter {
	source, start := c.query(f.Query, s), c.query(f.Start, s)
	bind, inner := c.patterns(f.Patterns, s)
	update, extract := c.query(f.Update, inner), c.query(f.Extract, inner)
	return func(e *env, in item, out sink) error {
		return start(e, in, func(state item) error {
			step := func(e *env, out sink) error {
				before := state
				state = item{}
				return update(e, before, func(after item) error {
					if state = after; lastOnly {
						return nil
					}
					return extract(e, after, out)
				})
			}
			err := source.each(e, in.v, func(v value) error { return bind(e, v, out, step) })
			if err != nil || !lastOnly {
				return err
			}
			return out(state)
		})
	}
}

// A binder takes v apart, and runs body with the variables that it yields.
type binder func(e *env, v value, out sink, body func(*env, sink) error) error

// A matcher stores the parts of v in slots, and calls done for each way to do so.
type matcher func(e *env, v value, slots []value, done func() error) error

// patterns compiles alternatives joined by ?//, each of which binds the variables of all.
func (c *compiler) patterns(patterns []*gojq.Pattern, s *scope) (binder, *scope) {
	if name := patterns[0].Name; len(patterns) == 1 && name != "" {
		return func(e *env, v value, out sink, body func(*env, sink) error) error {
			return body(&env{parent: e, v: v}, out)
		}, s.bind(name)
	}
	var names []string
	matchers := make([]matcher, len(patterns))
	for i, pattern := range patterns {
		matchers[i] = c.pattern(pattern, &names, s)
	}
	for _, name := range names {
		s = s.bind(name)
	}
	return func(e *env, v value, out sink, body func(*env, sink) error) error {
		var caught *thrown
		for _, match := range matchers {
			var err error
			slots := make([]value, len(names))
			caught, err = attempt(out, func(out sink) error {
				return match(e, v, slots, func() error {
					inner := e
					for _, slot := range slots {
						inner = &env{parent: inner, v: slot}
					}
					return body(inner, out)
				})
			})
			if caught == nil {
				return err
			}
		}
		return caught
	}, s
}

func (c *compiler) pattern(p *gojq.Pattern, names *[]string, s *scope) matcher {
	if p.Name != "" {
		if !slices.Contains(*names, p.Name) {
			*names = append(*names, p.Name)
		}
		slot := slices.Index(*names, p.Name)
		return func(_ *env, v value, slots []value, done func() error) error {
			slots[slot] = v
			return done()
		}
	}
	all := matcher(func(_ *env, _ value, _ []value, done func() error) error { return done() })
	for i, element := range p.Array {
		all = all.then(constant(float64(i)), c.pattern(element, names, s))
	}
	for _, member := range p.Object {
		var key filter
		if member.Key != "" && member.Key[0] == '$' {
			key = constant(member.Key[1:])
			all = all.then(key, c.pattern(&gojq.Pattern{Name: member.Key}, names, s))
		} else {
			key = c.key(member.Key, member.KeyString, member.KeyQuery, s)
		}
		if member.Val != nil {
			all = all.then(key, c.pattern(member.Val, names, s))
		}
	}
	return all
}

// then also matches the member at key.
func (first matcher) then(key filter, member matcher) matcher {
	return func(e *env, v value, slots []value, done func() error) error {
		return first(e, v, slots, func() error {
			return key.each(e, v, func(key value) error {
				part, err := indexValue(v, key)
				if err != nil {
					return err
				}
				return member(e, part, slots, done)
			})
		})
	}
}
