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
	NoPresets               bool
	// Limits holds each KEY=VALUE that replaces a value of the file's "limits".
	Limits []string
	// Flags adds to the file.
	Flags Layer
	// Permissions is nil unless a flag gives a mode or a tool rule.
	Permissions *Permissions
}

// Settings is everything that was read for one workspace.
type Settings struct {
	Location
	// File is empty if there is none.
	File *File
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
		s.File, err = ParseGiven(r.Text)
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
	if s.Path != "" {
		file, err := s.read(s.Path, s.Name, true)
		if err != nil {
			return err
		}
		s.File, s.WholeTree = file, file.WholeTree()
	}
	if s.Project == "/" {
		return nil
	}
	for _, path := range above(filepath.Dir(s.Project), FileName) {
		name, err := filepath.Rel(s.Project, path)
		if err != nil {
			return err
		}
		file, err := s.read(path, name, false)
		if err != nil {
			return err
		}
		s.Above = append(s.Above, file)
	}
	return nil
}

// read reads the workspace's own file, or one further up.
func (s *Settings) read(path, name string, own bool) (*File, error) {
	data, err := readFile(path, name)
	if err != nil {
		return nil, err
	}
	trusted := own && s.Named
	if !trusted {
		if trusted, err = s.Dirs.Trusts(path, data); err != nil {
			return nil, err
		}
	}
	opts := Options{Name: name, Dir: filepath.Dir(path), Home: s.Home, NarrowOnly: !own || !trusted}
	if trusted {
		opts.Lookup = os.LookupEnv
	}
	file, err := Parse(data, opts)
	switch {
	case err != nil:
		return nil, err
	case own && !trusted && len(file.Widening) > 0:
		first := file.Widening[0]
		return nil, Errorf(first.Source, "%q can widen what an agent may do, and the file is not trusted as it stands: "+
			"read %s, then run: mirage-mount trust", first.Text, path)
	case own && !trusted && planted(path):
		return nil, Errorf(path, "another user put this file in a shared directory, which it would make the project: "+
			"give your project a file of its own with \"mirage-mount init\"")
	}
	file.Trusted = own && trusted
	return file, nil
}

// Review reads the file at a location as if it were trusted, and returns its bytes too.
func Review(at Location) (*File, []byte, error) {
	data, err := at.Read()
	if err != nil {
		return nil, nil, err
	}
	file, err := Parse(data, Options{Name: at.Name, Dir: at.Project, Home: home(), Lookup: os.LookupEnv})
	return file, data, err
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
	user, local, managed := s.permissionFiles()
	paths = append(paths, slices.DeleteFunc(append([]string{user, local, managed, s.presetDir()}, s.presetFiles...), func(path string) bool { return path == "" })...)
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
// files further up, the top level, the profile and the flags. Without a name it is the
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
	own.Profile, own.Trusted, flags.Trusted = true, s.File.Trusted, true
	return profile, append(layers, s.File.Layer, own, flags), nil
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
