package staging

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
)

// An Item is a part of a report that takes one verdict.
type Item struct {
	Kind          policy.ChangeKind
	Name, Warning string
	Shown         []Shown
	// Load leaves out content that cannot be read.
	Load func() policy.Change
}

// Items divides a report, whose content ask will fetch. A .git goes whole, so its flagged files are shown within its item.
func (r Report) Items(ask func(Request) (Reply, error)) (items []Item) {
	load := func(f File) policy.Change {
		reply, _ := ask(Request{Action: ActionContent, File: Shown{f.Exact, f.Version}})
		return policy.Change{Kind: f.Kind, Path: f.Path, Before: reply.Before, After: reply.After}
	}
	inGit := map[string][]File{}
	for _, f := range r.Files {
		if f.Repository != "" {
			inGit[f.Repository] = append(inGit[f.Repository], f)
			continue
		}
		items = append(items, Item{f.Kind, f.Path, f.Warning(), []Shown{{f.Exact, f.Version}}, func() policy.Change { return load(f) }})
	}
	summary := func(name, warning, version string, paths [][]byte, text func() []string) {
		var shown []Shown
		for _, path := range paths {
			shown = append(shown, Shown{path, version})
		}
		items = append(items, Item{policy.Modified, name + "/", warning, shown, func() policy.Change {
			return policy.Change{Kind: policy.Modified, Path: name, Before: []byte{}, After: []byte(strings.Join(text(), "\n") + "\n")}
		}})
	}
	for _, repository := range r.Repositories {
		warning := repository.String()
		if flagged := inGit[repository.Dir]; len(flagged) > 0 {
			warning = flagged[0].Path + " " + flagged[0].Warning()
		}
		summary(repository.Dir, warning, repository.Version, [][]byte{repository.Exact}, func() []string {
			lines := append([]string{repository.String()}, repository.Commits...)
			for _, f := range inGit[repository.Dir] {
				lines = append(lines, "", f.Path+" "+f.Warning()+", and would hold:", string(load(f).After))
			}
			return lines
		})
	}
	for _, folded := range r.Ignored {
		summary(folded.Dir, Count(folded.Changes, "change")+" that git ignores", folded.Version, folded.Exact, func() (names []string) {
			for _, name := range folded.Exact {
				names = append(names, string(name))
			}
			return names
		})
	}
	return items
}

// Warning says why a file needs a closer look, if it does.
func (f File) Warning() string {
	var reasons []string
	if f.RunsOutside {
		reasons = append(reasons, "can run outside the workspace")
	}
	if f.Conflict {
		reasons = append(reasons, "has also changed on the host")
	}
	if f.OldMode != "" && f.NewMode != "" && f.OldMode != f.NewMode {
		reasons = append(reasons, "mode "+f.OldMode+" becomes "+f.NewMode)
	}
	return strings.Join(reasons, "; ")
}
