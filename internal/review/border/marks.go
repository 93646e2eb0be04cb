package border

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/review/aside"
)

// A mark guards a path of the host that a setting names or a link leads to.
type mark struct {
	kinds aside.Kinds
	// whole is set if all beneath it is guarded too.
	whole bool
	// remote is set if it only has to remain a directory, or absent.
	remote bool
	why    string
	// aliases are links to it: what lies beneath it is guarded if it is under those names.
	aliases []string
}

// marks only grow, so what was guarded once stays so until the workspace closes.
type marks struct {
	mu     sync.RWMutex
	byPath map[string]mark
}

// at returns the sum of the marks on a path. Its aliases are names for the path itself.
func (m *marks) at(name string) (sum mark) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for end := len(name); end > 0 && len(m.byPath) > 0; end = strings.LastIndexByte(name[:end], '/') {
		found := m.byPath[name[:end]]
		if found.whole {
			return mark{kinds: aside.AllKinds, whole: true, why: found.why}
		}
		if end == len(name) {
			sum.kinds, sum.why = found.kinds, found.why
		}
		for _, alias := range found.aliases {
			sum.aliases = append(sum.aliases, alias+name[end:])
		}
	}
	return sum
}

// touches reports whether a mark bears on anything at or beneath a path.
func (m *marks) touches(name string) bool {
	sum := m.at(name)
	return sum.kinds != 0 || len(sum.aliases) > 0
}

// add also keeps each directory on the way from becoming a link.
func (m *marks) add(name string, more mark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byPath == nil {
		m.byPath = map[string]mark{}
	}
	for more.kinds |= aside.Links; name != "/"; name = path.Dir(name) {
		old := m.byPath[name]
		if old.why == "" || more.whole {
			old.why = more.why
		}
		old.kinds, old.whole = old.kinds|more.kinds, old.whole || more.whole
		for _, alias := range more.aliases {
			if !slices.Contains(old.aliases, alias) {
				old.aliases = append(slices.Clip(old.aliases), alias)
			}
		}
		m.byPath[name] = old
		more = mark{kinds: aside.Links}
	}
}

// mark guards the file that a name leads to, which it returns, and every link on the way.
func (g *Guard) mark(name string, m mark) string {
	target, links := g.files.follow(name)
	for _, link := range links {
		if site, _ := g.siteOf(link); site != nil {
			g.marks.add(link, mark{kinds: aside.AllKinds, why: "it is a link on the way to a review path"})
		}
	}
	for _, s := range g.sites.All() {
		if s.root != "" && (within(s.root, target) || within(target, s.root)) {
			g.marks.add(target, m)
			break
		}
	}
	return target
}
