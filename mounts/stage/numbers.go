package stage

import (
	"fmt"
	"hash/fnv"
	"hash/maphash"
	"sync"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// These bits set our inode numbers apart from the base's.
const (
	madeIno   = 1 << 46
	hashedIno = 1 << 47
)

// number returns the inode number for a file of the base. That is the base's own, which git's index
// remembers, unless it does not tell the file from every other node.
func (s *FS) number(name string, attr mounts.Attr) uint64 {
	ino, usable := s.numbered.recall(name, attr.Ino)
	if !usable {
		ino, usable = attr.Ino, attr.Ino != 0 && attr.Dev == s.dev && (attr.Nlink <= 1 || attr.Mode.IsDir())
	}
	isAnother := func(n *node) bool {
		return n != nil && (n.placed || string(n.Origin) != name || n.Mode.Type() != attr.Mode.Type())
	}
	for ; !usable || isAnother(s.nodes[ino]); usable = true {
		hash := fnv.New64a()
		fmt.Fprint(hash, name, "\x00", ino)
		ino = hashedIno | hash.Sum64()%hashedIno
	}
	s.numbered.note(name, numbering{attr.Ino, ino})
	return ino
}

// numberings keeps each name's number for as long as it leads to the same file. What decided it can
// change with no notice, as when the host makes a hard link elsewhere, and a mount would take a
// new number for another file.
type numberings struct {
	mu     sync.Mutex
	byName map[uint64]numbering // by a hash, to stay small
}

type numbering struct{ inBase, ours uint64 }

var nameSeed = maphash.MakeSeed()

func (t *numberings) recall(name string, inBase uint64) (ours uint64, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last, known := t.byName[maphash.String(nameSeed, name)]
	return last.ours, known && last.inBase == inBase
}

func (t *numberings) note(name string, n numbering) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[uint64]numbering{}
	}
	t.byName[maphash.String(nameSeed, name)] = n
}
