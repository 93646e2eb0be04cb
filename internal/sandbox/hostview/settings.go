package hostview

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

const maxSettingsSize = 1 << 20

// A copier puts a tool's settings into the sandbox, and the files that they include.
type copier struct {
	view     *View
	fittings *Fittings
	rules    *ruleset.Set
	// seen holds the files that are being read, so that includes cannot go round.
	seen []string
}

func (v *View) copySettings(f *Fittings, file settingsFile, set *ruleset.Set) {
	c := &copier{view: v, fittings: f, rules: set}
	var text string
	for _, from := range file.from {
		text += c.read(v.locate(from))
	}
	switch {
	case file.variable == "GIT_CONFIG_GLOBAL" && text == "":
		text = "\n" // So that "git config --global" works, for as long as the sandbox lasts.
	case text == "":
		return
	}
	if name := c.put(file.path, text); file.variable != "" {
		f.Env = append(f.Env, file.variable+"="+name)
	}
}

func (c *copier) put(name, text string) string {
	if name == "" {
		name = fmt.Sprintf("%s/settings/%d", confine.RunDir, len(c.fittings.Entries))
	}
	c.fittings.Entries = append(c.fittings.Entries, confine.Entry{Kind: confine.File, Path: name, Content: []byte(text)})
	return name
}

func (c *copier) withheld(name string) bool {
	d := c.rules.Judge(ruleset.Query{Path: name})
	return d.Hidden != nil || !d.Read.Allows()
}

// read returns a file without its credentials, or "" if there is none to be had.
func (c *copier) read(name string) string {
	_, target := c.view.trace(name)
	if target == "" || slices.Contains(c.seen, target) || c.withheld(name) || c.withheld(target) {
		return ""
	}
	c.seen = append(c.seen, target)
	defer func() { c.seen = c.seen[:len(c.seen)-1] }()
	data, err := gitindex.ReadFile(afero.NewOsFs(), target, maxSettingsSize)
	if err != nil {
		return ""
	}
	return redact(string(data), func(included string) string {
		if included = c.view.inHome(included); !path.IsAbs(included) {
			included = path.Join(path.Dir(name), included)
		}
		if text := c.read(included); text != "" {
			return c.put("", text)
		}
		return included
	})
}

// redact drops comments, credentials and proxies from "key = value" lines. Where git's settings
// name another file, that name is replaced by what include returns.
func redact(text string, include func(name string) string) string {
	var clean strings.Builder
	section := ""
	for line := range strings.Lines(text) {
		line = withoutUserinfo(strings.TrimRight(line, "\r\n"))
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.Trim(value, " \t\"'")
		switch {
		case strings.HasPrefix(key, "#") || strings.HasPrefix(key, ";"):
			continue
		case strings.HasPrefix(key, "[") && strings.HasSuffix(strings.TrimSpace(line), "]"):
			section = key
		case secretName(key) || secretValue(value) || strings.HasSuffix(key, "proxy") && key != "goproxy":
			continue
		case strings.HasPrefix(section, "[include") && key == "path", section == "[core]" && key == "excludesfile":
			line = fmt.Sprintf("\t%s = %q", key, include(value))
		}
		clean.WriteString(line + "\n")
	}
	return clean.String()
}
