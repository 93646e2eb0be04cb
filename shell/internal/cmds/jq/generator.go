package jq

import (
	"errors"
	"io"
	"slices"
)

// generator returns a built-in that takes filters, or does not yield just one value; or nil.
func (c *compiler) generator(name string, args []filter) filter {
	switch name {
	case "empty/0":
		return nothing
	case "select/1":
		return choose(args[0], identity, nothing)
	case "path/1":
		return func(e *env, in item, out sink) error {
			return args[0].paths(e, in.v, func(path []value) error { return out(item{v: path}) })
		}
	case "getpath/1":
		return getPath(args[0])
	case "range/3":
		return withValues(args, c.count)
	case "limit/2":
		return limit(args[0], args[1])
	case "recurse/1":
		return c.unfold(constant(true), identity, args[0], nothing)
	case "while/2":
		return c.unfold(args[0], identity, args[1], nothing)
	case "until/2":
		return c.unfold(choose(args[0], constant(false), constant(true)), nothing, args[1], identity)
	case "repeat/1":
		return c.unfold(constant(true), args[0], identity, nothing)
	case "inputs/0":
		return func(_ *env, _ item, out sink) error {
			for {
				v, err := c.readForProgram()
				if errors.Is(err, io.EOF) {
					return nil
				}
				if err := out.emit(v, err); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func nothing(*env, item, sink) error { return nil }

// withValues runs f for each combination of arguments.
func withValues(args []filter, f func(args []value, out sink) error) filter {
	combinations := apply(func(_ value, values []value) (value, error) { return values, nil }, args)
	return func(e *env, in item, out sink) error {
		return combinations.each(e, in.v, func(values value) error { return f(values.([]value), out) })
	}
}

func getPath(paths filter) filter {
	return func(e *env, in item, out sink) error {
		return paths.each(e, in.v, func(v value) error {
			path, ok := v.([]value)
			if !ok {
				return throw("Path must be specified as an array")
			}
			found, err := follow(in, path)
			if err != nil {
				return err
			}
			return out(found)
		})
	}
}

func (s *session) count(args []value, out sink) (err error) {
	from, to, ok := both[float64](args[0], args[1])
	step, isNumber := args[2].(float64)
	if !ok || !isNumber {
		return throw("Range bounds must be numeric")
	}
	for n := from; err == nil && (step > 0 && n < to || step < 0 && n > to); n += step {
		err = out.emit(n, s.proc.Ctx.Err())
	}
	return err
}

func limit(counts, f filter) filter {
	return func(e *env, in item, out sink) error {
		return counts.each(e, in.v, func(count value) error {
			left, ok := count.(float64)
			switch {
			case !ok:
				return throw("Invalid limit %s", describe(count))
			case left < 0:
				return f(e, in, out)
			case left == 0:
				return nil
			}
			label := &env{}
			return label.land(f(e, in, func(x item) error {
				err := out(x)
				if left--; err == nil && left <= 0 {
					return jump{label}
				}
				return err
			}))
		})
	}
}

// unfold is "def r: if condition then visit, (next | r) else last end", as a loop, so
// that it can go round without end.
func (s *session) unfold(condition, visit, next, last filter) filter {
	// An error waits its turn behind the outputs that came before it.
	type task struct {
		item
		err error
	}
	return func(e *env, in item, out sink) error {
		pending := []task{{item: in}}
		step := choose(condition, func(e *env, x item, out sink) error {
			if err := visit(e, x, out); err != nil {
				return err
			}
			following, err := next.collect(e, x)
			if err != nil {
				pending = append(pending, task{err: err})
			}
			for _, y := range slices.Backward(following) {
				pending = append(pending, task{item: y})
			}
			return s.proc.Ctx.Err()
		}, last)
		for len(pending) > 0 {
			t := pending[len(pending)-1]
			if pending = pending[:len(pending)-1]; t.err == nil {
				t.err = step(e, t.item, out)
			}
			if t.err != nil {
				return t.err
			}
		}
		return nil
	}
}
