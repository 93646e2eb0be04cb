package assembly

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/gitview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// withGitView puts the git view over a mount, if that is a directory of the host.
func (t *tree) withGitView(m mounts.Mount) mounts.Mount {
	if dir, ok := m.FS.(*disk.FS); ok {
		m.FS = t.git.Over(m.Prefix, t.withHistory(dir, m.Mode))
	} else if m.FS != nil && !m.Traits().Private {
		t.unmaskable = append(t.unmaskable, m.Prefix)
	}
	return m
}

// windowWithGitView leaves out a window that shows only single files.
func (t *tree) windowWithGitView(w hostview.Window, dir *disk.FS) mounts.Mount {
	m := mounts.Mount{Prefix: w.Dir, FS: dir, Mode: w.Mode}
	switch {
	case w.Repository:
		repo, _ := hostview.RepoOf(t.settings.Project)
		m.FS = t.git.OverRepository(w.Dir, t.withHistory(dir, m.Mode), repo)
	case slices.Contains(t.host.Exposed(), w.Dir):
		m = t.withGitView(m)
	}
	return m
}

// withholdFromGit gives the git view the rules of every profile that is in use. It lies beneath all
// sessions, so what one may not read in history, none can. The caller holds w.mu.
func (w *Workspace) withholdFromGit() {
	var judges []history.Judge
	id := sha256.New()
	fmt.Fprintln(id, w.settings.Roots())
	var masks []ruleset.Layer
	byID := map[string]*binding{}
	for _, s := range w.seats {
		b := s.binding.Load()
		byID[withholding(slices.Concat(b.pathLayers, b.masks))], masks = b, append(masks, b.masks...)
	}
	for _, text := range slices.Sorted(maps.Keys(byID)) {
		fmt.Fprintf(id, "%q\n", text)
		judges = append(judges, w.judgeOfHistory(slices.Concat(byID[text].pathLayers, byID[text].masks)))
	}
	var isMasked func(path string) bool
	if set, err := ruleset.Compile(w.settings.Roots(), masks...); len(masks) > 0 {
		isMasked = func(path string) bool { return err != nil || set.Judge(ruleset.Query{Path: path}).Hidden != nil }
	}
	w.tree.git.SetRules(gitview.Rules{
		ID: fmt.Sprintf("%x", id.Sum(nil)), Own: preset.OwnSecrets(w.source.presets), Masks: isMasked,
		Judge: func(path string, dir bool) (cover history.Cover) {
			for _, judge := range judges {
				cover |= judge(path, dir)
			}
			return cover
		},
	})
}

// withholding spells out whatever can change which names are withheld.
func withholding(layers []ruleset.Layer) string {
	var text []byte
	for _, layer := range layers {
		isRelevant := func(rule rules.PathRule) bool { return rule.Effect == rules.Hide || rule.Effect == rules.Deny }
		if !slices.ContainsFunc(layer.Paths, isRelevant) {
			continue
		}
		for _, rule := range layer.Paths {
			if rule.Source != hostview.Source && rule.Command == nil && (isRelevant(rule) || rule.Effect == rules.Show || rule.Effect == rules.Ask) {
				text = fmt.Appendf(text, "%d\x00%s\x00%s\x00", rule.Effect, rule.Pattern, rule.Base)
			}
		}
		text = fmt.Appendln(text, layer.Profile)
	}
	return string(text)
}

// judgeOfHistory judges names by patterns alone. A waiver looks at a working file, and history has none.
func (w *Workspace) judgeOfHistory(layers []ruleset.Layer) history.Judge {
	compiled := sync.OnceValues(func() (map[history.Cover]*ruleset.Set, error) {
		groups := map[history.Cover][]ruleset.Layer{}
		for _, layer := range layers {
			cover := history.Firm
			if preset.IsSecrets(layer) {
				cover = history.Soft
			}
			layer.Waiver = nil
			groups[cover] = append(groups[cover], layer)
		}
		sets := map[history.Cover]*ruleset.Set{}
		for cover, group := range groups {
			set, err := ruleset.Compile(w.settings.Roots(), group...)
			if err != nil {
				return nil, err
			}
			sets[cover] = set
		}
		return sets, nil
	})
	return func(path string, dir bool) (cover history.Cover) {
		sets, err := compiled()
		if err != nil {
			return history.Firm
		}
		query := ruleset.Query{Path: path, Dir: dir}
		if d := sets[history.Firm].Judge(query); d.Hidden != nil || !dir && d.Read.Deny != nil {
			cover = history.Firm
		}
		if !dir && sets[history.Soft].Judge(query).Hidden != nil {
			cover |= history.Soft
		}
		return cover
	}
}

// GitNotes returns what the owner should know of git's work inside, and if that failed, what git cannot do there.
func (w *Workspace) GitNotes(failed bool) []string { return w.tree.git.Notes(failed) }
