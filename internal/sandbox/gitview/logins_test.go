package gitview

import "testing"

// What is shown of a line must have no login left, or it would be taken for the inside's own and never get the host's back.
func FuzzSettingsLines(f *testing.F) {
	f.Add("[remote \"o\"]\r\n\turl = https://me:pw@git.test/a\n[http] extraheader = \"AUTHORIZATION: \\\n basic x\"\n# token = old")
	f.Fuzz(func(t *testing.T, text string) {
		whole := ""
		for _, l := range settingsLines([]byte(text)) {
			if whole += l.text; withoutLogin(l.shown) != l.shown {
				t.Errorf("%q is shown as %q", l.text, l.shown)
			}
		}
		if whole != text {
			t.Errorf("%q is read as %q", text, whole)
		}
	})
}
