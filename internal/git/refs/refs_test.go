package refs_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/refs"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testgit"
)

func TestReadAgreesWithGit(t *testing.T) {
	testgit.Each(t, func(t *testing.T, git testgit.Git) {
		formats := []string{"", "--object-format=sha256"}
		if git.AtLeast(t, 45) {
			formats = append(formats, "--ref-format=reftable", "--ref-format=reftable --object-format=sha256")
		}
		for _, format := range formats {
			dir := t.TempDir()
			git.Sh(t, dir, `git init -q -b main `+format+` main; cd main
				git commit -q --allow-empty -m one; git tag -am tag v1
				seq 400 | sed 's|.*|create refs/heads/many/& HEAD|' | git update-ref --stdin
				git pack-refs --all; git commit -q --allow-empty -m two; git branch -qD many/7
				git symbolic-ref refs/heads/alias refs/heads/main; git update-ref refs/bisect/bad HEAD
				git worktree add -q ../linked many/9`)
			for _, tree := range []string{"main", "linked"} {
				repo, _ := gitindex.At(afero.NewOsFs(), filepath.Join(dir, tree))
				all, err := refs.Read(repo)
				if err != nil {
					t.Fatal(err)
				}
				var got []string
				for name := range all {
					if id, ok := all.Resolve(name); ok && name != "ORIG_HEAD" {
						got = append(got, fmt.Sprint(id, " ", name))
					}
				}
				want := strings.Split(git.Sh(t, repo.WorkTree, "git show-ref --head"), "\n")
				slices.Sort(got)
				slices.Sort(want)
				if !slices.Equal(got, want) || len(all.Branches()) != 401 {
					t.Errorf("%q, %s: got %q, want %q", format, tree, got, want)
				}
			}
		}
	})
}
