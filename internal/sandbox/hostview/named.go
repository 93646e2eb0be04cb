package hostview

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

// maxImports is how deep instructions may import further ones.
const maxImports = 5

// pathsIn returns the absolute paths among the words of a command.
func (v *View) pathsIn(command string) (paths []string) {
	var words []string
	var word strings.Builder
	var quote rune
	for _, r := range command + " " {
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote == 0 && strings.ContainsRune(" \t\r\n;&|()", r):
			words = append(words, word.String())
			word.Reset()
		default:
			word.WriteRune(r)
		}
	}
	spell := strings.NewReplacer("${HOME}", v.home, "$HOME", v.home)
	for _, word := range words {
		if name := v.inHome(spell.Replace(word)); path.IsAbs(name) {
			paths = append(paths, name)
		}
	}
	return paths
}

// addCommand shows the programs and scripts that a command names by their paths, and no other file.
func (in *intake) addCommand(command string) {
	for _, name := range in.pathsIn(command) {
		isScript := slices.Contains(strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .rb .pl .php .jar"), path.Ext(name))
		switch {
		case in.isCopied(name) || in.addProgram(name):
		case isScript && !isDir(name):
			in.addPath(name)
		}
	}
}

// addRuns shows what an agent's settings have it run, so that a hook of the person's does not fail open.
func (in *intake) addRuns(p *config.Preset) {
	for _, reference := range p.Runs {
		for _, found := range in.lookUp(p, reference.Text) {
			for _, command := range commandsIn(found.JSON) {
				in.addCommand(command)
			}
		}
	}
}

// commandsIn returns a text, those of a list, or those under the key "command" at any depth.
func commandsIn(value json.RawMessage) (commands []string) {
	var text string
	var list []json.RawMessage
	var table map[string]json.RawMessage
	if json.Unmarshal(value, &text) == nil {
		return []string{text}
	}
	_, _ = json.Unmarshal(value, &list), json.Unmarshal(value, &table) // it is at most one of them
	for key, inner := range table {
		if key == "command" || inner[0] != '"' {
			list = append(list, inner)
		}
	}
	for _, item := range list {
		commands = append(commands, commandsIn(item)...)
	}
	slices.Sort(commands)
	return commands
}

// addImports copies the Markdown files that instructions name with "@". Those that the sandbox could
// have written name nothing.
func (in *intake) addImports(from place, source string, depth int) {
	text, err := home.ReadSettings(in.host, source)
	if err != nil || depth == maxImports || withinAny(in.changeable, source) {
		return
	}
	for word := range strings.FieldsSeq(string(text)) {
		name, isImport := strings.CutPrefix(word, "@")
		if !isImport || path.Ext(name) != ".md" {
			continue
		}
		at := from.join("../" + name)
		if name = in.inHome(name); path.IsAbs(name) {
			at = place{name, name}
		}
		source, info := in.source(at.host)
		if source == "" || !info.Mode().IsRegular() || in.mounted(at.inside) {
			continue
		}
		if _, inHome := in.inner(at.inside); !inHome {
			in.addPath(at.host)
		} else if !in.isCopied(at.inside) {
			in.copies = append(in.copies, home.Copy{Path: at.inside, Name: at.host, Source: source})
			in.addImports(at, source, depth+1)
		}
	}
}

func (in *intake) isCopied(name string) bool {
	return slices.ContainsFunc(in.copies, func(c home.Copy) bool { return c.Path == name })
}
