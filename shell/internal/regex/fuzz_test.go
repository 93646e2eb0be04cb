package regex

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// spelledWith maps any bytes to the letters of an alphabet.
func spelledWith(alphabet []string, data []byte) string {
	var text strings.Builder
	for _, b := range data {
		text.WriteString(alphabet[int(b)%len(alphabet)])
	}
	return text.String()
}

// Where both take a pattern, it finds the same leftmost longest match here as in the standard library.
func FuzzAgainstStandardLibrary(f *testing.F) {
	pieces := strings.Fields(`a b ab é . [ab] [^a] ( ) | a* b+ .* )* )+ )? ){2} ){1,3} b? a{2,} ^ $ \b \w`)
	f.Add([]byte{7, 0, 9, 2, 13, 1, 21}, []byte{0, 1, 0, 1, 1}, false)
	f.Fuzz(func(t *testing.T, patternData, textData []byte, ignoreCase bool) {
		pattern, text := spelledWith(pieces, patternData), spelledWith([]string{"a", "b", "A", " ", "-"}, textData)
		ours, err := Compile(pattern, Options{Syntax: Extended, IgnoreCase: ignoreCase})
		theirs, theirErr := regexp.Compile(map[bool]string{true: "(?i)"}[ignoreCase] + pattern)
		if err != nil || theirErr != nil {
			return
		}
		theirs.Longest()
		want := theirs.FindStringIndex(text)
		spans, err := ours.SubmatchString(text, 0)
		matched, _ := ours.MatchString(text)
		if err == nil && (!slices.Equal(spans[:min(2, len(spans))], want) || matched != (want != nil)) {
			t.Errorf("%q in %q: got %v and %v, want %v", pattern, text, spans, matched, want)
		}
	})
}
