package gitconfig

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxIncludes is how deep git follows includes.
const maxIncludes = 10

// A Host is the machine on which git would read its settings.
type Host struct {
	Home   string
	Getenv func(string) string
	// ReadFile returns nothing for a file that cannot be read.
	ReadFile func(name string) []byte
}

// Effective is settings, with the files that they came from or would if those existed.
type Effective struct {
	Settings []Setting
	Files    []string
}

// Global returns the settings that hold in every repository.
func (h Host) Global() Effective {
	files := []string{"/etc/gitconfig", h.Getenv("GIT_CONFIG_SYSTEM")}
	if h.Home != "" {
		files = append(files, cmp.Or(h.Getenv("XDG_CONFIG_HOME"), h.Home+"/.config")+"/git/config", h.Home+"/.gitconfig")
	}
	e := h.Read(append(files, h.Getenv("GIT_CONFIG_GLOBAL"))...)
	count, _ := strconv.Atoi(h.Getenv("GIT_CONFIG_COUNT"))
	for i := 0; i < count && h.Getenv("GIT_CONFIG_KEY_"+strconv.Itoa(i)) != ""; i++ {
		key := parseKey(h.Getenv("GIT_CONFIG_KEY_" + strconv.Itoa(i)))
		h.add(&e, Setting{key, h.Getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))}, "/", 0)
	}
	return e
}

func parseKey(text string) Key {
	section, rest, _ := strings.Cut(text, ".")
	dot := strings.LastIndexByte(rest, '.')
	return Key{strings.ToLower(section), rest[:max(dot, 0)], strings.ToLower(rest[dot+1:])}
}

// String spells the key as git config does.
func (k Key) String() string {
	if k.Subsection == "" {
		return k.Section + "." + k.Name
	}
	return k.Section + "." + k.Subsection + "." + k.Name
}

// Read returns the settings of some files and of all that they include, whatever the condition.
func (h Host) Read(files ...string) (e Effective) {
	for _, name := range files {
		h.read(&e, name, 0)
	}
	return e
}

func (h Host) read(e *Effective, name string, depth int) {
	if !path.IsAbs(name) || depth > maxIncludes || slices.Contains(e.Files, name) {
		return
	}
	e.Files = append(e.Files, name)
	dir, _ := path.Split(name)
	for _, s := range ParseLoosely(h.ReadFile(name)) {
		h.add(e, s, dir, depth)
	}
}

func (h Host) add(e *Effective, s Setting, dir string, depth int) {
	isInclude := s.Name == "path" && (s.Section == "include" || s.Section == "includeif")
	switch name := h.expand(s.Value); {
	case !isInclude:
		e.Settings = append(e.Settings, s)
	case path.IsAbs(name):
		h.read(e, name, depth+1)
	case name != "":
		h.read(e, dir+name, depth+1) // not made clean, since ".." may follow a link
	}
}

func (h Host) expand(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return h.Home + name[1:]
	}
	return name
}

// A Named is a file that a setting may have git run.
type Named struct {
	Key
	// Path, unless it is absolute, starts at the top of the working tree.
	Path string
	Kind NameKind
}

// A NameKind says how a setting names a file.
type NameKind uint8

// The kinds.
const (
	HooksDir NameKind = iota // a directory of programs
	Script                   // a word that looks like a file's name
	Word                     // any other word, which matters only if there is such a file
	Command                  // a program to be found on PATH
)

// inert lists settings that name a file which nothing runs.
const inert = `core.excludesfile core.attributesfile core.worktree commit.template blame.ignorerevsfile diff.orderfile
	mailmap.file fsck.skiplist safe.directory maintenance.repo lfs.fetchinclude lfs.fetchexclude lfs.storage`

// Named returns the files that settings name. Git adds settings that run programs, so each one that is
// not known to be harmless is read as a command line.
func (h Host) Named(settings []Setting) (named []Named) {
	for _, s := range settings {
		line, isShell := strings.CutPrefix(s.Value, "!")
		switch key := s.String(); {
		case line == "" || s.harmless() || slices.Contains(strings.Fields(inert), key):
		case s.Section == "alias" && !isShell:
		case key == "core.hookspath" || key == "init.templatedir":
			named = append(named, Named{s.Key, h.expand(line), HooksDir})
		default:
			if strings.Contains(line, "/") { // some are a program's path, spaces and all
				named = append(named, Named{s.Key, h.expand(line), Word})
			}
			named = append(named, h.words(s.Key, line, 0)...)
		}
	}
	return named
}

func (h Host) words(key Key, line string, depth int) (named []Named) {
	const maxDepth = 3
	add := func(text string, isCommand bool) {
		if option, value, found := strings.Cut(text, "="); found && !strings.Contains(option, "/") {
			text = value
		}
		switch text = h.expand(text); {
		case text == "" || text[0] == '-' || strings.Contains(text, "://"):
		case strings.ContainsAny(text, " ;\n") && depth < maxDepth && text != line:
			named = append(append(named, Named{key, text, Word}), h.words(key, text, depth+1)...)
		case isCommand && !strings.Contains(text, "/"):
			named = append(named, Named{key, text, Command}, Named{key, text, Word})
		case strings.ContainsAny(text, "/."):
			named = append(named, Named{key, text, Script})
		default:
			named = append(named, Named{key, text, Word})
		}
	}
	parsed, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		for word := range strings.FieldsSeq(line) {
			add(strings.Trim(word, `"'`), false)
		}
		return named
	}
	var command *syntax.Word
	syntax.Walk(parsed, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			command = call.Args[0]
		} else if word, ok := node.(*syntax.Word); ok {
			add(h.spell(word.Parts), word == command)
		}
		return true
	})
	return named
}

// spell takes an expansion other than HOME for the top of the working tree, which it usually is.
func (h Host) spell(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += strings.ReplaceAll(part.Value, `\`, "")
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += h.spell(part.Parts)
		case *syntax.ParamExp:
			if part.Param != nil && part.Param.Value == "HOME" {
				text += h.Home
			} else {
				text += "."
			}
		default:
			text += "."
		}
	}
	return text
}
