package jq

import (
	"math"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

const maxRepeatedString = 1 << 30

func (c *compiler) operator(op gojq.Operator, left, right filter) filter {
	switch op {
	case gojq.OpPipe:
		return pipe(left, right)
	case gojq.OpComma:
		return func(e *env, in item, out sink) error {
			if err := left(e, in, out); err != nil {
				return err
			}
			return right(e, in, out)
		}
	case gojq.OpAnd:
		return choose(left, choose(right, constant(true), constant(false)), constant(false))
	case gojq.OpOr:
		return choose(left, constant(true), choose(right, constant(true), constant(false)))
	case gojq.OpAlt:
		return alternative(left, right)
	case gojq.OpModify:
		return modify(left, right)
	case gojq.OpAssign:
		return assign(left, right, func(_, b value) (value, error) { return b, nil })
	case gojq.OpUpdateAdd, gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod, gojq.OpUpdateAlt:
		return assign(left, right, operation(strings.TrimSuffix(op.String(), "=")))
	}
	f := operation(op.String())
	return func(e *env, in item, out sink) error {
		return right(e, item{v: in.v}, func(b item) error {
			return left(e, item{v: in.v}, func(a item) error { return out.emit(f(a.v, b.v)) })
		})
	}
}

func alternative(left, right filter) filter {
	return func(e *env, in item, out sink) error {
		found := false
		err := left(e, in, func(x item) error {
			if !truthy(x.v) {
				return nil
			}
			found = true
			return out(x)
		})
		if err != nil || found {
			return err
		}
		return right(e, in, out)
	}
}

func operation(symbol string) func(a, b value) (value, error) {
	switch symbol {
	case "+":
		return add
	case "-":
		return subtract
	case "*":
		return multiply
	case "/":
		return divide
	case "%":
		return remainder
	case "//":
		return func(a, b value) (value, error) {
			if truthy(a) {
				return a, nil
			}
			return b, nil
		}
	}
	ifLess, ifGreater := symbol[0] == '<' || symbol == "!=", symbol[0] == '>' || symbol == "!="
	ifEqual := len(symbol) == 2 && symbol != "!="
	return func(a, b value) (value, error) {
		order := compare(a, b)
		return order < 0 && ifLess || order == 0 && ifEqual || order > 0 && ifGreater, nil
	}
}

func both[T any](a, b value) (x, y T, ok bool) {
	if x, ok = a.(T); ok {
		y, ok = b.(T)
	}
	return x, y, ok
}

func cannot(a, b value, what string) error {
	return throw("%s and %s cannot be %s", describe(a), describe(b), what)
}

func negate(v value) (value, error) {
	if n, ok := v.(float64); ok {
		return -n, nil
	}
	return nil, throw("%s cannot be negated", describe(v))
}

func add(a, b value) (value, error) {
	if x, y, ok := both[float64](a, b); ok {
		return x + y, nil
	}
	if x, y, ok := both[string](a, b); ok {
		return x + y, nil
	}
	if x, y, ok := both[[]value](a, b); ok {
		return extend(x, y...), nil
	}
	if x, y, ok := both[*object](a, b); ok {
		return x.merged(y), nil
	}
	if a == nil {
		return b, nil
	} else if b == nil {
		return a, nil
	}
	return nil, cannot(a, b, "added")
}

// sum adds up a list; a run of strings takes linear time.
func sum(list []value) (total value, err error) {
	var text strings.Builder
	for _, v := range list {
		if s, isString := v.(string); isString && (total == nil || text.Len() > 0) {
			text.WriteString(s)
			total = text.String()
		} else if total, err = add(total, v); err != nil {
			return nil, err
		}
	}
	return total, nil
}

func subtract(a, b value) (value, error) {
	if x, y, ok := both[float64](a, b); ok {
		return x - y, nil
	}
	if x, y, ok := both[[]value](a, b); ok {
		y = slices.SortedFunc(slices.Values(y), compare)
		return slices.DeleteFunc(slices.Clone(x), func(v value) bool {
			_, found := slices.BinarySearchFunc(y, v, compare)
			return found
		}), nil
	}
	return nil, cannot(a, b, "subtracted")
}

func multiply(a, b value) (value, error) {
	if x, y, ok := both[float64](a, b); ok {
		return x * y, nil
	}
	if x, y, ok := both[*object](a, b); ok {
		return mergeDeeply(x, y), nil
	}
	for _, pair := range [][2]value{{a, b}, {b, a}} {
		text, isString := pair[0].(string)
		times, isNumber := pair[1].(float64)
		switch {
		case !isString || !isNumber:
		case times <= 0 || math.IsNaN(times):
			return nil, nil
		case times*float64(max(len(text), 1)) > maxRepeatedString:
			return nil, throw("Repeat string result too long")
		default:
			return strings.Repeat(text, max(int(times), 1)), nil
		}
	}
	return nil, cannot(a, b, "multiplied")
}

func mergeDeeply(a, b *object) *object {
	result := a.clone()
	for i, key := range b.keys() {
		member := b.values[i]
		if x, y, ok := both[*object](a.get(key), member); ok {
			member = mergeDeeply(x, y)
		}
		result.put(key, member)
	}
	return result
}

func divide(a, b value) (value, error) {
	if x, y, ok := both[float64](a, b); ok && y != 0 {
		return x / y, nil
	} else if ok {
		return nil, cannot(a, b, "divided because the divisor is zero")
	}
	if x, y, ok := both[string](a, b); ok && x != "" {
		return listOf(strings.Split(x, y)), nil
	} else if ok {
		return []value{}, nil
	}
	return nil, cannot(a, b, "divided")
}

func remainder(a, b value) (value, error) {
	x, y, ok := both[float64](a, b)
	if !ok {
		return nil, cannot(a, b, "divided (remainder)")
	} else if toInt(y) == 0 {
		return nil, cannot(a, b, "divided (remainder) because the divisor is zero")
	}
	return float64(toInt(x) % toInt(y)), nil
}

// toInt truncates, within a range where sums cannot overflow.
func toInt(n float64) int {
	if math.IsNaN(n) {
		return 0
	}
	return int(max(min(n, 1<<62-1024), 1024-1<<62))
}
