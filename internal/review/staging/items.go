package staging

import (
	"fmt"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
)

// An Item is a part of a report that takes one verdict.
type Item struct {
	Kind          policy.ChangeKind
	Name, Warning string
	Shown         []Shown
	// Load leaves out content that cannot be read.
	Load   func() policy.Change
	isFile bool
}

// Items divides a report, whose content ask will fetch. A .git goes whole, so its flagged files are shown within its item.
func (r Report) Items(ask func(Request) (Reply, error)) (items []Item) {
	load := func(f File) policy.Change {
		reply, _ := ask(Request{Action: ActionContent, File: Shown{Path: f.Exact, Version: f.Version}})
		return policy.Change{Kind: f.Kind, Path: f.Path, Before: reply.Before, After: reply.After}
	}
	inGit := map[string][]File{}
	for _, f := range r.Files {
		if f.Repository != "" {
			inGit[f.Repository] = append(inGit[f.Repository], f)
			continue
		}
		items = append(items, Item{f.Kind, f.Path, f.Warning(), []Shown{{Path: f.Exact, Version: f.Version}}, func() policy.Change { return load(f) }, true})
	}
	summary := func(name, warning, version string, paths [][]byte, text func() []string) {
		var shown []Shown
		for _, path := range paths {
			shown = append(shown, Shown{Path: path, Version: version})
		}
		items = append(items, Item{policy.Modified, name + "/", warning, shown, func() policy.Change {
			return policy.Change{Kind: policy.Modified, Path: name, Before: []byte{}, After: []byte(strings.Join(text(), "\n") + "\n")}
		}, false})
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
	if f.Conflict || f.Merges {
		reasons = append(reasons, f.onTheHost())
	}
	if f.OldMode != "" && f.NewMode != "" && f.OldMode != f.NewMode {
		reasons = append(reasons, "mode "+f.OldMode+" becomes "+f.NewMode)
	}
	return strings.Join(reasons, "; ")
}

func (f File) onTheHost() string {
	if f.Merges {
		return "will be merged with the host's change"
	}
	return "has also changed on the host"
}

// Parts returns an item for each hunk of a text file, if it has several.
func (item Item) Parts() (parts []Item) {
	if !item.isFile {
		return nil
	}
	whole := item.Load()
	split := SplitChange(whole.Before, whole.After)
	for n := 1; n <= split.Len() && split.Len() > 1; n++ {
		part, shown := item, item.Shown[0]
		shown.Part = n
		part.Name, part.Shown, part.isFile = fmt.Sprintf("%s %d/%d", item.Name, n, split.Len()), []Shown{shown}, false
		part.Load = func() policy.Change {
			return policy.Change{Kind: whole.Kind, Path: whole.Path, Before: whole.Before, After: split.With(func(other int) bool { return other == n })}
		}
		parts = append(parts, part)
	}
	return parts
}
