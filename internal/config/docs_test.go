package config

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestExamplesInTheManualLoad(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	examples := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			examples++
			anySet := func(string) (string, bool) { return "set", true }
			if _, err := Parse(block[1], Options{Name: page, Dir: "/app", Home: "/home/me", Lookup: anySet}); err != nil {
				t.Errorf("%v, in\n%s", err, block[1])
			}
		}
	}
	if examples == 0 {
		t.Error("no example was found")
	}
}
