package tree

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrTooLarge reports a brace expansion beyond its limit.
var ErrTooLarge = errors.New("the brace expansion is too large")

// WordCost is what a word counts for against a size limit, beyond its bytes.
const WordCost = 16

// ExpandBraces returns the texts that brace expansion makes of a word as it was typed.
// Their size may come to limit.
func ExpandBraces(raw string, limit int, opts Options) ([]string, error) {
	return read(raw, opts, func(sc *scanner) []string { return braces{sc, limit}.expand(0, len(raw)) })
}

type braces struct {
	*scanner
	limit int
}

func (b braces) expand(start, end int) []string {
	b.enter()
	defer b.leave()
	words := []string{""}
	for open := start; open < end; {
		if b.text[open] == '{' {
			if choices, closer := b.group(open, end); choices != nil {
				words = b.product(words, b.text[start:open], choices)
				start, open = closer+1, closer+1
				continue
			}
		}
		open = b.skip(open)
	}
	return b.product(words, b.text[start:end], []string{""})
}

// group returns the choices of the braces that open at an offset, and where they close.
func (b braces) group(open, end int) (choices []string, closer int) {
	bounds, depth := []int{open}, 0
	for i := open + 1; i < end; i = b.skip(i) {
		b.spend(1)
		switch c := b.text[i]; {
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == ',' && depth == 0:
			bounds = append(bounds, i)
		case c == '}' && len(bounds) > 1:
			return b.alternatives(append(bounds, i)), i
		case c == '}' && (i == open+1 && open == 0 || strings.Contains(b.text[open:i], "..")):
			return b.sequence(b.text[open+1 : i]), i
		}
	}
	return nil, 0
}

func (b braces) alternatives(bounds []int) []string {
	var choices []string
	total := 0
	for i := 1; i < len(bounds); i++ {
		more := b.expand(bounds[i-1]+1, bounds[i])
		total += size(more)
		b.check(total)
		choices = append(choices, more...)
	}
	return choices
}

func size(words []string) int {
	total := WordCost * len(words)
	for _, word := range words {
		total += len(word)
	}
	return total
}

func (b braces) check(size int) {
	if size > b.limit {
		panic(failure{ErrTooLarge})
	}
}

func (b braces) product(heads []string, middle string, tails []string) []string {
	if middle == "" && len(tails) == 1 && tails[0] == "" {
		return heads
	}
	pairs := len(heads) * len(tails)
	b.check(size(heads)*len(tails) + size(tails)*len(heads) + (len(middle)-WordCost)*pairs)
	words := make([]string, 0, pairs)
	for _, head := range heads {
		for _, tail := range tails {
			words = append(words, head+middle+tail)
		}
	}
	return words
}

// sequence expands first..last or first..last..step, or returns nil.
func (b braces) sequence(text string) []string {
	terms := strings.Split(text, "..")
	step := int64(1)
	if len(terms) == 3 {
		var err error
		if step, err = strconv.ParseInt(terms[2], 10, 63); err != nil {
			return nil
		}
		step = max(step, -step, 1)
	} else if len(terms) != 2 {
		return nil
	}
	first, last, spell := endpoints(terms[0], terms[1])
	if spell == nil {
		return nil
	}
	count := max(last-first, first-last)/step + 1
	b.check(int(min(count, int64(b.limit))) * (WordCost + len(terms[0])))
	if last < first {
		step = -step
	}
	words := make([]string, count)
	for i := range count {
		words[i] = spell(first + i*step)
	}
	return words
}

func endpoints(from, to string) (first, last int64, spell func(int64) string) {
	if len(from) == 1 && len(to) == 1 && isLetter(from[0]) && isLetter(to[0]) {
		return int64(from[0]), int64(to[0]), func(c int64) string { return string(rune(c)) }
	}
	first, firstErr := strconv.ParseInt(from, 10, 63)
	last, lastErr := strconv.ParseInt(to, 10, 63)
	if firstErr != nil || lastErr != nil {
		return 0, 0, nil
	}
	if zeroPadded(from) || zeroPadded(to) {
		return first, last, func(n int64) string { return fmt.Sprintf("%0*d", max(len(from), len(to)), n) }
	}
	return first, last, func(n int64) string { return strconv.FormatInt(n, 10) }
}

func zeroPadded(number string) bool {
	digits := strings.TrimPrefix(number, "-")
	return len(digits) > 1 && digits[0] == '0'
}
