package fnmatch

import (
	"errors"
	"fmt"
	"strings"
)

// maxBraced bounds a pattern that has braces, since each pair copies it.
const maxBraced = 4096

// ExpandBraces turns a{b,c} into ab and ac, and fails if that makes more than limit patterns.
// Alternatives may hold slashes, so this comes before a pattern is split into components.
func ExpandBraces(text string, limit int) ([]string, error) {
	if !strings.Contains(text, "{") {
		return []string{text}, nil
	}
	if len(text) > maxBraced {
		return nil, fmt.Errorf("it is longer than %d bytes", maxBraced)
	}
	start, choices, end, err := firstBraces(text)
	if err != nil || start < 0 {
		return []string{text}, err
	}
	var all []string
	for _, choice := range choices {
		more, err := ExpandBraces(text[:start]+choice+text[end+1:], limit)
		if err != nil {
			return nil, err
		}
		if all = append(all, more...); len(all) > limit {
			return nil, fmt.Errorf("it has too many alternatives, and stands for more than %d patterns: split it into simpler ones", limit)
		}
	}
	return all, nil
}

// firstBraces finds the first outermost pair of braces; start is -1 if there is none.
func firstBraces(text string) (start int, choices []string, end int, err error) {
	depth, from := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			i += max(ClassLength(text[i:])-1, 0)
		case c == '{':
			if depth++; depth == 1 {
				start, from = i, i+1
			}
		case c == ',' && depth == 1:
			choices, from = append(choices, text[from:i]), i+1
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return start, append(choices, text[from:i]), i, nil
			}
		}
	}
	if depth > 0 {
		return 0, nil, 0, errors.New(`a "{" is never closed: add "}", or write "\{" for the character`)
	}
	return -1, nil, 0, nil
}
