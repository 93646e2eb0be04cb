package text

import "testing"

func FuzzOptionValues(f *testing.F) {
	for _, seed := range []string{"1.2b,3.4nr", "a-z[:upper:][x*3]\\012", "1-3,5-", "2,+4", "%05.1f", "-1.5e3"} {
		f.Add(seed, "one  two\tthree")
	}
	f.Fuzz(func(t *testing.T, value, line string) {
		if key, err := parseKey(value, ""); err == nil {
			o := ordering{keys: []sortKey{key}}
			if r := o.record([]byte(line)); o.compare(&r, &r) != 0 {
				t.Error("a line differs from itself")
			}
		}
		if spans, err := parseSpans(value, true); err == nil && len(complement(spans)) > len(spans)+1 {
			t.Errorf("%v has too many gaps", spans)
		}
		if stops, err := parseTabStops([]string{value}); err == nil && stops.after(len(line)) <= len(line) {
			t.Errorf("%+v does not advance", stops)
		}
		if set, err := parseByteSet(value); err == nil && set.fillAt > len(set.bytes) {
			t.Errorf("%+v fills past its end", set)
		}
		if n, err := parseSeqNumber(value); err == nil && n.decimals < 0 {
			t.Errorf("%+v has negative precision", n)
		}
	})
}
