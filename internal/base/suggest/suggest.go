// Package suggest proposes what a person probably meant to type.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// Closest returns the choice that word is most likely a misspelling of.
func Closest(word string, choices []string) (string, bool) {
	word = strings.ToLower(word)
	best, least := "", min(len(word)/3+2, 4)
	for _, choice := range choices {
		if distance := smetrics.WagnerFischer(word, strings.ToLower(choice), 1, 1, 1); distance < least {
			best, least = choice, distance
		}
	}
	return best, best != ""
}

// Fix names the closest choice, or else lists them all.
func Fix(word string, choices []string) string {
	choices = slices.Sorted(slices.Values(choices))
	if closest, ok := Closest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if len(choices) == 0 {
		return "there is none to choose from"
	}
	return "use one of " + strings.Join(choices, ", ")
}
