package units

import (
	"errors"
	"strconv"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "12": 12, "2k": 2048, "2KiB": 2048, "2kB": 2000, "M": 1 << 20, "7E": 7 << 60} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]error{"": ErrInvalid, "-1": ErrInvalid, "1.5K": ErrInvalid, "1Kx": ErrInvalid, "8E": ErrRange} {
		if _, err := Parse(text); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
}

// A size for people is short, and never less than the truth.
func FuzzHumanSize(f *testing.F) {
	for _, seed := range []string{"1023", "1025", "10239", "1048575", "7E", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, _ := Parse(text)
		shown := Scale{Unit: 1024, Human: true}.Format(size)
		digits := strings.TrimRight(shown, prefixes)
		number, err := strconv.ParseFloat(digits, 64)
		unit, _ := Parse("1" + shown[len(digits):])
		if err != nil || len(shown) > len("1023K") || number*float64(unit) < float64(size) {
			t.Errorf("%d is shown as %s", size, shown)
		}
	})
}
