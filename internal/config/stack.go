package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// LocalFileName is the file beside mirage.yaml that holds one person's settings for the project.
const LocalFileName = "mirage.local.yaml"

// What lies in the user's own directory.
const (
	userDefaults    = "config.yaml"
	userPermissions = "permissions.yaml"
	userPresets     = "presets"
)

// A Level is what one file of the stack keeps to itself.
type Level struct {
	Name string
	// Rank says which of the files it is.
	Rank permission.Source
	Layer
	Permissions *Permissions

	profiles []*Profile
}

// userFile returns "" if the user's own files have no place, or do not apply.
func (s *Settings) userFile(name string) string {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) && s.Home != "" {
		base = filepath.Join(s.Home, ".config")
	}
	if !filepath.IsAbs(base) || s.request.NoFile {
		return ""
	}
	return filepath.Join(base, "mirage-mount", name)
}

// LocalPath returns the path of the local file, whether or not that exists, or "" if the workspace reads no files.
func (s *Settings) LocalPath() string {
	if s.request.NoFile || s.request.Text != nil {
		return ""
	}
	return filepath.Join(s.Project, LocalFileName)
}

func (s *Settings) readStack() error {
	s.File = &File{Name: s.Name, Dir: s.Project}
	defaults, rank := s.userFile(userDefaults), permission.SourceProject
	if s.Named {
		rank = permission.SourceFlag
	}
	if err := s.readLevel(defaults, defaults, permission.SourceUser); err != nil {
		return err
	}
	if err := s.readLevel(s.Path, s.Name, rank); err != nil {
		return err
	}
	if s.Path != s.LocalPath() {
		if err := s.readLevel(s.LocalPath(), LocalFileName, permission.SourceLocal); err != nil {
			return err
		}
	}
	s.WholeTree = s.File.WholeTree()
	_, err := s.File.Profile(s.File.DefaultProfile)
	return err
}

func (s *Settings) readLevel(path, name string, rank permission.Source) error {
	data, exists, err := readIfThere(path, name)
	if !exists && err == nil && path != "" && path == s.Path {
		err = unreadable(name, syscall.ENOENT)
	}
	if !exists {
		return err
	}
	trusted := rank == permission.SourceUser || rank == permission.SourceFlag
	if !trusted {
		if trusted, err = s.trusts(path, data); err != nil {
			return err
		}
	}
	f, earlier := s.File, maps.Clone(s.File.Profiles)
	opts, known := Options{Name: name, Dir: filepath.Dir(path), Project: s.Project, Home: s.Home, NarrowOnly: !trusted}, f.keys()
	if trusted {
		opts.Lookup = os.LookupEnv
	}
	if rank == permission.SourceUser {
		ofOneProject := func(v value) {
			v.failOn(v.keyLine, "it belongs to one project: move it to that project's %s", LocalFileName)
		}
		known["mounts"], known["workspace_id"] = ofOneProject, ofOneProject
	}
	if err := f.read(data, opts, known); err != nil {
		return err
	}
	if !trusted {
		if err := checkUntrusted(f, path); err != nil {
			return err
		}
	}
	if f.Credentials.WrittenOut {
		f.Credentials.Files = append(f.Credentials.Files, path)
	}
	f.Trusted = trusted
	level := Level{Name: name, Rank: rank, Layer: f.Layer, Permissions: f.Permissions}
	for name, profile := range f.Profiles {
		if earlier[name] != profile {
			level.profiles = append(level.profiles, profile)
		}
	}
	s.Stack = append(s.Stack, level)
	return nil
}

func checkUntrusted(f *File, path string) error {
	if len(f.Widening) > 0 {
		command := "mirage-mount trust"
		if filepath.Base(path) == LocalFileName && isTracked(path) {
			command += " -f " + safetext.Quote(path)
		}
		return Errorf(f.Widening[0].Source, "%q can widen what an agent may do, and the file is not trusted as it stands: "+
			"read %s, then run: %s", f.Widening[0].Text, path, command)
	}
	if planted(path) {
		return Errorf(path, "another user put this file in a shared directory, which it would make the project: "+
			"give your project a file of its own with \"mirage-mount init\"")
	}
	return nil
}

// vouchesFor reports whether a profile comes from a trusted file.
func (s *Settings) vouchesFor(profile *Profile) bool {
	return slices.ContainsFunc(s.Stack, func(l Level) bool { return l.Trusted && slices.Contains(l.profiles, profile) })
}

// carve returns the layers of the stack and then the others. The exceptions of a trusted file also hold in the
// files before it, and those to asks, which is how an answer is saved, in the others too.
func (s *Settings) carve(others ...Layer) (layers []Layer) {
	for _, level := range s.Stack {
		if level.Trusted {
			for i := range layers {
				layers[i].except(level.Layer, func(rules.Effect) bool { return true })
			}
		}
		layers = append(layers, level.Layer)
	}
	if last := len(s.Stack) - 1; last >= 0 && s.Stack[last].Trusted && s.Stack[last].Rank == permission.SourceLocal {
		for i := range others {
			others[i].except(s.Stack[last].Layer, func(e rules.Effect) bool { return e == rules.Ask || e == rules.AskWrite })
		}
	}
	return append(layers, others...)
}

func (l *Layer) except(from Layer, takes func(rules.Effect) bool) {
	for _, rule := range from.Paths {
		if strings.HasPrefix(rule.Pattern, "!") && takes(rule.Effect) {
			l.Paths = append(slices.Clip(l.Paths), rule)
		}
	}
	l.Commands.Unasked = slices.Concat(l.Commands.Unasked, from.Commands.Unasked)
}

// Differing returns those of the top-level keys that the two files do not give the same values.
func (f *File) Differing(other *File, keys ...string) []string {
	return slices.DeleteFunc(keys, func(key string) bool {
		return slices.Equal(leaves("", f.written[key]...), leaves("", other.written[key]...))
	})
}

// Keys returns the top-level keys that a file may have.
func Keys() []string { return slices.Sorted(maps.Keys(new(File).keys())) }

// leaves spells out each piece of text in the trees, with the keys that lead to it.
func leaves(way string, trees ...*node) (all []string) {
	for _, n := range trees {
		if n.kind == kindText {
			all = append(all, way+"\x00"+n.text)
		}
		all = append(all, leaves(way, n.items...)...)
		for _, p := range n.pairs {
			all = append(all, leaves(way+"\x00"+p.key.text, p.value)...)
		}
	}
	return all
}
