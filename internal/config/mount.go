package config

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A Mount is an entry of "mounts".
type Mount struct {
	// Prefix is clean and absolute. InProject is set if it was written as relative.
	Prefix    string
	InProject bool
	// Kind is the value of "vfs".
	Kind    string
	Backend Backend
	// Mode is 0 if the mount takes the file's.
	Mode   mounts.Mode
	Limits Limits
	// TTL is the longest that an answer of the backend may be remembered, or 0.
	TTL    time.Duration
	Source string
}

// A Backend is the checked settings of one mount.
type Backend interface {
	// Open makes the filesystem. The workspace closes it if it is an io.Closer.
	Open() (afero.Fs, error)
}

// backends maps each value of "vfs" to the function that reads its "config". Each kind
// adds itself from a file of its own.
var backends = map[string]func(config value) Backend{}

func (f *File) readMounts(v value) {
	for prefix, item := range v.pairs() {
		m := f.readMount(prefix, item)
		for _, earlier := range f.Mounts {
			switch {
			case earlier.Prefix == m.Prefix:
				item.failOn(item.keyLine, "%s mounts at the same place: keep one", earlier.Source)
			case earlier.InProject != m.InProject:
				item.failOn(item.keyLine, "absolute prefixes make up a whole tree, and relative ones lie in the project: use one kind")
			}
		}
		f.Mounts = append(f.Mounts, m)
	}
}

func (f *File) readMount(prefix string, v value) Mount {
	m := Mount{Prefix: v.prefix(prefix), InProject: !path.IsAbs(prefix), Source: v.doc.source(v.keyLine)}
	if m.InProject && m.Prefix == v.doc.project() {
		v.failOn(v.keyLine, `the project itself is mounted there: name a directory in it, or set "mode:" at the top`)
	}
	config := value{&node{line: v.keyLine}, v.doc, v.key + ".config", v.keyLine}
	readKind := func(v value) {
		if m.Kind = v.str(); backends[m.Kind] == nil {
			v.fail("this version has no backend %q: %s", m.Kind, suggest.Fix(m.Kind, slices.Collect(maps.Keys(backends))))
		}
	}
	const useTheCommand = `remove it, and run "mirage-mount mount MOUNTPOINT"`
	var fresh bool
	var conditional *value
	v.fields(keys{
		"vfs":            readKind,
		"resource":       readKind,
		"config":         func(v value) { config = v },
		"mode":           func(v value) { m.Mode = v.mode() },
		"command_limits": func(v value) { m.Limits = readLimits(v) },
		"read":           func(v value) { fresh = v.choice("bounded", "fresh") == "fresh" },
		"write": func(v value) {
			if v.choice("unconditional", "conditional") == "conditional" {
				conditional = &v
			}
		},
		"ttl":        func(v value) { m.TTL = v.seconds() },
		"index":      unsupported("remove it"),
		"mountpoint": unsupported(useTheCommand),
		"backend": func(v value) {
			if v.choice("workspace", "fuse", "fskit", "nfs") != "workspace" {
				v.fail("a mount cannot show itself on the host: %s", useTheCommand)
			}
		},
	})
	if read := backends[m.Kind]; read != nil {
		m.Backend = read(config)
	} else {
		v.failOn(v.keyLine, `the mount has no backend: add a line such as "vfs: disk"`)
	}
	if conditional != nil && m.Kind != "s3" && m.Kind != "redis" {
		conditional.fail("only s3 and redis mounts make conditional writes: remove the key")
	}
	f.Checked = f.Checked || fresh
	m.rememberFor(m.TTL)
	if fresh || v.doc.fresh {
		m.rememberFor(freshTTL)
	}
	return m
}

// prefix returns the absolute form of a mount's prefix.
func (v value) prefix(text string) string {
	switch {
	case path.IsAbs(text):
		return path.Clean(text)
	case path.Clean(text) == ".":
		return v.doc.project()
	}
	return path.Join(v.doc.project(), v.insideProject(text))
}

func (o Options) project() string { return cmp.Or(o.Project, o.Dir) }

// insideProject cleans a relative path, which must lie strictly inside the project.
func (v value) insideProject(text string) string {
	clean := path.Clean(text)
	if !filepath.IsLocal(clean) || clean == "." || strings.HasPrefix(text, "~/") {
		v.failOn(v.keyLine, "%s is not inside the project: write a relative path such as ./data", text)
	}
	return clean
}

// hostPath reads a path on this machine, which may start at the file's directory or at "~".
func (v value) hostPath() string { return v.onThisMachine(v.entry().Text) }

func (v value) onThisMachine(name string) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		if v.doc.Home == "" {
			v.fail("HOME is not set: write the absolute path")
		}
		return filepath.Join(v.doc.Home, name[1:])
	case filepath.IsAbs(name):
		return filepath.Clean(name)
	}
	v.doc.relative = append(v.doc.relative, name)
	return filepath.Join(v.doc.Dir, name)
}
