package hostview

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

// sshSettings covers the files that the system's SSH settings include with copies. Inside, root's files
// seem to be nobody's, and ssh refuses to include a file that is neither root's nor the user's.
func sshSettings() (entries []confine.Entry) {
	if os.Geteuid() == 0 {
		return nil
	}
	var include func(text string)
	include = func(text string) {
		for line := range strings.Lines(text) {
			words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"", r) })
			if len(words) < 2 || !strings.EqualFold(words[0], "include") {
				continue
			}
			for _, name := range includedBy(words[1:]) {
				isKnown := slices.ContainsFunc(entries, func(e confine.Entry) bool { return e.Path == name })
				content, err := home.ReadSettings(afero.NewOsFs(), name)
				if err == nil && !isKnown && withinAny(confine.SystemDirs(), name) {
					entries = append(entries, confine.Entry{Kind: confine.File, Path: name, Content: content})
					include(string(content))
				}
			}
		}
	}
	text, _ := os.ReadFile("/etc/ssh/ssh_config") // without it nothing is included
	include(string(text))
	return entries
}

func includedBy(patterns []string) (names []string) {
	for _, pattern := range patterns {
		if !path.IsAbs(pattern) {
			pattern = "/etc/ssh/" + pattern
		}
		matches, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
		for _, name := range matches {
			names = append(names, realOrSame(name))
		}
	}
	return names
}
