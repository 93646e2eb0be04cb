package grep

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/internal/git/gitignore"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const maxIgnoreFile = 16 << 20

// A chooser picks the files that rg searches.
type chooser struct {
	proc        *command.Proc
	overrides   gitignore.List // -g
	onlyMatched bool           // a file must match one of overrides
	types       fileTypes
	ignoreFiles []string       // names to look for in each directory, the strongest first
	extra       gitignore.List // --ignore-file
	hidden      bool
	parents     bool
	requireGit  bool
	follow      walk.Follow
	maxDepth    int
	maxSize     int64
}

// A scope is the ignore files of one directory.
type scope struct {
	parent     *scope
	depth      int              // the number of names in its absolute path
	lists      []gitignore.List // one for each of chooser.ignoreFiles
	repoRoot   bool
	withinRepo bool
}

func (c *chooser) configure(p *command.Proc, args getopt.Args) error {
	unrestricted := len(args.Values("u"))
	c.proc, c.follow = p, walk.Roots
	c.hidden = args.Last(".", "no-hidden") == "." || unrestricted > 1
	c.parents, c.requireGit = !args.Has("no-ignore-parent"), !args.Has("no-require-git")
	if args.Has("L") {
		c.follow = walk.Always
	}
	if !args.Has("u", "no-ignore", "no-ignore-dot") {
		c.ignoreFiles = append(c.ignoreFiles, ".rgignore", ".ignore")
	}
	if !args.Has("u", "no-ignore", "no-ignore-vcs") {
		if c.ignoreFiles = append(c.ignoreFiles, ".gitignore"); !args.Has("no-ignore-exclude") {
			c.ignoreFiles = append(c.ignoreFiles, ".git/info/exclude")
		}
	}
	for _, o := range args.Options {
		switch o.Name {
		case "g", "iglob":
			var flags fnmatch.Flags
			if o.Name == "iglob" || args.Has("glob-case-insensitive") {
				flags = fnmatch.Fold
			}
			c.overrides = c.overrides.Add(o.Value, flags)
			c.onlyMatched = c.onlyMatched || !strings.HasPrefix(o.Value, "!")
		case "ignore-file":
			data, err := records.ReadFile(p, o.Value)
			if err != nil {
				return describeAsRipgrep(o.Value, err)
			}
			c.extra = append(c.extra, gitignore.Parse(data, gitignore.Ripgrep)...)
		}
	}
	return c.types.configure(args)
}

// walk passes the chosen files beneath root to visit, until that returns false.
func (c *chooser) walk(root string, implied bool, visit func(t target, depth int) bool, fail func(string, error)) {
	label := func(n *walk.Node) string {
		if implied {
			return strings.TrimPrefix(n.Path, "./")
		}
		return n.Path
	}
	absolute := path.Clean(root)
	if !path.IsAbs(root) {
		absolute = path.Join(c.proc.Dir, root)
	}
	names := splitPath(absolute) // of the node in hand
	rootDepth := len(names)
	var scopes []*scope // scopes[d] governs the nodes at depth d
	walker := walk.Walker{Follow: c.follow}
	walker.Listed = func(dir *walk.Node, entries []command.Entry) []command.Entry {
		if dir.Depth == 0 {
			scopes = []*scope{c.outerScopes(names)}
		}
		has := func(name string) bool {
			return slices.ContainsFunc(entries, func(e command.Entry) bool { return e.Name == name })
		}
		scopes = append(scopes[:dir.Depth+1], c.readScope(scopes[dir.Depth], dir.Path, len(names), has))
		return entries
	}
	walker.Visit = func(n *walk.Node) walk.Step {
		if n.Depth > 0 {
			if names = append(names[:rootDepth+n.Depth-1], n.Name); !c.chooses(n, names, scopes[n.Depth]) {
				return walk.Skip
			}
		}
		if n.Attr.Mode.IsDir() && n.Depth >= c.maxDepth {
			return walk.Skip
		}
		if !n.Attr.Mode.IsDir() && !visit(target{path: n.Path, label: label(n), attr: &n.Attr}, n.Depth) {
			return walk.Stop
		}
		return walk.Continue
	}
	walker.Error = func(n *walk.Node, err error) {
		if errors.Is(err, walk.ErrLoop) {
			err = errors.New("a file system loop leads back to " + label(n.LoopsTo))
		}
		fail(label(n), err)
	}
	walker.Walk(c.proc.Ctx, c.proc.FS, root)
}

func splitPath(name string) []string {
	return strings.FieldsFunc(name, func(c rune) bool { return c == '/' })
}

// outerScopes reads the ignore files of the directories above the one with these names.
func (c *chooser) outerScopes(names []string) (s *scope) {
	if len(c.ignoreFiles) == 0 {
		return nil
	}
	for depth := range names {
		dir := "/" + path.Join(names[:depth]...)
		s = c.readScope(s, dir, depth, func(name string) bool {
			if name != ".git" {
				return c.parents
			}
			_, err := c.proc.FS.Lstat(path.Join(dir, name))
			return err == nil
		})
	}
	return s
}

func (c *chooser) readScope(parent *scope, dir string, depth int, mayHave func(name string) bool) *scope {
	s := &scope{parent: parent, depth: depth, lists: make([]gitignore.List, len(c.ignoreFiles)), repoRoot: mayHave(".git")}
	s.withinRepo = s.repoRoot || parent != nil && parent.withinRepo
	var paths []string
	var kinds []int
	for kind, name := range c.ignoreFiles {
		if first, _, nested := strings.Cut(name, "/"); nested && s.repoRoot || !nested && mayHave(first) {
			paths, kinds = append(paths, walk.Join(dir, name)), append(kinds, kind)
		}
	}
	if len(paths) > 0 {
		for i, content := range c.proc.FS.ReadFiles(paths, command.ReadOptions{Limit: maxIgnoreFile}) {
			s.lists[kinds[i]] = gitignore.Parse(content.Data, gitignore.Ripgrep)
		}
	}
	return s
}

// chooses judges a node that a walk found, given the names in its absolute path.
func (c *chooser) chooses(n *walk.Node, names []string, s *scope) bool {
	isDir := n.Attr.Mode.IsDir()
	if !isDir && (!n.Attr.Mode.IsRegular() || n.Attr.Size > c.maxSize) {
		return false
	}
	var typed []string // the path that -g and --ignore-file see
	if len(c.overrides)+len(c.extra) > 0 {
		typed = splitPath(strings.TrimPrefix(strings.TrimPrefix(n.Path, c.proc.Dir+"/"), "./"))
		if v := c.overrides.Judge(typed, isDir); v != gitignore.Unmatched || c.onlyMatched && !isDir {
			return v == gitignore.Matched
		}
	}
	ignored := c.ignores(names, isDir, s)
	if ignored == gitignore.Unmatched {
		ignored = c.extra.Judge(typed, isDir)
	}
	if ignored == gitignore.Matched {
		return false
	}
	if v := c.types.chosen.Judge(names, false); !isDir && (v != gitignore.Unmatched || c.types.onlyChosen) {
		return v == gitignore.Matched
	}
	return c.hidden || ignored == gitignore.Excepted || !strings.HasPrefix(n.Name, ".")
}

func (c *chooser) ignores(names []string, isDir bool, innermost *scope) gitignore.Verdict {
	for kind, file := range c.ignoreFiles {
		ofGit := strings.HasPrefix(file, ".git")
		if ofGit && c.requireGit && !innermost.withinRepo {
			continue
		}
		for s := innermost; s != nil; s = s.parent {
			if v := s.lists[kind].Judge(names[s.depth:], isDir); v != gitignore.Unmatched {
				return v
			}
			if ofGit && s.repoRoot {
				break
			}
		}
	}
	return gitignore.Unmatched
}
