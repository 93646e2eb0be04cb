package awk

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
)

func optional(args []*expr, i int, otherwise *expr) *expr {
	if i < len(args) {
		return args[i]
	}
	return otherwise
}

func (m *machine) numberFunction(e *expr) func() float64 {
	switch args := e.args; e.text {
	case "length":
		return m.length(optional(args, 0, theRecord()))
	case "index":
		text, wanted := m.asText(args[0]), m.asText(args[1])
		return func() float64 { return float64(strings.Index(text(), wanted()) + 1) }
	case "match":
		return m.matchFunction(args)
	case "split":
		return m.splitFunction(args)
	case "sub", "gsub":
		return m.subFunction(e)
	case "atan2":
		y, x := m.asNumber(args[0]), m.asNumber(args[1])
		return func() float64 { return math.Atan2(y(), x()) }
	case "rand":
		return func() float64 { return float64(m.random.Uint64()>>11) / (1 << 53) }
	case "srand":
		return m.srand(args)
	case "systime":
		return func() float64 { return float64(time.Now().Unix()) }
	case "mktime":
		return ofText(m.asText(args[0]), m.mktime)
	case "system":
		return ofText(m.asText(args[0]), m.system)
	case "close":
		return ofText(m.asText(args[0]), m.closeStream)
	case "fflush":
		return ofText(m.asText(optional(args, 0, &expr{kind: exprString})), m.flushNamed)
	}
	f := map[string]func(float64) float64{
		"int": math.Trunc, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "sin": math.Sin, "cos": math.Cos,
	}[e.text]
	x := m.asNumber(e.args[0])
	return func() float64 { return f(x()) }
}

func ofText(argument func() string, f func(string) int) func() float64 {
	return func() float64 { return float64(f(argument())) }
}

func (m *machine) length(e *expr) func() float64 {
	if e.kind == exprVar && e.variable.shape == shapeArray {
		table := m.arrayOf(e.variable)
		return func() float64 { return float64(table().len()) }
	}
	text := m.asText(e)
	return func() float64 { return float64(len(text())) }
}

func (m *machine) srand(args []*expr) func() float64 {
	seed := m.asNumber(optional(args, 0, &expr{kind: exprBuiltin, text: "systime"}))
	return func() float64 {
		previous := m.seed
		m.seed = seed()
		m.random = rand.NewPCG(math.Float64bits(m.seed), 0)
		return previous
	}
}

func (m *machine) mktime(text string) int {
	var year, month, day, hour, minute, second int
	if _, err := fmt.Sscan(trimZeros(text), &year, &month, &day, &hour, &minute, &second); err != nil {
		return -1
	}
	return int(time.Date(year, time.Month(month), day, hour, minute, second, 0, datetime.Zone(m.proc)).Unix())
}

// trimZeros keeps "08" from being read as octal.
func trimZeros(text string) string {
	fields := strings.Fields(text)
	for i, field := range fields {
		fields[i] = strings.TrimLeft(field[:len(field)-1], "0") + field[len(field)-1:]
	}
	return strings.Join(fields, " ")
}

func (m *machine) textFunction(e *expr) func() string {
	switch e.text {
	case "substr":
		text, start := m.asText(e.args[0]), m.asNumber(e.args[1])
		length := m.asNumber(optional(e.args, 2, number(math.MaxFloat64)))
		return func() string { return substring(text(), truncate(start()), truncate(length())) }
	case "sprintf":
		args := m.asValues(e.args)
		return func() string {
			base := m.push(args)
			m.scratch = m.appendFormatted(m.scratch[:0], "sprintf", m.text(m.stack[base]), m.stack[base+1:])
			m.stack = m.stack[:base]
			return string(m.scratch)
		}
	case "gensub":
		return m.gensubFunction(e.args)
	case "strftime":
		return m.strftime(e.args)
	}
	text, from := m.asText(e.args[0]), byte('a')
	if e.text == "tolower" {
		from = 'A'
	}
	return func() string { return m.swapCase(text(), from) }
}

func substring(text string, start, length int) string {
	if start == 0 { // as mawk has it, and as those who write it mean it
		start = 1
	}
	from, to := max(start-1, 0), min(start-1+length, len(text))
	if from >= to {
		return ""
	}
	return text[from:to]
}

// swapCase changes the case of the 26 letters that start at first.
func (m *machine) swapCase(text string, first byte) string {
	m.scratch = append(m.scratch[:0], text...)
	for i, c := range m.scratch {
		if c-first < 26 {
			m.scratch[i] = c ^ 0x20
		}
	}
	return string(m.scratch)
}

func (m *machine) strftime(args []*expr) func() string {
	format := m.asText(optional(args, 0, &expr{kind: exprString, text: "%c"}))
	seconds := m.asNumber(optional(args, 1, &expr{kind: exprBuiltin, text: "systime"}))
	inUTC := m.asTruth(optional(args, 2, number(0)))
	var local *time.Location
	return func() string {
		layout, when := format(), time.Unix(int64(truncate(seconds())), 0).UTC()
		if !inUTC() {
			if local == nil {
				local = datetime.Zone(m.proc)
			}
			when = when.In(local)
		}
		return datetime.Format(layout, when)
	}
}
