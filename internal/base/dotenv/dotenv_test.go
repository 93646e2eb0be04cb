package dotenv

import "testing"

// A mask rewrites parts, so whatever fell between two would be lost or would show.
func FuzzParse(f *testing.F) {
	f.Add([]byte("# note\nexport A=1 # why\r\nB=\"two\nlines\\\"\"\nC='x'\nD: y\nnot a line\n"))
	f.Add([]byte("\xff\xfeA\x00=\x001\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, joined := Decode(data), ""
		for _, p := range Parse(text) {
			joined += p.Text
			p.Meaning()
		}
		if joined != text {
			t.Errorf("%q became %q", text, joined)
		}
	})
}
