package hostview

import (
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

const exposeSource = "--expose"

// An exposure is a host path that the person asked for.
type exposure struct {
	path  string // with links resolved
	isDir bool
	mode  mounts.Mode
}

func (v *View) parseExposures() ([]exposure, error) {
	var list []exposure
	for _, text := range v.Expose {
		e, err := v.parseExposure(text)
		if err == nil && slices.ContainsFunc(list, func(other exposure) bool { return other.path == e.path }) {
			err = errors.New("it is exposed twice: keep one")
		}
		if err != nil {
			return nil, config.Errorf(exposeSource, "%s: %w", text, err)
		}
		if list = append(list, e); e.mode > mounts.Read {
			v.changeable = append(v.changeable, e.path)
		}
	}
	return list, nil
}

func (v *View) parseExposure(text string) (e exposure, err error) {
	name, mode := splitMode(text)
	if name = v.inHome(name); name == "" {
		return e, errors.New("it names no path")
	}
	if !path.IsAbs(name) {
		name = path.Join(v.Settings.WorkDir, name)
	}
	name, e.mode = path.Clean(name), mode
	if e.path, err = filepath.EvalSymlinks(name); errors.Is(err, fs.ErrNotExist) {
		return e, errors.New("there is no such path: write PATH, PATH:rw or PATH:rwx for one that exists")
	} else if err != nil {
		return e, err
	}
	switch {
	case withinAny(v.Taken, e.path):
		return e, fmt.Errorf("%s is in the workspace already", e.path)
	case Reserved(e.path) || e.path == "/tmp":
		return e, fmt.Errorf("the sandbox needs its own %s: expose something further down", e.path)
	}
	links, target := v.trace(name)
	if target == "" && name != e.path {
		return e, errors.New("it leads through a link that a program in the sandbox could have made: name the target itself")
	}
	v.links = append(v.links, links...)
	e.isDir = isDir(e.path)
	return e, nil
}

func splitMode(text string) (name string, mode mounts.Mode) {
	if i := strings.LastIndexByte(text, ':'); i >= 0 {
		if text[i+1:] == "ro" {
			return text[:i], mounts.Read
		}
		if mode, err := mounts.ParseMode(text[i+1:]); err == nil {
			return text[:i], mode
		}
	}
	return text, mounts.Read
}

// exposeFile shows one file: by itself in a private HOME, and elsewhere through a window on its
// directory. A directory has a window of its own.
func (v *View) exposeFile(e exposure, homeIsPrivate bool) error {
	if e.isDir {
		return nil
	}
	if homeIsPrivate && posix.Holds(v.home, e.path) && !v.mounted(e.path) {
		v.Parts = append(v.Parts, Part{Kind: ExposedFile, Path: e.path, Source: e.path, Mode: e.mode})
		return nil
	}
	if dir := path.Dir(e.path); !v.narrowWindow(dir) {
		return config.Errorf(exposeSource, "%s: a single file of %s cannot be exposed: put it in a directory and expose that", e.path, dir)
	}
	v.rule(rules.PathRule{Effect: rules.Show, Mode: e.mode, Source: exposeSource}, e.path)
	return nil
}

// parseDevices takes character devices, and directories of them. A block device would lead around the rules.
func parseDevices(names []string) (entries []confine.Entry, err error) {
	for _, name := range names {
		found, err := devicesAt(name)
		if err != nil {
			return nil, config.Errorf("--device", "%s: %w", name, err)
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
