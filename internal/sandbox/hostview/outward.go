package hostview

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// manyEntries is the size from which reading a directory's links would delay every start.
const manyEntries = 50

// linksOutOf returns the names of the links in dir that lead out of root and out of the system's
// directories. The answer for a large directory is kept for as long as that is unchanged.
func (v *View) linksOutOf(root, dir string) (names []string) {
	version := versionOf(dir) + versionOf("/etc/alternatives") + "\x00"
	note := filepath.Join(v.Settings.Dirs.State, "tools", digest(root+"\x00"+dir))
	noted, _ := os.ReadFile(note) // without it, the directory is read
	if rest, ok := strings.CutPrefix(string(noted), version); ok {
		return strings.FieldsFunc(rest, func(r rune) bool { return r == 0 })
	}
	entries, _ := os.ReadDir(dir) // nothing runs by name from a directory that cannot be listed
	for _, entry := range entries {
		if isLinkEntry(entry) && v.leadsOut(root, path.Join(dir, entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	if len(entries) >= manyEntries {
		if os.MkdirAll(filepath.Dir(note), 0o700) == nil {
			_ = state.ReplaceFile(note, []byte(version+strings.Join(names, "\x00")), 0o600) // it only saves time
		}
	}
	return names
}

func (v *View) leadsOut(root, link string) bool {
	isOut := func(name string) bool { return !posix.Holds(root, name) && !withinAny(confine.SystemDirs(), name) }
	links, target := v.follow(link)
	for _, further := range links {
		if isOut(further.Path) {
			return true
		}
	}
	return target == "" || isOut(target)
}

func versionOf(dir string) string {
	info, err := os.Stat(dir)
	if err != nil {
		return "-"
	}
	attr := mounts.AttrOf(info)
	return fmt.Sprint(attr.Ino, attr.Ctime.UnixNano(), " ")
}
