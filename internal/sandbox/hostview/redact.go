package hostview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// gitPaths lists git's settings that name a file or directory which it needs, other than more settings.
func gitPaths() []string {
	return []string{"[core]excludesfile", "[core]attributesfile", "[core]hookspath", "[commit]template", "[init]templatedir"}
}

// redact drops comments, credentials and proxies from "key = value" lines. Where git's settings name a
// path, that is replaced by what refer returns. Signs is set if they ask for signatures, which are
// switched off. A line that keep takes is as that returns it.
func redact(text string, keep func(line string) (string, bool), refer func(name string, isSettings bool) string) (_ string, signs bool) {
	var clean strings.Builder
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if kept, ok := keep(strings.TrimRight(line, "\r\n")); ok {
			clean.WriteString(kept + "\n")
			continue
		}
		line = standin.WithoutUserinfo(strings.TrimRight(line, "\r\n"))
		key, value, hasValue := strings.Cut(line, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.Trim(value, " \t\"'")
		isInclude := strings.HasPrefix(section, "[include") && key == "path"
		switch {
		case strings.HasPrefix(key, "#") || strings.HasPrefix(key, ";"):
			continue
		case isHeading(line):
			section = strings.TrimSpace(withoutComment(key))
		case standin.IsSecretName(key) || standin.IsSecretValue(value) || strings.HasSuffix(key, "proxy") && key != "goproxy":
			continue
		case key == "gpgsign":
			signs = signs || section == "[commit]" && (!hasValue || isYes(withoutComment(value)))
			line = "\tgpgsign = false"
		case isInclude || slices.Contains(gitPaths(), section+key):
			line = fmt.Sprintf("\t%s = %q", key, refer(strings.Trim(withoutComment(value), " \t\""), isInclude))
		}
		clean.WriteString(line + "\n")
	}
	return clean.String(), signs
}

func isHeading(line string) bool {
	line = strings.TrimSpace(withoutComment(line))
	return strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]")
}

func withoutComment(text string) string {
	for _, mark := range []string{" #", " ;", "\t#", "\t;"} {
		text, _, _ = strings.Cut(text, mark)
	}
	return text
}

func isYes(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(strings.TrimSpace(value)))
}
