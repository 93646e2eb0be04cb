package jq

import (
	"fmt"
	"strconv"

	"github.com/itchyny/gojq"
)

// An item is a value on its way through a program. Inside path(f) it also says where
// it came from, unless it was computed.
type item struct {
	v    value
	path *trail
}

// A sink takes each output of a filter. Its error ends the filter, which returns it.
type sink func(item) error

// A filter is a compiled expression.
type filter func(e *env, in item, out sink) error

// An env is the run-time side of a scope: a link for each variable, label and parameter.
type env struct {
	parent *env
	v      value
	filter filter // of a parameter, which runs in
	home   *env
}

func (e *env) up(steps int) *env {
	for range steps {
		e = e.parent
	}
	return e
}

// A scope is the names that an expression can see, the innermost first.
type scope struct {
	parent *scope
	name   string // "$x", "*$label" or "f/2"
	depth  int    // the length of the env
	body   *filter
}

// bind adds a name that has a link in the env.
func (s *scope) bind(name string) *scope { return &scope{parent: s, name: name, depth: s.depth + 1} }

func (s *scope) lookup(name string) (found *scope, steps int) {
	for found = s; found != nil; found = found.parent {
		if found.name == name {
			return found, s.depth - found.depth
		}
	}
	return nil, 0
}

// A compiler turns gojq's syntax tree into filters. It keeps the first error.
type compiler struct {
	*session
	prelude map[string]*filter
	err     error
}

func (c *compiler) reject(format string, args ...any) filter {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return identity
}

func identity(_ *env, in item, out sink) error { return out(in) }

func constant(v value) filter {
	return func(_ *env, _ item, out sink) error { return out(item{v: v}) }
}

func pipe(left, right filter) filter {
	return func(e *env, in item, out sink) error {
		return left(e, in, func(x item) error { return right(e, x, out) })
	}
}

// each runs f where only its values matter.
func (f filter) each(e *env, in value, out func(value) error) error {
	return f(e, item{v: in}, func(x item) error { return out(x.v) })
}

func (f filter) collect(e *env, in item) (items []item, err error) {
	err = f(e, in, func(x item) error {
		items = append(items, x)
		return nil
	})
	return items, err
}

// emit passes on the result of a computation.
func (out sink) emit(v value, err error) error {
	if err != nil {
		return err
	}
	return out(item{v: v})
}

func (c *compiler) query(q *gojq.Query, s *scope) filter {
	if q == nil {
		return identity
	}
	for _, def := range q.FuncDefs {
		s = &scope{parent: s, name: signature(def.Name, len(def.Args)), depth: s.depth, body: new(filter)}
		*s.body = c.functionBody(def, s)
	}
	switch {
	case q.Term != nil:
		return c.suffixed(q.Term, s)
	case q.Left == nil:
		return identity
	case len(q.Patterns) > 0:
		return c.binding(q, s)
	}
	return c.operator(q.Op, c.query(q.Left, s), c.query(q.Right, s))
}

func (c *compiler) suffixed(t *gojq.Term, s *scope) filter {
	suffixes, f := t.SuffixList, filter(identity)
	if t.Type == gojq.TermTypeIndex {
		suffixes = append([]*gojq.Suffix{{Index: t.Index}}, suffixes...)
	} else {
		f = c.term(t, s)
	}
	for i := 0; i < len(suffixes); i++ {
		suffix := suffixes[i]
		if suffix.Optional {
			f = try(f, nil)
			continue
		}
		// "?" right after an index excuses only that index.
		optional := i+1 < len(suffixes) && suffixes[i+1].Optional
		if optional {
			i++
		}
		if suffix.Iter {
			f = pipe(f, c.iterate(optional))
		} else {
			f = c.index(f, suffix.Index, optional, s)
		}
	}
	return f
}

func (c *compiler) term(t *gojq.Term, s *scope) filter {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return identity
	case gojq.TermTypeRecurse:
		return c.descend
	case gojq.TermTypeNull:
		return constant(nil)
	case gojq.TermTypeTrue, gojq.TermTypeFalse:
		return constant(t.Type == gojq.TermTypeTrue)
	case gojq.TermTypeNumber:
		n, _ := strconv.ParseFloat(t.Number, 64) // one out of range is infinite
		return constant(n)
	case gojq.TermTypeUnary:
		if t.Unary.Op == gojq.OpAdd {
			return c.suffixed(t.Unary.Term, s)
		}
		return pipe(c.suffixed(t.Unary.Term, s), apply(unary(negate), nil))
	case gojq.TermTypeFormat:
		return apply(func(in value, _ []value) (value, error) { return format(t.Format[1:], in) }, nil)
	case gojq.TermTypeString:
		return c.interpolation(t.Str, s)
	case gojq.TermTypeArray:
		return c.array(t.Array, s)
	case gojq.TermTypeObject:
		return c.object(t.Object, s)
	case gojq.TermTypeFunc:
		return c.call(t.Func, s)
	case gojq.TermTypeQuery:
		return c.query(t.Query, s)
	}
	return c.control(t, s)
}

func (c *compiler) iterate(optional bool) filter {
	return func(_ *env, in item, out sink) error {
		if rank(in.v) < rank([]value{}) && !optional {
			return throw("Cannot iterate over %s", describe(in.v))
		}
		return c.children(in, out)
	}
}

// children passes on the members of an array or an object.
func (s *session) children(in item, out sink) error {
	members, _ := in.v.([]value)
	o, isObject := in.v.(*object)
	if isObject {
		members = o.values
	}
	err := s.proc.Ctx.Err()
	for i := 0; i < len(members) && err == nil; i++ {
		child := item{v: members[i]}
		if in.path != nil && isObject {
			child.path = &trail{in.path, o.keys()[i]}
		} else if in.path != nil {
			child.path = &trail{in.path, float64(i)}
		}
		err = out(child)
	}
	return err
}

func (s *session) descend(e *env, in item, out sink) error {
	if err := out(in); err != nil {
		return err
	}
	return s.children(in, func(child item) error { return s.descend(e, child, out) })
}

func (c *compiler) index(subject filter, index *gojq.Index, optional bool, s *scope) filter {
	at := func(e *env, in item, key value, out sink) error {
		return subject(e, in, func(x item) error {
			child, err := x.child(key)
			if err == nil {
				return out(child)
			} else if optional {
				return nil
			}
			return err
		})
	}
	var keys filter
	switch {
	case index.Name != "":
		key := value(index.Name)
		return func(e *env, in item, out sink) error { return at(e, in, key, out) }
	case index.Str != nil:
		keys = c.interpolation(index.Str, s)
	case index.IsSlice:
		bound := func(q *gojq.Query) filter {
			if q == nil {
				return constant(nil)
			}
			return c.query(q, s)
		}
		keys = apply(func(_ value, args []value) (value, error) { return objectOf("start", args[1], "end", args[0]), nil },
			[]filter{bound(index.End), bound(index.Start)})
	default:
		keys = c.query(index.Start, s)
	}
	return func(e *env, in item, out sink) error {
		return keys.each(e, in.v, func(key value) error { return at(e, in, key, out) })
	}
}

func (c *compiler) array(a *gojq.Array, s *scope) filter {
	if a.Query == nil {
		return constant([]value{})
	}
	elements := c.query(a.Query, s)
	return func(e *env, in item, out sink) error {
		var list []value
		err := elements(e, item{v: in.v}, func(x item) error {
			list = append(list, x.v)
			return nil
		})
		return out.emit(list, err)
	}
}

func (c *compiler) interpolation(str *gojq.String, s *scope) filter {
	if str.Queries == nil {
		return constant(validText([]byte(str.Str)))
	}
	name := "text"
	if str.Format != "" {
		name = str.Format[1:]
	}
	parts := make([]filter, len(str.Queries))
	for i, q := range str.Queries {
		if parts[i] = c.query(q, s); q.Term.Type == gojq.TermTypeQuery {
			parts[i] = pipe(parts[i], apply(func(in value, _ []value) (value, error) { return format(name, in) }, nil))
		}
	}
	return apply(func(_ value, texts []value) (value, error) { return sum(texts) }, parts)
}

// key compiles the key of a member, in an object or a pattern.
func (c *compiler) key(name string, str *gojq.String, q *gojq.Query, s *scope) filter {
	switch {
	case str != nil:
		return c.interpolation(str, s)
	case q != nil:
		return c.query(q, s)
	case name[0] == '$':
		return c.variable(name, s)
	}
	return constant(name)
}

func (c *compiler) object(o *gojq.Object, s *scope) filter {
	var parts []filter // each key, then its value; nil stands for that key of the input
	for _, member := range o.KeyVals {
		switch key := c.key(member.Key, member.KeyString, member.KeyQuery, s); {
		case member.Val != nil:
			parts = append(parts, key, c.query(member.Val, s))
		case member.Key != "" && member.Key[0] == '$':
			parts = append(parts, constant(member.Key[1:]), key)
		default:
			parts = append(parts, key, nil)
		}
	}
	shared := &layout{}
	var fill func(e *env, in value, pairs []value, out sink) error
	fill = func(e *env, in value, pairs []value, out sink) error {
		if len(pairs) == len(parts) {
			result := &object{shared, withRoom(len(pairs) / 2)}
			for i := 0; i < len(pairs); i += 2 {
				key, isString := pairs[i].(string)
				if !isString {
					return throw("Cannot use %s as object key", describe(pairs[i]))
				}
				result.put(key, pairs[i+1])
			}
			return out(item{v: result})
		}
		next := sink(func(x item) error { return fill(e, in, append(pairs, x.v), out) })
		if part := parts[len(pairs)]; part != nil {
			return part(e, item{v: in}, next)
		}
		return next.emit(indexValue(in, pairs[len(pairs)-1]))
	}
	return func(e *env, in item, out sink) error { return fill(e, in.v, make([]value, 0, len(parts)), out) }
}
