package analysis

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

// areScratch reports whether there are words, and each is sure to be a scratch file.
func (w *walker) areScratch(words []string) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !w.isScratch(word) })
}

// isScratch reports whether a word is sure to name something beneath a temporary directory, other
// than the project or HOME, which may lie there too.
func (w *walker) isScratch(word string) bool {
	if w.budget -= len(word); w.budget < 0 || w.sharesTemp || strings.Contains(word, "..") {
		return false
	}
	if strings.HasPrefix(word, catalog.Filled) {
		filled := w.filled
		w.filled = nil
		defer func() { w.filled = filled }()
		return w.areScratch(filled)
	}
	name := w.surely(w.withoutTMPDIR(word))
	if known, _, open := strings.Cut(name, unknown); open {
		name = known + "*"
	}
	if name = path.Clean(name); strings.Contains(name, "..") || !isTemporary(name) {
		return false
	}
	if w.elsewhere {
		return true
	}
	names := []string{name}
	if w.place.Resolve != nil {
		names = append(names, w.place.Resolve(name))
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		return !isTemporary(name) || overlaps(name, cmp.Or(w.place.Project, w.place.Dir)) || overlaps(name, w.place.Home)
	})
}

// withoutTMPDIR puts /tmp for the variable, unless it would be a disaster for that to be unset.
func (w *walker) withoutTMPDIR(word string) string {
	variable, rest, _ := strings.Cut(strings.TrimLeft(word, unknown), "/")
	if after, ok := strings.CutPrefix(rest, "tmp}/"); ok && variable == "${TMPDIR:-" {
		variable, rest = "$TMPDIR", after
	}
	top, _, _ := strings.Cut(rest, "/")
	isSystem := Protected("/"+top) != "" || oneOf(top, "home root var srv opt mnt media run") || strings.IndexAny(top, "*?[") == 0
	if w.settable == nil || !isUnknown(word) || !oneOf(variable, "$TMPDIR ${TMPDIR} ${TMPDIR:?}") || isSystem {
		return word
	}
	return "/tmp/" + rest
}

var temporaryDirs = [...]string{"/tmp", "/var/tmp", "/dev/shm", "/private/tmp"}

// isTemporary is false for such a directory itself, and for all that is in it at once.
func isTemporary(name string) bool {
	return slices.ContainsFunc(temporaryDirs[:], func(dir string) bool {
		rest, inside := strings.CutPrefix(name, dir+"/")
		top, _, _ := strings.Cut(rest, "/")
		return inside && strings.Trim(top, ".*") != ""
	})
}

// overlaps reports whether a pattern may name a directory, something in it or one that holds it.
func overlaps(pattern, dir string) bool {
	if slices.ContainsFunc(temporaryDirs[:], func(temporary string) bool { return posix.Holds(cmp.Or(dir, "/"), temporary) }) {
		return false
	}
	patterns, names := strings.Split(pattern, "/"), strings.Split(dir, "/")
	for i := range min(len(patterns), len(names)) {
		if matches, err := path.Match(patterns[i], names[i]); err == nil && !matches && patterns[i] != names[i] {
			return false
		}
	}
	return true
}
