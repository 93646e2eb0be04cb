package standin

import (
	"bytes"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mirage-mount/mirage-mount/internal/base/dotenv"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const saved = "# keys\nexport MODE=production\nPORT = 3000 # web\nDEBUG=true\nEMPTY=\nAPI=http://localhost:4000/v1\nKEY=\"secret#1\"\nPIN_PASSWORD=1234\n" +
	"WORD='secret'\nDB=postgres://app:secret@db.example.com:5432/app\nPEM=\"secret\nsecret\"\n# OLD=secret\nname: secret\n<<< secret\nOPEN=\"secret\n"

func TestAFileIsMaskedHoweverItWasSaved(t *testing.T) {
	m := NewMaker(keyIn(t.TempDir()))
	for name, content := range map[string][]byte{
		"plain": []byte(saved), "CRLF": []byte(strings.ReplaceAll(saved, "\n", "\r\n")), "CR": []byte(strings.ReplaceAll(saved, "\n", "\r")),
		"a mark": []byte("\ufeff" + saved), "no last line end": []byte(strings.TrimSpace(saved)), "Latin-1": []byte(saved + "# caf\xe9\nN=secret\xe9\n"),
		"UTF-16": dotenv.EncodingOf([]byte("\xff\xfe")).Encode(saved + "N=secreté\n"),
	} {
		masked := m.Mask(content, AllButHarmless)
		text := dotenv.Decode(masked)
		for _, kept := range []string{"# keys", "export MODE=production", "PORT = 3000 # web", "DEBUG=true", "localhost:4000/v1", "DB=postgres://", ":5432/", "# OLD="} {
			if !strings.Contains(text, kept) {
				t.Errorf("%s: %q lacks %q", name, text, kept)
			}
		}
		if strings.Contains(text, "secret") || strings.Contains(text, "1234") || len(masked) != len(content) {
			t.Errorf("%s: it shows %q", name, text)
		}
		if back, err := m.Unmask(masked, content, AllButHarmless); !bytes.Equal(back, content) || err != nil {
			t.Errorf("%s: it comes back as %q", name, back)
		}
	}
}

func TestNoValueGivesWayToItsStandIn(t *testing.T) {
	const file = "DB=postgres://app:password1@db.example.com:5432/app\nAPI_KEY=secret\nSHOP=\"My Shop\"\n"
	m := NewMaker(keyIn(t.TempDir()))
	shown := string(m.Mask([]byte(file), AllButHarmless))
	for _, edit := range [][2]string{{"5432", "6543"}, {"API_KEY", "VITE_KEY"}, {"\"\n", " 2\"\n"}} {
		if got, err := m.Unmask([]byte(strings.Replace(shown, edit[0], edit[1], 1)), []byte(file), AllButHarmless); err == nil {
			t.Errorf("%q gave %q", edit, got)
		}
	}
	_, rest, _ := strings.Cut(shown, "\n")
	got, err := m.Unmask([]byte("DB=new\n"+strings.Replace(rest, "SHOP", "# SHOP", 1)), []byte(file), AllButHarmless)
	if string(got) != "DB=new\nAPI_KEY=secret\n# SHOP=\"My Shop\"\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAPasswordInALoopbackURL(t *testing.T) {
	const simple, madeUp = "DB=postgres://app:app@localhost/app", "DB=redis://:Xk3pw65432109@127.0.0.1:6379"
	m := NewMaker(keyIn(t.TempDir()))
	shows := func(line string, how Masking) bool { return string(m.Mask([]byte(line), how)) == line }
	if shows(simple, AllButHarmless) || shows(madeUp, LikelySecrets) || !shows(simple, LikelySecrets) {
		t.Error("only a simple one in a committed file may show")
	}
}

func TestAStandInNeedsTheKey(t *testing.T) {
	const token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"
	key := keyIn(t.TempDir())
	first, again, other := NewMaker(key).For(token), NewMaker(key).For(token), NewMaker(keyIn(t.TempDir())).For(token)
	if first != again || first == other || first == token || len(first) != len(token) || !strings.HasPrefix(first, "ghp_") {
		t.Errorf("got %s, %s and %s", first, again, other)
	}
}

func FuzzMask(f *testing.F) {
	m := NewMaker(keyIn(f.TempDir()))
	f.Add(saved)
	f.Fuzz(func(t *testing.T, text string) {
		content := []byte("# \n" + text)
		if masked := m.Mask(content, AllButHarmless); len(masked) != len(content) {
			t.Errorf("%q became %q", content, masked)
		}
	})
}

func TestAValueIsScrubbedHoweverItIsCut(t *testing.T) {
	const value = "made-up-value/1"
	m := NewMaker(keyIn(t.TempDir()))
	scrubber := Set{{Versions: m.Fixed(value)}}.Scrubber()
	got, err := io.ReadAll(scrubber.Reader(iotest.OneByteReader(strings.NewReader("made-" + value + " " + url.QueryEscape(value) + " made-up"))))
	if want := "made-" + m.For(value) + " " + url.QueryEscape(m.For(value)) + " made-up"; string(got) != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func keyIn(dir string) func() []byte { return state.Dirs{State: dir}.StandInKey }

func TestAValueIsFoundAnywhereInALongText(t *testing.T) {
	m := NewMaker(keyIn(t.TempDir()))
	const short, long = "s3cr3t", "a-much-longer-made-up-value-0123456789"
	scrubber := Set{{Versions: m.Fixed(short, long)}}.Scrubber()
	for _, filler := range []string{".", "a-much"} {
		for gap := range 100 {
			before, between := strings.Repeat(filler, 2*longText)[:longText+gap], strings.Repeat(filler, gap)[:gap]
			got := scrubber.Text(long + before + short + between + long + between + short)
			if got != m.For(long)+before+m.For(short)+between+m.For(long)+between+m.For(short) {
				t.Fatalf("with a gap of %d it ends in %q", gap, got[longText:])
			}
		}
	}
}
