package shelltest

import (
	"testing"

	"pgregory.net/rapid"
)

func TestRows(t *testing.T) { Run(t) }

func TestRowsOnBash(t *testing.T) { Confirm(t) }

func TestAnyResultSurvivesRecording(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a \t\n\r\"|$#"))))
	rapid.Check(t, func(t *rapid.T) {
		tab, _ := parseTable("$ first\n> more\n$ second\n")
		want := result{text.Draw(t, "stdout"), text.Draw(t, "stderr") + "\xff", 3}
		tab.rows[0].want, tab.rows[0].recorded = want, true

		again, err := parseTable(tab.String())
		if err != nil || len(again.rows) != 2 || again.rows[0].want != want || again.rows[0].line != "first\nmore" {
			t.Fatalf("%s\nread back wrongly (%v)", tab, err)
		}
	})
}
