package border

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
)

// The modes that git gives to what is not a directory.
const (
	fileMode      object.Mode = 0o100644
	programMode   object.Mode = 0o100755
	linkMode      object.Mode = 0o120000
	submoduleMode object.Mode = 0o160000
)

// A version is what a commit has at a path. It is zero for nothing, and for a directory.
type version struct {
	Mode object.Mode `json:"mode,omitempty"`
	ID   string      `json:"id,omitempty"`
}

func versionOf(e object.Entry) version {
	if e.Mode == 0 || e.Mode.IsTree() {
		return version{}
	}
	return version{e.Mode, e.ID.String()}
}

// A fact is a version at a path from the top of the repository.
type fact struct {
	Path string
	version
}

// history reads commits and trees, and believes none that does not match its name.
type history struct {
	files   *hostFS
	stores  map[string]*objectdb.DB
	commits map[object.ID]object.Links
	trees   map[object.ID]map[string]object.Entry
	// submodules has the repositories of those whose working tree has gone.
	submodules map[string]gitindex.Repo
}

func (h *history) init() {
	if h.stores == nil {
		h.stores, h.submodules = map[string]*objectdb.DB{}, map[string]gitindex.Repo{}
		h.commits, h.trees = map[object.ID]object.Links{}, map[object.ID]map[string]object.Entry{}
	}
}

func (h *history) close() {
	for _, db := range h.stores {
		db.Close()
	}
}

func (h *history) remember(top string) {
	h.init()
	if repo, ok := gitindex.At(h.files, top); ok {
		h.submodules[top] = repo
	}
}

func (h *history) read(repo gitindex.Repo, id object.ID, kind object.Kind) (content []byte, format *objectdb.DB, err error) {
	h.init()
	db := h.stores[repo.CommonDir]
	if db == nil {
		db = objectdb.New(h.files, repo.CommonDir+"/objects", repo.Format())
		h.stores[repo.CommonDir] = db
	}
	if !db.Has(id) {
		if err := db.Reload(); err != nil {
			return nil, nil, err
		}
	}
	content, err = db.Reader().Content(id, kind)
	if err == nil && object.Sum(db.Format, kind, content) != id {
		err = fmt.Errorf("%s: %w", id, object.ErrDamaged)
	}
	return content, db, err
}

func (h *history) commit(repo gitindex.Repo, id object.ID) (object.Links, error) {
	if links, known := h.commits[id]; known || id == "" {
		return links, nil
	}
	content, _, err := h.read(repo, id, object.Commit)
	if err != nil {
		return object.Links{}, err
	}
	links, err := object.ParseCommit(content)
	if err == nil {
		h.commits[id] = links
	}
	return links, err
}

// tree takes "" for the empty one.
func (h *history) tree(repo gitindex.Repo, id object.ID) (map[string]object.Entry, error) {
	if entries, known := h.trees[id]; known || id == "" {
		return entries, nil
	}
	content, db, err := h.read(repo, id, object.Tree)
	if err != nil {
		return nil, err
	}
	list, err := object.ParseTree(content, db.Format)
	if err != nil {
		return nil, err
	}
	entries := make(map[string]object.Entry, len(list))
	for _, e := range list {
		entries[e.Name] = e
	}
	h.trees[id] = entries
	return entries, nil
}

// lookUp returns the version of a path in a commit, through the submodules that are checked out beneath top,
// and the facts that this rests on.
func (h *history) lookUp(repo gitindex.Repo, top string, commit object.ID, name string) (v version, through []fact, err error) {
	at, walked := object.Entry{Mode: submoduleMode, ID: commit}, ""
	for part := range strings.SplitSeq(name, "/") {
		if at.Mode == submoduleMode {
			if walked != "" {
				through = append(through, fact{walked, versionOf(at)})
				if repo, err = h.submodule(path.Join(top, walked)); err != nil {
					return v, nil, err
				}
			}
			links, err := h.commit(repo, at.ID)
			if err != nil || at.ID == "" {
				return v, nil, fmt.Errorf("no commit: %w", fs.ErrNotExist)
			}
			at.ID = links.Tree
		} else if !at.Mode.IsTree() {
			at = object.Entry{}
			break
		}
		entries, err := h.tree(repo, at.ID)
		if err != nil {
			return v, nil, err
		}
		at, walked = entries[part], path.Join(walked, part)
	}
	return versionOf(at), append(through, fact{name, versionOf(at)}), nil
}

func (h *history) submodule(top string) (gitindex.Repo, error) {
	if repo, ok := gitindex.At(h.files, top); ok {
		return repo, nil
	}
	if repo, ok := h.submodules[top]; ok {
		return repo, nil
	}
	return gitindex.Repo{}, fs.ErrNotExist
}

// maxDepth is more than git itself allows a tree.
const maxDepth = 4096

// diff calls found with what the second tree has wherever it differs from the first.
func (h *history) diff(repo gitindex.Repo, dir string, old, now object.ID, found func(fact)) error {
	if old == now {
		return nil
	}
	if len(dir) > maxDepth {
		return object.ErrDamaged
	}
	before, err := h.tree(repo, old)
	if err != nil {
		return err
	}
	after, err := h.tree(repo, now)
	if err != nil {
		return err
	}
	subtree := func(e object.Entry) object.ID {
		if e.Mode.IsTree() {
			return e.ID
		}
		return ""
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if versionOf(before[name]) != versionOf(after[name]) {
			found(fact{path.Join(dir, name), versionOf(after[name])})
		}
		if err := h.diff(repo, path.Join(dir, name), subtree(before[name]), subtree(after[name]), found); err != nil {
			return err
		}
	}
	return nil
}
