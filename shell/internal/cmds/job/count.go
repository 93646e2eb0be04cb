package job

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/units"
)

// ParseCount reads a count with an optional multiplier: b, K, KB, KiB, M and so on. The
// base is that of strconv.ParseInt. A count that is too large becomes the largest.
func ParseCount(text string, base int) (count int64, ok bool) {
	text = strings.TrimPrefix(strings.TrimLeft(text, " \t"), "+")
	if count, ok := parseDigits(text, base); ok {
		return count, true
	}
	if digits, inBlocks := strings.CutSuffix(text, "b"); inBlocks {
		const block = 512
		count, ok := parseDigits(cmp.Or(digits, "1"), base)
		return min(count, math.MaxInt64/block) * block, ok
	}
	count, err := units.Parse(text)
	if errors.Is(err, units.ErrRange) {
		return math.MaxInt64, true
	}
	return count, err == nil
}

func parseDigits(text string, base int) (int64, bool) {
	n, err := strconv.ParseUint(text, base, 63)
	valid := err == nil || errors.Is(err, strconv.ErrRange) && strings.Trim(text, "0123456789") == ""
	return int64(n), valid && !strings.Contains(text, "_")
}

// Number returns the decimal value of an option, or fallback if it was not given. A value
// below least is an error that starts with problem.
func (j *Job) Number(option string, fallback, least int, problem string) (int, error) {
	text, given := j.Flags.Value(option)
	if !given {
		return fallback, nil
	}
	n, err := strconv.Atoi(strings.TrimLeft(text, " \t"))
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, Fatalf("%s: %s: Value too large for defined data type", problem, Curly(text))
	case err != nil || n < 0 && least >= 0:
		return 0, Fatalf("%s: %s", problem, Curly(text))
	case n < least:
		return 0, Fatalf("%s: %s: Numerical result out of range", problem, Curly(text))
	}
	return n, nil
}

// ValueOr returns the last value given to an option, or fallback.
func (j *Job) ValueOr(option, fallback string) string {
	if value, given := j.Flags.Value(option); given {
		return value
	}
	return fallback
}
