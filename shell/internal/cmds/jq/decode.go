package jq

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

const maxJSONDepth = 256

// A parseError is a fault in JSON text, in jq's words.
type parseError string

func (e parseError) Error() string { return string(e) }

// A decoder reads a stream of JSON values. It takes a token at a time, as jq does, so
// that it finds the same faults at the same places.
type decoder struct {
	in           *records.Reader
	line, column int // line counts from 0
	started      bool

	open    []container
	members []value // of all that are open
	pending value   // a value that has no place yet
	has     bool
	layouts []*layout // the last one at each depth, which the next object there may share
	text    []byte
}

type container struct {
	isObject bool
	base     int // where its members start; an object has keys and values in turn
}

func parseJSON(text string) (value, error) {
	d := decoder{in: records.FromBytes([]byte(text))}
	v, err := d.next()
	if errors.Is(err, io.EOF) {
		return nil, parseError("Expected JSON value")
	} else if err != nil {
		return nil, err
	}
	if _, err = d.next(); err == nil {
		return nil, parseError("Unexpected extra JSON values")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return v, nil
}

func (d *decoder) fault(message string) error {
	return parseError(fmt.Sprintf("%s at line %d, column %d", message, d.line+1, d.column))
}

func (d *decoder) consume(n int) {
	d.in.Discard(n)
	d.column += n
}

// next returns the next value, or io.EOF.
func (d *decoder) next() (value, error) {
	if !d.started && d.in.More() && bytes.HasPrefix(d.in.Data(), []byte("\ufeff")) {
		d.in.Discard(len("\ufeff"))
	}
	for d.started = true; len(d.open) > 0 || !d.has; {
		if !d.in.More() {
			if len(d.open) > 0 {
				return nil, d.fault("Unfinished JSON term at EOF")
			}
			return nil, io.EOF
		}
		if err := d.token(d.in.Data()[0]); err != nil {
			return nil, err
		}
	}
	d.has = false
	return d.pending, nil
}

func (d *decoder) token(c byte) error {
	var problem string
	switch c {
	case ' ', '\t', '\r':
		data, n := d.in.Data(), 1
		for n < len(data) && data[n] == ' ' {
			n++
		}
		d.consume(n)
	case '\n':
		d.in.Discard(1)
		d.line, d.column = d.line+1, 0
	case '"':
		problem = d.stringToken()
	case '[', '{', ':', ',', ']', '}':
		d.consume(1)
		problem = d.punctuation(c)
	default:
		problem = d.literal()
	}
	if problem != "" {
		return d.fault(problem)
	}
	return nil
}

const noSeparator = "Expected separator between values"

func (d *decoder) hold(v value) (problem string) {
	if d.has {
		return noSeparator
	}
	d.pending, d.has = v, true
	return ""
}

func (d *decoder) place() { d.members, d.has = append(d.members, d.pending), false }

func (d *decoder) punctuation(c byte) (problem string) {
	var top container
	if len(d.open) > 0 {
		top = d.open[len(d.open)-1]
	}
	inArray, afterKey := len(d.open) > 0 && !top.isObject, top.isObject && (len(d.members)-top.base)%2 == 1
	switch c {
	case '[', '{':
		if d.has {
			return noSeparator
		} else if len(d.open) == maxJSONDepth {
			return "Exceeds depth limit for parsing"
		}
		d.open = append(d.open, container{c == '{', len(d.members)})
	case ':':
		if !d.has {
			return "Expected string key before ':'"
		} else if !top.isObject || afterKey {
			return "':' not as part of an object"
		} else if _, isString := d.pending.(string); !isString {
			return "Object keys must be strings"
		}
		d.place()
	case ',':
		if !d.has {
			return "Expected value before ','"
		} else if !inArray && !afterKey {
			return "Objects must consist of key:value pairs"
		}
		d.place()
	case ']':
		if !inArray {
			return "Unmatched ']'"
		} else if !d.has && len(d.members) > top.base {
			return "Expected another array element"
		}
		d.close(top)
	case '}':
		switch {
		case d.has && !afterKey:
			return "Objects must consist of key:value pairs"
		case !d.has && (!top.isObject || afterKey):
			return "Unmatched '}'"
		case !d.has && len(d.members) > top.base:
			return "Expected another key-value pair"
		}
		d.close(top)
	}
	return ""
}

func (d *decoder) close(top container) {
	if d.has {
		d.place()
	}
	members := d.members[top.base:]
	d.open, d.members, d.has = d.open[:len(d.open)-1], d.members[:top.base], true
	if !top.isObject {
		d.pending = slices.Clone(members)
		return
	}
	depth := len(d.open)
	for len(d.layouts) <= depth {
		d.layouts = append(d.layouts, &layout{})
	}
	o := &object{d.layouts[depth], withRoom(len(members) / 2)}
	for i := 0; i < len(members); i += 2 {
		o.put(members[i].(string), members[i+1])
	}
	d.pending, d.layouts[depth] = o, o.layout
}

func endsLiteral(c byte) bool {
	switch c {
	case ' ', '\t', '\r', '\n', '"', '[', '{', ':', ',', ']', '}':
		return true
	}
	return false
}

func (d *decoder) literal() (problem string) {
	size := 0
	for (size < len(d.in.Data()) || d.in.Fill()) && !endsLiteral(d.in.Data()[size]) {
		size++
	}
	data := d.in.Data()
	v, problem := parseLiteral(data[:size])
	if d.consume(size); problem == "" {
		problem = d.hold(v)
	}
	switch { // jq sees a fault when it has read the next byte.
	case problem == "":
	case size == len(data):
		problem += " at EOF"
	case data[size] == '\n':
		d.line, d.column = d.line+1, 0
	default:
		d.column++
	}
	return problem
}

func parseLiteral(text []byte) (v value, problem string) {
	switch string(text) {
	case "true":
		return true, ""
	case "false":
		return false, ""
	case "null":
		return nil, ""
	}
	if text[0] == 't' || text[0] == 'f' || text[0] == 'n' && len(text) != len("nan") {
		return nil, "Invalid literal"
	}
	n, err := strconv.ParseFloat(string(text), 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || bytes.ContainsAny(text, "xX_") {
		return nil, "Invalid numeric literal"
	}
	return n, ""
}

func (d *decoder) stringToken() (problem string) {
	data, end, plain := d.in.Data(), 1, true
	for ; ; end++ {
		for end >= len(data) {
			if !d.in.Fill() {
				d.passOver(d.in.Data())
				return "Unfinished string at EOF"
			}
			data = d.in.Data()
		}
		c := data[end]
		if c == '"' {
			break
		}
		if plain = plain && c >= ' ' && c != '\\'; c == '\\' {
			end++
		}
	}
	if plain {
		d.consume(end + 1)
		return d.hold(validText(data[1:end]))
	}
	d.passOver(data[:end+1])
	if problem = d.unescape(data[1:end]); problem != "" {
		return problem
	}
	return d.hold(validText(d.text))
}

// passOver consumes text that may hold newlines.
func (d *decoder) passOver(text []byte) {
	d.consume(len(text))
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		d.line, d.column = d.line+bytes.Count(text, []byte("\n")), len(text)-last-1
	}
}

func (d *decoder) unescape(raw []byte) (problem string) {
	d.text = d.text[:0]
	for i := 0; i < len(raw); i++ {
		if raw[i] < ' ' {
			return "Invalid string: control characters from U+0000 through U+001F must be escaped"
		}
		if raw[i] != '\\' {
			d.text = append(d.text, raw[i])
			continue
		}
		i++
		if short := strings.IndexByte(`"\/bfnrt`, raw[i]); short >= 0 {
			d.text = append(d.text, "\"\\/\b\f\n\r\t"[short])
			continue
		}
		c, problem := codeUnit(raw[i-1:])
		if i += 4; problem != "" {
			return problem
		}
		if 0xd800 <= c && c < 0xdc00 {
			low, _ := codeUnit(raw[i+1:])
			if c, i = utf16.DecodeRune(c, low), i+6; c == utf8.RuneError {
				return `Invalid \uXXXX\uXXXX surrogate pair escape`
			}
		}
		d.text = utf8.AppendRune(d.text, c)
	}
	return ""
}

// codeUnit reads \uXXXX.
func codeUnit(raw []byte) (c rune, problem string) {
	if !bytes.HasPrefix(raw, []byte(`\u`)) {
		return 0, "Invalid escape"
	}
	if len(raw) < 6 {
		return 0, `Invalid \uXXXX escape`
	}
	n, err := strconv.ParseUint(string(raw[2:6]), 16, 16)
	if err != nil {
		return 0, `Invalid characters in \uXXXX escape`
	}
	return rune(n), ""
}
