package vfs

import (
	"io/fs"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A node is a file that the kernel knows.
type node struct {
	id uint64
	identity
	// busy counts the requests in progress that keep a kernel lock on this node.
	busy atomic.Int32
	// busySince is when the first of them began, counted from started.
	busySince atomic.Int64
	// quietUntil is when notices about its content count again, likewise.
	quietUntil atomic.Int64
	// nameless is set once it has lost its last name, and unlinked if a request took that.
	nameless, unlinked atomic.Bool
	// hasPages is set if the kernel may have cached some of its content.
	hasPages atomic.Bool
	// guarded is set if a rule refuses a write, or has it asked about.
	guarded atomic.Bool
	// blind is set if it can change with no notice, and isOpen while the checked mode has it open.
	blind, isOpen atomic.Bool
	// changing counts the requests that are changing it, and ownChange is what the last one left.
	changing   atomic.Int32
	ownChange  atomic.Pointer[stamp]
	watchTried atomic.Bool
	fileWatch  *watch // guarded by watches.mu
	split      atomic.Pointer[splitAppend]
	// isTemporary is set if O_TMPFILE made it.
	isTemporary bool
	unseen      unseenWrites
	dir         *directory // nil unless it is one

	// Guarded by tree.mu.
	lookups uint64
	names   []link // several for hard links, the one last looked up first
	seen    stamp  // its content when it was found, or last opened or asked about

	// Guarded by heldFiles.mu.
	held      *heldFile
	opens     []*openFile
	forgotten bool
}

var started = time.Now()

// occupy marks a node as locked by a request until the result is called.
func occupy(n *node) (release func()) {
	if !n.isBusy() {
		n.busySince.Store(int64(time.Since(started)))
	}
	n.busy.Add(1)
	return func() { n.busy.Add(-1) }
}

func (n *node) isBusy() bool { return n.busy.Load() > 0 }

// isHeld reports whether it has been busy for so long that a request must be waiting for a hook or a person.
func (n *node) isHeld() bool {
	return n.isBusy() && time.Since(started)-time.Duration(n.busySince.Load()) > patience
}

// An identity tells a file from the one that replaces it.
type identity struct {
	dev, ino uint64
	kind     fs.FileMode
}

func identify(attr mounts.Attr) identity { return identity{attr.Dev, attr.Ino, attr.Mode.Type()} }

// A stamp changes whenever a file's content does.
type stamp struct{ size, mtime, ctime int64 }

func stampOnWire(attr *fuse.Attr) stamp {
	return stamp{int64(attr.Size), attr.ModTime().UnixNano(), attr.ChangeTime().UnixNano()}
}

func stampOf(attr mounts.Attr) stamp {
	return stamp{attr.Size, attr.Mtime.UnixNano(), attr.Ctime.UnixNano()}
}

// A link is a name in a directory.
type link struct {
	parent *node
	name   string
}

type directory struct {
	watch watch
	// epoch counts the notices about this directory. An answer that was worked out while it
	// moved may already be wrong, and is not cached.
	epoch atomic.Uint32
	// dropping counts its names that are on their way out of the kernel.
	dropping atomic.Int32
	// mayBeLane is set until it is known not to be one.
	mayBeLane atomic.Bool
	// listing is the snapshot that a listing in progress continues from.
	listing atomic.Pointer[[]dirent]

	children map[string]*node // guarded by tree.mu
}

// A tree is the kernel's nodes, and the names that it knows them by.
type tree struct {
	rootPath string

	mu     sync.Mutex
	nodes  map[uint64]*node
	lastID uint64
	peak   int // of len(nodes), since the maps were made
	// shared finds the node of a hard link. A name that a rule bears on gets a node apart,
	// since a request says which node it is about but not by which name.
	shared map[identity]*node
	apart  map[identity][]*node
}

func newTree(rootPath string, root *node) *tree {
	root.id, root.lookups = fuse.FUSE_ROOT_ID, 1
	return &tree{
		rootPath: rootPath, nodes: map[uint64]*node{root.id: root}, lastID: root.id,
		shared: map[identity]*node{}, apart: map[identity][]*node{},
	}
}

func newNode(attr mounts.Attr) *node {
	n := &node{identity: identify(attr), seen: stampOf(attr)}
	if attr.Mode.IsDir() {
		n.dir = &directory{}
	}
	return n
}

// get returns a node that the kernel names, and so cannot have forgotten.
func (t *tree) get(id uint64) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nodes[id]
}

func (t *tree) child(at link) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return at.parent.dir.children[at.name]
}

func (t *tree) namesOf(n *node) []link {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(n.names)
}

// nodesOf returns the nodes that stand for a file under some name, except one.
func (t *tree) nodesOf(file identity, except *node) []*node {
	t.mu.Lock()
	defer t.mu.Unlock()
	nodes := slices.DeleteFunc(slices.Clone(t.apart[file]), func(n *node) bool { return n == except })
	if n := t.shared[file]; n != nil && n != except {
		nodes = append(nodes, n)
	}
	return nodes
}

// path returns the workspace's name for n, or for the entry of n that is given. It returns ""
// if n has lost its name.
func (t *tree) path(n *node, entry string) string {
	parts := make([]string, 0, 16)
	if entry != "" {
		parts = append(parts, entry)
	}
	t.mu.Lock()
	for ; len(n.names) > 0; n = n.names[0].parent {
		parts = append(parts, n.names[0].name)
	}
	t.mu.Unlock()
	switch {
	case n.id != fuse.FUSE_ROOT_ID:
		return ""
	case len(parts) == 0:
		return t.rootPath
	}
	parts = append(parts, strings.TrimSuffix(t.rootPath, "/"))
	slices.Reverse(parts)
	return strings.Join(parts, "/")
}

// find returns the link at a path of the workspace if the kernel knows its directory. For the
// root, the link has no name.
func (t *tree) find(name string) (link, bool) {
	inner, ok := posix.Within(t.rootPath, name)
	if !ok {
		return link{}, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	at := link{parent: t.nodes[fuse.FUSE_ROOT_ID]}
	for part := range strings.SplitSeq(inner[1:], "/") {
		if at.name != "" {
			if at.parent = at.parent.dir.children[at.name]; at.parent == nil || at.parent.dir == nil {
				return link{}, false
			}
		}
		at.name = part
	}
	return at, true
}

// timeout is how long the kernel may trust n's attributes.
func (t *tree) timeout(n *node) time.Duration {
	if n.dir != nil {
		if n.dir.dropping.Load() > 0 || n.dir.mayBeLane.Load() {
			return 0 // so that each path through it can be held
		}
		return n.dir.watch.timeout
	}
	around := t.watchAround(n)
	if n.blind.Load() || around.recheck && n.isOpen.Load() {
		return 0
	}
	return around.timeout
}

// watchAround returns the watch of a file's directory, or the zero one if it has no name.
func (t *tree) watchAround(n *node) watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(n.names) == 0 {
		return watch{}
	}
	return n.names[0].parent.dir.watch
}

// reuse counts a look-up of the node that already stands for e, or returns nil.
func (t *tree) reuse(at link, e dispatcher.Entry) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reuseLocked(at, e)
}

func (t *tree) reuseLocked(at link, e dispatcher.Entry) *node {
	n := at.parent.dir.children[at.name]
	if n == nil || n.identity != identify(e.Attr) {
		if n = t.shared[identify(e.Attr)]; n == nil || e.Attr.Nlink < 2 || e.Ruled {
			return nil
		}
		t.name(at, n)
	}
	// Another name may have gone, with its notice still on the way.
	if i := slices.Index(n.names, at); i > 0 {
		n.names[0], n.names[i] = n.names[i], n.names[0]
	}
	n.lookups++
	return n
}

// add counts a look-up of fresh under a name, unless another request got there first.
func (t *tree) add(at link, e dispatcher.Entry, fresh *node) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.reuseLocked(at, e); n != nil {
		return n
	}
	t.lastID++
	fresh.id, fresh.lookups = t.lastID, 1
	t.enter(at, e, fresh)
	return fresh
}

// succeed counts a look-up of a new node for e, which takes over the id of one that had no name.
func (t *tree) succeed(old *node, at link, e dispatcher.Entry) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	fresh := newNode(e.Attr)
	fresh.id, fresh.lookups = old.id, old.lookups+1
	t.enter(at, e, fresh)
	return fresh
}

func (t *tree) enter(at link, e dispatcher.Entry, fresh *node) {
	t.nodes[fresh.id] = fresh
	t.name(at, fresh)
	switch {
	case fresh.dir != nil || fresh.ino == 0:
	case e.Ruled:
		t.apart[fresh.identity] = append(t.apart[fresh.identity], fresh)
	default:
		t.shared[fresh.identity] = fresh
	}
}

// addNameless counts a look-up of a node that stands for no file.
func (t *tree) addNameless(fresh *node) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	fresh.id, fresh.lookups = t.lastID, 1
	fresh.nameless.Store(true)
	t.nodes[fresh.id] = fresh
	return fresh
}

// recall counts a look-up of a node, unless the kernel has forgotten it.
func (t *tree) recall(n *node) (seen stamp, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known = t.nodes[n.id] == n; known {
		n.lookups++
	}
	return n.seen, known
}

func (t *tree) name(at link, n *node) {
	t.unname(at)
	if at.parent.dir.children == nil {
		at.parent.dir.children = map[string]*node{}
	}
	at.name = strings.Clone(at.name) // it may be part of a whole path, or of a request
	at.parent.dir.children[at.name] = n
	n.names = append(n.names, at)
}

func (t *tree) unname(at link) {
	n := at.parent.dir.children[at.name]
	if n == nil {
		return
	}
	delete(at.parent.dir.children, at.name)
	n.names = slices.DeleteFunc(n.names, func(l link) bool { return l == at })
	if len(n.names) == 0 {
		t.orphan(n)
	}
}

// orphan follows the loss of a node's last name. Its inode number may soon be another file's, and
// a hard link beneath it must go by its other names.
func (t *tree) orphan(n *node) {
	n.nameless.Store(true)
	if n.dir != nil {
		for name := range n.dir.children {
			t.unname(link{n, name})
		}
	}
	if t.shared[n.identity] == n {
		delete(t.shared, n.identity)
	}
	if others := slices.DeleteFunc(t.apart[n.identity], func(o *node) bool { return o == n }); len(others) > 0 {
		t.apart[n.identity] = others
	} else {
		delete(t.apart, n.identity)
	}
}

// remove takes a name from n, if n still has it.
func (t *tree) remove(at link, n *node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at.parent.dir.children[at.name] == n {
		t.unname(at)
	}
}

func (t *tree) move(from, to link, exchange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	moved, other := from.parent.dir.children[from.name], to.parent.dir.children[to.name]
	lift := func(n *node, at link) { // unlike unname, this keeps it among the shared
		delete(at.parent.dir.children, at.name)
		if n != nil {
			n.names = slices.DeleteFunc(n.names, func(l link) bool { return l == at })
		}
	}
	lift(moved, from)
	if exchange {
		lift(other, to)
		if other != nil {
			t.name(from, other)
		}
	}
	if t.unname(to); moved != nil {
		t.name(to, moved)
	}
}

// forget takes back look-ups, and returns the node if the kernel now has none of it.
func (t *tree) forget(id, lookups uint64) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	if n == nil || id == fuse.FUSE_ROOT_ID {
		return nil
	}
	if n.lookups -= min(lookups, n.lookups); n.lookups > 0 {
		return nil
	}
	for len(n.names) > 0 {
		t.unname(n.names[0])
	}
	delete(t.nodes, id)
	t.shrink()
	return n
}

// shrink gives memory back once the kernel has forgotten most of a large tree. Go's maps never do,
// and an idle process would not collect for minutes.
func (t *tree) shrink() {
	const large, settleTime = 10_000, time.Second
	if t.peak = max(t.peak, len(t.nodes)); t.peak < large || len(t.nodes) > t.peak/4 {
		return
	}
	t.peak = len(t.nodes)
	t.nodes, t.shared, t.apart = compact(t.nodes), compact(t.shared), compact(t.apart)
	time.AfterFunc(settleTime, debug.FreeOSMemory)
}

func compact[K comparable, V any](m map[K]V) map[K]V { return maps.Collect(maps.All(m)) }

// restamp records n's stamp, and returns the last one.
func (t *tree) restamp(n *node, now stamp) (before stamp) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, n.seen = n.seen, now
	return before
}

// links returns every name that the kernel knows, and every directory.
func (t *tree) links() (names []link, dirs []*node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.nodes {
		if names = append(names, n.names...); n.dir != nil {
			dirs = append(dirs, n)
		}
	}
	return names, dirs
}

// parent returns the directory that holds n, or n if there is none.
func (t *tree) parent(n *node) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(n.names) == 0 {
		return n
	}
	return n.names[0].parent
}
