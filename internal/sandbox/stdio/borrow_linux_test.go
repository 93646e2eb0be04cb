package stdio

import (
	"strings"
	"testing"
)

func TestModesAreRestoredHoweverOutputIsSplit(t *testing.T) {
	const output = "\x1b[?1049h\x1b[?25l\x1b[?1000;2004htext\x1b[31m\x1b[?1000l\x1b[?9999h"
	for cut := range len(output) {
		var host strings.Builder
		m := &modes{host: &host, set: map[int]bool{}}
		for _, part := range []string{output[:cut], output[cut:]} {
			if _, err := m.Write([]byte(part)); err != nil {
				t.Fatal(err)
			}
		}
		m.restore()
		if want := output + "\x1b[?25l\x1b[?1049h\x1b[?2004h"; host.String() != want {
			t.Errorf("cut at %d: %q", cut, host.String())
		}
	}
}
