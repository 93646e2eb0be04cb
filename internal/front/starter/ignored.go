package starter

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// ignoreFiles lists those in which projects say what other agents are to leave alone.
const ignoreFiles = `.cursorignore .geminiignore .aiexclude .aiignore .aiderignore .augmentignore .claudeignore .clineignore
	.codeiumignore .continueignore .kilocodeignore .rooignore .windsurfignore`

// maxOffered keeps the file well within its limit.
const maxOffered = 500

// offerIgnored only offers, since such files also list what builds need, to keep it out of an index.
func (d *draft) offerIgnored() {
	for name := range strings.FieldsSeq(ignoreFiles) {
		data, _ := home.ReadSettings(afero.NewOsFs(), filepath.Join(d.project, name)) // most are missing
		data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		count := 0
		for _, line := range strings.FieldsFunc(string(data), func(r rune) bool { return r == '\r' || r == '\n' }) {
			pattern := fromGitignore(line)
			switch {
			case pattern == "" || slices.ContainsFunc(d.hide, func(it item) bool { return it.text == pattern }):
			case len(d.hide) >= maxOffered:
				d.note("it leaves out the rest of %s, from %q: the list is long enough", name, line)
				return
			case !isSound(pattern, checkPattern):
				d.note("it leaves out %q of %s: the configuration cannot hold it as it is", line, name)
			default:
				d.hide, count = append(d.hide, item{pattern, name, true}), count+1
			}
		}
		if count > 0 {
			d.note("it offers %s of %s as hides, in comments", staging.Count(count, "pattern"), name)
		}
	}
}

// fromGitignore returns a line in our spelling, or "" if it holds no pattern.
func fromGitignore(line string) string {
	if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
		return ""
	}
	pattern := strings.TrimPrefix(line, "!")
	bang := strings.TrimSuffix(line, pattern)
	pattern = strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(pattern)
	switch {
	case strings.HasPrefix(pattern, "/"):
		pattern = "." + pattern
	case strings.HasPrefix(pattern, "~/"):
		pattern = "./" + pattern
	case strings.HasPrefix(pattern, "~"):
		pattern = `\` + pattern
	}
	return bang + pattern
}

func checkPattern(pattern string) error {
	_, err := ruleset.Compile(ruleset.Roots{Home: "/"}, ruleset.Layer{Paths: []rules.PathRule{{Effect: rules.Hide, Pattern: pattern}}})
	return err
}
