package sandbox

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed mirage-mount.apparmor
var appArmorProfile string

// AppArmorProfile returns the profile that lets the binary at a path make a sandbox.
func AppArmorProfile(binary string) string {
	var pattern strings.Builder
	for _, b := range []byte(binary) {
		if b < ' ' || strings.IndexByte(`"\*?[]{}^,@`, b) >= 0 {
			fmt.Fprintf(&pattern, `\%03o`, b)
		} else {
			pattern.WriteByte(b)
		}
	}
	return strings.Replace(appArmorProfile, "/usr/local/bin/mirage-mount", pattern.String(), 1)
}
