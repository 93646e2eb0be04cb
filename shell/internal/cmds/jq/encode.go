package jq

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	colorReset     = "\x1b[0m"
	colorContainer = "\x1b[1;39m"
	colorKey       = "\x1b[34;1m"
)

// A style says how to write JSON.
type style struct {
	indent               string // of one level; empty for a single line
	sorted, ascii, color bool
}

func toJSON(v value) string { return string(style{}.append(nil, v, 0)) }

func toText(v value) string {
	if text, ok := v.(string); ok {
		return text
	}
	return toJSON(v)
}

func (s style) paint(out []byte, color string) []byte {
	if s.color {
		return append(out, color...)
	}
	return out
}

func (s style) append(out []byte, v value, depth int) []byte {
	if s.color {
		out = append(out, [...]string{"\x1b[1;30m", "\x1b[0;39m", "\x1b[0;39m", "\x1b[0;32m", colorContainer, colorContainer}[rank(v)]...)
	}
	switch v := v.(type) {
	case nil:
		out = append(out, "null"...)
	case bool:
		out = strconv.AppendBool(out, v)
	case float64:
		out = appendNumber(out, v)
	case string:
		out = s.appendString(out, v)
	case []value:
		out = append(out, '[')
		for i, element := range v {
			out = s.paint(s.append(s.beforeMember(out, i, depth), element, depth+1), colorContainer)
		}
		out = append(s.afterMembers(out, len(v), depth), ']')
	case *object:
		out = s.appendObject(out, v, depth)
	}
	return s.paint(out, colorReset)
}

func (s style) appendObject(out []byte, o *object, depth int) []byte {
	keys := o.keys()
	if s.sorted {
		keys = o.sortedKeys()
	}
	out = append(out, '{')
	for i, key := range keys {
		member := o.values[i]
		if s.sorted {
			member = o.get(key)
		}
		out = s.appendString(s.paint(s.beforeMember(out, i, depth), colorReset+colorKey), key)
		if out = append(s.paint(out, colorReset+colorContainer), ':'); s.indent != "" {
			out = append(out, ' ')
		}
		out = s.paint(s.append(s.paint(out, colorReset), member, depth+1), colorContainer)
	}
	return append(s.afterMembers(out, len(keys), depth), '}')
}

func (s style) beforeMember(out []byte, i, depth int) []byte {
	if i > 0 {
		out = append(out, ',')
	}
	return s.newline(out, depth+1)
}

func (s style) afterMembers(out []byte, count, depth int) []byte {
	if count == 0 {
		return out
	}
	return s.paint(s.newline(out, depth), colorContainer)
}

func (s style) newline(out []byte, depth int) []byte {
	if s.indent == "" {
		return out
	}
	out = append(out, '\n')
	for range depth {
		out = append(out, s.indent...)
	}
	return out
}

func appendNumber(out []byte, n float64) []byte {
	if n != n {
		return append(out, "null"...)
	}
	if whole := int64(n); float64(whole) == n && n != 0 && math.Abs(n) < 1e15 {
		return strconv.AppendInt(out, whole, 10)
	}
	n = max(min(n, math.MaxFloat64), -math.MaxFloat64)
	scientific := strconv.AppendFloat(make([]byte, 0, 32), math.Abs(n), 'e', -1, 64)
	mantissa, power, _ := bytes.Cut(scientific, []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	if digits := max(len(mantissa)-1, 1); exponent < -4 || exponent >= digits+15 {
		return strconv.AppendFloat(out, n, 'e', -1, 64)
	}
	return strconv.AppendFloat(out, n, 'f', -1, 64)
}

func (s style) appendString(out []byte, text string) []byte {
	out = append(out, '"')
	plain := 0
	for i := 0; i < len(text); {
		b := text[i]
		if b >= ' ' && b != '"' && b != '\\' && (b < 0x7f || b > 0x7f && !s.ascii) {
			i++
			continue
		}
		out = append(out, text[plain:i]...)
		c, size := utf8.DecodeRuneInString(text[i:])
		if short := strings.IndexByte("\"\\\b\f\n\r\t", b); short >= 0 {
			out = append(out, '\\', `"\bfnrt`[short])
		} else {
			for _, unit := range utf16.AppendRune(nil, c) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		i += size
		plain = i
	}
	return append(append(out, text[plain:]...), '"')
}

// validText replaces bytes that are not UTF-8, which no string may hold.
func validText(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	return string(bytes.Runes(data))
}
