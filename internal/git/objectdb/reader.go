package objectdb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/pack"
)

// A Reader reads objects, for one goroutine. An object that is missing gives [fs.ErrNotExist].
type Reader struct {
	db    *DB
	packs pack.Reader
}

// Reader returns a new reader.
func (db *DB) Reader() *Reader { return &Reader{db: db} }

// LoosePath returns where a directory of objects would keep one that is loose.
func LoosePath(dir string, id object.ID) string {
	name := id.String()
	return path.Join(dir, name[:2], name[2:])
}

// Has reports whether the object exists.
func (db *DB) Has(id object.ID) bool {
	if p, _ := db.Find(id); p != nil {
		return true
	}
	return slices.ContainsFunc(db.Dirs, func(dir string) bool {
		_, err := db.files.Stat(LoosePath(dir, id))
		return err == nil
	})
}

// Find returns the pack that holds an object, or nil, and where it starts there.
func (db *DB) Find(id object.ID) (*Pack, int64) {
	for _, p := range db.Packs {
		if offset, ok := p.Find(id); ok {
			return p, offset
		}
	}
	return nil, 0
}

func (db *DB) withLoose(id object.ID, use func(object.Loose) error) error {
	if len(id) != db.Format.Size() {
		return fmt.Errorf("object %s: %w", id, fs.ErrNotExist)
	}
	for _, dir := range db.Dirs {
		file, err := db.files.OpenFile(LoosePath(dir, id), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		loose, err := object.OpenLoose(file)
		if err == nil {
			err = use(loose)
		}
		return errors.Join(err, file.Close())
	}
	return fmt.Errorf("object %s: %w", id, fs.ErrNotExist)
}

// Kind returns the kind of an object without reading all of it.
func (db *DB) Kind(id object.ID) (kind object.Kind, err error) {
	if p, offset := db.Find(id); p != nil {
		return p.KindAt(offset)
	}
	err = db.withLoose(id, func(loose object.Loose) error {
		kind = loose.Kind
		return nil
	})
	return kind, err
}

// Read returns an object. The content must not be changed.
func (r *Reader) Read(id object.ID) (kind object.Kind, content []byte, err error) {
	if p, offset := r.db.Find(id); p != nil {
		return r.packs.Read(p.Pack, offset)
	}
	err = r.db.withLoose(id, func(loose object.Loose) (err error) {
		kind = loose.Kind
		content, err = loose.Content()
		return err
	})
	return kind, content, err
}

// Content returns an object that must be of one kind.
func (r *Reader) Content(id object.ID, want object.Kind) ([]byte, error) {
	kind, content, err := r.Read(id)
	if errors.Is(err, fs.ErrNotExist) && want == object.Tree && id == object.Sum(r.db.Format, want, nil) {
		return nil, nil // Git knows the empty tree without storing it.
	}
	if err == nil && kind != want {
		return nil, fmt.Errorf("%s is a %s, not a %s: %w", id, kind, want, object.ErrDamaged)
	}
	return content, err
}

// Blob returns the content of a file.
func (r *Reader) Blob(id object.ID) ([]byte, error) { return r.Content(id, object.Blob) }

// Commit returns the tree and parents of a commit.
func (r *Reader) Commit(id object.ID) (object.Links, error) {
	content, err := r.Content(id, object.Commit)
	if err != nil {
		return object.Links{}, err
	}
	return object.ParseCommit(content)
}

// Tree returns the entries of a tree.
func (r *Reader) Tree(id object.ID) ([]object.Entry, error) {
	content, err := r.Content(id, object.Tree)
	if err != nil {
		return nil, err
	}
	return object.ParseTree(content, r.db.Format)
}

// Lookup returns what a tree has at a clean, relative path, if anything. It follows no link.
func (r *Reader) Lookup(tree object.ID, name string) (entry object.Entry, found bool, err error) {
	entry = object.Entry{Mode: object.TreeMode, ID: tree}
	for part := range strings.SplitSeq(name, "/") {
		if !entry.Mode.IsTree() {
			return object.Entry{}, false, nil
		}
		entries, err := r.Tree(entry.ID)
		i := slices.IndexFunc(entries, func(e object.Entry) bool { return e.Name == part })
		if err != nil || i < 0 {
			return object.Entry{}, false, err
		}
		entry = entries[i]
	}
	return entry, true, nil
}
