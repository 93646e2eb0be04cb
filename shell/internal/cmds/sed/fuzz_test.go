package sed

import "testing"

func FuzzParse(f *testing.F) {
	const script = "#n\n0,/[]/[:alpha:]]/I!{s|\\(a\\)\\x41|\\U\\1&|2gw f\n:l;y/é\\n/ab/;1~2a\\\n t\\\nu\n$b l}"
	for end := range len(script) + 1 {
		f.Add(script[:end])
	}
	f.Fuzz(func(t *testing.T, script string) {
		var p parser
		if p.parse([]part{{text: script}}) != nil {
			return
		}
		for _, in := range p.script {
			if in.target > len(p.script) {
				t.Errorf("%c jumps to %d of %d", in.name, in.target, len(p.script))
			}
		}
	})
}
