package text

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/vercmp"
)

// A sortMethod compares the text of two keys.
type sortMethod struct {
	compare func(a, b []byte) int
	// rank, if set, is a number that never falls as the key rises.
	rank func([]byte) uint64
}

func methodOf(k sortKey) (sortMethod, error) {
	var methods []sortMethod
	add := func(letters string, method sortMethod) {
		if k.has(letters) {
			methods = append(methods, method)
		}
	}
	add("n", sortMethod{compareNumeric, rankNumeric})
	add("g", byRank(rankGeneral))
	add("h", sortMethod{compare: compareHuman})
	add("M", byRank(rankMonth))
	if len(methods) > 1 || len(methods) == 1 && k.has("diRV") {
		given := slices.DeleteFunc([]byte("dfghiMnRV"), func(c byte) bool { return !k.has(string(c)) })
		return sortMethod{}, job.Fatalf("options '-%s' are incompatible", given)
	}
	seed := maphash.MakeSeed()
	add("R", byRank(func(key []byte) uint64 { return maphash.Bytes(seed, key) }))
	add("V", sortMethod{compare: func(a, b []byte) int { return vercmp.Compare(string(a), string(b)) }})
	methods = append(methods, sortMethod{bytes.Compare, rankBytes})
	if k.has("dfi") {
		return filtered(methods[0], k), nil
	}
	return methods[0], nil
}

func byRank(rank func([]byte) uint64) sortMethod {
	return sortMethod{func(a, b []byte) int { return cmp.Compare(rank(a), rank(b)) }, rank}
}

// filtered applies -d, -f and -i before a method.
func filtered(method sortMethod, k sortKey) sortMethod {
	dictionary, printable, fold := k.has("d"), k.has("i") && !k.has("d"), k.has("f")
	filter := func(key []byte) []byte {
		kept := make([]byte, 0, len(key))
		for _, c := range key {
			if dictionary && !isBlank(c) && !isLetter(c) && !isDigit(c) || printable && (c < ' ' || c > '~') {
				continue
			}
			if fold {
				c = toUpper(c)
			}
			kept = append(kept, c)
		}
		return kept
	}
	result := sortMethod{compare: func(a, b []byte) int { return method.compare(filter(a), filter(b)) }}
	if !k.has("diRVnghM") {
		result.compare = compareFolded
	}
	if method.rank != nil {
		result.rank = func(key []byte) uint64 { return method.rank(filter(key)) }
	}
	return result
}

func rankBytes(key []byte) uint64 {
	var start [8]byte
	copy(start[:], key)
	return binary.BigEndian.Uint64(start[:])
}

// A numeral is the number at the start of a key, without needless zeros.
type numeral struct {
	sign            int
	whole, fraction []byte
	rest            []byte
}

func leadingDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func parseNumeral(key []byte) numeral {
	n := numeral{sign: 1}
	if key = key[skipBlanks(key, 0):]; len(key) > 0 && key[0] == '-' {
		n.sign, key = -1, key[1:]
	}
	if n.whole, n.rest = leadingDigits(bytes.TrimLeft(key, "0")); len(n.rest) > 0 && n.rest[0] == '.' {
		n.fraction, n.rest = leadingDigits(n.rest[1:])
		n.fraction = bytes.TrimRight(n.fraction, "0")
	}
	if len(n.whole)+len(n.fraction) == 0 {
		n.sign = 0
	}
	return n
}

func (n numeral) compare(m numeral) int {
	size := cmp.Or(cmp.Compare(len(n.whole), len(m.whole)), bytes.Compare(n.whole, m.whole), bytes.Compare(n.fraction, m.fraction))
	return cmp.Or(cmp.Compare(n.sign, m.sign), n.sign*size)
}

func compareNumeric(a, b []byte) int { return parseNumeral(a).compare(parseNumeral(b)) }

func rankNumeric(key []byte) uint64 {
	const mostDigits = 18
	n := parseNumeral(key)
	whole := int64(math.MaxInt64)
	if len(n.whole) <= mostDigits {
		whole = 0
		for _, c := range n.whole {
			whole = whole*10 + int64(c-'0')
		}
	}
	return uint64(int64(n.sign)*whole) + 1<<63
}

func compareHuman(a, b []byte) int {
	magnitude := func(n numeral) int {
		if len(n.rest) == 0 {
			return 0
		}
		if n.rest[0] == 'k' {
			return n.sign
		}
		return n.sign * (1 + strings.IndexByte("KMGTPEZY", n.rest[0]))
	}
	n, m := parseNumeral(a), parseNumeral(b)
	return cmp.Or(cmp.Compare(magnitude(n), magnitude(m)), n.compare(m))
}

// rankGeneral puts what is no number first, then NaN, then numbers by value.
func rankGeneral(key []byte) uint64 {
	const longest = 400
	word := key[skipBlanks(key, 0):skipField(key, 0)]
	for text := strings.ToLower(string(word[:min(len(word), longest)])); text != ""; text = text[:len(text)-1] {
		value, ok := parseFloat(text)
		switch bits := math.Float64bits(value + 0); {
		case !ok:
		case math.IsNaN(value):
			return 1
		case value < 0:
			return ^bits
		default:
			return bits | 1<<63
		}
	}
	return 0
}

// parseFloat takes what strtod takes.
func parseFloat(text string) (float64, bool) {
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0"
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(text, "_")
}

func rankMonth(key []byte) uint64 {
	const months = "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"
	key = key[skipBlanks(key, 0):]
	for i := 0; i < len(months) && len(key) >= 3; i += 3 {
		if compareFolded(key[:3], []byte(months[i:i+3])) == 0 {
			return uint64(i + 1)
		}
	}
	return 0
}
