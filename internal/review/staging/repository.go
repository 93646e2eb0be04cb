package staging

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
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

// readGitFile takes a file that cannot be read for empty.
func readGitFile(fsys afero.Fs, name ...string) string {
	data, _ := gitindex.ReadFile(fsys, path.Join(name...), maxGitFile)
	return string(data)
}

// textOf does likewise: a summary is all that depends on it.
func textOf(f *merge.File) string {
	if !f.IsRegular() || f.Size > maxGitFile {
		return ""
	}
	data, _ := f.Bytes()
	return string(data)
}

func (l *layer) summarize(git string, deltas []delta) Repository {
	r := Repository{Commits: []string{}, Refs: []string{}}
	git = strings.TrimSuffix(git, "/")
	changed := map[string]delta{}
	for _, d := range deltas {
		if changed[strings.TrimPrefix(d.Path, git+"/")] = d; strings.HasSuffix(d.Path, "/logs/HEAD") {
			r.Commits = append(r.Commits, commitsGained(textOf(d.from), textOf(d.to))...)
		}
	}
	list, listChanged := changed[merge.PackedRefs]
	if !listChanged {
		list.from, _ = merge.At(l.base, git+"/"+merge.PackedRefs)
		list.to = list.from
	}
	before, after := merge.ParsePacked(textOf(list.from)), merge.ParsePacked(textOf(list.to))
	for ref, d := range changed {
		if ref == "HEAD" || merge.IsRef(ref) {
			before[ref], after[ref] = cmp.Or(strings.TrimSpace(textOf(d.from)), before[ref]), cmp.Or(strings.TrimSpace(textOf(d.to)), after[ref])
		}
	}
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

func commitsGained(oldLog, newLog string) (subjects []string) {
	known := map[string]bool{}
	for line := range strings.Lines(oldLog) {
		known[line] = true
	}
	for line := range strings.Lines(newLog) {
		if _, action, _ := strings.Cut(line, "\t"); !known[line] && strings.HasPrefix(action, "commit") {
			_, subject, _ := strings.Cut(action, ": ")
			subjects = append(subjects, strings.TrimSpace(subject))
		}
	}
	return subjects
}
