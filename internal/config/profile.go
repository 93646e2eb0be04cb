package config

import (
	"maps"
	"slices"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// A Profile is a named set of further limits for a session.
type Profile struct {
	Name string
	// Layer includes the rules of the profile's mount sections, which come first.
	Layer
	// Dir is where a session starts, as written.
	Dir      Entry
	Sections []Section
	Policies []Script
}

// A Section is what a profile says about one mount, apart from rules.
type Section struct {
	Prefix string
	// Mode is 0 if the profile leaves it as it is.
	Mode   mounts.Mode
	Source string
}

func (f *File) readProfiles(v value) {
	if f.Profiles == nil {
		f.Profiles = map[string]*Profile{}
	}
	for name, item := range v.pairs() {
		if slices.Contains(v.doc.beneath, name) {
			item.needTrust()
		}
		f.Profiles[name] = readProfile(name, item)
	}
}

func readProfile(name string, v value) *Profile {
	p := &Profile{Name: name}
	var sections Layer
	known := keys{
		"cwd":       trusted(func(v value) { p.Dir = v.entry() }),
		"mounts":    func(v value) { p.readSections(v, &sections) },
		"policy":    trusted(func(v value) { p.Policies = readScriptsByHook(v) }),
		"processes": trusted(unsupported("remove it")),
	}
	maps.Copy(known, p.keys())
	v.fields(known)
	// Of two rules that are otherwise equal the earlier wins, and that is to be a section's.
	p.Paths = append(sections.Paths, p.Paths...)
	p.Commands.Rules = append(sections.Commands.Rules, p.Commands.Rules...)
	return p
}

func (p *Profile) readSections(v value, rules *Layer) {
	for prefix, item := range v.pairs() {
		section := Section{Prefix: item.prefix(prefix), Source: v.doc.source(item.keyLine)}
		readMode := trusted(func(v value) { section.Mode = v.mode() })
		if item.kind == kindText {
			readMode(item)
		} else {
			item.fields(keys{
				"mode":     readMode,
				"paths":    func(v value) { v.fields(rules.pathKeys(section.Prefix)) },
				"commands": func(v value) { v.fields(rules.commandKeys(section.Prefix)) },
			})
		}
		p.Sections = append(p.Sections, section)
	}
}
