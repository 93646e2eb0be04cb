package text

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const trOptions getopt.Spec = "+ c|C|complement d|delete s|squeeze-repeats t|truncate-set1"

// A translation says what tr does with each byte.
type translation struct {
	to               [256]byte
	deleted, squeeze [256]bool
}

func tr(j *job.Job) error {
	if err := checkTrOperands(j); err != nil {
		return err
	}
	t, err := newTranslation(j)
	if err != nil {
		return err
	}
	last := -1
	j.EachInput(nil, func(in *job.Input) error {
		for chunk := range in.Chunks() {
			kept := chunk[:0]
			for _, c := range chunk {
				if to := t.to[c]; !t.deleted[c] && (!t.squeeze[to] || int(to) != last) {
					kept, last = append(kept, to), int(to)
				}
			}
			j.Put(kept)
		}
		return in.Err()
	})
	return nil
}

func checkTrOperands(j *job.Job) error {
	deletes, squeezes := j.Flags.Has("d"), j.Flags.Has("s")
	switch n := len(j.Operands); {
	case n == 1 && deletes && squeezes:
		return job.Usagef("%v\nTwo strings must be given when both deleting and squeezing repeats.", j.WantOperands(2, 2))
	case n == 1 && !deletes && !squeezes:
		return job.Usagef("%v\nTwo strings must be given when translating.", j.WantOperands(2, 2))
	case n == 2 && deletes && !squeezes:
		return job.Usagef("%v\nOnly one string may be given when deleting without squeezing repeats.", j.WantOperands(1, 1))
	}
	return j.WantOperands(1, 2)
}

func newTranslation(j *job.Job) (*translation, error) {
	var sets []*byteSet
	for _, operand := range j.Operands {
		if trailing := len(operand) - len(strings.TrimRight(operand, `\`)); trailing%2 == 1 {
			j.Warnf("warning: an unescaped backslash at end of string is not portable")
		}
		set, err := parseByteSet(operand)
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	from, to := sets[0], sets[len(sets)-1]
	if from.fillAt >= 0 {
		return nil, job.Fatalf("the [c*] repeat construct may not appear in string1")
	}
	if j.Flags.Has("c") {
		members := from.members()
		from.bytes, from.cases = bytesWhere(func(c byte) bool { return !members[c] }), nil
	}
	t := new(translation)
	copy(t.to[:], bytesWhere(func(byte) bool { return true }))
	if j.Flags.Has("d") {
		t.deleted = from.members()
	} else if len(sets) == 2 {
		if err := t.pair(from, to, j.Flags.Has("t"), j.Flags.Has("c")); err != nil {
			return nil, err
		}
	}
	if j.Flags.Has("s") {
		t.squeeze = to.members()
	}
	return t, nil
}

func (t *translation) pair(from, to *byteSet, truncate, complemented bool) error {
	if to.fillAt >= 0 {
		to.bytes = slices.Insert(to.bytes, to.fillAt, bytes.Repeat([]byte{to.fill}, max(0, len(from.bytes)-len(to.bytes)))...)
	}
	switch {
	case to.otherClass:
		return job.Fatalf("when translating, the only character classes that may appear in\nstring2 are 'upper' and 'lower'")
	case !complemented && slices.ContainsFunc(to.cases, func(at int) bool { return !slices.Contains(from.cases, at) }):
		return job.Fatalf("misaligned [:upper:] and/or [:lower:] construct")
	case truncate:
		from.bytes = from.bytes[:min(len(from.bytes), len(to.bytes))]
	case len(to.bytes) == 0 && len(from.bytes) > 0:
		return job.Fatalf("when not truncating set1, string2 must be non-empty")
	}
	for i, c := range from.bytes {
		t.to[c] = to.bytes[min(i, len(to.bytes)-1)]
	}
	return nil
}

// A byteSet is an operand of tr, spelled out.
type byteSet struct {
	bytes []byte
	// fillAt is where [c*] stands, or -1.
	fillAt int
	fill   byte
	// cases holds where [:upper:] and [:lower:] stand.
	cases      []int
	otherClass bool
}

func (s *byteSet) members() (members [256]bool) {
	for _, c := range s.bytes {
		members[c] = true
	}
	return members
}

func bytesWhere(wanted func(byte) bool) []byte {
	var found []byte
	for c := range 256 {
		if wanted(byte(c)) {
			found = append(found, byte(c))
		}
	}
	return found
}

func parseByteSet(text string) (*byteSet, error) {
	s := &byteSet{fillAt: -1}
	for text != "" {
		rest, err := s.parseBracket(text)
		if err == nil && rest == text {
			rest, err = s.parseRange(text)
		}
		if err != nil {
			return nil, err
		}
		text = rest
	}
	return s, nil
}

// cutByte reads one byte, which may be an escape.
func cutByte(text string) (c byte, rest string) {
	if text[0] != '\\' || len(text) == 1 {
		return text[0], text[1:]
	}
	if c, length := job.Unescape(text[1:]); length > 0 {
		return c, text[1+length:]
	}
	return text[1], text[2:]
}

func (s *byteSet) parseRange(text string) (rest string, err error) {
	low, rest := cutByte(text)
	high := low
	if len(rest) > 1 && rest[0] == '-' {
		high, rest = cutByte(rest[1:])
	}
	if high < low {
		return "", job.Fatalf("range-endpoints of '%s' are in reverse collating sequence order", job.Escape(string([]byte{low, '-', high}), ""))
	}
	s.bytes = append(s.bytes, bytesWhere(func(c byte) bool { return low <= c && c <= high })...)
	return rest, nil
}

// parseBracket reads [:class:], [=c=] or [c*n], and returns text unchanged if it starts with none.
func (s *byteSet) parseBracket(text string) (rest string, err error) {
	const mostRepeats = 1 << 16
	if len(text) < 4 || text[0] != '[' {
		return text, nil
	}
	if name, rest, closed := strings.Cut(text[2:], ":]"); closed && text[1] == ':' {
		return rest, s.addClass(name)
	}
	if inner, rest, closed := strings.Cut(text[2:], "=]"); closed && text[1] == '=' && inner != "" {
		c, extra := cutByte(inner)
		if s.bytes = append(s.bytes, c); extra != "" {
			err = job.Fatalf("%s: equivalence class operand must be a single character", inner)
		}
		return rest, err
	}
	c, after := cutByte(text[1:])
	digits, rest, closed := strings.Cut(after, "]")
	if !closed || !strings.HasPrefix(digits, "*") {
		return text, nil
	}
	count, err := strconv.ParseUint(cmp.Or(digits[1:], "0"), 0, 63)
	if err != nil {
		return "", job.Fatalf("invalid repeat count %s in [c*n] construct", job.Curly(digits[1:]))
	}
	if count == 0 {
		s.fillAt, s.fill = len(s.bytes), c
	}
	s.bytes = append(s.bytes, bytes.Repeat([]byte{c}, int(min(count, mostRepeats)))...)
	return rest, nil
}

func (s *byteSet) addClass(name string) error {
	classes := map[string]string{
		"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": "\t ", "cntrl": "\x00-\x1f\x7f", "digit": "0-9",
		"graph": "!-~", "lower": "a-z", "print": " -~", "punct": "!-/:-@[-`{-~", "space": "\t-\r ",
		"upper": "A-Z", "xdigit": "0-9A-Fa-f",
	}
	ranges, known := classes[name]
	if !known {
		return job.Fatalf("invalid character class %s", job.Curly(name))
	}
	if name == "upper" || name == "lower" {
		s.cases = append(s.cases, len(s.bytes))
	} else {
		s.otherClass = true
	}
	var err error
	for ranges != "" && err == nil {
		ranges, err = s.parseRange(ranges)
	}
	return err
}
