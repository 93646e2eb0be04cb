package staging

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A checkout is a repository of the host whose git directory is staged.
type checkout struct {
	gitindex.Repo
	set *Set
	// layer has the git directory. Own and common are its two parts there, which differ in a linked worktree.
	layer       *layer
	own, common string
}

// checkoutOf returns the repository that holds a path of the host, or nil.
func (s *Set) checkoutOf(dir string) *checkout {
	repo, ok := gitindex.Find(afero.NewOsFs(), dir)
	if !ok {
		return nil
	}
	for _, l := range s.layers {
		common, holds := posix.Within(l.hostDir(), repo.CommonDir)
		own, holdsOwn := posix.Within(l.hostDir(), repo.GitDir)
		if holds && holdsOwn && !l.partial && l.hostDir() != "" {
			return &checkout{repo, s, l, strings.TrimSuffix(own, "/"), strings.TrimSuffix(common, "/")}
		}
	}
	return nil
}

func (l *layer) hostDir() string {
	if host, ok := l.base.(capability.Rooted); ok {
		return host.Root()
	}
	return ""
}

// head returns the branch that one side has checked out, if any, and its commit.
func (c *checkout) head(side afero.Fs) (branch, id string) {
	id = merge.RefAt(side, c.own, "HEAD")
	if branch, isBranch := strings.CutPrefix(id, "ref: "); isBranch && merge.IsRef(branch) && path.Clean(branch) == branch {
		return branch, merge.RefAt(side, c.common, branch)
	}
	return "", id
}

// tips returns the commits that the host and the stage have checked out. One may be "".
func (c *checkout) tips() (host, staged string, err error) {
	_, host = c.head(c.layer.base)
	_, staged = c.head(c.layer.stage)
	for _, id := range []string{host, staged} {
		if _, ok := object.ParseID(id); !ok && id != "" {
			return "", "", fmt.Errorf("HEAD in %s leads to %.50q, which is no commit", c.GitDir, id)
		}
	}
	return host, staged, nil
}

// git runs the user's own, with no hook.
func (c *checkout) git(ctx context.Context, env []string, input string, args ...string) (string, error) {
	cmd, err := c.set.Command(ctx, slices.Concat([]string{
		"git", "--git-dir", c.GitDir, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false",
	}, args)...)
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stderr = append(cmd.Env, env...), strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git failed (%w): %s", err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSuffix(string(output), "\n"), nil
}

// changedBy returns the host paths that the stage's own commits change. Their objects have landed.
func (c *checkout) changedBy(ctx context.Context, tip string) (names []string, err error) {
	output, err := c.git(ctx, nil, "", "log", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-m", "--root", "-z", tip, "--not", "--all")
	for name := range strings.SplitSeq(output, "\x00") {
		if name != "" {
			names = append(names, path.Join(c.WorkTree, name))
		}
	}
	return names, err
}

// landObjects gives the host the stage's objects, which changes nothing that git shows there.
func (c *checkout) landObjects(editors []stage.Editor) error {
	choices := make([]choice, len(c.set.layers))
	changes, err := c.set.changes(c.layer)
	if err != nil {
		return err
	}
	whole, err := c.layer.merge(changes)
	if err == nil {
		err = whole.settleRefs() // so that no commit lands without its parent
	}
	if err != nil {
		return err
	}
	chosen := &choices[slices.Index(c.set.layers, c.layer)]
	for _, change := range changes {
		if dir, rest := c.layer.layout().Locate(change.Path); dir == c.common && merge.IsObject(rest) && change.After != nil {
			chosen.taken = append(chosen.taken, change)
		} else {
			chosen.kept = append(chosen.kept, change.Path)
		}
	}
	_, err = c.set.applyChoices(editors, choices, ApplyOptions{})
	return err
}

// holdHead keeps what the host has checked out, with its index and any work in progress. The stage's commits go
// on a side reference, unless why is "".
func (c *checkout) holdHead(m *landing, why string) error {
	if m.layer != c.layer {
		return nil
	}
	for name := range m.outcomes {
		dir, rest := m.layout().Locate(name)
		first, _, _ := strings.Cut(rest, "/")
		isShared := merge.IsObject(rest) || slices.Contains([]string{"refs", "logs", merge.PackedRefs, "config", "hooks", "info", "worktrees", "modules"}, first)
		if dir == c.own && rest != "" && (!isShared || rest == "logs/HEAD") {
			m.outcomes.Keep(name)
		}
	}
	hosts, _ := c.head(m.base)
	stages, _ := c.head(m.stage)
	if hosts != "" && hosts != stages {
		if err := m.divert(c.common, hosts, "you have "+ShortRef(hosts)+" checked out"); err != nil {
			return err
		}
	}
	if stages == "" {
		return m.divert(c.own, "HEAD", why)
	}
	return m.divert(c.common, stages, why)
}

// withoutRejected returns what keeps a commit that holds a rejected change from becoming the host's HEAD.
func (s *Set) withoutRejected(ctx context.Context, editors []stage.Editor, accepted, rejected []Shown) (holds []func(*landing) error, err error) {
	for _, shown := range accepted {
		c := s.checkoutAt(string(shown.Path))
		if c == nil || len(rejected) == 0 {
			continue
		}
		host, tip, err := c.tips()
		if err != nil {
			return nil, err
		} else if tip == host || tip == "" {
			continue
		}
		if err := c.landObjects(editors); err != nil {
			return nil, err
		}
		changed, err := c.changedBy(ctx, tip)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(rejected, func(r Shown) bool { return slices.Contains(changed, s.hostPath(string(r.Path))) })
		if i >= 0 {
			why := "they change " + s.short(string(rejected[i].Path)) + ", which you rejected"
			holds = append(holds, func(m *landing) error { return c.holdHead(m, why) })
		}
	}
	return holds, nil
}

// checkoutAt returns nil unless a path of the workspace is a git directory.
func (s *Set) checkoutAt(name string) *checkout {
	if path.Base(name) == ".git" {
		if c := s.checkoutOf(path.Dir(s.hostPath(name))); c != nil && c.CommonDir == s.hostPath(name) && !c.layer.isGitDir {
			return c
		}
	}
	if c := s.checkoutOf(s.hostPath(s.Root)); c != nil && c.layer.isGitDir && c.layer.prefix == name {
		return c
	}
	return nil
}

func (s *Set) hostPath(name string) string {
	deepest, host := "", name
	for _, l := range s.layers {
		if inner, ok := posix.Within(l.prefix, name); ok && l.hostDir() != "" && len(l.prefix) > len(deepest) {
			deepest, host = l.prefix, path.Join(l.hostDir(), inner)
		}
	}
	return host
}
