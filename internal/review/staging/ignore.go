package staging

import (
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const maxGitFile = 16 << 20

// An ignorer knows what git ignores. It reads only the real files, so that a staged
// .gitignore cannot take a change out of sight.
type ignorer struct {
	rules *ruleset.Set // nil if nothing is ignored
	index *gitindex.Index
}

func newIgnorer(base afero.Fs, changes []stage.Change) (ig ignorer) {
	list, read := ignoreRules(base, "/", "/.git/info/exclude"), map[string]bool{}
	var visit func(dir string)
	visit = func(dir string) {
		if !read[dir] {
			read[dir] = true
			visit(path.Dir(dir))
			list = append(list, ignoreRules(base, dir, path.Join(dir, ".gitignore"))...)
		}
	}
	for _, c := range changes {
		visit(path.Dir(c.Path))
	}
	if len(list) == 0 {
		return ig
	}
	// If any of this fails, more is shown.
	if repo, ok := gitindex.At(base, "/"); ok {
		if ig.index, _ = repo.Index(); ig.index == nil {
			return ig
		}
	}
	ig.rules, _ = ruleset.Compile(ignoreRoots, ruleset.Layer{Paths: list})
	return ig
}

// The rules see the mount at a directory of its own, since "/" cannot be a rule's base.
var ignoreRoots = ruleset.Roots{Project: "/mount"}

// ignoreRules turns a file of git's patterns into hides, which are in the same dialect but for
// braces and a leading slash.
func ignoreRules(base afero.Fs, dir, file string) (list []rules.PathRule) {
	data, _ := gitindex.ReadFile(base, file, maxGitFile) // most directories have none
	for line := range strings.Lines(string(data)) {
		pattern, exception := strings.CutPrefix(strings.TrimRight(line, " \r\n"), "!")
		if pattern == "" || line[0] == '#' {
			continue
		}
		pattern = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(pattern)
		if strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "./" + strings.TrimPrefix(pattern, "/")
		}
		rule := rules.PathRule{Effect: rules.Hide, Pattern: pattern, Base: path.Join(ignoreRoots.Project, dir)}
		if _, err := ruleset.Compile(ignoreRoots, ruleset.Layer{Paths: []rules.PathRule{rule}}); err != nil {
			continue
		}
		if exception {
			rule.Pattern = "!" + pattern
		}
		if !exception || len(list) > 0 || dir != "/" {
			list = append(list, rule)
		}
	}
	return list
}

func (ig ignorer) ignores(name string, dir bool) bool {
	return ig.rules.Judge(ruleset.Query{Path: ignoreRoots.Project + name, Dir: dir}).Hidden != nil
}

// foldInto returns the directory whose line counts an ignored change, or "".
func (ig ignorer) foldInto(c stage.Change) string {
	dir := isDir(c.Before) || isDir(c.After)
	if ig.rules == nil || c.Path == "/" || !ig.ignores(c.Path, dir) || ig.index != nil && len(ig.index.Lookup(c.Path[1:])) > 0 {
		return ""
	}
	top := path.Dir(c.Path)
	for top != "/" && path.Dir(top) != "/" && ig.ignores(path.Dir(top), true) {
		top = path.Dir(top)
	}
	return top
}
