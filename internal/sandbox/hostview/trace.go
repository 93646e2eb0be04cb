package hostview

import (
	"io/fs"
	"os"
	"path"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

// trace follows an absolute path on the host, and returns the links on its way. The target is ""
// if it is missing, or if the way leads into what the sandbox can change: nothing there may
// choose what is shown.
func (v *View) trace(name string) (links []confine.Entry, target string) {
	links, target = v.follow(name)
	if target == "" || withinAny(v.changeable, target) {
		return links, ""
	}
	return links, target
}

// follow is trace for a target that may lie in what the sandbox can change. It follows no link there.
func (v *View) follow(name string) (links []confine.Entry, target string) {
	if !path.IsAbs(name) {
		return nil, ""
	}
	target, err := symlink.Follow(name, func(at, _ string) (string, error) {
		if isLink, err := v.isLink(at); !isLink {
			return "", err
		}
		if withinAny(v.changeable, at) {
			return "", os.ErrPermission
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
