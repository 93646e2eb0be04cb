package assembly

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// waivers lifts what any one of its members does.
type waivers []ruleset.Waiver

func (all waivers) Waives(q ruleset.Query) bool {
	for _, waiver := range all {
		if waiver != nil {
			if waiver.Waives(q) {
				return true
			}
		}
	}
	return false
}

func (all waivers) Changed(path string) {
	for _, waiver := range all {
		if waiver != nil {
			waiver.Changed(path)
		}
	}
}

// homeWaiver keeps the presets out of the private HOME, as real programs meet none there.
type homeWaiver struct{ tree *tree }

func (w homeWaiver) Waives(q ruleset.Query) bool {
	m, _ := w.tree.plain.Table().Find(q.Path)
	return m != nil && w.tree.isPrivate(m.Prefix)
}

func (homeWaiver) Changed(string) {}

// temporaryName matches the names under which programs write a file before they rename it into place.
// Each has a random part or says that it is temporary, so that it is nobody's name for a secret.
var temporaryName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.+?)(?:\.tmp(?:[.-]?[0-9a-zA-Z]+){0,2}|[.-][0-9a-f-]{6,}\.tmp|\.\d+(?:\.[0-9a-f]+)?\.tmp|\.\d{6,}|___jb_tmp___)$`)
})

// saveWaiver lets a file that is an exception in its layer be saved through a temporary name, which
// would be none. What the host has put under such a name stays under the rule.
type saveWaiver struct {
	tree *tree
	// sets returns the layer alone: as it is, and without its exceptions and waiver.
	sets func() (whole, strict *ruleset.Set)

	mu   sync.Mutex
	made map[string]mounts.Attr
}

func (t *tree) saveWaiver(layer ruleset.Layer) *saveWaiver {
	return &saveWaiver{tree: t, made: map[string]mounts.Attr{}, sets: sync.OnceValues(func() (whole, strict *ruleset.Set) {
		whole, _ = ruleset.Compile(t.settings.Roots(), layer) // it has compiled among the others
		strict, _ = ruleset.Compile(t.settings.Roots(), ruleset.Layer{Paths: slices.DeleteFunc(slices.Clone(layer.Paths), widens)})
		return whole, strict
	})}
}

func (w *saveWaiver) isException(name string) bool {
	writable := func(set *ruleset.Set) bool {
		d := set.Judge(ruleset.Query{Path: name})
		return d.Hidden == nil && d.Write.Allows()
	}
	whole, strict := w.sets()
	return writable(whole) && !writable(strict)
}

func (w *saveWaiver) Waives(q ruleset.Query) bool {
	match := temporaryName().FindStringSubmatch(path.Base(q.Path))
	if match == nil || q.Dir || q.From != "" {
		return false
	}
	if !w.isException(path.Join(path.Dir(q.Path), match[1])) {
		return false
	}
	info, err := w.tree.unruled.Lstat(q.Path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	made, now := w.made[q.Path], mounts.AttrOf(info)
	return made.Ino == now.Ino && made.Size == now.Size && made.Ctime.Equal(now.Ctime)
}

func (w *saveWaiver) Changed(name string) {
	if !temporaryName().MatchString(path.Base(name)) {
		return
	}
	info, err := w.tree.unruled.Lstat(name)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		delete(w.made, name)
		return
	}
	w.made[name] = mounts.AttrOf(info)
}
