package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A Request is what the flags, or a Go program, ask for.
type Request struct {
	// Dir is the working directory, or "" for that of the process.
	Dir  string
	File string
	// Text, if not nil, is the configuration itself; see [ParseGiven].
	Text []byte
	// NoFile asks for a whole tree that has no mounts yet, and reads no file.
	NoFile bool
	// Opens is set if the workspace is to be opened, and not only named.
	Opens   bool
	Profile string
	Name    string
	// Presets adds to the file's presets, or to DefaultPresets in a project whose file names
	// none. NoPresets drops those.
	Presets, DefaultPresets []string
	// DiskPresets are on if there is a disk mount, whatever the file says.
	DiskPresets []string
	NoPresets   bool
	// Limits holds each KEY=VALUE that replaces a value of the file's "limits".
	Limits []string
	// Flags adds to the file.
	Flags Layer
	// Credentials holds NAME@HOST.
	Credentials []string
	// Permissions is nil unless a flag gives a mode or a tool rule.
	Permissions *Permissions
}

// Settings is everything that was read for one workspace.
type Settings struct {
	Location
	// File holds what the files of Stack say together. It is empty if there is none.
	File *File
	// Stack runs from the user's defaults over the project's file to the local one.
	Stack []Level
	// Above holds the narrowing rules of each mirage.yaml further up, nearest first.
	Above []*File
	// WholeTree is set if only the mounts exist, and the project is not among them.
	WholeTree bool
	// Presets lists those that are on.
	Presets []Entry
	// OwnPresets holds those that the user has written.
	OwnPresets []*Preset
	// Permissions merges all their sources. It is nil if none has any, and the checker is then off.
	Permissions *Permissions
	// Resources holds the limits on a sandbox that were asked for.
	Resources Resources
	// ID names the workspace in the state directory and to people.
	ID   string
	Home string
	Dirs state.Dirs

	request     Request
	presetFiles []string
}

// Load reads the files that apply to a request, and stops at one that needs trust.
func Load(r Request) (*Settings, error) {
	at, err := Locate(r.Dir, r.File)
	if err != nil {
		return nil, err
	}
	dirs, err := state.Find()
	if err != nil {
		return nil, err
	}
	s := &Settings{Location: at, File: &File{}, WholeTree: r.NoFile, Home: home(), Dirs: dirs, request: r}
	switch {
	case r.Text != nil:
		s.Location, s.WholeTree = Location{WorkDir: "/", Project: "/"}, true
		if s.File, err = ParseGiven(r.Text); err == nil {
			s.Stack = []Level{{Rank: permission.SourceProject, Layer: s.File.Layer, Permissions: s.File.Permissions}}
		}
	case r.NoFile:
		s.Location = Location{WorkDir: at.WorkDir, Project: at.WorkDir}
	default:
		err = s.readFiles()
	}
	if err != nil {
		return nil, err
	}
	if r.Opens && !s.WholeTree {
		if err := s.checkNotHome(); err != nil {
			return nil, err
		}
	}
	if s.ID, err = s.name(); err != nil {
		return nil, err
	}
	if err := s.readPermissionSources(); err != nil {
		return nil, err
	}
	if err := s.chooseResources(); err != nil {
		return nil, err
	}
	s.choosePresets()
	s.tellOrigins()
	return s, nil
}

func (s *Settings) choosePresets() {
	var chosen []Entry
	switch {
	case s.request.NoPresets:
	case s.File.HasPresets:
		chosen = slices.Clone(s.File.Presets)
	case !s.WholeTree:
		for _, name := range s.request.DefaultPresets {
			chosen = append(chosen, Entry{Text: name})
		}
	}
	for _, name := range s.request.DiskPresets {
		if s.File.HasDisk() {
			chosen = append(chosen, Entry{Text: name})
		}
	}
	for _, name := range s.request.Presets {
		chosen = append(chosen, Entry{name, "--preset"})
	}
	for _, entry := range chosen {
		if !s.HasPreset(entry.Text) {
			s.Presets = append(s.Presets, entry)
		}
	}
}

// HasPreset reports whether the preset is on.
func (s *Settings) HasPreset(name string) bool {
	return slices.ContainsFunc(s.Presets, func(e Entry) bool { return e.Text == name })
}

func home() string {
	if dir := os.Getenv("HOME"); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return ""
}

func (s *Settings) readFiles() error {
	if err := s.readOwnPresets(); err != nil {
		return err
	}
	if err := s.readStack(); err != nil {
		return err
	}
	if s.Project == "/" {
		return nil
	}
	for _, path := range above(filepath.Dir(s.Project), FileName) {
		name, err := filepath.Rel(s.Project, path)
		if err != nil {
			return err
		}
		file, err := s.readAbove(path, name)
		if err != nil {
			return err
		}
		s.Above = append(s.Above, file)
	}
	return nil
}

// readAbove reads what narrows in a file further up. Trust only lets it use variables.
func (s *Settings) readAbove(path, name string) (*File, error) {
	data, err := readFile(path, name)
	if err != nil {
		return nil, err
	}
	trusted, err := s.Dirs.Trusts(path, data)
	if err != nil {
		return nil, err
	}
	opts := Options{Name: name, Dir: filepath.Dir(path), Home: s.Home, NarrowOnly: true}
	if trusted {
		opts.Lookup = os.LookupEnv
	}
	return Parse(data, opts)
}

func (s *Settings) name() (string, error) {
	chosen := s.File.WorkspaceID
	if s.request.Name != "" {
		chosen = Entry{s.request.Name, "--name"}
	}
	if chosen.Text == "" {
		return DefaultName(s.Project), nil
	}
	if err := state.CheckName(chosen.Text); err != nil {
		return "", &Error{Source: chosen.Source, Err: err}
	}
	return chosen.Text, nil
}

// DefaultName is the name of a project's workspace: its directory's, made unique by a
// hash of the path.
func DefaultName(project string) string {
	sum := sha256.Sum256([]byte(project))
	return fmt.Sprintf("%s-%x", cmp.Or(state.CleanName(filepath.Base(project)), "root"), sum[:4])
}

// Files returns the host paths of the configuration files that were read.
func (s *Settings) Files() []string {
	var paths []string
	if s.Path != "" {
		paths = append(paths, s.Path)
	}
	for _, file := range s.Above {
		paths = append(paths, filepath.Join(file.Dir, FileName))
	}
	// These count even while they are missing, so that nothing inside can make them.
	always := []string{s.userFile(userDefaults), s.userFile(userPermissions), s.userFile(userPresets), s.LocalPath(), managedFile}
	paths = append(paths, slices.DeleteFunc(append(always, s.presetFiles...), func(path string) bool { return path == "" })...)
	for _, script := range s.File.Scripts() {
		paths = append(paths, script.Path)
	}
	return paths
}

// Roots says where the workspace's patterns start.
func (s *Settings) Roots() ruleset.Roots {
	if s.WholeTree {
		return ruleset.Roots{Project: "/", Home: s.Home, StarCrossesSlash: true}
	}
	return ruleset.Roots{Project: s.Project, Home: s.Home}
}

// Layers returns a profile and all that binds a session under it, presets aside: the
// files further up, the top level of each file in the stack, the profile and the flags. Without a name it is the
// profile that the request or else the file chooses.
func (s *Settings) Layers(profileName string) (*Profile, []Layer, error) {
	chosen := Entry{Text: profileName}
	if profileName == "" && s.request.Profile != "" {
		chosen = Entry{s.request.Profile, "--profile"}
	}
	profile, err := s.File.Profile(chosen)
	if err != nil {
		return nil, nil, err
	}
	var layers []Layer
	for _, file := range slices.Backward(s.Above) {
		layers = append(layers, file.narrowing(chosen.Text)...)
	}
	own, flags := profile.Layer, s.request.Flags
	own.Profile, own.Trusted, flags.Trusted = true, s.vouchesFor(profile), true
	return profile, slices.Concat(layers, s.carve(own, flags)), nil
}

// narrowing returns what a file further up imposes: its top level, and the profile that
// was asked for if it has one of that name, or else its default.
func (f *File) narrowing(profileName string) []Layer {
	profile := f.Profiles[profileName]
	if profile == nil {
		profile = f.defaultProfile()
	}
	layers := []Layer{f.from(f.Dir), profile.from(f.Dir)}
	if f.Mode == mounts.Read {
		readOnly := Layer{Paths: []rules.PathRule{{Effect: rules.DenyWrite, Pattern: ".", Reason: "mode is read", Source: f.Name}}}
		layers = append(layers, readOnly.from(f.Dir))
	}
	return layers
}

// from returns the layer with its relative patterns starting at dir.
func (l Layer) from(dir string) Layer {
	l.Base, l.Paths = dir, slices.Clone(l.Paths)
	for i := range l.Paths {
		l.Paths[i].Base = cmp.Or(l.Paths[i].Base, dir)
	}
	return l
}

// Exceptions returns the "!" rules by which a layer carves out of the presets, if it is trusted.
func (l Layer) Exceptions() []rules.PathRule {
	var exceptions []rules.PathRule
	for _, rule := range l.Paths {
		if l.Trusted && strings.HasPrefix(rule.Pattern, "!") {
			exceptions = append(exceptions, rule)
			if rule.Effect == rules.AskWrite { // what need not be asked about need not be reviewed
				rule.Effect = rules.Review
				exceptions = append(exceptions, rule)
			}
		}
	}
	return exceptions
}
