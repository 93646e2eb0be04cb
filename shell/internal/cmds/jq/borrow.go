package jq

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// borrowed names the functions that gojq runs for us: those of numbers, dates and
// characters, to which the order of keys means nothing.
const borrowed = `acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp10 exp2
	expm1 fabs fdim floor fma fmax fmin fmod frexp hypot j0 j1 jn ldexp lgamma log log10 log1p log2 logb modf
	nearbyint nextafter nexttoward pow remainder rint round scalb scalbln significand sin sinh sqrt tan tanh tgamma
	trunc y0 y1 yn infinite nan isinfinite isnan isnormal isfinite
	now gmtime mktime strftime strptime fromdateiso8601
	explode implode utf8bytelength ascii_downcase ascii_upcase trim ltrim rtrim toboolean`

func (s *session) borrow(name string, arity int) function {
	if !slices.Contains(strings.Fields(borrowed), name) || arity > 3 {
		return nil
	}
	variables, call := []string{"$a", "$b", "$c"}[:arity], name
	if arity > 0 {
		call += "(" + strings.Join(variables, ";") + ")"
	}
	query, err := gojq.Parse(call)
	if err != nil {
		return nil
	}
	code, err := gojq.Compile(query, gojq.WithVariables(variables))
	if err != nil {
		return nil
	}
	return func(in value, args []value) (value, error) {
		result, _ := code.Run(lend(in), lend(args).([]value)...).Next()
		if err, failed := result.(error); failed {
			return nil, &thrown{err.Error()}
		}
		return takeBack(result), nil
	}
}

func mapList(list []value, f func(value) value) []value {
	result := make([]value, len(list))
	for i, member := range list {
		result[i] = f(member)
	}
	return result
}

// lend converts a value to gojq's form.
func lend(v value) any {
	switch v := v.(type) {
	case []value:
		return mapList(v, lend)
	case *object:
		members := map[string]any{}
		for i, key := range v.keys() {
			members[key] = lend(v.values[i])
		}
		return members
	}
	return v
}

// takeBack converts a result of gojq's, which is never an object.
func takeBack(v any) value {
	switch v := v.(type) {
	case int:
		return float64(v)
	case *big.Int:
		n, _ := v.Float64()
		return n
	case json.Number:
		n, _ := v.Float64() // one out of range is infinite
		return n
	case []any:
		return mapList(v, takeBack)
	}
	return v
}
