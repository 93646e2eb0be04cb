package analysis

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

const (
	unknown   = catalog.Unknown
	maxFields = 256
)

func isUnknown(word string) bool { return catalog.IsUnknown(word) }

func shown(word string) string { return strings.ReplaceAll(word, unknown, "") }

// fields expands quotes, braces, "~" and $HOME, and marks the rest.
func (w *walker) fields(word *syntax.Word) []string {
	var fields []string
	for field, err := range expand.FieldsSeq(w.expansion(), &syntax.Word{Parts: w.settled(word.Parts, false)}) {
		if w.budget -= len(field) + 1; err != nil || len(fields) == maxFields || w.budget < 0 {
			w.unclear("a word expands to too much to judge")
			return append(fields, unknown)
		}
		fields = append(fields, field)
	}
	return fields
}

func (w *walker) expansion() *expand.Config {
	return &expand.Config{Env: expand.FuncEnviron(w.variable)}
}

// variable also answers for "~" and "~name", so that the expander looks up no user.
func (w *walker) variable(name string) string {
	switch user, isUser := strings.CutPrefix(name, "HOME "); {
	case name == "HOME":
		return w.homeDir()
	case isUser && user == "root":
		return "/root"
	case isUser && strings.Trim(user, "+-0123456789") == "":
		return unknown + "~" + user
	case isUser:
		return "/home/" + user
	}
	return w.values[name]
}

func (w *walker) homeDir() string { return cmp.Or(w.place.Home, "/root") }

// settled replaces each expansion with quoted text.
func (w *walker) settled(parts []syntax.WordPart, quoted bool) []syntax.WordPart {
	result := slices.Clone(parts)
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
		case *syntax.DblQuoted:
			result[i] = &syntax.DblQuoted{Parts: w.settled(part.Parts, true)}
		default:
			result[i] = w.settledExpansion(part, quoted)
		}
	}
	return result
}

func (w *walker) settledExpansion(part syntax.WordPart, quoted bool) syntax.WordPart {
	text := w.typed(part)
	name := strings.TrimSuffix(strings.Trim(text, "${}"), ":?")
	_, isParameter := part.(*syntax.ParamExp)
	switch {
	case isParameter && name == "HOME":
		return &syntax.SglQuoted{Value: w.homeDir()}
	case isParameter && w.values[name] != "":
		return part
	case w.makesTemporary(part):
		return &syntax.SglQuoted{Value: "/tmp/tmp.XXXXXXXXXX"}
	case !quoted || isParameter && strings.Contains(text, "@"):
		return &syntax.SglQuoted{Value: catalog.Splits + text}
	}
	return &syntax.SglQuoted{Value: unknown + text}
}

func (w *walker) typed(node syntax.Node) string {
	start, end := int(node.Pos().Offset()), int(node.End().Offset())
	if start > end || end > len(w.source) {
		return ""
	}
	return w.source[start:end]
}

// An input is text that a command reads from its standard input.
type input struct {
	text string
	// start and end place a here-document's body in the line.
	start, end int
}

func (w *walker) heredoc(r *syntax.Redirect) input {
	if r.Hdoc == nil || len(r.Hdoc.Parts) == 0 {
		return input{}
	}
	var in input
	if strings.ContainsAny(w.typed(r.Word), `'"\`) {
		in.text = r.Hdoc.Lit()
	} else if text, err := expand.Document(w.expansion(), &syntax.Word{Parts: w.settled(r.Hdoc.Parts, true)}); err == nil {
		in.text = text
	} else {
		in.text = unknown
	}
	if w.depth == 1 {
		// The parser counts the closing delimiter as part of the body.
		in.start = int(r.Hdoc.Pos().Offset())
		in.end = in.start + strings.LastIndexByte(w.typed(r.Hdoc), '\n') + 1
	}
	return in
}

// paths returns each file that a word may name, and whether it may name others too.
func (w *walker) paths(word string) (names []string, others bool) {
	if isUnknown(word) {
		return nil, true
	}
	if path.IsAbs(word) {
		return []string{path.Clean(word)}, false
	}
	for _, dir := range w.dirs {
		if dir == unknown {
			others = true
		} else {
			names = append(names, path.Join(dir, word))
		}
	}
	return names, others
}

// likeliest returns the file that a word names if every cd so far has worked, or "".
func (w *walker) likeliest(word string) string {
	dir := w.dirs[len(w.dirs)-1]
	switch {
	case isUnknown(word) || word == "":
		return ""
	case path.IsAbs(word):
		return path.Clean(word)
	case dir == unknown:
		return ""
	}
	return path.Join(dir, word)
}

// surely returns the absolute name that a word must have, with its marks, or "".
func (w *walker) surely(word string) string {
	switch {
	case path.IsAbs(word):
		return word
	case w.sure == "" || word == "" || strings.HasPrefix(word, unknown):
		return ""
	}
	return w.sure + "/" + word
}

const maxDirs = 16

// changeDir adds to the directories that later commands may run in. The earlier ones stay,
// since a cd can fail or be undone by the end of a subshell.
func (w *walker) changeDir(args []string) {
	target := w.homeDir()
	if len(args) > 0 {
		target = args[len(args)-1]
	}
	w.sure = w.surely(target)
	names, others := w.paths(target)
	if strings.HasPrefix(target, "-") || strings.ContainsAny(target, "*?[") || len(w.dirs)+len(names) > maxDirs {
		names, others, w.sure = nil, true, ""
	}
	if others {
		names = append(names, unknown)
	}
	for _, name := range names {
		w.dirs = append(slices.DeleteFunc(w.dirs, func(dir string) bool { return dir == name }), name)
	}
}

const harmlessVariables = "CI DEBUG FORCE_COLOR NO_COLOR TERM TZ LANG LC_ALL LC_COLLATE LC_CTYPE COLUMNS NODE_ENV " +
	"RUST_BACKTRACE RUST_LOG GOOS GOARCH CGO_ENABLED PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE"

// isHarmless reports whether setting the variable cannot change which code a program runs.
// By custom, programs read no lower-case variables but those for proxies and npm.
func isHarmless(assignment string) bool {
	name, _, _ := strings.Cut(assignment, "=")
	if oneOf(name, harmlessVariables) {
		return true
	}
	return syntax.ValidName(name) && name == strings.ToLower(name) && !oneOf(name, "path cdpath") &&
		!strings.HasSuffix(name, "_proxy") && !strings.Contains(name, "npm_")
}
