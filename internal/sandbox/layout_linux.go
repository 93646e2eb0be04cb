package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/lanes"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// layout returns the sandbox's root, but for the system directories and the toolchains.
func (c Config) layout() ([]confine.Entry, error) {
	served, err := c.served()
	if err != nil {
		return nil, err
	}
	if err := c.admitDirect(); err != nil {
		return nil, err
	}
	cache, err := c.cache()
	if err != nil {
		return nil, err
	}
	// Masks come first, so that a mount at the same path covers its own.
	entries := slices.Concat(c.masks(), served, []confine.Entry{cache})
	if project := c.Lanes.Project(); project != "" {
		entries = append(entries, confine.Entry{Kind: confine.Kept, Path: project})
	}
	if !slices.ContainsFunc(served, func(e confine.Entry) bool { return e.Path == "/tmp" }) {
		entries = append(entries, confine.Entry{Kind: confine.Memory, Path: "/tmp"})
	}
	return entries, nil
}

// served binds each mount at its own path. One that lies in another needs a bind only to differ
// from it in whether files execute.
func (c Config) served() ([]confine.Entry, error) {
	var entries []confine.Entry
	all := c.View.Mounts()
	for i, m := range all {
		outer := slices.IndexFunc(all[i+1:], func(o dispatcher.Mount) bool { return o.Prefix != "/" && posix.Holds(o.Prefix, m.Prefix) })
		noExec := m.Mode < mounts.Exec
		if c.isPart(m) || outer >= 0 && !c.isPart(all[i+1+outer]) && noExec == (all[i+1+outer].Mode < mounts.Exec) {
			continue
		}
		paths, err := c.pathsOf(m)
		if err != nil {
			return nil, err
		}
		for _, name := range paths {
			e := confine.Entry{Kind: confine.Served, Path: name, Writable: true, NoExec: noExec}
			info, err := c.View.Quiet().Lstat(name)
			if err != nil {
				continue // It is hidden.
			}
			if name == m.Prefix && !info.IsDir() {
				e.Kind = confine.ServedFile
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// isPart reports whether a mount is a part of HOME, which the fittings bind.
func (c Config) isPart(m dispatcher.Mount) bool {
	return slices.ContainsFunc(c.Host.Parts, func(part hostview.Part) bool { return part.Path == m.Prefix })
}

// pathsOf returns where a mount shows. Of one at "/", that is each name that the system leaves free.
func (c Config) pathsOf(m dispatcher.Mount) ([]string, error) {
	taken := func(name string) bool { return hostview.Reserved(name) || slices.Contains(confine.SystemDirs(), name) }
	if m.Prefix != "/" {
		if hostview.Reserved(m.Prefix) {
			return nil, fmt.Errorf("real programs need a %s of the sandbox's own: move that mount elsewhere", m.Prefix)
		}
		return []string{m.Prefix}, nil
	}
	entries, err := c.View.Quiet().ReadDir("/")
	var paths []string
	for _, e := range entries {
		isMount := slices.ContainsFunc(c.View.Mounts(), func(o dispatcher.Mount) bool { return o.Prefix == "/"+e.Name })
		if (e.Attr.Mode.IsDir() || e.Attr.Mode.IsRegular()) && !taken("/"+e.Name) && !isMount {
			paths = append(paths, "/"+e.Name)
		}
	}
	return paths, err
}

// masks covers what must not show past the dispatcher, where it lies in a system directory.
func (c Config) masks() []confine.Entry {
	var entries []confine.Entry
	s := c.Host.Settings
	for _, name := range append([]string{s.Dirs.State, s.Dirs.Runtime, s.Home}, c.Host.Roots...) {
		name, err := filepath.EvalSymlinks(name)
		inSystem := func(dir string) bool { return dir != name && posix.Holds(dir, name) }
		isServed := func(m dispatcher.Mount) bool { return m.Prefix != "/" && posix.Holds(m.Prefix, name) }
		holdsMount := func(m dispatcher.Mount) bool { return posix.Holds(name, m.Prefix) }
		if err != nil || !slices.ContainsFunc(confine.SystemDirs(), inSystem) || slices.ContainsFunc(c.View.Mounts(), isServed) {
			continue
		}
		kind := confine.Mask
		if name == s.Home || slices.ContainsFunc(c.View.Mounts(), holdsMount) {
			kind = confine.Memory // Something is yet to be put beneath it.
		}
		entries = append(entries, confine.Entry{Kind: kind, Path: name})
	}
	return entries
}

// admitDirect checks the directories that the configuration makes lanes, and makes those that are missing.
func (c Config) admitDirect() error {
	for _, d := range c.Host.Settings.File.Direct {
		dir := path.Join(c.Host.Settings.Project, d.Text)
		if err := c.makeDirect(dir); err != nil {
			return config.Errorf(d.Source, "%s cannot be direct: %w", d.Text, err)
		}
	}
	return nil
}

func (c Config) makeDirect(dir string) error {
	e, err := c.View.Explain(dir, true)
	switch {
	case err != nil:
		return err
	case e.Path != dir:
		return fmt.Errorf("it leads through a symbolic link to %s: name a real directory", e.Path)
	case e.Prefix != c.Host.Settings.Project:
		return errors.New("it is not a directory of the project itself")
	}
	if err := lanes.CheckDirect(c.View, dir); err != nil {
		return fmt.Errorf("%w: drop one of the two", err)
	}
	return c.View.MkdirAll(dir, 0o777)
}

// cache binds the project's caches.
func (c Config) cache() (confine.Entry, error) {
	dir := hostview.PlacesOf(c.Host.Settings).Cache()
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		err = fmt.Errorf("cannot make the build cache: %w: set XDG_STATE_HOME to a directory that you can write to", err)
	}
	return confine.Entry{Kind: confine.Host, Path: hostview.CacheDir, Source: dir, Writable: true}, err
}

// makeRoomInTmp makes the mount points and links that entries need in the private /tmp, and the way to a project there. The init
// could not: that may be read-only, and a link to HOME would be judged as a write to all that rules name beneath it.
func (c Config) makeRoomInTmp(entries []confine.Entry) error {
	all := c.View.Mounts()
	for _, m := range all { // The kernel could cache nothing on the way to one, since that cannot be watched.
		entries = append(slices.Clip(entries), confine.Entry{Kind: confine.Dir, Path: path.Dir(m.Prefix)})
	}
	for _, e := range entries {
		i := slices.IndexFunc(all, func(m dispatcher.Mount) bool { return posix.Holds(m.Prefix, e.Path) })
		if i < 0 || all[i].Prefix != "/tmp" || slices.Contains(c.Host.Taken, "/tmp") {
			continue
		}
		inner, _ := posix.Within("/tmp", e.Path)
		err := makeRoom(c.Backends[i].FS, inner, e)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("cannot make room for %s in the sandbox: %w", e.Path, err)
		}
	}
	return nil
}

func makeRoom(tmp afero.Fs, name string, e confine.Entry) error {
	if err := tmp.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if linker, ok := tmp.(afero.Linker); ok && e.Kind == confine.Link {
		return linker.SymlinkIfPossible(e.Source, name)
	}
	info, err := os.Stat(e.Source)
	if e.Kind == confine.File || err == nil && !info.IsDir() {
		return afero.WriteFile(tmp, name, nil, 0o644)
	}
	return tmp.MkdirAll(name, 0o755)
}
