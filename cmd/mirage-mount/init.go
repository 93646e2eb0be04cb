package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
)

func init() { register("init", initCommand) }

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "write a starter mirage.yaml, and trust it",
		Description: describe("The file goes at the top of the project. It hides any untracked keys that the\n"+
			"secrets preset would miss, and allows the registries of the project's toolchains.\nAn existing file is never replaced.",
			"mirage-mount init && mirage-mount check"),
		Flags: locationFlags(&cli.BoolFlag{
			Name: "import-claude", Usage: "take over the permissions in the project's Claude Code settings", DisableDefaultText: true,
		}),
		Action: noOperands(writeStarter),
	}
}

const starter = `# Rules for agents in this project. Patterns are those of .gitignore; quote any that
# starts with * ! { or [. After an edit, run "mirage-mount trust"; "mirage-mount check"
# then shows what each rule matches.
#
# The presets "secrets" (hides .env, SSH keys and the like) and "protect" (asks before a
# write to git hooks or agent settings) are on as well.

paths:
  # These do not exist for the agent.
  hide:%s
  # These are listed, but can be neither read nor changed.
  deny: []
  # These can be read, but not changed.
  deny_write: []
  # A change to these needs your approval.
  ask_write: []

# commands:
#   deny: [git push --force]
#   ask: [git push]
`

func writeStarter(c *cli.Context) error {
	path, err := config.NewPath(c.String("C"), c.String("f"))
	if err != nil {
		return err
	}
	project := filepath.Dir(path)
	keys, err := survey.UntrackedKeys(project)
	if err != nil {
		return err
	}
	data := fmt.Appendf(nil, starter, hideList(keys))
	registries, late := hostview.Registries(c.Context, project)
	data = append(data, networkSection(registries)...)
	section, notes, err := claudeSection(project, c.Bool("import-claude"))
	if err != nil {
		return err
	}
	data = append(data, section...)
	if err := writeNew(path, data); err != nil {
		return err
	}
	if err := recordTrust(path, data); err != nil {
		return err
	}
	say("wrote %s", path)
	for _, key := range keys {
		say("  it hides %s, which looks like a key and is not in git", key)
	}
	for _, r := range registries {
		say("  it lets %s reach %s", r.Tool, strings.Join(r.Hosts, ", "))
	}
	for _, tool := range late {
		warn("%s did not say in time which registry it uses: add that host to network.allowed_domains", tool)
	}
	for _, note := range notes {
		say("  %s", note)
	}
	return nil
}

func networkSection(registries []hostview.Registry) string {
	if len(registries) == 0 {
		return ""
	}
	section := "\nnetwork:\n  # The registries that this machine's toolchains use. No other host can be reached.\n  allowed_domains:\n"
	for _, r := range registries {
		for _, host := range r.Hosts {
			section += fmt.Sprintf("    - %q # %s\n", host, r.Tool)
		}
	}
	return section
}

func hideList(names []string) string {
	if len(names) == 0 {
		return " []"
	}
	var list strings.Builder
	for _, name := range names {
		// A file cannot hold every byte that a name can, and "?" covers those.
		pattern := strings.Map(func(r rune) rune {
			if r == utf8.RuneError || !unicode.IsPrint(r) {
				return '?'
			}
			return r
		}, ruleset.Escape("./"+name))
		list.WriteString("\n    - " + strconv.Quote(pattern))
	}
	return list.String()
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
