package hostview

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// ExposeFlag is the source of what the command line exposes.
const ExposeFlag = "--expose"

// An Exposure is a host path that the person asked for, with its links resolved.
type Exposure struct {
	config.Exposure
	IsDir bool
}

// Writable reports whether it may be changed from inside.
func (e Exposure) Writable() bool { return e.Mode >= mounts.Write && !e.ReadOnly }

// Resolve is for what is exposed while the workspace is open. It also returns the view's RunsOutside for those paths.
// Calls must not overlap.
func (v *View) Resolve(list []config.Exposure) (_ []Exposure, runsOutside []string, err error) {
	now := newView(Request{Settings: v.Settings, Taken: v.Taken, Roots: slices.Concat(v.changeable, v.changeableLate), Expose: list})
	now.host, now.chosen = v.host, v.chosen
	resolved, err := now.parseExposures()
	if err != nil {
		return nil, nil, err
	}
	for _, e := range resolved {
		v.exposedLate.Add(e.Path)
		if e.Writable() && !slices.Contains(v.changeableLate, e.Path) {
			v.changeableLate = append(v.changeableLate, e.Path)
		}
	}
	err = now.guardAgentsOnTheHost()
	return resolved, now.RunsOutside, err
}

// parseExposures lets a later source replace an earlier one's word on a path.
func (v *View) parseExposures() (list []Exposure, err error) {
	for _, wanted := range v.Expose {
		e, err := v.parseExposure(wanted)
		isSame := func(other Exposure) bool { return other.Path == e.Path }
		if i := slices.IndexFunc(list, isSame); err == nil && i >= 0 && list[i].Source == e.Source {
			err = errors.New("it is exposed twice: keep one")
		}
		switch {
		case err != nil && wanted.Optional:
		case err != nil:
			return nil, config.Errorf(wanted.Source, "%s: %w", wanted.Path, err)
		default:
			list = append(slices.DeleteFunc(list, isSame), e)
		}
		if err == nil && e.Writable() {
			v.changeable = append(v.changeable, e.Path)
		}
	}
	return list, nil
}

func (v *View) parseExposure(wanted config.Exposure) (e Exposure, err error) {
	e.Exposure = wanted
	name := v.inHome(wanted.Path)
	if name == "" {
		return e, errors.New("it names no path")
	}
	if !path.IsAbs(name) {
		name = path.Join(v.Settings.WorkDir, name)
	}
	name = path.Clean(name)
	if e.Path, err = filepath.EvalSymlinks(name); errors.Is(err, fs.ErrNotExist) {
		return e, errors.New("there is no such path: write PATH, PATH:rx, PATH:rw or PATH:rwx for one that exists")
	} else if err != nil {
		return e, err
	}
	switch {
	case withinAny(v.Taken, e.Path):
		return e, fmt.Errorf("%s is in the workspace already", e.Path)
	case Reserved(e.Path) || e.Path == "/tmp":
		return e, fmt.Errorf("the sandbox needs its own %s: expose something further down", e.Path)
	}
	links, target := v.follow(name)
	if target == "" && name != e.Path {
		return e, errors.New("it leads through a link that a program in the sandbox could have made: name the target itself")
	}
	v.links = append(v.links, links...)
	e.IsDir = isDir(e.Path)
	return e, nil
}

// exposeFile shows one file: by itself in a private HOME, and elsewhere through a window on its
// directory. A directory has a window of its own.
func (v *View) exposeFile(e Exposure, homeIsPrivate bool) error {
	if e.IsDir {
		return nil
	}
	if homeIsPrivate && posix.Holds(v.home, e.Path) && !v.mounted(e.Path) {
		v.Parts = append(v.Parts, Part{Kind: ExposedFile, Path: e.Path, Source: e.Path, Mode: e.Mode})
		return nil
	}
	if dir := path.Dir(e.Path); !v.narrowWindow(dir) {
		return config.Errorf(e.Source, "%s: a single file of %s cannot be exposed: put it in a directory and expose that", e.Path, dir)
	}
	v.rule(rules.PathRule{Effect: rules.Show, Mode: e.Mode, Source: cmp.Or(e.Source, ExposeFlag)}, e.Path)
	return nil
}

// parseDevices takes character devices, and directories of them. A block device would lead around the rules.
func parseDevices(names []config.Entry) (entries []confine.Entry, err error) {
	for _, name := range names {
		found, err := devicesAt(name.Text)
		if err != nil {
			return nil, config.Errorf(name.Source, "%s: %w", name.Text, err)
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

func devicesAt(name string) (entries []confine.Entry, err error) {
	target, err := filepath.EvalSymlinks(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no such device")
	case err != nil:
		return nil, err
	case !strings.HasPrefix(target, "/dev/") || posix.Holds("/dev/pts", target):
		return nil, errors.New("name a device beneath /dev that is no terminal, such as /dev/dri")
	}
	err = filepath.WalkDir(target, func(node string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeCharDevice != 0 {
			entries = append(entries, confine.Entry{Kind: confine.Device, Path: node, Source: node})
		}
		return err
	})
	if err == nil && len(entries) == 0 {
		return nil, errors.New("it is no character device: for a disk, mount it and use --expose")
	}
	if name = path.Clean(name); name != target && strings.HasPrefix(name, "/dev/") {
		entries = append(entries, confine.Entry{Kind: confine.Link, Path: name, Source: target})
	}
	return entries, err
}
