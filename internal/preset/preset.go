// Package preset holds the rules that a project gets without asking for them.
package preset

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// The presets that are on by default.
const (
	Secrets = "secrets"
	Protect = "protect"
)

// Defaults returns the presets of a project workspace that names none.
func Defaults() []string { return []string{Secrets, Protect} }

// A Site is the workspace that a preset is applied to.
type Site struct {
	// Files is the workspace with no rule in force.
	Files *dispatcher.View
	// Project is "" in a whole-tree workspace.
	Project, Home string
	// Trees lists the directories that hold the person's files: the project, and the mounts
	// apart from it.
	Trees []string
	// Described lists the presets that are data, and have no rules.
	Described []string
	// Scratch reports whether a path lies in the private /tmp or the private HOME.
	Scratch func(path string) bool
	// Discloses reports whether a file may be shown for equalling a blob that an index gives it.
	Discloses func(path string, id object.ID) bool
	// HostContent reads a file of a host directory with no mask.
	HostContent func(path string) ([]byte, error)
}

// A Preset makes the layers that stand for it in one workspace.
type Preset func(Site) []ruleset.Layer

var presets = map[string]Preset{}

// Register makes a name valid in "presets:" and for --preset. Call it from an init function.
func Register(name string, preset Preset) { presets[name] = preset }

// Layers returns the layers of the named presets.
func Layers(names []config.Entry, site Site) ([]ruleset.Layer, error) {
	var layers []ruleset.Layer
	for _, name := range names {
		preset := presets[name.Text]
		if preset == nil && slices.Contains(site.Described, name.Text) {
			continue
		}
		if preset == nil {
			fix := suggest.Fix(name.Text, slices.AppendSeq(slices.Clone(site.Described), maps.Keys(presets)))
			return nil, config.Errorf(name.Source, "there is no preset %q: %s", name.Text, fix)
		}
		layers = append(layers, preset(site)...)
	}
	return layers, nil
}

// Source returns the source of a preset's rules.
func Source(name string) string { return "preset " + name }

// dependencyDirs hold other people's code, which package managers write and replace at will.
const dependencyDirs = `!node_modules/ !bower_components/ !.pnpm-store/ !vendor/ !site-packages/ !dist-packages/
	!.venv/ !.tox/`

// expand makes one rule like model for each word of patterns.
func expand(model rules.PathRule, patterns string) []rules.PathRule {
	var list []rules.PathRule
	for model.Pattern = range strings.FieldsSeq(patterns) {
		list = append(list, model)
	}
	return list
}

// inEach makes the rules of expand for each of the trees.
func inEach(trees []string, model rules.PathRule, patterns string) []rules.PathRule {
	var list []rules.PathRule
	for _, model.Base = range trees {
		list = append(list, expand(model, patterns)...)
	}
	return list
}

// hostRepo returns the repository that holds the project, parts of which may lie outside
// the workspace.
func (s Site) hostRepo() (gitindex.Repo, bool) {
	if s.Project == "" {
		return gitindex.Repo{}, false
	}
	return gitindex.Find(afero.NewOsFs(), s.Project)
}

// look returns what is at a path, without following a link there.
func (s Site) look(path string) (mounts.Attr, error) {
	info, err := s.Files.Lstat(path)
	if err != nil {
		return mounts.Attr{}, err
	}
	return mounts.AttrOf(info), nil
}
