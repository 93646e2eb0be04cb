// Package units reads and writes sizes as coreutils does.
package units

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const prefixes = "KMGTPE"

// ErrInvalid is returned for text that is no size, and ErrRange for a size past 63 bits.
var (
	ErrInvalid = errors.New("invalid size")
	ErrRange   = errors.New("size out of range")
)

// Parse reads a size such as 10, 4K, 4KiB, 5MB or a bare M.
func Parse(text string) (int64, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	if text == "" {
		return 0, ErrInvalid
	}
	n, err := strconv.ParseInt(cmp.Or(strings.TrimSuffix(text, suffix), "1"), 10, 64)
	if err != nil {
		return 0, ErrRange
	}
	if suffix == "" {
		return n, nil
	}
	power, base := strings.Index(prefixes, strings.ToUpper(suffix[:1])), int64(1024)
	switch tail := suffix[1:]; {
	case power < 0 || tail != "" && tail != "B" && tail != "iB":
		return 0, ErrInvalid
	case tail == "B":
		base = 1000
	}
	for range power + 1 {
		if n > math.MaxInt64/base {
			return 0, ErrRange
		}
		n *= base
	}
	return n, nil
}

// A Scale is a way to print sizes, which it rounds up.
type Scale struct {
	// Unit is the size of a block, or the base of the powers if Human is set.
	Unit   int64
	Human  bool
	Suffix string
}

// ParseScale reads the value of a --block-size option.
func ParseScale(text string) (Scale, error) {
	switch text {
	case "human-readable":
		return Scale{Unit: 1024, Human: true}, nil
	case "si":
		return Scale{Unit: 1000, Human: true}, nil
	}
	unit, err := Parse(text)
	if err != nil || unit == 0 {
		return Scale{}, cmp.Or(err, ErrInvalid)
	}
	s := Scale{Unit: unit}
	if text[0] > '9' {
		s.Suffix = strings.Replace(strings.ToUpper(text[:1])+text[1:], "KB", "kB", 1)
	}
	return s, nil
}

// Format writes a number of bytes.
func (s Scale) Format(bytes int64) string {
	if !s.Human {
		return strconv.FormatInt(Blocks(bytes, s.Unit), 10) + s.Suffix
	}
	if bytes < s.Unit {
		return strconv.FormatInt(bytes, 10)
	}
	power, unit := 0, s.Unit
	for Blocks(bytes, unit) >= s.Unit {
		power, unit = power+1, unit*s.Unit
	}
	prefix := prefixes[power : power+1]
	if s.Unit == 1000 && power == 0 {
		prefix = "k"
	}
	fraction := (uint64(bytes%unit)*10 + uint64(unit) - 1) / uint64(unit)
	if tenths := bytes/unit*10 + int64(fraction); tenths < 100 {
		return fmt.Sprintf("%d.%d%s", tenths/10, tenths%10, prefix)
	}
	return strconv.FormatInt(Blocks(bytes, unit), 10) + prefix
}

// Blocks returns how many blocks it takes to hold size bytes.
func Blocks(size, block int64) int64 {
	if size%block > 0 {
		return size/block + 1
	}
	return size / block
}
