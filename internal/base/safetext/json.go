package safetext

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf16"
)

// JSON returns encoded JSON with the same meaning and nothing that a terminal acts on.
// encoding/json escapes the C0 controls, but leaves DEL, the C1 controls and format
// characters as they are.
func JSON(encoded []byte) []byte {
	unsafe := func(r rune) bool { return r >= unicode.MaxASCII && !unicode.IsGraphic(r) }
	if !bytes.ContainsFunc(encoded, unsafe) {
		return encoded
	}
	var safe []byte
	for _, r := range string(encoded) {
		if !unsafe(r) {
			safe = append(safe, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}
