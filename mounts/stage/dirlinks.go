package stage

import (
	"time"

	"github.com/spf13/afero"
)

// baseSubdirs are the directories in one of the base, as of its last change.
type baseSubdirs struct {
	changed time.Time
	names   []string
}

// linksOfDir counts a placed directory's links as a disk does: its name, its "." and each ".." that leads to
// it. If the base cannot be read it returns 1, which tells find that the count means nothing.
func (s *FS) linksOfDir(n *node) uint32 {
	links := 2 + n.subdirs
	if n.Origin == "" {
		return links
	}
	origin, err := s.baseAttr(string(n.Origin))
	switch {
	case isAbsent(err):
		return links
	case err != nil || !s.baseTraits.NoFollow || origin.Nlink < 2 || s.partial: // a partial stage's owner goes by the base
		return 1
	}
	known := n.baseSubdirs.Load()
	if known == nil || !known.changed.Equal(origin.Ctime) {
		infos, err := afero.ReadDir(s.base, string(n.Origin))
		if err != nil {
			return 1
		}
		known = &baseSubdirs{changed: origin.Ctime}
		for _, info := range infos {
			if info.IsDir() {
				known.names = append(known.names, info.Name())
			}
		}
		n.baseSubdirs.Store(known)
	}
	for _, name := range known.names {
		if _, staged := n.children[name]; !staged {
			links++
		}
	}
	return links
}
