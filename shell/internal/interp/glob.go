package interp

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/pattern"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A globber matches one pattern against file names.
type globber struct {
	sh      *shell
	files   command.FS
	matches []string
	size    int
}

// A globStep is what stands between two slashes. With no matcher it is a name, or "**".
type globStep struct {
	name      string
	matcher   *pattern.Pattern
	recursive bool
}

// glob returns the names that match, and whether text is a pattern at all.
func (sh *shell) glob(text string) (matches []string, isPattern bool) {
	var steps []globStep
	for segment := range strings.SplitSeq(text, "/") {
		if isPattern && steps[len(steps)-1] == (globStep{}) {
			steps = steps[:len(steps)-1] // after a wildcard, several slashes count as one
		}
		step := globStep{matcher: sh.compile(segment, sh.opts.extglob, sh.opts.nocaseglob)}
		if name, ok := step.matcher.Literal(); ok {
			steps = append(steps, globStep{name: name})
			continue
		}
		isPattern, step.recursive = true, segment == "**" && sh.opts.globstar
		if !step.recursive || len(steps) == 0 || !steps[len(steps)-1].recursive {
			steps = append(steps, step)
		}
	}
	if !isPattern {
		return nil, false
	}
	g := globber{sh: sh, files: sh.files()}
	g.walk("", steps)
	slices.Sort(g.matches)
	return sh.dropIgnored(g.matches), true
}

func (g *globber) found(name string) {
	g.size += len(name) + tree.WordCost
	g.sh.checkSize(g.size)
	g.matches = append(g.matches, name)
}

// walk matches steps beneath dir, which is empty or ends in a slash.
func (g *globber) walk(dir string, steps []globStep) {
	g.sh.poll()
	switch step := steps[0]; {
	case step.recursive:
		if len(steps) == 1 && dir != "" && g.isDir(dir) {
			g.found(dir)
		}
		g.descend(dir, steps)
	case step.matcher != nil:
		g.match(dir, g.list(dir), steps)
	case len(steps) > 1:
		g.walk(dir+step.name+"/", steps[1:])
	case dir+step.name != "":
		if _, err := g.files.Lstat(dir + step.name); err == nil {
			g.found(dir + step.name)
		}
	}
}

func (g *globber) isDir(name string) bool {
	attr, err := g.files.Stat(name)
	return err == nil && attr.Mode.IsDir()
}

// list returns nothing for a directory that cannot be read.
func (g *globber) list(dir string) []command.Entry {
	entries, _ := g.files.ReadDir(dir + ".")
	if !g.sh.opts.on("globskipdots") && g.isDir(dir+".") {
		for _, name := range []string{".", ".."} {
			entries = append(entries, command.Entry{Name: name})
			entries[len(entries)-1].Attr.Mode = fs.ModeDir
		}
	}
	return entries
}

func (g *globber) shows(name string, matcher *pattern.Pattern) bool {
	return name[0] != '.' || matcher.NamesDot() || g.sh.opts.dotglob && name != "." && name != ".."
}

func (g *globber) match(dir string, entries []command.Entry, steps []globStep) {
	for _, entry := range entries {
		switch matcher := steps[0].matcher; {
		case !g.shows(entry.Name, matcher) || !matcher.Match(entry.Name):
		case len(steps) == 1:
			g.found(dir + entry.Name)
		case entry.Attr.Mode&(fs.ModeDir|fs.ModeSymlink) != 0:
			g.walk(dir+entry.Name+"/", steps[1:])
		}
	}
}

// descend matches "**" and what follows it. It does not go through links.
func (g *globber) descend(dir string, steps []globStep) {
	g.sh.poll()
	entries, rest := g.list(dir), steps[1:]
	switch {
	case len(rest) == 0:
		g.match(dir, entries, steps)
	case rest[0].matcher != nil:
		g.match(dir, entries, rest)
	default:
		g.walk(dir, rest)
	}
	onlyDirs := len(rest) == 1 && rest[0] == globStep{}
	for _, entry := range entries {
		switch name := dir + entry.Name + "/"; {
		case !g.shows(entry.Name, steps[0].matcher):
		case entry.Attr.Mode.IsDir():
			g.descend(name, steps)
		case onlyDirs && entry.Attr.Mode&fs.ModeSymlink != 0:
			g.walk(name, rest)
		}
	}
}

// dropIgnored applies GLOBIGNORE.
func (sh *shell) dropIgnored(matches []string) []string {
	for _, ignored := range splitIgnored(sh.text("GLOBIGNORE")) {
		var matchers []*pattern.Pattern
		for segment := range strings.SplitSeq(ignored, "/") {
			matchers = append(matchers, sh.compile(segment, sh.opts.extglob, sh.opts.nocaseglob))
		}
		matches = slices.DeleteFunc(matches, func(name string) bool {
			segments := strings.Split(name, "/")
			last := segments[len(segments)-1]
			return last == "." || last == ".." || slices.EqualFunc(matchers, segments, (*pattern.Pattern).Match)
		})
	}
	return matches
}

// splitIgnored splits at the colons that are outside brackets.
func splitIgnored(list string) []string {
	depth := 0
	return strings.FieldsFunc(list, func(r rune) bool {
		if r == '[' {
			depth++
		} else if r == ']' && depth > 0 {
			depth--
		}
		return r == ':' && depth == 0
	})
}
