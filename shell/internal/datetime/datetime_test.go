package datetime

import (
	"strings"
	"testing"
	"time"
)

// wednesday is the present in these tests. The rows of date cover what needs none.
var wednesday = time.Date(2024, time.January, 31, 10, 20, 30, 0, time.UTC)

func TestRelativeToNow(t *testing.T) {
	for text, want := range map[string]string{
		"":               "2024-01-31 00:00:00",
		"now":            "2024-01-31 10:20:30",
		"2 hours ago":    "2024-01-31 08:20:30",
		"tomorrow 9am":   "2024-02-01 09:00:00",
		"mar 3":          "2024-03-03 00:00:00",
		"wednesday":      "2024-01-31 00:00:00",
		"next wednesday": "2024-02-07 00:00:00",
		"next friday":    "2024-02-02 00:00:00",
		"last monday":    "2024-01-29 00:00:00",
		"third thu":      "2024-02-15 00:00:00",
	} {
		if got, err := Parse(text, wednesday); err != nil || got.Format(time.DateTime) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

// A time that was read can be written in full and read again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2024-02-29T10:11:12.5-08:00", "3 days ago", "Feb 29, 2024 3pm EST", "@-1.5", "1/2/", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := Parse(text, wednesday)
		if err != nil || first.Year() < 0 || first.Year() > 9999 {
			return
		}
		if second, err := Parse(Format(FullISO, first), wednesday); err != nil || !second.Equal(first) {
			t.Errorf("%q is %v, and then %v, %v", text, first, second, err)
		}
	})
}

func FuzzFormat(f *testing.F) {
	f.Add("%-5d %::z %99999999999N %E")
	f.Fuzz(func(t *testing.T, format string) {
		if got := Format(format, wednesday); !strings.Contains(format, "%") && got != format {
			t.Errorf("%q became %q", format, got)
		}
	})
}
