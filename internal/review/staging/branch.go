package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// Branch puts the stage's commits, and one more for what is not committed, on a new branch of the project's
// repository. The working tree, the index and HEAD stay as they are. What git ignores stays staged, and so does a masked
// file whose values are in no commit.
func (s *Set) Branch(ctx context.Context, name string) (done Applied, err error) {
	err = s.frozen(func(editors []stage.Editor) error {
		c := s.checkoutOf(s.hostPath(s.Root))
		if c == nil {
			return errors.New("the project is in no git repository, so there can be no branch: apply without --branch")
		}
		if done, err = c.branch(ctx, editors, name); done.Branch == "" {
			return err
		}
		for _, l := range s.layers { // An undo could stage only the objects again, and not the files.
			err = errors.Join(err, l.forgetApplied())
		}
		return err
	})
	return done, err
}

func (c *checkout) branch(ctx context.Context, editors []stage.Editor, name string) (done Applied, err error) {
	ref := "refs/heads/" + name
	if _, err := c.git(ctx, nil, "", "check-ref-format", ref); err != nil || strings.HasPrefix(name, "-") || name == "HEAD" {
		return done, fmt.Errorf("%q cannot name a branch", name)
	}
	if merge.RefAt(c.layer.base, c.common, ref) != "" {
		return done, fmt.Errorf("there is a branch %s already: choose another name", name)
	}
	host, tip, err := c.tips()
	if err != nil {
		return done, err
	}
	if err := c.landObjects(editors); err != nil {
		return done, err
	}
	choices, files, err := c.choose(ctx, tip == host)
	if err != nil {
		return done, err
	}
	if len(files) == 0 && tip == host {
		if slices.ContainsFunc(choices, func(c choice) bool { return len(c.kept) > 0 }) {
			err = errors.New(`nothing that is staged belongs on a branch of this checkout: "mirage-mount diff --stat" lists it, for an apply without --branch`)
		}
		return done, err
	}
	if tip, err = c.commit(ctx, tip, files); err != nil {
		return done, err
	}
	if _, err := c.git(ctx, nil, "", "update-ref", "-m", "mirage-mount apply", ref, tip, ""); err != nil {
		return done, err
	}
	done, err = c.set.applyChoices(editors, choices, ApplyOptions{adjust: func(m *landing) error {
		for name := range m.outcomes {
			if dir, rest := m.layout().Locate(name); m.layer != c.layer || dir != c.common || !merge.IsRef(strings.TrimPrefix(rest, "logs/")) && rest != merge.PackedRefs {
				m.outcomes.Keep(name)
			}
		}
		if m.layer != c.layer {
			return nil
		}
		return errors.Join(c.holdHead(m, ""), m.divert(c.common, ref, ""), c.holdRefs(m))
	}})
	done.Count, done.Branch = len(files), name
	return done, err
}

// holdRefs lets the stage add branches and tags, but move or delete none of the host's.
func (c *checkout) holdRefs(m *landing) error {
	for _, name := range slices.Sorted(maps.Keys(m.outcomes)) {
		dir, ref := m.layout().Locate(name)
		if dir != c.common || ShortRef(ref) == ref {
			continue
		}
		if now := merge.RefAt(m.base, dir, ref); now != "" && now != m.outcomes.RefAfter(m.base, dir, ref) {
			if err := m.divert(dir, ref, "--branch leaves "+ShortRef(ref)+" as it is"); err != nil {
				return err
			}
		}
	}
	return nil
}

// choose takes all that belongs in the repository, and returns its files by their paths from the top of that.
// If they are to go onto the host's own commit, they are merged with the host's changes.
func (c *checkout) choose(ctx context.Context, ontoHost bool) (choices []choice, files map[string]*merge.File, err error) {
	files = map[string]*merge.File{}
	for _, l := range c.set.layers {
		changes, err := c.set.changes(l)
		if err != nil {
			return nil, nil, err
		}
		chosen, ignored := choice{kept: l.eclipsed}, newIgnorer(l.base, changes)
		for _, change := range changes {
			inner, inTree := posix.Within(c.WorkTree, path.Join(l.hostDir(), change.Path))
			dir, rest := l.layout().Locate(change.Path)
			switch isOwnGit := l == c.layer && posix.Holds(cmp.Or(c.common, "/"), change.Path); {
			case isOwnGit && (dir == c.common || dir == c.own) && rest != "config" && !strings.HasPrefix(rest, "hooks"):
			case isOwnGit, l.partial, l.hostDir() == "", !inTree, ignored.foldInto(change) != "", c.isNested(l, change.Path),
				change.After != nil && c.set.hasStandIns(l, change.Path) && !c.isCommitted(ctx, inner[1:]):
				chosen.kept = append(chosen.kept, change.Path)
				continue
			case isDir(change.After) && (change.Before == nil || isDir(change.Before)), isDir(change.Before) && change.After == nil:
			case ontoHost && !l.outcomeOf(change).Conflict:
				files[inner[1:]] = l.outcomeOf(change).Result
			default:
				files[inner[1:]] = merge.Of(l.stage, change.Path, change.After)
			}
			if name := strings.TrimPrefix(inner, "/"); inTree && files[name] != nil {
				if files[name], err = c.set.unmasked(l.outer(change.Path), files[name]); err != nil {
					return nil, nil, err
				}
			}
			chosen.taken = append(chosen.taken, change)
		}
		choices = append(choices, chosen)
	}
	return choices, files, nil
}

// isCommitted reports whether HEAD has a file as the host does. If not, it may hold a secret that is in no commit.
func (c *checkout) isCommitted(ctx context.Context, name string) bool {
	committed, _ := c.git(ctx, nil, "", "rev-parse", "--verify", "HEAD:"+name)
	present, err := c.git(ctx, nil, "", "-C", c.WorkTree, "--work-tree", c.WorkTree, "hash-object", "--", name)
	return err == nil && present == committed
}

// isNested reports whether a path belongs to a repository within this one.
func (c *checkout) isNested(l *layer, name string) bool {
	for ; name != "/" && path.Join(l.hostDir(), name) != c.WorkTree; name = path.Dir(name) {
		if git, _ := lstat(l.stage, name+"/.git"); git != nil {
			return true
		}
	}
	return false
}

// commit returns parent itself if that has the files as they are. Git reads them from a working tree of their own, so
// that it converts them as it would in the project.
func (c *checkout) commit(ctx context.Context, parent string, files map[string]*merge.File) (string, error) {
	scratch, err := os.MkdirTemp(c.layer.dir, "branch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	tree := filepath.Join(scratch, "tree")
	if err := writeTree(tree, files); err != nil {
		return "", err
	}
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	git := func(input string, args ...string) (output string) {
		if err == nil {
			output, err = c.git(ctx, env, input, append([]string{"-C", tree, "--work-tree", tree, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"}, args...)...)
		}
		return output
	}
	git("", "read-tree", cmp.Or(parent, "--empty"))
	before := git("", "write-tree")
	git(strings.Join(append(slices.Sorted(maps.Keys(files)), ""), "\x00"), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	after := git("", "write-tree")
	if after == before && parent != "" {
		return parent, err
	}
	if _, unnamed := c.git(ctx, nil, "", "var", "GIT_COMMITTER_IDENT"); unnamed != nil {
		env = append(env, "GIT_AUTHOR_NAME=mirage-mount", "GIT_COMMITTER_NAME=mirage-mount", "EMAIL=mirage-mount@localhost")
	}
	args := []string{"commit-tree", "-m", "Add the changes that were staged and not committed", after}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return git("", args...), err
}

func writeTree(dir string, files map[string]*merge.File) error {
	if err := os.Mkdir(dir, ownerAll); err != nil {
		return err
	}
	tree, err := disk.Open(dir)
	if err != nil {
		return err
	}
	defer tree.Close()
	c := copier{to: tree}
	for name, f := range files {
		if gitMode(f.Attributes()) == "" {
			continue
		}
		readable := *f
		readable.Mode |= 0o400
		if err := errors.Join(tree.MkdirAll(path.Dir("/"+name), ownerAll), c.create(&readable, "/"+name)); err != nil {
			return err
		}
	}
	return nil
}
