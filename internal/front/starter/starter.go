// Package starter writes a project's first mirage.yaml, from what the project and the machine already say.
package starter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const template = `# Rules for agents in this project. Patterns are those of .gitignore; quote any that
# starts with * ! { or [. After an edit, run "mirage-mount trust"; "mirage-mount check"
# then shows what each rule matches.
#
# The presets "secrets" (hides .env, SSH keys and the like) and "protect" (guards git
# hooks and agent settings) are on as well.

paths:
  # These do not exist for the agent.
  hide:%s
  # These are listed, but can be neither read nor changed.
  deny: []
  # These can be read, but not changed.
  deny_write:%s
  # A change to these needs your approval.
  ask_write: []
  # A change to these stays inside until you review it.
  review: []
  # To let an app start with a hidden .env, show it with stand-ins for its values.
  # mask: [.env]
%s
# commands:
#   deny: [git push --force]
#   ask: [git push]
`

// A Request says where to write, as the flags -C and -f do.
type Request struct {
	Dir, File string
	// ImportClaude takes over the project's Claude Code settings. Otherwise they are only offered, as
	// comments: the file is trusted as written, and those settings may be a stranger's.
	ImportClaude bool
}

// Written tells of the file.
type Written struct {
	Path string
	// Notes says what is in it and what was left out, and Warnings what is missing.
	Notes, Warnings []string
}

// An item is an entry of a list in the file. One that is only offered stands as a comment.
type item struct {
	text, origin string
	offered      bool
}

// A draft is the file's lists, and what is to be said of them.
type draft struct {
	Written
	project                                string
	hide, show, denyWrite, allowed, denied []item
	permissions                            string
}

func (d *draft) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// Write writes the file and trusts it. It never replaces one.
func Write(ctx context.Context, r Request) (Written, error) {
	path, err := config.NewPath(r.Dir, r.File)
	if err != nil {
		return Written{}, err
	}
	d := &draft{Written: Written{Path: path}, project: filepath.Dir(path)}
	if err := d.addKeys(); err != nil {
		return Written{}, err
	}
	d.addRegistries(ctx)
	if err := d.addClaude(r.ImportClaude); err != nil {
		return Written{}, err
	}
	d.offerIgnored()
	data := d.text()
	if err := writeNew(path, data); err != nil {
		return Written{}, err
	}
	dirs, err := state.Find()
	if err != nil {
		return Written{}, err
	}
	return d.Written, dirs.Trust(path, data)
}

func (d *draft) addKeys() error {
	keys, err := survey.UntrackedKeys(d.project)
	for _, key := range keys {
		// A file cannot hold every byte that a name can, and "?" covers those.
		pattern := strings.Map(func(r rune) rune {
			if r == utf8.RuneError || !unicode.IsPrint(r) {
				return '?'
			}
			return r
		}, ruleset.Escape("./"+key))
		d.hide = append(d.hide, item{text: pattern})
		d.note("it hides %s, which looks like a key and is not in git", key)
	}
	return err
}

func (d *draft) addRegistries(ctx context.Context) {
	registries, late := hostview.Registries(ctx, d.project)
	for _, r := range registries {
		for _, host := range r.Hosts {
			d.allowed = append(d.allowed, item{text: host, origin: r.Tool})
		}
		d.note("it lets %s reach %s", r.Tool, strings.Join(r.Hosts, ", "))
	}
	for _, tool := range late {
		d.Warnings = append(d.Warnings, tool+" did not say in time which registry it uses: add that host to network.allowed_domains")
	}
}

// isSound reports whether the file can hold a text as an entry, with the meaning that it has.
func isSound(text string, check func(string) error) bool {
	isOdd := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	if strings.Contains(text, "${") || strings.ContainsFunc(text, isOdd) {
		return false
	}
	_, err := config.Parse([]byte("paths: {hide: ["+strconv.Quote(text)+"]}"), config.Options{Dir: "/", Home: "/"})
	return err == nil && check(text) == nil
}

func (d *draft) text() []byte {
	show, network := "", ""
	if len(d.show) > 0 {
		show = "  # These are parts of what is hidden.\n  show:" + list(d.show) + "\n"
	}
	if len(d.allowed) > 0 {
		network += "  # No other host can be reached.\n  allowed_domains:" + list(d.allowed) + "\n"
	}
	if len(d.denied) > 0 {
		network += "  denied_domains:" + list(d.denied) + "\n"
	}
	if network != "" {
		network = "\nnetwork:\n" + network
	}
	return fmt.Appendf(nil, template+"%s%s", list(d.hide), list(d.denyWrite), show, network, d.permissions)
}

func list(items []item) string {
	if len(items) == 0 {
		return " []"
	}
	var text strings.Builder
	for _, it := range items {
		if text.WriteString("\n    "); it.offered {
			text.WriteString("# ")
		}
		if text.WriteString("- " + strconv.Quote(it.text)); it.origin != "" {
			text.WriteString(" # " + it.origin)
		}
	}
	return text.String()
}

func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists: edit it, or remove it first", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
