package hostview

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

// A toolset is what was found of the toolchains.
type toolset struct {
	// entries are read-only binds, and the links that lead to them.
	entries []confine.Entry
	found   []toolchain
}

func (v *View) findTools() *toolset {
	t := &toolset{}
	defer v.plainDirs.Clear()
	t.addLinks(v.links)
	if v.home != "" {
		links, _ := v.trace(v.Settings.Home)
		t.addLinks(links)
	}
	searchPath := v.searchPath()
	for _, chain := range toolchains() {
		present := false
		for program := range strings.FieldsSeq(chain.programs) {
			present = v.addProgram(t, lookPath(searchPath, program)) || present
		}
		if !present {
			continue
		}
		t.found = append(t.found, chain)
		for _, install := range chain.installs {
			v.addPath(t, v.locate(install))
		}
	}
	for variable := range strings.FieldsSeq(trustVariables) {
		v.addPath(t, os.Getenv(variable))
	}
	switch {
	case path.IsAbs(v.Program):
		v.addProgram(t, v.Program)
	case strings.Contains(v.Program, "/"):
		v.addProgram(t, path.Join(v.Settings.WorkDir, v.Program))
	case v.Program != "":
		v.addProgram(t, lookPath(searchPath, v.Program))
	}
	t.dropCovered()
	return t
}

// searchPath returns the directories of PATH whose content the sandbox cannot have chosen.
func (v *View) searchPath() []string {
	var dirs []string
	for dir := range strings.SplitSeq(os.Getenv("PATH"), ":") {
		if dir = path.Clean(dir); path.IsAbs(dir) && !slices.Contains(dirs, dir) {
			if _, target := v.trace(dir); target != "" {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func lookPath(dirs []string, program string) string {
	for _, dir := range dirs {
		if file := path.Join(dir, program); isProgram(file) {
			return file
		}
	}
	return ""
}

func isProgram(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func (v *View) locate(p place) string {
	if value := os.Getenv(p.variable); path.IsAbs(value) {
		return path.Join(value, p.within)
	}
	return v.inHome(p.otherwise)
}

// trace follows an absolute path on the host, and returns the links on its way. The target is ""
// if it is missing, or if the way leads into what the sandbox can change: no link there may
// choose what is shown.
func (v *View) trace(name string) (links []confine.Entry, target string) {
	if !path.IsAbs(name) {
		return nil, ""
	}
	target, err := symlink.Follow(name, func(at, _ string) (string, error) {
		if withinAny(v.changeable, at) {
			return "", os.ErrPermission
		}
		if isLink, err := v.isLink(at); !isLink {
			return "", err
		}
		text, err := os.Readlink(at)
		if err == nil {
			links = append(links, confine.Entry{Kind: confine.Link, Path: at, Source: text})
		}
		return text, err
	})
	if err != nil {
		return links, ""
	}
	return links, target
}

func (v *View) isLink(name string) (bool, error) {
	if _, known := v.plainDirs.Load(name); known {
		return false, nil
	}
	info, err := os.Lstat(name)
	if err != nil {
		return false, err
	}
	if info.IsDir() {
		v.plainDirs.Store(name, nil)
	}
	return info.Mode()&fs.ModeSymlink != 0, nil
}

// addProgram shows a program, and the installation that it is part of.
func (v *View) addProgram(t *toolset, file string) (found bool) {
	if !isProgram(file) {
		return false
	}
	if target := v.addPath(t, file); target != "" && !withinAny(confine.SystemDirs(), target) {
		v.addPath(t, v.installationOf(target))
	}
	for manager := range strings.FieldsSeq(managers) {
		if dir := v.inHome(manager); dir != "" && posix.Holds(dir, file) {
			v.addPath(t, dir)
		}
	}
	return true
}

func (v *View) installationOf(program string) string {
	if outer, _, ok := strings.Cut(program, "/node_modules/"); ok {
		return outer + "/node_modules"
	}
	prefix := path.Dir(path.Dir(program))
	if path.Base(path.Dir(program)) != "bin" || prefix == v.inHome("~/.local") {
		return ""
	}
	for mark := range strings.FieldsSeq(installMarks) {
		if matches, _ := fs.Glob(os.DirFS(prefix), mark); len(matches) > 0 {
			return prefix
		}
	}
	return ""
}

// addPath shows a file or directory, unless it holds HOME or the project, and returns its real path.
func (v *View) addPath(t *toolset, name string) string {
	links, target := v.trace(name)
	t.addLinks(links)
	if target == "" || v.home != "" && posix.Holds(target, v.home) || posix.Holds(target, v.Settings.Project) || target == "/tmp" || Reserved(target) {
		return ""
	}
	t.add(confine.Entry{Kind: confine.Host, Path: target, Source: target})
	return target
}

func (t *toolset) addLinks(links []confine.Entry) {
	for _, link := range links {
		t.add(link)
	}
}

func (t *toolset) add(e confine.Entry) {
	known := func(other confine.Entry) bool { return other.Path == e.Path }
	if !withinAny(confine.SystemDirs(), e.Path) && !slices.ContainsFunc(t.entries, known) {
		t.entries = append(t.entries, e)
	}
}

func (t *toolset) dropCovered() {
	all := slices.Clone(t.entries)
	t.entries = slices.DeleteFunc(t.entries, func(e confine.Entry) bool {
		return slices.ContainsFunc(all, func(outer confine.Entry) bool { return outer.Path != e.Path && posix.Holds(outer.Path, e.Path) })
	})
}
