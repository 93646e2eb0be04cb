package jq

import (
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"
)

func textFunction(name string) function {
	switch name {
	case "tostring/0":
		return unary(func(in value) (value, error) { return toText(in), nil })
	case "tojson/0":
		return unary(func(in value) (value, error) { return toJSON(in), nil })
	case "fromjson/0":
		return unary(fromJSON)
	case "tonumber/0":
		return unary(toNumber)
	case "format/1":
		return binary(func(in, name value) (value, error) { return format(toText(name), in) })
	case "join/1":
		return binary(join)
	case "split/1":
		return ofTwoStrings("split input and separator must be strings", func(a, b string) (value, error) { return divide(a, b) })
	case "startswith/1":
		return ofTwoStrings("startswith() requires string inputs", func(a, b string) (value, error) { return strings.HasPrefix(a, b), nil })
	case "endswith/1":
		return ofTwoStrings("endswith() requires string inputs", func(a, b string) (value, error) { return strings.HasSuffix(a, b), nil })
	case "_positions/1":
		return ofTwoStrings("indices() requires string inputs", textPositions)
	case "ltrimstr/1":
		return trimmer(strings.TrimPrefix)
	case "rtrimstr/1":
		return trimmer(strings.TrimSuffix)
	}
	return nil
}

func ofTwoStrings(complaint string, f func(a, b string) (value, error)) function {
	return binary(func(in, arg value) (value, error) {
		if a, b, ok := both[string](in, arg); ok {
			return f(a, b)
		}
		return nil, &thrown{complaint}
	})
}

func trimmer(trim func(text, affix string) string) function {
	return binary(func(in, arg value) (value, error) {
		if text, affix, ok := both[string](in, arg); ok {
			return trim(text, affix), nil
		}
		return in, nil
	})
}

func textPositions(text, wanted string) (value, error) {
	var found []value
	chars := 0.0
	for i := range text {
		if wanted != "" && strings.HasPrefix(text[i:], wanted) {
			found = append(found, chars)
		}
		chars++
	}
	return found, nil
}

func fromJSON(in value) (value, error) {
	text, ok := in.(string)
	if !ok {
		return nil, throw("%s only strings can be parsed", describe(in))
	}
	v, err := parseJSON(text)
	if err != nil {
		return nil, throw("%v (while parsing '%s')", err, text)
	}
	return v, nil
}

func toNumber(in value) (value, error) {
	v := in
	if _, isString := in.(string); isString {
		var err error
		if v, err = fromJSON(in); err != nil {
			return nil, err
		}
	}
	if _, isNumber := v.(float64); !isNumber {
		return nil, throw("%s cannot be parsed as a number", describe(in))
	}
	return v, nil
}

func join(in, separator value) (value, error) {
	members, ok := in.([]value)
	if o, isObject := in.(*object); isObject {
		members = o.values
	} else if !ok {
		return nil, throw("Cannot iterate over %s", describe(in))
	}
	parts := []value{""}
	for i, member := range members {
		if i > 0 {
			parts = append(parts, separator)
		}
		if member != nil && rank(member) < rank("") {
			member = toJSON(member)
		}
		parts = append(parts, member)
	}
	return sum(parts)
}

// format applies @name.
func format(name string, v value) (value, error) {
	switch name {
	case "text":
		return toText(v), nil
	case "json":
		return toJSON(v), nil
	case "html":
		return replaceAll(toText(v), "&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&apos;", `"`, "&quot;"), nil
	case "uri":
		return escapeURI(toText(v)), nil
	case "csv", "tsv", "sh":
		return formatRow(name, v)
	case "base64":
		return base64.StdEncoding.EncodeToString([]byte(toText(v))), nil
	case "base32":
		return base32.StdEncoding.EncodeToString([]byte(toText(v))), nil
	case "base64d", "base32d":
		decode := base64.RawStdEncoding.DecodeString
		if name == "base32d" {
			decode = base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString
		}
		text, _, _ := strings.Cut(toText(v), "=")
		data, err := decode(text)
		if err != nil {
			return nil, throw("%s is not valid %s data", describe(v), name[:len(name)-1])
		}
		return validText(data), nil
	}
	return nil, throw("%s is not a valid format", name)
}

// replaceAll replaces each of a series of texts by the one after it.
func replaceAll(text string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
	}
	return text
}

func escapeURI(text string) string {
	var out []byte
	for _, b := range []byte(text) {
		if b < utf8.RuneSelf && ('a' <= b|0x20 && b|0x20 <= 'z' || strings.IndexByte("0123456789-_.!~*'()", b) >= 0) {
			out = append(out, b)
		} else {
			out = fmt.Appendf(out, "%%%02X", b)
		}
	}
	return string(out)
}

func formatRow(name string, v value) (value, error) {
	row, isArray := v.([]value)
	if !isArray && name == "sh" {
		row = []value{v}
	} else if !isArray {
		return nil, throw("%s cannot be %s-formatted, only array", describe(v), name)
	}
	cells := make([]string, len(row))
	for i, cell := range row {
		switch text, isString := cell.(string); {
		case rank(cell) > rank("") && name == "sh":
			return nil, throw("%s can not be escaped for shell", describe(cell))
		case rank(cell) > rank(""):
			return nil, throw("%s is not valid in a csv row", describe(cell))
		case cell == nil && name != "sh":
		case !isString:
			cells[i] = toJSON(cell)
		case name == "csv":
			cells[i] = `"` + replaceAll(text, `"`, `""`) + `"`
		case name == "tsv":
			cells[i] = replaceAll(text, `\`, `\\`, "\t", `\t`, "\r", `\r`, "\n", `\n`)
		default:
			cells[i] = "'" + replaceAll(text, "'", `'\''`) + "'"
		}
	}
	return strings.Join(cells, map[string]string{"csv": ",", "tsv": "\t", "sh": " "}[name]), nil
}
