package assembly

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/mounts/single"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/preset/catalog"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// chooseAgent switches on the presets of the program that is to run.
func chooseAgent(s *config.Settings, program string) {
	if program == "" {
		return
	}
	for _, name := range catalog.New(s.OwnPresets).ForProgram(program) {
		if !s.HasPreset(name) {
			s.Presets = append(s.Presets, config.Entry{Text: name})
		}
	}
}

// mountHome adds the parts of the private HOME. They keep their modes in any permission mode, since
// an agent must write its own files even to plan.
func (t *tree) mountHome() error {
	for _, part := range t.host.Parts {
		backend, err := openPart(part)
		if err != nil {
			return fmt.Errorf("cannot show %s: %w", part.Path, err)
		}
		t.own(backend)
		m := mounts.Mount{Prefix: part.Path, FS: backend, Mode: part.Mode}
		if part.Kind == hostview.ExposedFile && t.settings.Plans() {
			m.Mode = mounts.Read
		}
		if part.Kind == hostview.ExposedFile {
			t.add(m, "")
		} else {
			t.list = append(t.list, m)
		}
	}
	return nil
}

func openPart(part hostview.Part) (afero.Fs, error) {
	if !part.IsDir() {
		file, err := single.Open(part.Source)
		return unwatchedFile{FS: file}, err
	}
	dir, err := disk.Open(part.Source)
	if part.Bound {
		return unwatchedDir{FS: dir}, err
	}
	return dir, err
}

// These refuse each watch, so the kernel caches nothing of them. A backend with no watcher at all would
// put the whole mount in the checked mode.
type (
	unwatchedDir struct {
		*disk.FS
	}
	unwatchedFile struct {
		*single.FS
	}
	noWatcher struct{}
)

func (unwatchedDir) Watch(func(mounts.Notice)) (mounts.Watcher, error)  { return noWatcher{}, nil }
func (unwatchedFile) Watch(func(mounts.Notice)) (mounts.Watcher, error) { return noWatcher{}, nil }

func (noWatcher) Add(string) (mounts.WatchID, error) { return 0, errors.ErrUnsupported }
func (noWatcher) Remove(mounts.WatchID)              {}
func (noWatcher) Flush()                             {}
func (noWatcher) Close() error                       { return nil }

// isPrivate reports whether a mount is the sandbox's own, and so shows nothing of the host's.
func (t *tree) isPrivate(prefix string) bool {
	return slices.ContainsFunc(t.host.Parts, func(part hostview.Part) bool {
		return part.Path == prefix && (part.Kind == hostview.Private || part.Kind == hostview.WayIn)
	})
}

// guestModes keeps a session of another profile from leaving a hook in the workspace's HOME.
func (t *tree) guestModes(modes map[string]mounts.Mode) {
	for _, part := range t.host.Parts {
		if part.Kind == hostview.Private {
			modes[part.Path] = mounts.Read
		}
	}
}

// isGuest reports whether a profile is another than the one that the private HOME was made for.
func (w *Workspace) isGuest(profile *config.Profile) bool { return profile.Name != w.tree.host.Profile }

// agentsOnTheHost returns the layer on the agents' own files, where the workspace holds those.
func (t *tree) agentsOnTheHost(runsOutside []string) []ruleset.Layer {
	if len(runsOutside) == 0 || !t.settings.HasPreset(preset.Protect) {
		return nil
	}
	var layer ruleset.Layer
	for _, pattern := range runsOutside {
		layer.Paths = append(layer.Paths, rules.PathRule{
			Effect: rules.Review, Pattern: pattern, Reason: "an agent outside the workspace reads it", Source: preset.Source(preset.Protect),
		})
	}
	return []ruleset.Layer{layer}
}

// Home returns where the workspace keeps its HOMEs, transcripts and caches.
func (id Identity) Home() (home.Places, error) {
	settings, err := id.project()
	if err != nil {
		return home.Places{}, err
	}
	return hostview.PlacesOf(settings), nil
}

// ExportTranscripts copies the project's transcripts and memory to the agents on the host.
func (id Identity) ExportTranscripts() (home.Exported, error) {
	settings, err := id.project()
	if err != nil {
		return home.Exported{}, err
	}
	return hostview.Export(settings)
}

// project is Settings for a use that must know the project, too.
func (id Identity) project() (*config.Settings, error) {
	return config.Load(config.Request{Dir: id.Dir, File: id.File, Name: id.Name})
}
