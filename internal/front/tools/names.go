package tools

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const (
	maxNames        = 1000
	maxAlternatives = 64
	maxPatternBytes = 4096
	noMatches       = "[no matches]"
)

// listing gives each name one line, whatever it holds.
func listing(names []string, ifEmpty string) Result {
	slices.Sort(names)
	var text strings.Builder
	for _, name := range names[:min(len(names), maxNames)] {
		text.WriteString(safetext.Line(name) + "\n")
	}
	if len(names) > maxNames {
		fmt.Fprintf(&text, "[only %d are shown: narrow the search]", maxNames)
	}
	return Result{Text: cmp.Or(text.String(), ifEmpty)}
}

type lsArgs struct {
	Path string `json:"path"`
}

func (u *use) ls(args lsArgs) (Result, error) {
	dir := Abs(u.session, args.Path)
	if err := u.admit(permission.Read, dir); err != nil {
		return Result{}, err
	}
	entries, err := u.view.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		if names[i] = entry.Name; entry.Attr.Mode.IsDir() {
			names[i] += "/"
		}
	}
	return listing(names, "[empty]"), err
}

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func (u *use) glob(args globArgs) (Result, error) {
	// path.Match knows only "^" for a shell's "!".
	patterns, err := alternatives(strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[!", "[^").Replace(args.Pattern))
	if err != nil {
		return Result{}, err
	}
	start := Abs(u.session, args.Path)
	if path.IsAbs(args.Pattern) {
		start = "/"
	}
	if err := u.admit(permission.Read, start); err != nil {
		return Result{}, err
	}
	if start, err = u.view.Realpath(start); err != nil {
		return Result{}, err
	}
	s := search{use: u, found: map[string]bool{}, visited: map[visit]bool{}}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return Result{}, fmt.Errorf("%w: %s", err, pattern)
		}
		s.walk(start, strings.TrimPrefix(path.Clean(pattern), "/"))
	}
	return listing(slices.Collect(maps.Keys(s.found)), noMatches), u.ctx.Err()
}

// alternatives spells out each {a,b} of a pattern.
func alternatives(pattern string) ([]string, error) {
	if len(pattern) > maxPatternBytes {
		return nil, errors.New("the pattern is too long: split the search")
	}
	all, err := fnmatch.ExpandBraces(pattern, maxAlternatives)
	if err != nil {
		return nil, fmt.Errorf("the pattern cannot be used: %w", err)
	}
	return all, nil
}

type search struct {
	*use
	found map[string]bool
	// visited keeps a pattern with several ** from walking a directory again and again.
	visited map[visit]bool
}

type visit struct{ dir, pattern string }

// walk finds what matches beneath dir. As in a shell, a directory that cannot be listed holds no match.
func (s *search) walk(dir, pattern string) {
	if s.visited[visit{dir, pattern}] || len(s.found) > maxNames || s.ctx.Err() != nil {
		return
	}
	s.visited[visit{dir, pattern}] = true
	first, rest, _ := strings.Cut(pattern, "/")
	if rest != "" && !strings.ContainsAny(first, `*?[\`) {
		s.walk(path.Join(dir, first), rest)
		return
	}
	if first == "**" {
		s.walk(dir, cmp.Or(rest, "*"))
	}
	entries, _ := s.view.ReadDir(dir)
	for _, entry := range entries {
		name, isDir := path.Join(dir, entry.Name), entry.Attr.Mode.IsDir()
		switch matches, _ := path.Match(first, entry.Name); {
		case first == "**":
			if isDir && entry.Name != ".git" {
				s.walk(name, pattern)
			}
		case matches && rest == "":
			s.found[name] = true
		case matches && isDir:
			s.walk(name, rest)
		}
	}
}
