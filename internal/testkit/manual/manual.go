// Package manual hands the examples in README.md and docs/ to the tests that check them.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Block is one fenced example.
type Block struct {
	// Place is its page and line, such as "cli.md:12".
	Place, Language, Text string
	// Config is the YAML example that comes before it under the same heading, if one does.
	Config string
}

// Pages returns the text of each page by its path from root, the top of the repository.
func Pages(t testing.TB, root string) map[string]string {
	t.Helper()
	names, _ := filepath.Glob(root + "/docs/*.md") // the pattern is well-formed
	pages := map[string]string{}
	for _, name := range append(names, root+"/README.md") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		pages[strings.TrimPrefix(name, root+"/")] = string(text)
	}
	return pages
}

// Blocks returns the examples in some languages, and fails the test if there is none.
func Blocks(t testing.TB, root string, languages ...string) (found []Block) {
	t.Helper()
	for page, text := range Pages(t, root) {
		for _, block := range blocksOf(filepath.Base(page), text) {
			if slices.Contains(languages, block.Language) {
				found = append(found, block)
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manual has no example in %v", languages)
	}
	return found
}

func blocksOf(page, text string) (blocks []Block) {
	var open *Block
	var config string
	for i, line := range strings.Split(text, "\n") {
		language, isFence := strings.CutPrefix(line, "```")
		switch {
		case open == nil && isFence:
			open = &Block{Place: fmt.Sprintf("%s:%d", page, i+1), Language: language, Config: config}
		case open == nil && strings.HasPrefix(line, "#"):
			config = ""
		case open != nil && isFence:
			if open.Language == "yaml" {
				config = open.Text
			}
			blocks, open = append(blocks, *open), nil
		case open != nil:
			open.Text += line + "\n"
		}
	}
	return blocks
}
