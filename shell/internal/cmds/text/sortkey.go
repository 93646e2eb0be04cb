package text

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

// An ordering is how sort compares two lines.
type ordering struct {
	keys []sortKey
	// separator parts the fields; without one, each field starts with the blanks before it.
	separator       []byte
	reverse, unique bool
	// lastResort is set if lines with equal keys are compared whole.
	lastResort bool
}

// A sortKey is a part of a line, and how to compare it.
type sortKey struct {
	start, end keyPosition
	// letters are the ordering options that apply.
	letters string
	reverse bool
	method  sortMethod
}

// A keyPosition counts from 1. In the end of a key, 0 stands for the last.
type keyPosition struct {
	field, char int
	skipBlanks  bool
}

// A record is a line, with what makes most comparisons quick.
type record struct {
	line []byte
	// rank orders two records by their first keys whenever it differs.
	rank     uint64
	from, to int // the first key
}

// keep makes r a copy of other that outlasts the next read.
func (r *record) keep(other *record) {
	r.line, r.rank, r.from, r.to = append(r.line[:0], other.line...), other.rank, other.from, other.to
}

const orderLetters = "bdfgiMhnRrV"

func parseOrdering(j *job.Job) (*ordering, error) {
	o := &ordering{reverse: j.Flags.Has("r"), unique: j.Flags.Has("u"), lastResort: !j.Flags.Has("s", "u")}
	global, err := globalLetters(j.Flags)
	if err != nil {
		return nil, err
	}
	if o.separator, err = parseSeparator(j); err != nil {
		return nil, err
	}
	specs := j.Flags.Values("k")
	if len(specs) == 0 {
		specs = []string{"1"}
		o.lastResort = o.lastResort && strings.Trim(global, "r") != ""
	}
	for _, spec := range specs {
		key, err := parseKey(spec, global)
		if err != nil {
			return nil, err
		}
		o.keys = append(o.keys, key)
	}
	return o, nil
}

func globalLetters(args getopt.Args) (string, error) {
	var letters string
	for _, option := range args.Options {
		if len(option.Name) == 1 && strings.Contains(orderLetters, option.Name) {
			letters += option.Name
		}
	}
	for _, word := range args.Values("sort") {
		choice, err := job.Choose("--sort", word, "general-numeric human-numeric month numeric random version")
		if err != nil {
			return "", err
		}
		letters += strings.NewReplacer("m", "M", "r", "R", "v", "V").Replace(choice[:1])
	}
	return letters, nil
}

// parseSeparator reads the -t of sort and join.
func parseSeparator(j *job.Job) ([]byte, error) {
	switch text, given := j.Flags.Value("t"); {
	case !given:
		return nil, nil
	case text == `\0`:
		return []byte{0}, nil
	case text == "":
		return nil, job.Fatalf("empty tab")
	case len(text) > 1:
		return nil, job.Fatalf("multi-character tab %s", job.Curly(text))
	default:
		return []byte(text), nil
	}
}

// parseKey reads F[.C][OPTS][,F[.C][OPTS]]. A key with no options takes the global ones.
func parseKey(spec, global string) (sortKey, error) {
	key := sortKey{start: keyPosition{char: 1}}
	invalid := func(problem string) error {
		return job.Fatalf("%s: invalid field specification %s", problem, job.Curly(spec))
	}
	rest, err := key.parsePosition(&key.start, spec, "at field start")
	after, hasEnd := strings.CutPrefix(rest, ",")
	if err == nil && hasEnd {
		rest, err = key.parsePosition(&key.end, after, "after ','")
	}
	switch {
	case err != nil:
		return key, err
	case key.start.field == 0 || hasEnd && key.end.field == 0:
		return key, invalid("field number is zero")
	case key.start.char == 0:
		return key, invalid("character offset is zero")
	case rest != "":
		return key, invalid("stray character in field spec")
	}
	if key.letters == "" {
		key.letters = global
		key.start.skipBlanks, key.end.skipBlanks = key.has("b"), key.has("b")
	}
	key.reverse = key.has("r")
	key.method, err = methodOf(key)
	return key, err
}

func (k *sortKey) has(letters string) bool { return strings.ContainsAny(k.letters, letters) }

func (k *sortKey) parsePosition(at *keyPosition, text, where string) (rest string, err error) {
	at.field, text, err = cutKeyNumber(text, where)
	if after, ok := strings.CutPrefix(text, "."); ok && err == nil {
		at.char, text, err = cutKeyNumber(after, "after '.'")
	}
	rest = strings.TrimLeft(text, orderLetters)
	letters := text[:len(text)-len(rest)]
	at.skipBlanks = strings.Contains(letters, "b")
	k.letters += letters
	return rest, err
}

func cutKeyNumber(text, where string) (n int, rest string, err error) {
	digits, rest := cutDigits(text)
	count, ok := job.ParseCount(digits, 10)
	if !ok {
		return 0, "", job.Fatalf("invalid number %s: invalid count at start of %s", where, job.Curly(text))
	}
	return int(min(count, math.MaxInt32)), rest, nil
}

// fieldStart returns the offset that follows count fields.
func (o *ordering) fieldStart(line []byte, count int) int {
	at := 0
	for ; count > 0 && at < len(line); count-- {
		at = min(len(line), o.fieldEnd(line, at)+len(o.separator))
	}
	return at
}

func (o *ordering) fieldEnd(line []byte, start int) int {
	if o.separator == nil {
		return skipField(line, start)
	}
	if i := bytes.IndexByte(line[start:], o.separator[0]); i >= 0 {
		return start + i
	}
	return len(line)
}

func (o *ordering) locate(k *sortKey, line []byte) (from, to int) {
	offset := func(p keyPosition) int {
		at := o.fieldStart(line, p.field-1)
		if p.skipBlanks && p.char > 0 {
			at = skipBlanks(line, at)
		}
		return at
	}
	from, to = min(len(line), offset(k.start)+k.start.char-1), len(line)
	if k.end.char > 0 {
		to = min(to, offset(k.end)+k.end.char)
	} else if k.end.field > 0 {
		to = o.fieldEnd(line, offset(k.end))
	}
	return from, max(from, to)
}

func (o *ordering) record(line []byte) record {
	first := &o.keys[0]
	r := record{line: line}
	r.from, r.to = o.locate(first, line)
	if first.method.rank != nil {
		r.rank = first.method.rank(line[r.from:r.to])
	}
	if first.reverse {
		r.rank = ^r.rank
	}
	return r
}

func (o *ordering) compare(a, b *record) int {
	if a.rank != b.rank {
		return cmp.Compare(a.rank, b.rank)
	}
	for i := range o.keys {
		key := &o.keys[i]
		aFrom, aTo, bFrom, bTo := a.from, a.to, b.from, b.to
		if i > 0 {
			aFrom, aTo = o.locate(key, a.line)
			bFrom, bTo = o.locate(key, b.line)
		}
		if order := key.method.compare(a.line[aFrom:aTo], b.line[bFrom:bTo]); order != 0 {
			return directed(order, key.reverse)
		}
	}
	if o.lastResort {
		return directed(bytes.Compare(a.line, b.line), o.reverse)
	}
	return 0
}

func directed(order int, reverse bool) int {
	if reverse {
		return -order
	}
	return order
}
