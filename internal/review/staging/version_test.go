package staging

import (
	"strings"
	"testing"
)

func (f *fixture) shown() map[string][]Shown {
	f.t.Helper()
	r, err := f.Report(f.t.Context(), Scope{})
	check(f.t, err)
	byName := map[string][]Shown{}
	for _, item := range r.Items(nil) {
		byName[item.Name] = item.Shown
	}
	return byName
}

func TestAVerdictIsOnTheVersionThatWasShown(t *testing.T) {
	f := newFixture(t, openDisk(t, t.TempDir()), t.TempDir())
	write(t, f.view, "/a", "seen", "/b", "seen", "/c", "seen", "/.git/x", "seen")
	shown, untouched := f.shown(), dump(t, f.base)
	write(t, f.view, "/a", "slip", "/.git/y", "slip")
	for _, verdicts := range [][2][]Shown{{shown["a"], shown["b"]}, {shown["b"], shown["a"]}, {shown[".git/"], nil}} {
		_, _, err := f.Decide(t.Context(), verdicts[0], verdicts[1], ApplyOptions{Force: true})
		expect(t, "refused", err != nil && strings.Contains(err.Error(), "changed during the review"), true)
		expect(t, "the real files", dump(t, f.base), untouched)
	}

	// What the writer does to other files is no obstacle.
	applied, discarded, err := f.Decide(t.Context(), shown["b"], shown["c"], ApplyOptions{})
	check(t, err)
	expect(t, "the counts", [2]int{applied.Count, discarded}, [2]int{1, 1})
	expect(t, "the real files", dump(t, f.base), `"/b" -rw-r--r-- "seen"`+"\n")
}

func TestAnotherFileIsNotShownInAVersionsPlace(t *testing.T) {
	f := newFixture(t, openDisk(t, t.TempDir()), t.TempDir())
	write(t, f.view, "/a", "evil")
	shown := f.shown()["a"][0]
	check(t, f.view.Rename("/a", "/away"))
	write(t, f.view, "/a", "good")
	if _, after, err := f.Content(shown); err == nil {
		t.Errorf("%q was shown", after)
	}
	check(t, f.view.Rename("/away", "/a"))
	_, after, err := f.Content(f.shown()["a"][0]) // a rename makes a new version
	check(t, err)
	expect(t, "the content", string(after), "evil")
}
