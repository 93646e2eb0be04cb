package jq

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"
)

const maxCallDepth = 20000

var errTooDeep = errors.New("functions are nested more than " + strconv.Itoa(maxCallDepth) + " deep")

// A function computes one value from its input and the values of its arguments.
type function func(in value, args []value) (value, error)

func unary(f func(value) (value, error)) function {
	return func(in value, _ []value) (value, error) { return f(in) }
}

func binary(f func(in, arg value) (value, error)) function {
	return func(in value, args []value) (value, error) { return f(in, args[0]) }
}

// apply calls f with each combination of arguments, the first changing fastest.
func apply(f function, args []filter) filter {
	if len(args) == 0 {
		return func(_ *env, in item, out sink) error { return out.emit(f(in.v, nil)) }
	}
	var from func(e *env, in value, i int, values []value, out sink) error
	from = func(e *env, in value, i int, values []value, out sink) error {
		return args[i](e, item{v: in}, func(x item) error {
			if values[i] = x.v; i > 0 {
				return from(e, in, i-1, values, out)
			}
			return out.emit(f(in, values))
		})
	}
	return func(e *env, in item, out sink) error {
		return from(e, in.v, len(args)-1, make([]value, len(args)), out)
	}
}

func signature(name string, arity int) string { return name + "/" + strconv.Itoa(arity) }

func (c *compiler) variable(name string, s *scope) filter {
	if found, steps := s.lookup(name); found != nil {
		return func(e *env, _ item, out sink) error { return out(item{v: e.up(steps).v}) }
	}
	switch {
	case c.named.find(name[1:]) >= 0:
		return constant(c.named.get(name[1:]))
	case name == "$ARGS":
		return constant(objectOf("positional", c.positional, "named", c.named))
	case name == "$ENV":
		environment := newObject(len(c.proc.Env))
		for _, pair := range c.proc.Env {
			key, text, _ := strings.Cut(validText([]byte(pair)), "=")
			environment.put(key, text)
		}
		return constant(environment)
	case name == "$__loc__" && c.oneLine:
		return constant(objectOf("file", "<top-level>", "line", 1.0))
	}
	return c.reject("%s is not defined", name)
}

// functionBody compiles a definition. Its caller adds a link to the env for each argument.
func (c *compiler) functionBody(def *gojq.FuncDef, s *scope) filter {
	for _, param := range def.Args {
		s = s.bind(signature(strings.TrimPrefix(param, "$"), 0))
	}
	var values []filter
	for _, param := range def.Args {
		if param[0] == '$' {
			values = append(values, c.call(&gojq.Func{Name: param[1:]}, s))
			s = s.bind(param)
		}
	}
	body := c.query(def.Body, s)
	for _, source := range slices.Backward(values) {
		inner := body
		body = func(e *env, in item, out sink) error {
			return source(e, item{v: in.v}, func(x item) error { return inner(&env{parent: e, v: x.v}, in, out) })
		}
	}
	return body
}

func (c *compiler) call(f *gojq.Func, s *scope) filter {
	if f.Name[0] == '$' {
		return c.variable(f.Name, s)
	}
	args := make([]filter, len(f.Args))
	for i, arg := range f.Args {
		args[i] = c.query(arg, s)
	}
	name := signature(f.Name, len(args))
	if found, steps := s.lookup(name); found != nil && found.body != nil {
		return c.invoke(found.body, steps, args)
	} else if found != nil {
		return func(e *env, in item, out sink) error {
			param := e.up(steps)
			return param.filter(param.home, in, out)
		}
	}
	if generator := c.generator(name, args); generator != nil {
		return generator
	}
	if native := c.function(name); native != nil {
		return apply(native, args)
	}
	if body := c.fromPrelude(f.Name, len(args)); body != nil {
		return c.invoke(body, 0, args) // it looks no further up than its own arguments
	}
	if borrowed := c.borrow(f.Name, len(args)); borrowed != nil {
		return apply(borrowed, args)
	}
	return c.reject("%s is not defined", name)
}

func (s *session) invoke(body *filter, steps int, args []filter) filter {
	return func(e *env, in item, out sink) error {
		if err := s.proc.Ctx.Err(); err != nil {
			return err
		}
		if s.depth == maxCallDepth {
			return errTooDeep
		}
		inner := e.up(steps)
		for _, arg := range args {
			inner = &env{parent: inner, filter: arg, home: e}
		}
		s.depth++
		err := (*body)(inner, in, out)
		s.depth--
		return err
	}
}

// fromPrelude compiles a definition of the prelude, when it is first used.
func (c *compiler) fromPrelude(name string, arity int) *filter {
	key := signature(name, arity)
	if body := c.prelude[key]; body != nil {
		return body
	}
	for line := range strings.Lines(prelude) {
		if !strings.HasPrefix(line, "def "+name+":") && !strings.HasPrefix(line, "def "+name+"(") {
			continue
		}
		q, err := gojq.Parse(line)
		if err != nil {
			c.reject("%s: %v", key, err)
		} else if def := q.FuncDefs[0]; len(def.Args) == arity {
			body := new(filter)
			c.prelude[key] = body
			*body = c.functionBody(def, &scope{})
			return body
		}
	}
	return nil
}
