package escape

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func filtered(text string, piece int, mayCopy bool) string {
	var out bytes.Buffer
	f := NewFilter(&out, func() bool { return mayCopy })
	for rest := []byte(text); len(rest) > 0; rest = rest[min(piece, len(rest)):] {
		_, _ = f.Write(rest[:min(piece, len(rest))])
	}
	return out.String()
}

const copies = "\x1b]52;c;aGk=\a"

var passing = []string{
	"plain\r\n\t\b\a é © ✳ \xff", "\x1b[1;38:2::1:2:3m", "\x1b[?1049h\x1b[?1006h\x1b[>1u", "\x1b7\x1b(B\x1bM", "\x1b]0;✳ title\a", "\x1b]8;;https://a.test/\x1b\\",
	"\x1b[c\x1b[6n\x1b[>0q\x1b[?u\x1b[?2026$p\x1b[14t", "\x1b]11;?\x1b\\", "\x1b]4;1;?\a", "\x1b]9;4;1;50\a", "\x1b]9;done\a", "\x1b]777;notify;a;b\a",
	"\x1bP+q4d73\x1b\\", "\x1bP$qm\x1b\\", "\x1bP0;1q#0~~\x1b\\", "\x1b_Gi=1,a=q,t=d;AAAA\x1b\\", "\x1b]1337;File=inline=1:AAAA\a", "\x1bPtmux;\x1b\x1b]11;?\a\x1b\\",
}

var dropped = []string{
	"\x1b]52;c;?\a", "\x1b]52;;?\x1b\\", "\x1b]052;c;?\a", "\x1b]52;c;aGk=;?\a", "\x1b]5\n2;c;?\a", "\x1b]5522;type=read;Lg==\x1b\\", "\x1bPtmux;\x1b\x1b]52;c;?\a\x1b\\",
	"\x1bPtmux;\x1b\x1bPtmux;\x1b\x1b\x1b\x1b]52;c;?\a\x1b\x1b\\\x1b\\", "\x1b]0;a\u009c\u009d52;c;?\a",
	"\x1b]5113;ac=send\x1b\\", "\x1b]1337;File=name=eA==:AAAA\a", "\x1b]1337;File=inline=1;inline=0:AAAA\a", "\x1b]1337;RequestUpload=format=tgz\a",
	"\x1b]1337;Copy=:aGk=\a", "\x1b_Gt=f,a=T;L2V0Yw==\x1b\\", "\x1b[5i", "\x1b]9;7;\"cmd\"\a", "\x1bP@kitty-cmd{}\x1b\\", "\x1bP1000p\x1b\\",
	"\x1b[21t", "\x1b[020;t", "\x1bP$qrm -rf\x1b\\", "\x1bP+q726d\x1b\\", "\x1bP1;1|17/726d\x1b\\", "\x1b]50;?\a", "\x1b]633;E;rm\a", "\x1b]133;C;cmdline=rm\a",
	"\x05", "\x18", "\xc2\x1b[21t", "\u009b", "\x1b[" + strings.Repeat("0", 300) + "21t",
}

func TestFilter(t *testing.T) {
	for _, piece := range []int{1, 3, 1 << 20} {
		for _, text := range passing {
			if got := filtered(text, piece, false); got != text {
				t.Errorf("%q became %q", text, got)
			}
		}
		for _, text := range dropped {
			if got := filtered("<"+text+">", piece, true); got != "<>" {
				t.Errorf("of %q, %q passed", text, got)
			}
		}
		if got := filtered(copies, piece, true) + "|" + filtered(copies, piece, false); got != copies+"|" {
			t.Errorf("copying gave %q", got)
		}
	}
}

func FuzzFilter(f *testing.F) {
	for _, text := range append(passing, dropped...) {
		f.Add(text, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, piece uint8) {
		whole := filtered(text, len(text), false)
		if cut := filtered(text, int(piece)+1, false); cut != whole {
			t.Errorf("in pieces %q, whole %q", cut, whole)
		}
		// Else what was dropped has let its neighbours join to something that is not allowed.
		if again := filtered(whole, len(whole), false); again != whole {
			t.Errorf("%q is filtered again to %q", whole, again)
		}
		for _, forbidden := range []string{"\x1b]52;", "\x1b[21t", "\u009d", "\u009b", "\u0090"} {
			if strings.Contains(whole, forbidden) {
				t.Errorf("%q passed in %q", forbidden, whole)
			}
		}
	})
}

func TestOnlyAPersonIsPresent(t *testing.T) {
	for input, want := range map[string]bool{
		"y": true, "\r": true, "\x1b[A": true, "\x1b[99;5u": true, "\x1b[<0;3;4m": true, "\x1bc": true,
		"\x1b[?62;4c": false, "\x1b[3;4R": false, "\x1b[?1u": false, "\x1b[I": false, "\x1b[<35;3;4M": false, "\x1b]11;rgb:0/0/0\x1b\\": false,
		"\x1bP>|term 1\x1b\\": false, "\x1b_Gi=1;OK\x1b\\": false, "\x1b[4;1;1t": false, "\x1b/Z": false,
	} {
		p := NewPresence()
		for i := range len(input) {
			p.Hear([]byte{input[i]})
		}
		if p.JustActed() != want {
			t.Errorf("%q: want %t", input, want)
		}
	}
}

func BenchmarkFilter(b *testing.B) {
	text := []byte(strings.Repeat("a line of a build's output, with \x1b[32mcolour\x1b[0m in it\r\n"+strings.Repeat("and plain lines of some length between them\r\n", 4), 20))
	f := NewFilter(io.Discard, nil)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = f.Write(text)
	}
}
