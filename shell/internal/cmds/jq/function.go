package jq

import (
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
)

// A halt ends the whole run.
type halt struct{ status int }

func (halt) Error() string { return "halted" }

// function returns a built-in that yields one value, or nil.
func (s *session) function(name string) function {
	switch name {
	case "error/0":
		return unary(func(in value) (value, error) { return nil, &thrown{in} })
	case "halt/0":
		return unary(func(value) (value, error) { return nil, halt{} })
	case "halt_error/1":
		return binary(s.haltError)
	case "debug/0":
		return unary(func(in value) (value, error) { return in, s.warn(toJSON([]value{"DEBUG:", in}) + "\n") })
	case "stderr/0":
		return unary(func(in value) (value, error) { return in, s.warn(toJSON(in)) })
	case "input/0":
		return unary(func(value) (value, error) {
			v, err := s.readForProgram()
			if errors.Is(err, io.EOF) {
				err = throw("No more inputs")
			}
			return v, err
		})
	case "input_filename/0":
		return unary(func(value) (value, error) { return s.input.fileName(), nil })
	case "input_line_number/0":
		return unary(func(value) (value, error) { return float64(s.input.line()), nil })
	case "_matches/3":
		return s.matches
	case "_test/2":
		return s.test
	case "_pieces/2":
		return s.pieces
	case "_zone_offset/0":
		return unary(func(in value) (value, error) {
			t, err := s.localTime(in)
			_, offset := t.Zone()
			return float64(offset), err
		})
	case "_format_local/1":
		return binary(func(in, layout value) (value, error) {
			t, err := s.localTime(in)
			return datetime.Format(toText(layout), t), err
		})
	}
	return pureFunction(name)
}

func (s *session) localTime(v value) (time.Time, error) {
	seconds, ok := v.(float64)
	if !ok {
		return time.Time{}, throw("localtime() requires numeric inputs")
	}
	if s.zone == nil {
		s.zone = datetime.Zone(s.proc)
	}
	return time.Unix(int64(toInt(seconds)), 0).In(s.zone), nil
}

func (s *session) haltError(in, status value) (value, error) {
	n, ok := status.(float64)
	if !ok {
		return nil, throw("halt_error/1: number required")
	}
	text, isString := in.(string)
	if !isString {
		text = toJSON(in) + "\n"
	}
	if err := s.warn(text); err != nil {
		return nil, err
	}
	return nil, halt{toInt(n) & 0xff}
}

func pureFunction(name string) function {
	switch name {
	case "type/0":
		return unary(func(in value) (value, error) { return typeOf(in), nil })
	case "not/0":
		return unary(func(in value) (value, error) { return !truthy(in), nil })
	case "length/0":
		return unary(length)
	case "keys/0", "keys_unsorted/0":
		return unary(func(in value) (value, error) { return keysOf(in, name == "keys/0") })
	case "has/1":
		return binary(has)
	case "contains/1":
		return binary(func(a, b value) (value, error) {
			if rank(a) != rank(b) {
				return nil, throw("%s and %s cannot have their containment checked", describe(a), describe(b))
			}
			return contains(a, b), nil
		})
	case "setpath/2":
		return setPath
	case "delpaths/1":
		return binary(deletePaths)
	case "_sum/0":
		return unary(func(in value) (value, error) { return sum(asList(in)) })
	case "_sort/1", "_group/1", "_min/1", "_max/1":
		return binary(func(in, keys value) (value, error) { return arrange(name, in, asList(keys)) })
	}
	return textFunction(name)
}

func asList(v value) []value {
	list, _ := v.([]value)
	return list
}

func length(v value) (value, error) {
	switch v := v.(type) {
	case bool:
		return nil, throw("%s has no length", describe(v))
	case float64:
		return math.Abs(v), nil
	case string:
		return float64(utf8.RuneCountInString(v)), nil
	case *object:
		return float64(len(v.values)), nil
	}
	return float64(len(asList(v))), nil
}

func keysOf(v value, sorted bool) (value, error) {
	switch v := v.(type) {
	case *object:
		if sorted {
			return listOf(v.sortedKeys()), nil
		}
		return listOf(v.keys()), nil
	case []value:
		keys := make([]value, len(v))
		for i := range keys {
			keys[i] = float64(i)
		}
		return keys, nil
	}
	return nil, throw("%s has no keys", describe(v))
}

func has(v, key value) (value, error) {
	switch v := v.(type) {
	case nil:
		return false, nil
	case *object:
		if name, ok := key.(string); ok {
			return v.find(name) >= 0, nil
		}
	case []value:
		if i, ok := key.(float64); ok {
			return i >= 0 && i < float64(len(v)), nil
		}
	}
	return nil, throw("Cannot check whether %s has a %s key", typeOf(v), typeOf(key))
}

func contains(a, b value) bool {
	if x, y, ok := both[string](a, b); ok {
		return strings.Contains(x, y)
	}
	if x, y, ok := both[[]value](a, b); ok {
		return !slices.ContainsFunc(y, func(wanted value) bool {
			return !slices.ContainsFunc(x, func(member value) bool { return contains(member, wanted) })
		})
	}
	if x, y, ok := both[*object](a, b); ok {
		return !slices.ContainsFunc(y.keys(), func(key string) bool { return x.find(key) < 0 || !contains(x.get(key), y.get(key)) })
	}
	return compare(a, b) == 0
}

// arrange sorts, groups or picks from an array, given a key for each element.
func arrange(how string, in value, keys []value) (value, error) {
	list, ok := in.([]value)
	if !ok || len(keys) != len(list) {
		return nil, throw("%s cannot be sorted, as it is not an array", describe(in))
	}
	order := make([]int, len(list))
	for i := range order {
		order[i] = i
	}
	byKey := func(i, j int) int {
		if c := compare(keys[i], keys[j]); c != 0 {
			return c
		}
		return i - j
	}
	switch {
	case how != "_min/1" && how != "_max/1":
	case len(list) == 0:
		return nil, nil
	case how == "_min/1":
		return list[slices.MinFunc(order, byKey)], nil
	default:
		return list[slices.MaxFunc(order, byKey)], nil
	}
	slices.SortFunc(order, byKey)
	sorted := make([]value, len(list))
	for at, i := range order {
		sorted[at] = list[i]
	}
	if how == "_sort/1" {
		return sorted, nil
	}
	var groups []value
	for start, end := 0, 1; end <= len(sorted); end++ {
		if end == len(sorted) || compare(keys[order[start]], keys[order[end]]) != 0 {
			groups, start = append(groups, sorted[start:end:end]), end
		}
	}
	return groups, nil
}
