package hostview

import (
	"slices"
	"strings"
)

// looksMadeUp is true of a long word with digits in it, as a key is.
func looksMadeUp(value string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" /.:,", r) }), func(word string) bool {
		return len(word) >= minKeyLength && strings.ContainsAny(word, "0123456789")
	})
}

const minKeyLength = 12

// IsHarmlessDotenv reports whether a file only sets variables, and none that would be kept from a program.
func IsHarmlessDotenv(content []byte) bool {
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSpace(line)
		name, value, sets := strings.Cut(line, "=")
		value = strings.Trim(value, `"' `)
		switch {
		case !sets && line != "" && line[0] != '#':
			return false
		case value != "" && (secretName(name) || secretValue(value) || looksMadeUp(value)):
			return false
		}
	}
	return true
}
