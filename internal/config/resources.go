package config

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// Resources bounds what a sandbox's programs may use. A zero field was not given.
type Resources struct {
	// Memory and Disk are in bytes. Processes counts threads too.
	Memory, Processes, Disk int64
	// CPU is a number of processors.
	CPU  float64
	Time time.Duration
}

// DefaultResources returns the limits that hold on this machine unless others are given.
func DefaultResources() Resources {
	const bytesPerProcess, fewest, most = 4 << 20, 2048, 8192
	memory := machineMemory()
	return Resources{Memory: memory / 4 * 3 &^ (1<<20 - 1), Processes: min(max(memory/bytesPerProcess, fewest), most)}
}

// read needs trust only for a value above the default or an earlier file's, since any other narrows.
func (r *Resources) read(v value) {
	defaults := DefaultResources()
	v.fields(keys{
		"memory":    upTo(&r.Memory, defaults.Memory, value.room),
		"processes": upTo(&r.Processes, defaults.Processes, value.count),
		"cpu":       upTo(&r.CPU, 0, value.processors),
		"disk":      upTo(&r.Disk, 0, value.room),
		"time":      upTo(&r.Time, 0, value.duration),
	})
}

func upTo[T ~int64 | float64](field *T, byDefault T, read func(value) T) func(value) {
	return func(v value) {
		if n := read(v); n == lower(n, cmp.Or(*field, byDefault)) {
			*field = n
		} else {
			trusted(func(value) { *field = n })(v)
		}
	}
}

// room reads a size, and takes a tiny one for a forgotten unit.
func (v value) room() int64 {
	n := v.size()
	if n < 1<<20 {
		v.fail("expected a size of 1M or more, such as 512M or 4G, not %q", v.text)
	}
	return n
}

func (v value) processors() float64 {
	n, err := strconv.ParseFloat(v.str(), 64)
	if inRange := n >= 0.01 && n <= math.MaxInt16; err != nil || !inRange {
		v.fail("expected a number of processors, such as 2 or 0.5, not %q", v.text)
	}
	return n
}

// duration reads a time with its unit, or a number of seconds.
func (v value) duration() time.Duration {
	text := strings.ReplaceAll(v.str(), " ", "")
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d <= 0 {
		v.fail("expected a time such as 90s, 30m or 2h, not %q", v.text)
	}
	return d
}

// chooseResources lets each KEY=VALUE of the flags replace the file's value, and the files further up lower the result.
func (s *Settings) chooseResources() error {
	r := s.File.Resources
	for _, flag := range s.request.Limits {
		key, text, ok := strings.Cut(flag, "=")
		if !ok {
			return Errorf("--limit", "%q has no value: write KEY=VALUE, such as memory=4G", flag)
		}
		doc := &document{}
		entry := pair{&node{kind: kindText, text: key}, &node{kind: kindText, text: text}}
		r.read(value{node: &node{kind: kindMap, pairs: []pair{entry}}, doc: doc})
		if doc.err != nil {
			return &Error{Source: "--limit", Err: errors.Unwrap(doc.err)}
		}
	}
	for _, file := range s.Above {
		above := file.Resources
		r = Resources{
			lower(r.Memory, above.Memory), lower(r.Processes, above.Processes), lower(r.Disk, above.Disk),
			lower(r.CPU, above.CPU), lower(r.Time, above.Time),
		}
	}
	s.Resources = r
	return nil
}

func lower[T ~int64 | float64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }
