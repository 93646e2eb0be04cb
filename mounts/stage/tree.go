package stage

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// A meta is what the log holds of a node. Times are in nanoseconds since 1970.
type meta struct {
	Ino uint64 `json:"ino"`
	// Origin is the path in the base whose entries a directory shows, or that a file came from.
	Origin text `json:"origin,omitempty"`
	// Own is set once the mode, owner, xattrs and content no longer follow the base.
	Own  bool        `json:"own,omitempty"`
	Mode fs.FileMode `json:"mode"`
	UID  uint32      `json:"uid"`
	GID  uint32      `json:"gid"`
	// A regular file has its Atime and Mtime on its blob.
	Atime  int64           `json:"atime,omitempty"`
	Mtime  int64           `json:"mtime,omitempty"`
	Ctime  int64           `json:"ctime,omitempty"`
	Blob   uint64          `json:"blob,omitempty"`
	Target text            `json:"target,omitempty"`
	Xattrs textMap[[]byte] `json:"xattrs,omitempty"`
}

// A node is a file of the stage. One that is not placed stands for a file of the base, and
// lasts for one call or while it is open.
type node struct {
	meta
	// placed is set once the log has the node; links counts its names from then on.
	placed bool
	links  uint32
	// children overrides the entries of the origin. A nil node is a whiteout.
	children map[string]*node
	// subdirs counts the directories among them.
	subdirs     uint32
	baseSubdirs atomic.Pointer[baseSubdirs]
	// seen is what the base said of a node that is not placed.
	seen mounts.Attr

	opens     int
	file      afero.File // the content of an open regular file: its blob, or the base's file
	appending sync.Mutex
}

func (n *node) isDir() bool   { return n != nil && n.Mode.IsDir() }
func (n *node) removed() bool { return n.placed && n.links == 0 }

// A stamp is the state of a path in the base when the stage first touched it.
type stamp struct {
	Absent bool        `json:"absent,omitempty"`
	Mode   fs.FileMode `json:"mode"`
	Ino    uint64      `json:"ino,omitempty"`
	Size   int64       `json:"size,omitempty"`
	Mtime  int64       `json:"mtime,omitempty"`
	Ctime  int64       `json:"ctime,omitempty"`
}

func stampOf(a mounts.Attr) stamp {
	if a.Mode.IsDir() {
		return stamp{Mode: a.Mode}
	}
	return stamp{Mode: a.Mode, Ino: a.Ino, Size: a.Size, Mtime: a.Mtime.UnixNano(), Ctime: a.Ctime.UnixNano()}
}

// attr is nil for a file that was absent.
func (s stamp) attr() *mounts.Attr {
	if s.Absent {
		return nil
	}
	return &mounts.Attr{Mode: s.Mode, Ino: s.Ino, Size: s.Size, Mtime: time.Unix(0, s.Mtime), Ctime: time.Unix(0, s.Ctime), Nlink: 1}
}

// An entry gives a name in a directory to a node. With no node it is a whiteout, or with
// Clear no entry at all.
type entry struct {
	Dir   uint64 `json:"dir"`
	Name  text   `json:"name"`
	Node  uint64 `json:"node,omitempty"`
	Clear bool   `json:"clear,omitempty"`
}

// A record is one line of the log, and takes effect whole or not at all.
type record struct {
	Nodes   []meta  `json:"nodes,omitempty"`
	Entries []entry `json:"entries,omitempty"`
	// Time, if set, is the new time of the entries' directories, and the change time of their nodes.
	Time   int64          `json:"time,omitempty"`
	Stamps textMap[stamp] `json:"stamps,omitempty"`
	// Moves says when directories of the base were moved, which touches all that they hold.
	Moves textMap[int64] `json:"moves,omitempty"`
	// Serial is the last number given to a node or blob. Blobs up to Shared may belong to a
	// snapshot, and never change.
	Serial uint64 `json:"serial,omitempty"`
	Shared uint64 `json:"shared,omitempty"`
}

// A tree is the sum of some records.
type tree struct {
	root *node
	// nodes has the placed nodes and the open ones.
	nodes map[uint64]*node
	// dirs has the placed directories by origin.
	dirs           map[text]*node
	stamps         map[text]stamp
	moves          map[text]int64
	serial, shared uint64
}

func newTree() *tree {
	return &tree{nodes: map[uint64]*node{}, dirs: map[text]*node{}, stamps: map[text]stamp{}, moves: map[text]int64{}}
}

// play applies a record, and returns the nodes that it left without a name. The first node
// of all is the root.
func (t *tree) play(r *record) (nameless []*node) {
	for _, m := range r.Nodes {
		n := t.nodes[m.Ino]
		if n == nil {
			n = &node{}
			t.nodes[m.Ino] = n
		}
		n.meta, n.placed = m, true
		if n.isDir() && m.Origin != "" {
			t.dirs[m.Origin] = n
		}
		if t.root == nil {
			t.root, n.links = n, 1
		}
	}
	for _, e := range r.Entries {
		if old := t.enter(e, r.Time); old != nil {
			nameless = append(nameless, old)
		}
	}
	maps.Copy(t.stamps, r.Stamps)
	maps.Copy(t.moves, r.Moves)
	t.serial, t.shared = max(t.serial, r.Serial), max(t.shared, r.Shared)
	return slices.DeleteFunc(nameless, func(n *node) bool { return n.links > 0 })
}

func (t *tree) enter(e entry, when int64) (old *node) {
	dir, n := t.nodes[e.Dir], t.nodes[e.Node]
	if old = dir.children[string(e.Name)]; old != nil {
		old.links--
	}
	if n != nil {
		n.links++
	}
	if old.isDir() {
		dir.subdirs--
	}
	if n.isDir() {
		dir.subdirs++
	}
	if dir.children == nil {
		dir.children = map[string]*node{}
	}
	if dir.children[string(e.Name)] = n; e.Clear {
		delete(dir.children, string(e.Name))
	}
	if when == 0 {
		return old
	}
	dir.Mtime = when
	for _, changed := range []*node{dir, old, n} {
		if changed != nil {
			changed.Ctime = when
		}
	}
	return old
}

// fits reports whether a record refers only to nodes that exist.
func (t *tree) fits(r *record) bool {
	fresh := make(map[uint64]bool, len(r.Nodes))
	for _, m := range r.Nodes {
		fresh[m.Ino] = true
	}
	known := func(ino uint64) bool { return fresh[ino] || t.nodes[ino] != nil }
	return !fresh[0] && !slices.ContainsFunc(r.Entries, func(e entry) bool { return !known(e.Dir) || e.Node != 0 && !known(e.Node) })
}

func (t *tree) forget(n *node) {
	if t.nodes[n.Ino] == n {
		delete(t.nodes, n.Ino)
	}
	if t.dirs[n.Origin] == n {
		delete(t.dirs, n.Origin)
	}
}

// whole returns one record that makes the tree.
func (t *tree) whole() *record {
	r := &record{Nodes: []meta{t.root.meta}, Stamps: t.stamps, Moves: t.moves, Serial: t.serial, Shared: t.shared}
	for _, n := range t.nodes {
		if n.links == 0 {
			continue
		}
		if n != t.root {
			r.Nodes = append(r.Nodes, n.meta)
		}
		for name, child := range n.children {
			e := entry{Dir: n.Ino, Name: text(name)}
			if child != nil {
				e.Node = child.Ino
			}
			r.Entries = append(r.Entries, e)
		}
	}
	return r
}

// A text is a name that JSON keeps exactly, even if it is not UTF-8.
type text string

func (t text) escaped() string {
	quoted := strconv.Quote(string(t))
	return quoted[1 : len(quoted)-1]
}

func (t text) MarshalText() ([]byte, error) { return []byte(t.escaped()), nil }

func (t *text) UnmarshalText(escaped []byte) error {
	plain, err := strconv.Unquote(`"` + string(escaped) + `"`)
	*t = text(plain)
	return err
}

// A textMap escapes its keys, which encoding/json would unescape but not escape.
type textMap[V any] map[text]V

func (m textMap[V]) MarshalJSON() ([]byte, error) {
	escaped := make(map[string]V, len(m))
	for key, value := range m {
		escaped[key.escaped()] = value
	}
	return json.Marshal(escaped)
}
