package backend

import (
	"strings"
	"unicode/utf8"
)

// IsOddName reports whether a filesystem could take name for another by more than the case of ASCII
// letters: by Unicode's rules, as a short name of FAT's, or by dropping a dot or space at its end.
func IsOddName(name string) bool {
	isOdd := func(r rune) bool { return r >= utf8.RuneSelf }
	return strings.TrimRight(name, ". ") != name || strings.ContainsFunc(name, isOdd) || isShortName(name)
}

func isShortName(name string) bool {
	_, after, found := strings.Cut(name, "~")
	return found && after != "" && after[0] >= '1' && after[0] <= '9'
}
