package dispatcher

import (
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Where a directory ignores case, a file goes by the name that it is listed under, and a rule covers
// every spelling of its pattern: a new .MCP.json is the .mcp.json that the host's programs will open.

// mayIgnoreCase reports whether that could be so on the way to a path of the volume, which may be nil.
func (vol *volume) mayIgnoreCase(inner string) bool {
	if vol == nil {
		return false
	}
	ignorer, ok := vol.FS.(capability.CaseIgnorer)
	return ok && ignorer.MayIgnoreCase(inner[:max(strings.LastIndexByte(inner, '/'), 1)])
}

func (d *Dispatcher) mayIgnoreCase(name string) bool {
	vol, inner := d.find(name)
	return vol.mayIgnoreCase(inner)
}

// ignoresCase tries out whether a directory on the way to name does. In doubt it does.
func (d *Dispatcher) ignoresCase(name string) bool {
	vol, inner := d.find(name)
	if slices.ContainsFunc(components(inner), backend.IsOddName) {
		return true
	}
	for inner != "/" {
		if inner = path.Dir(inner); vol.probeCase(inner) {
			return true
		}
	}
	return false
}

// maxProbed is the most names in a directory that are tried.
const maxProbed = 64

// probeCase tries every name, since one that is staged or unsent has no other spelling yet.
func (vol *volume) probeCase(dir string) (ignores bool) {
	names, err := backend.Names(vol.FS, dir)
	if err != nil {
		return mounts.Errno(err) != syscall.ENOENT
	}
	names = slices.DeleteFunc(names, func(name string) bool { return swapCase(name) == name })
	if len(names) == 0 || len(names) > maxProbed {
		return true
	}
	return slices.ContainsFunc(names, func(name string) bool {
		if slices.Contains(names, swapCase(name)) {
			return false
		}
		_, err := vol.lstat(join(dir, swapCase(name)))
		return mounts.Errno(err) != syscall.ENOENT
	})
}

func swapCase(name string) string {
	swapped := []byte(name)
	for i, b := range swapped {
		if b < utf8.RuneSelf && unicode.IsLetter(rune(b)) {
			swapped[i] ^= 'a' ^ 'A'
		}
	}
	return string(swapped)
}

// respell returns t under the name that its directory lists.
func (v *View) respell(t target) (target, error) {
	if !t.exists || t.inner == "/" || !t.vol.mayIgnoreCase(t.inner) || v.d.isWay(t.path) {
		return t, nil
	}
	dir, typed := backend.Split(t.inner)
	if !backend.IsOddName(typed) {
		if swapCase(typed) == typed {
			return t, nil
		}
		if _, err := t.vol.lstat(join(dir, swapCase(typed))); mounts.Errno(err) == syscall.ENOENT {
			return t, nil
		}
	}
	listed, err := t.vol.listedName(dir, typed, t.attr)
	if err != nil || listed == typed {
		return t, err
	}
	return v.locate(join(path.Dir(t.path), listed))
}

func (vol *volume) listedName(dir, typed string, file mounts.Attr) (string, error) {
	if vol.listings.has(dir, typed) {
		return typed, nil
	}
	names, err := backend.Names(vol.FS, dir)
	if err != nil {
		return "", err
	}
	if vol.listings.note(dir, names); slices.Contains(names, typed) {
		return typed, nil
	}
	folded := ruleset.Fold(typed)
	i := slices.IndexFunc(names, func(name string) bool { return ruleset.Fold(name) == folded })
	if i < 0 { // a short name, such as GIT~1
		i = slices.IndexFunc(names, func(name string) bool {
			attr, err := vol.lstat(join(dir, name))
			return err == nil && attr.SameFile(file)
		})
	}
	if i < 0 {
		return "", syscall.ENOENT
	}
	return names[i], nil
}

// listings remembers for a moment which spellings are listed, so that a walk lists each directory once.
type listings struct {
	mu      sync.Mutex
	byDir   map[string][]string
	started time.Time
}

const listingLife = time.Second

func (l *listings) has(dir, name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.started) > listingLife {
		l.byDir, l.started = map[string][]string{}, time.Now()
	}
	_, found := slices.BinarySearch(l.byDir[dir], name)
	return found
}

// Preconditions: has was called.
func (l *listings) note(dir string, names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byDir[dir] = slices.Sorted(slices.Values(names))
}

// keepNewSpelling lets a rename change nothing but the spelling of a name.
func (v *View) keepNewSpelling(from, to *target, typed string) {
	if base := path.Base(typed); from.path == to.path && base != path.Base(to.path) && isName(base) && to.vol.mayIgnoreCase(to.inner) {
		*to = target{path: join(path.Dir(to.path), base), vol: to.vol, inner: join(path.Dir(to.inner), base), aliases: to.aliases}
		v.judge(to, mayLeadOn(from.attr.Mode))
	}
}
