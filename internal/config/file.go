package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// FileName is the name under which a configuration is looked for.
const FileName = "mirage.yaml"

// Options says how a file is to be read.
type Options struct {
	// Name stands for the file in sources and errors.
	Name string
	// Dir is the absolute directory that relative mounts start from, Home what "~" means.
	Dir, Home string
	// Project is where prefixes start, if that is not Dir.
	Project string
	// Lookup fills in ${NAME}. If it is nil, that is an error.
	Lookup func(name string) (string, bool)
	// NarrowOnly leaves unread the keys that need trust, but for mode and show.
	NarrowOnly bool
}

// A File is one mirage.yaml, or the files of a stack together. The zero File is the same as having none.
type File struct {
	Name, Dir string
	// Layer holds the top-level rules, which bind every profile. In a stack each [Level] has its own.
	Layer
	// Mode is that of the project and of each mount that gives none, or 0.
	Mode        mounts.Mode
	Mounts      []Mount
	Credentials Credentials
	Secrets     []Secret
	Git         Git
	Profiles    map[string]*Profile
	// DefaultProfile is the value of "profile".
	DefaultProfile Entry
	// Presets replaces the default presets if HasPresets is set.
	Presets    []Entry
	HasPresets bool
	// Checked is set if every open on a FUSE mount must reach the dispatcher.
	Checked bool
	// Cached is set if a plain mount may rely on notices of the host's changes.
	Cached bool
	// Direct names directories, relative to the project, that the sandbox binds past the dispatcher.
	Direct []Entry
	// NoLanes is set if it binds no others.
	NoLanes  bool
	Runtimes []Runtime
	Shell    Shell
	Asks     Asks
	// Resources is the value of "limits".
	Resources Resources
	// History is nil if the key is absent.
	History *History
	// NoClipboard keeps programs from writing the terminal's clipboard.
	NoClipboard bool
	// Permissions is nil if the key is absent.
	Permissions *Permissions
	// Policies bind every profile. RoutePolicy answers before any other.
	Policies, RoutePolicy []Script
	// MaxMemory, MaxEnv and MaxBodyBytes are in bytes, and 0 where not given.
	MaxMemory, MaxEnv, MaxBodyBytes int64
	WorkspaceID, DefaultSessionID   Entry

	// Expose, Publish, Devices and Stage stand for the flags of run.
	Expose           []Exposure
	Publish, Devices []Entry
	Stage            bool

	// written has each top-level key's value, from each file that gives one.
	written map[string][]*node
	// relative lists the host's paths that were written as relative ones.
	relative []string

	// Widening lists the keys and variables for which a found file must be trusted.
	Widening []Entry
}

func (f *File) keys() keys {
	known := keys{
		"mode":               func(v value) { v.needTrust(); f.Mode = v.mode() },
		"mounts":             trusted(f.readMounts),
		"profiles":           f.readProfiles,
		"profile":            f.readDefaultProfile,
		"expose":             trusted(f.readExpose),
		"publish":            trusted(func(v value) { f.Publish = append(f.Publish, v.entries()...) }),
		"devices":            trusted(func(v value) { f.Devices = append(f.Devices, v.entries()...) }),
		"stage":              func(v value) { v.narrow(&f.Stage, v.boolean()) },
		"presets":            trusted(func(v value) { f.Presets, f.HasPresets = v.entries(), true }),
		"cache":              trusted(f.readCache),
		"read":               trusted(f.readFreshness),
		"write":              trusted(readWriteMode),
		"direct":             f.readDirect,
		"asks":               trusted(f.readAsks),
		"runtimes":           trusted(f.readRuntimes),
		"shell":              trusted(f.Shell.read),
		"limits":             f.Resources.read,
		"git":                trusted(f.Git.read),
		"history":            trusted(f.readHistory),
		"terminal":           f.readTerminal,
		"max_memory":         trusted(func(v value) { f.MaxMemory = v.size() }),
		"max_env":            trusted(func(v value) { f.MaxEnv = v.size() }),
		"max_body_bytes":     trusted(func(v value) { f.MaxBodyBytes = v.size() }),
		"workspace_id":       trusted(func(v value) { f.WorkspaceID = v.entry() }),
		"default_session_id": trusted(func(v value) { f.DefaultSessionID = v.entry() }),

		"credentials":  trusted(f.readSecrets),
		"permissions":  f.readPermissions,
		"policies":     trusted(func(v value) { f.Policies = append(f.Policies, readScripts(v, "")...) }),
		"route_policy": trusted(func(v value) { f.RoutePolicy = append(f.RoutePolicy, readScripts(v, policy.PreExecute)...) }),
	}
	for _, name := range []string{"processes", "clis", "secrets", "machines", "index", "store", "io", "system_time"} {
		known[name] = trusted(unsupported("remove it"))
	}
	maps.Copy(known, f.Layer.keys())
	return known
}

// Parse reads the bytes of a file. Any error is an *Error.
func Parse(data []byte, opts Options) (*File, error) {
	f := &File{Name: opts.Name, Dir: opts.Dir}
	if err := f.read(data, opts, f.keys()); err != nil {
		return nil, err
	}
	if _, err := f.Profile(f.DefaultProfile); err != nil {
		return nil, err
	}
	return f, nil
}

// read lays one more file over what f holds. A single value replaces the earlier one, and a list adds to it.
func (f *File) read(data []byte, opts Options, known keys) error {
	doc := &document{Options: opts, anchors: map[string]*node{}, credentials: f.Credentials}
	f.Layer, f.Permissions, doc.credentials.WrittenOut = Layer{}, nil, false
	doc.beneath = slices.Collect(maps.Keys(f.Profiles))
	root := doc.readTree(data)
	if doc.err == nil {
		value{node: root, doc: doc}.fields(known)
	}
	if doc.err != nil {
		return doc.err
	}
	f.Widening, f.Credentials, f.relative = doc.widening, doc.credentials, doc.relative
	if f.written == nil {
		f.written = map[string][]*node{}
	}
	for _, p := range root.pairs {
		f.written[p.key.text] = append(f.written[p.key.text], p.value)
	}
	return nil
}

// narrow sets a switch that restricts. Only a trusted file can take back what an earlier one has set.
func (v value) narrow(restricts *bool, to bool) {
	if *restricts && !to {
		trusted(func(value) { *restricts = false })(v)
	}
	*restricts = *restricts || to
}

func (f *File) readDefaultProfile(v value) {
	if len(v.doc.beneath) > 0 {
		v.needTrust()
	}
	f.DefaultProfile = v.entry()
}

// WholeTree reports whether the file's mounts make up the whole tree, with no project in it.
func (f *File) WholeTree() bool { return len(f.Mounts) > 0 && !f.Mounts[0].InProject }

// HasDisk reports whether a mount shows a directory of the host.
func (f *File) HasDisk() bool {
	return slices.ContainsFunc(f.Mounts, func(m Mount) bool {
		_, isDisk := m.HostDir()
		return isDisk
	})
}

// Profile returns the profile with the given name. Without a name that is the one which
// the file chooses, else the one called "default", else an empty one.
func (f *File) Profile(name Entry) (*Profile, error) {
	if name.Text == "" {
		return f.defaultProfile(), nil
	}
	if p := f.Profiles[name.Text]; p != nil {
		return p, nil
	}
	fix := `define it under "profiles:" in ` + FileName
	if len(f.Profiles) > 0 {
		fix = suggest.Fix(name.Text, slices.Collect(maps.Keys(f.Profiles)))
	}
	return nil, Errorf(name.Source, "there is no profile %q: %s", name.Text, fix)
}

func (f *File) defaultProfile() *Profile {
	return cmp.Or(f.Profiles[cmp.Or(f.DefaultProfile.Text, "default")], &Profile{})
}

func (f *File) readTerminal(v value) {
	v.fields(keys{"clipboard": func(v value) { v.narrow(&f.NoClipboard, !v.boolean()) }})
}

func (f *File) readCache(v value) {
	if v.kind == kindMap {
		v.fail(`a cache store cannot be configured: write "cache: auto", "cache: cached" or "cache: checked"`)
	}
	choice := v.choice("auto", "cached", "checked")
	f.Checked, f.Cached = choice == "checked" || f.Checked, choice == "cached"
}

// readFreshness honours "fresh" by giving up the caches that can lag.
func (f *File) readFreshness(v value) {
	if v.choice("bounded", "fresh") != "fresh" {
		return
	}
	f.Checked, v.doc.fresh = true, true
	for _, m := range f.Mounts {
		m.rememberFor(freshTTL)
	}
}

func readWriteMode(v value) {
	if v.choice("unconditional", "conditional") == "conditional" {
		v.fail("only s3 and redis mounts make conditional writes, and they always do: remove the key")
	}
}

func (f *File) readDirect(v value) {
	if len(v.list()) == 0 {
		f.NoLanes = true
		return
	}
	trusted(f.readDirectories)(v)
}

func (f *File) readDirectories(v value) {
	for _, item := range v.list() {
		entry := item.entry()
		entry.Text = item.insideProject(entry.Text)
		f.Direct = append(f.Direct, entry)
	}
}

// A Runtime is an entry of "runtimes". The shell checks its name.
type Runtime struct {
	Name Entry
	// Captures names the commands that it runs.
	Captures []Entry
}

func (f *File) readRuntimes(v value) {
	for _, item := range v.list() {
		var r Runtime
		if item.kind != kindMap {
			r.Name = item.entry()
		} else {
			item.fields(keys{
				"name":     func(v value) { r.Name = v.entry() },
				"captures": func(v value) { r.Captures = v.entries() },
				"config":   unsupported("remove it"),
			})
		}
		if r.Name.Text == "" {
			item.fail(`an entry has no name: add one, such as "name: workspace"`)
		}
		f.Runtimes = append(f.Runtimes, r)
	}
}
