package staging

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

// A Repository sums up the changes in a .git directory.
type Repository struct {
	Dir     string `json:"dir"`
	Exact   []byte `json:"exact,omitempty"`
	Changes int    `json:"changes"`
	// Commits has the subjects of the commits that the reflog of HEAD gained.
	Commits []string `json:"commits"`
	// Refs says of HEAD and each branch or tag that differs how it does.
	Refs    []string `json:"refs"`
	Version string   `json:"version"`
}

func (r Repository) String() string {
	parts := []string{Count(r.Changes, "change")}
	if len(r.Commits) > 0 {
		parts = append(parts, fmt.Sprintf("%s, the last %q", Count(len(r.Commits), "commit"), r.Commits[len(r.Commits)-1]))
	}
	return r.Dir + ": " + strings.Join(append(parts, r.Refs...), "; ")
}

// readGitFile takes a file that cannot be read for empty: a summary is all that depends on it.
func readGitFile(fsys afero.Fs, name ...string) string {
	data, _ := gitindex.ReadFile(fsys, path.Join(name...), maxGitFile)
	return string(data)
}

func (l *layer) summarize(git string) Repository {
	r := Repository{Commits: []string{}, Refs: []string{}}
	known := map[string]bool{}
	for line := range strings.Lines(readGitFile(l.base, git, "logs/HEAD")) {
		known[line] = true
	}
	for line := range strings.Lines(readGitFile(l.stage, git, "logs/HEAD")) {
		if _, action, _ := strings.Cut(line, "\t"); !known[line] && strings.HasPrefix(action, "commit") {
			_, subject, _ := strings.Cut(action, ": ")
			r.Commits = append(r.Commits, strings.TrimSpace(subject))
		}
	}

	before, after := readRefs(l.base, git), readRefs(l.stage, git)
	all := maps.Clone(before)
	maps.Copy(all, after)
	names := strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ", "ref: ", "")
	for _, ref := range slices.Sorted(maps.Keys(all)) {
		switch name := names.Replace(ref); {
		case before[ref] == after[ref]:
		case after[ref] == "":
			r.Refs = append(r.Refs, name+" deleted")
		case ref == "HEAD":
			r.Refs = append(r.Refs, "HEAD now at "+names.Replace(after[ref]))
		case before[ref] == "":
			r.Refs = append(r.Refs, name+" added")
		default:
			r.Refs = append(r.Refs, name+" moved")
		}
	}
	return r
}

func readRefs(fsys afero.Fs, git string) map[string]string {
	refs := map[string]string{"HEAD": strings.TrimSpace(readGitFile(fsys, git, "HEAD"))}
	for line := range strings.Lines(readGitFile(fsys, git, "packed-refs")) {
		if id, ref, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(ref, "refs/") {
			refs[ref] = id
		}
	}
	_ = afero.Walk(fsys, path.Join(git, "refs"), func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			refs[strings.TrimPrefix(name[len(git):], "/")] = strings.TrimSpace(readGitFile(fsys, name))
		}
		return nil
	})
	return refs
}
