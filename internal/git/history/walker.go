package history

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
)

// A few small trees can name more paths than any walk could visit.
const (
	maxDirectories = 1 << 20
	maxPathSize    = 4096
	maxTagDepth    = 64
)

// ErrTooManyPaths is the error for trees beyond the limits of a walk.
var ErrTooManyPaths = fmt.Errorf("its trees hold more than %d directories, or a path of more than %d bytes", maxDirectories, maxPathSize)

// A walker reads its scan, and keeps what it finds to itself.
type walker struct {
	scan   *Scan
	reader *objectdb.Reader
	top    *directory
	size   int

	seen  map[uint64]struct{}
	found Findings
	// arrived lists the trees that are no longer missing.
	arrived []object.ID
	problem error
}

// A directory is one path, in whatever commit.
type directory struct {
	// path is empty or ends in a slash.
	path string
	key  uint64
	// coveredBy is the path of the directory, this or one above, that is covered whole.
	coveredBy string
	// last is the tree that was last walked here. The next is mostly the same.
	last     []byte
	children map[string]*directory
}

func (s *Scan) newWalker() *walker {
	w := &walker{scan: s, reader: s.db.Reader(), seen: map[uint64]struct{}{}, found: newFindings("")}
	w.top = w.newDirectory("", "")
	return w
}

func (w *walker) newDirectory(path, coveredBy string) *directory {
	if w.size++; coveredBy == "" && path != "" && w.scan.judge(strings.TrimSuffix(path, "/"), true) != 0 {
		coveredBy = path
	}
	sum := sha256.Sum256([]byte(w.scan.Salt + path))
	return &directory{path: path, key: keyOf(sum[:]), coveredBy: coveredBy}
}

func (w *walker) child(parent *directory, name []byte) *directory {
	child := parent.children[string(name)]
	if child == nil {
		if parent.children == nil {
			parent.children = map[string]*directory{}
		}
		child = w.newDirectory(parent.path+string(name)+"/", parent.coveredBy)
		parent.children[string(name)] = child
	}
	return child
}

func (w *walker) directory(path string) *directory {
	dir := w.top
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		dir = w.child(dir, []byte(name))
	}
	return dir
}

func (w *walker) fail(err error) { w.problem = cmp.Or(w.problem, err) }

func (w *walker) root(id object.ID, depth int) {
	kind, err := w.scan.db.Kind(id)
	if err != nil || depth > maxTagDepth {
		return
	}
	switch kind {
	case object.Blob: // it leads nowhere
	case object.Commit:
		links, err := w.reader.Commit(id)
		if err != nil {
			w.fail(fmt.Errorf("commit %s: %w", id, err))
			return
		}
		w.tree([]byte(links.Tree), w.top)
	case object.Tag:
		content, _ := w.reader.Content(id, object.Tag)
		if target, err := object.ParseTag(content); err == nil {
			w.root(target, depth+1)
		}
	case object.Tree:
		paths, wanted := w.scan.Missing[id]
		if w.arrived = append(w.arrived, id); !wanted {
			paths = []string{""}
		}
		for _, path := range paths {
			w.tree([]byte(id), w.directory(path))
		}
		return
	}
	w.seen[keyOf([]byte(id))] = struct{}{}
}

func (w *walker) tree(id []byte, dir *directory) {
	key := keyOf(id) ^ dir.key
	if _, walked := w.seen[key]; walked || w.scan.seen.has(key) {
		return
	}
	if w.size > maxDirectories || len(dir.path) > maxPathSize {
		w.fail(ErrTooManyPaths)
		return
	}
	content, err := w.reader.Content(object.ID(id), object.Tree)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			w.fail(fmt.Errorf("tree %x: %w", id, err))
		}
		w.found.Missing[object.ID(id)] = union(w.found.Missing[object.ID(id)], []string{dir.path})
		return
	}
	w.seen[key], w.seen[keyOf(id)] = struct{}{}, struct{}{}

	last := dir.last
	dir.last = content
	for len(content) > 0 {
		mode, name, child, rest, ok := object.CutEntry(content, len(id))
		if !ok {
			return
		}
		var same bool
		last, same = skipTo(last, content[:len(content)-len(rest)], name, len(id))
		switch content = rest; {
		case same:
		case mode.IsTree():
			w.tree(child, w.child(dir, name))
		case mode.IsBlob():
			w.blob(child, dir, name, mode)
		}
	}
}

// skipTo moves past the entries of a tree up to a name, and reports whether it had that very entry.
func skipTo(tree, entry, name []byte, idSize int) (rest []byte, same bool) {
	for {
		if rest, same = bytes.CutPrefix(tree, entry); same {
			return rest, true
		}
		_, next, _, rest, ok := object.CutEntry(tree, idSize)
		if !ok || bytes.Compare(next, name) > 0 {
			return tree, false
		}
		tree = rest
	}
}

func (w *walker) blob(rawID []byte, dir *directory, name []byte, mode object.Mode) {
	path, cover := dir.coveredBy, Firm
	if path == "" {
		path = dir.path + string(name)
		cover = CoverOf(w.scan.judge, path, mode)
	}
	if cover == 0 || cover == Soft && w.scan.Vouched(object.ID(rawID)) {
		w.seen[keyOf(rawID)] = struct{}{}
		return
	}
	blob := w.found.Blobs[object.ID(rawID)]
	if blob.Cover |= cover; cover&Soft != 0 && !slices.Contains(blob.SoftNames, path) {
		blob.SoftNames = append(blob.SoftNames, path)
	}
	w.found.Blobs[object.ID(rawID)], w.found.Paths[path] = blob, cover
}

// CoverOf judges an entry. A link may lead to a directory, and is judged as both.
func CoverOf(judge Judge, path string, mode object.Mode) Cover {
	path = strings.TrimSuffix(path, "/")
	if mode.IsBlob() && !mode.IsLink() {
		return judge(path, false)
	}
	return judge(path, false) | judge(path, true)
}
