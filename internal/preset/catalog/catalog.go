// Package catalog holds the presets that are data: what each agent, toolchain and service needs of
// the host. To add one, put a file in agents/, toolchains/ or services/.
package catalog

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/config"
)

//go:embed agents services toolchains
var builtIn embed.FS

func nameOf(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// parseBuiltIn reads only the files that match, since each takes a part of the start's time.
func parseBuiltIn(pattern string) ([]*config.Preset, error) {
	var presets []*config.Preset
	files, _ := fs.Glob(builtIn, pattern) // a name that is no pattern matches nothing
	for _, file := range files {
		data, err := builtIn.ReadFile(file)
		if err != nil {
			return nil, err
		}
		p, err := config.ParsePreset(nameOf(file), "preset "+nameOf(file), data)
		if err != nil {
			return nil, err
		}
		presets = append(presets, p)
	}
	return presets, nil
}

var builtInToolchains = sync.OnceValues(func() ([]*config.Preset, error) { return parseBuiltIn("toolchains/*") })

// A Catalog is the built-in presets and the user's own. Those of one name add up.
type Catalog struct{ own []*config.Preset }

// New returns the catalog with the user's own presets.
func New(own []*config.Preset) Catalog { return Catalog{own} }

// Names lists the presets that can be chosen.
func (c Catalog) Names() []string {
	var names []string
	files, _ := fs.Glob(builtIn, "*/*") // the pattern is well-formed
	for _, file := range files {
		names = append(names, nameOf(file))
	}
	for _, p := range c.own {
		names = append(names, p.Name)
	}
	return names
}

// ForProgram returns the names of the presets that a program switches on.
func (c Catalog) ForProgram(program string) (names []string) {
	program = path.Base(program)
	if _, err := fs.Stat(builtIn, "agents/"+program+".yaml"); err == nil {
		names = append(names, program)
	}
	for _, p := range c.own {
		if slices.Contains(p.Agent, program) {
			names = append(names, p.Name)
		}
	}
	return names
}

// Named returns the presets of a name, which may be none.
func (c Catalog) Named(name string) ([]*config.Preset, error) {
	if !slices.Contains(c.Names(), name) {
		return nil, nil
	}
	presets, err := parseBuiltIn("*/" + name + ".yaml")
	for _, p := range c.own {
		if p.Name == name {
			presets = append(presets, p)
		}
	}
	return presets, err
}

// Agents returns the presets of all agents.
func (c Catalog) Agents() ([]*config.Preset, error) {
	presets, err := parseBuiltIn("agents/*")
	return c.withOwn(presets, func(p *config.Preset) bool { return len(p.Agent) > 0 }), err
}

// Toolchains returns the presets of the toolchains that have a program which is installed.
func (c Catalog) Toolchains(installed func(program string) bool) ([]*config.Preset, error) {
	all, err := builtInToolchains()
	present := func(p *config.Preset) bool { return slices.ContainsFunc(p.Toolchain, installed) }
	var presets []*config.Preset
	for _, p := range all {
		if present(p) {
			presets = append(presets, p)
		}
	}
	return c.withOwn(presets, present), err
}

// withOwn adds the user's presets that are wanted, or that add to one of the list.
func (c Catalog) withOwn(list []*config.Preset, wanted func(*config.Preset) bool) []*config.Preset {
	for _, p := range c.own {
		if wanted(p) || slices.ContainsFunc(list, func(other *config.Preset) bool { return other.Name == p.Name }) {
			list = append(list, p)
		}
	}
	return list
}
