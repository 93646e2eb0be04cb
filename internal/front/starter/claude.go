package starter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const claudeOrigin = "Claude Code"

// imported is what a project's Claude Code settings say, in our spelling.
type imported struct {
	project string
	// mode is "" if they give none that can be taken over.
	mode                                   permission.Mode
	rules                                  []permission.Rule
	hide, show, denyWrite, allowed, denied []string
	// skipped says what was left out, and why.
	skipped []string
}

func (all *imported) skip(format string, args ...any) {
	all.skipped = append(all.skipped, fmt.Sprintf(format, args...))
}

func (d *draft) addClaude(wanted bool) error {
	all, err := readClaude(d.project)
	count := len(all.rules) + len(slices.Concat(all.hide, all.show, all.denyWrite, all.allowed, all.denied))
	switch isEmpty := count == 0 && all.mode == ""; {
	case err != nil && wanted:
		return err
	case err != nil:
		d.note("%v", err)
		return nil
	case isEmpty && !wanted:
		return nil
	case isEmpty && len(all.skipped) == 0:
		d.note("the project's .claude directory holds no permissions to import")
		return nil
	case wanted:
		d.note("it imports %s from Claude Code's settings", staging.Count(count, "rule"))
	default:
		d.note("it offers %s from Claude Code's settings as comments: uncomment them, then run: mirage-mount trust", staging.Count(count, "rule"))
	}
	for _, skipped := range all.skipped {
		d.note("it leaves out %s", skipped)
	}
	for list, texts := range map[*[]item][]string{
		&d.hide: all.hide, &d.show: all.show, &d.denyWrite: all.denyWrite, &d.allowed: all.allowed, &d.denied: all.denied,
	} {
		for _, text := range texts {
			*list = append(*list, item{text, claudeOrigin, !wanted})
		}
	}
	d.permissions = all.section(wanted)
	d.offerPathRules(all.rules)
	return nil
}

// offerPathRules only offers, since such rules often just keep the model from reading what a build needs.
func (d *draft) offerPathRules(rules []permission.Rule) {
	before := len(d.hide) + len(d.denyWrite)
	for _, rule := range rules {
		list := map[string]*[]item{permission.Read: &d.hide, permission.Edit: &d.denyWrite}[rule.Tool]
		if list != nil && rule.Decision == permission.Deny && rule.Content != "" && isSound(rule.Content, checkPattern) {
			*list = append(*list, item{rule.Content, "denied to the tool " + rule.Tool, true})
		}
	}
	if len(d.hide)+len(d.denyWrite) > before {
		d.note("a deny of Read or Edit binds tools and command lines, but no program: it offers each as a path rule too, in comments")
	}
}

// readClaude reads a project's shared and local settings, where they exist.
func readClaude(project string) (*imported, error) {
	all := &imported{project: project}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		path := filepath.Join(project, ".claude", name)
		if err := all.read(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return all, fmt.Errorf("cannot import %s: %w", path, err)
		}
	}
	all.show = slices.DeleteFunc(all.show, func(shown string) bool {
		reopens := func(hidden string) bool { return strings.HasPrefix(shown, strings.TrimRight(hidden, "/*")+"/") }
		if slices.ContainsFunc(all.hide, reopens) {
			return false
		}
		all.skip("sandbox.filesystem.allowRead %s: nothing hides it", shown)
		return true
	})
	return all, nil
}

func (all *imported) read(path string) error {
	data, err := home.ReadSettings(afero.NewOsFs(), path)
	if err != nil {
		return err
	}
	file, err := keyfile.Parse(keyfile.JSON, data)
	if err != nil {
		return err
	}
	for _, found := range file.Find(chooseRules) {
		if err := all.take(strings.Join(found.Key, "."), found.JSON); err != nil {
			return err
		}
	}
	return nil
}

func chooseRules(key keyfile.Key, isTable bool) keyfile.Choice {
	switch {
	case key[0] != "permissions" && key[0] != "sandbox":
		return keyfile.Drop
	case isTable && len(key) < 3:
		return keyfile.Enter
	}
	return keyfile.Keep
}

func (all *imported) take(key string, value json.RawMessage) error {
	rule := func(decision permission.Decision) func(string) {
		return func(text string) { all.addRule(text, decision) }
	}
	host := func(list *[]string) func(string) { return func(text string) { all.addHost(list, key, text) } }
	file := func(list *[]string) func(string) { return func(text string) { all.addPath(list, key, text) } }
	outside := func(mode string) func(string) { return func(text string) { all.skipOutside(key, text, mode) } }
	add := map[string]func(string){
		"permissions.defaultMode": all.addMode, "permissions.additionalDirectories": outside(":rw"),
		"permissions.allow": rule(permission.Allow), "permissions.ask": rule(permission.Ask), "permissions.deny": rule(permission.Deny),
		"sandbox.filesystem.denyRead": file(&all.hide), "sandbox.filesystem.allowRead": file(&all.show),
		"sandbox.filesystem.denyWrite": file(&all.denyWrite), "sandbox.filesystem.allowWrite": outside(":rw"),
		"sandbox.network.allowedDomains": host(&all.allowed), "sandbox.network.deniedDomains": host(&all.denied),
	}[key]
	if add == nil {
		all.skip("%s: nothing here means the same", key)
		return nil
	}
	texts := make([]string, 1)
	if json.Unmarshal(value, &texts[0]) != nil && json.Unmarshal(value, &texts) != nil {
		return fmt.Errorf("%s is not a list of texts", key)
	}
	for _, text := range slices.DeleteFunc(texts, func(text string) bool { return text == "" }) {
		add(text)
	}
	return nil
}

// onHost returns the path that Claude Code's sandbox takes a text for, and its spelling here.
func (all *imported) onHost(text string) (name, pattern string) {
	switch {
	case text == "~" || strings.HasPrefix(text, "~/"):
		return path.Join(os.Getenv("HOME"), text[1:]), text
	case path.IsAbs(text):
		return path.Clean(text), "/" + strings.TrimLeft(text, "/")
	}
	return path.Join(all.project, text), "./" + strings.TrimPrefix(text, "./")
}

func (all *imported) addPath(list *[]string, key, text string) {
	name, pattern := all.onHost(text)
	dir := strings.TrimSuffix(name, "/**")
	switch isAll := posix.Holds(dir, all.project) || posix.Holds(dir, os.Getenv("HOME")); {
	case list == &all.show && !posix.Holds(all.project, name):
		all.skipOutside(key, text, "")
	case isAll && (list != &all.denyWrite || dir != all.project):
		all.skip("%s %s: the sandbox has only the project and a HOME of its own anyway", key, text)
	case !isSound(pattern, checkPattern):
		all.skip("%s %s: the configuration cannot hold it as it is", key, text)
	case !slices.Contains(*list, pattern):
		*list = append(*list, pattern)
	}
}

func (all *imported) skipOutside(key, text, mode string) {
	name, _ := all.onHost(text)
	if posix.Holds(all.project, name) || posix.Holds("/tmp", name) && !posix.Holds(os.Getenv("HOME"), name) {
		all.skip("%s %s: the sandbox can write there anyway", key, text)
		return
	}
	all.skip("%s %s: if the agent needs the host's, give run --expose %s", key, text, safetext.Quote(name+mode))
}

func (all *imported) addHost(list *[]string, key, text string) {
	check := func(pattern string) error {
		_, err := netrules.Compile(netrules.Layer{Allow: []netrules.Rule{{Pattern: pattern}}})
		return err
	}
	switch {
	case !isSound(text, check):
		all.skip("%s %s: it is no host, *.host or address", key, text)
	case !slices.Contains(*list, text):
		*list = append(*list, text)
	}
}
