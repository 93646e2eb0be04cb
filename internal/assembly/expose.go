package assembly

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// An exposed path is one that has been shown at some time since the workspace opened. A mount never goes
// away, so the policy hides one that is no longer wanted, and lowers one that is wanted with less.
type exposed struct {
	hostview.Exposure
	// backend is nil for a single file that was exposed from the start.
	backend afero.Fs
}

func (opts Options) exposures(s *config.Settings) []config.Exposure {
	list := slices.Clone(s.File.Expose)
	for _, text := range opts.Expose {
		list = append(list, config.ParseExposure(text, hostview.ExposeFlag))
	}
	return list
}

// exposureRules returns the sandbox's own layer, for the paths that are wanted now.
func (t *tree) exposureRules(wanted []hostview.Exposure) ruleset.Layer {
	layer := t.host.Layer
	add := func(effect rules.Effect, pattern, reason string) {
		layer.Paths = append(slices.Clip(layer.Paths), rules.PathRule{Effect: effect, Pattern: pattern, Reason: reason, Source: hostview.Source})
	}
	for _, name := range slices.Sorted(maps.Keys(t.exposed)) { // outer ones first
		i := slices.IndexFunc(wanted, func(e hostview.Exposure) bool { return e.Path == name })
		switch {
		case i < 0 && !slices.ContainsFunc(wanted, func(e hostview.Exposure) bool { return posix.Holds(e.Path, name) }):
			add(rules.Hide, ruleset.Escape(name), "it is no longer exposed")
		case i < 0 || !wanted[i].Writable() && t.exposed[name].Mode >= mounts.Write:
			add(rules.DenyWrite, ruleset.Escape(name), "it is exposed read-only")
		case wanted[i].Writable():
			add(rules.DenyWrite, "!"+ruleset.Escape(name), "")
		}
		for _, inner := range t.host.Taken {
			if posix.Holds(name, inner) {
				add(rules.Show, ruleset.Escape(inner), "")
				add(rules.DenyWrite, "!"+ruleset.Escape(inner), "")
			}
		}
		if i >= 0 {
			add(rules.Show, ruleset.Escape(name), "")
		}
	}
	return layer
}

func (t *tree) withExposedModes(modes map[string]mounts.Mode, wanted []hostview.Exposure) map[string]mounts.Mode {
	modes = maps.Clone(modes)
	for _, e := range wanted {
		if e.Mode < t.exposed[e.Path].Mode {
			modes[e.Path] = min(e.Mode, cmp.Or(modes[e.Path], e.Mode))
		}
	}
	return modes
}

// lateExposures is what a reload adds to the tree.
type lateExposures struct {
	wanted []hostview.Exposure
	// presets has the layers for the new directories.
	presets   []ruleset.Layer
	unapplied []string
}

// prepareExposures opens what is newly exposed. Nothing shows before [lateExposures.mount].
func (w *Workspace) prepareExposures(settings *config.Settings, opts Options) (late *lateExposures, err error) {
	t, late := w.tree, &lateExposures{}
	wanted, runsOutside, err := t.host.Resolve(opts.exposures(settings))
	if err != nil {
		return nil, err
	}
	site := t.site()
	site.Trees = nil
	for _, e := range wanted {
		if w.settings.Plans() {
			e.Mode = mounts.Read
		}
		old, known := t.exposed[e.Path]
		holdsAMount := slices.ContainsFunc(t.prefixes(), func(prefix string) bool { return posix.Holds(e.Path, prefix) })
		switch {
		case known && e.Mode <= old.Mode:
		case known && !e.IsDir:
			late.unapplied = append(late.unapplied, "the new mode of "+e.Path)
		case !known && holdsAMount:
			late.unapplied = append(late.unapplied, "exposing "+e.Path+", which holds a part of the workspace")
			continue
		default:
			if err := t.prepare(e, old); err != nil {
				return nil, config.Errorf(e.Source, "cannot show %s: %w", e.Path, err)
			}
		}
		if late.wanted = append(late.wanted, e); e.IsDir && slices.ContainsFunc(t.unmounted, func(m mounts.Mount) bool { return m.Prefix == e.Path }) {
			site.Trees = append(site.Trees, e.Path)
		}
	}
	if len(t.unmounted) > 0 && w.settings.HasPreset(preset.Protect) {
		late.presets, err = preset.Layers([]config.Entry{{Text: preset.Protect}}, site)
		late.presets = append(late.presets, t.agentsOnTheHost(runsOutside)...)
	}
	return late, err
}

func (t *tree) prepare(e hostview.Exposure, old exposed) error {
	m := mounts.Mount{Prefix: e.Path, FS: old.backend, Mode: e.Mode}
	switch {
	case !e.IsDir:
		file, err := openPart(hostview.Part{Kind: hostview.ExposedFile, Source: e.Path})
		if err != nil {
			return err
		}
		t.own(file)
		m.FS = file
		t.addWindow(m, "")
	case m.FS == nil:
		dir, err := disk.Open(e.Path)
		if err != nil {
			return err
		}
		t.own(dir)
		m.FS = t.git.Over(e.Path, dir)
		t.addWindow(m, "")
	}
	if _, isLayered := m.FS.(*aside.FS); e.IsDir && !isLayered && outlasts(m) {
		layer := t.addReviews(m, t.stageDir(reviewsDir, m), true)
		if err := layer.Resume(); err != nil {
			return err
		}
		m.FS = layer
	}
	t.exposed[e.Path], t.unmounted = exposed{e, m.FS}, append(t.unmounted, m)
	return nil
}

// mount follows the swap that brought in the rules on the new mounts.
func (late *lateExposures) mount(w *Workspace) {
	t := w.tree
	for _, m := range t.unmounted {
		if err := cmp.Or(t.plain.Mount(m), w.dispatcher.Mount(m)); err != nil {
			late.unapplied = append(late.unapplied, err.Error())
		}
	}
	t.unmounted = nil
}
