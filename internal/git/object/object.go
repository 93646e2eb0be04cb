// Package object knows the names and contents of git's objects.
package object

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" // the hashes that name git's objects
	_ "crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"iter"
	"strconv"
)

// An ID is the hash that names an object, as raw bytes.
type ID string

// String returns the ID as git prints it.
func (id ID) String() string { return hex.EncodeToString([]byte(id)) }

// ParseID reads a whole SHA-1 or SHA-256 name.
func ParseID(text string) (ID, bool) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != crypto.SHA1.Size() && len(raw) != crypto.SHA256.Size() {
		return "", false
	}
	return ID(raw), true
}

// A Kind is a type of object, numbered as in a pack.
type Kind uint8

// The kinds.
const (
	Commit Kind = iota + 1
	Tree
	Blob
	Tag
)

func (k Kind) String() string { return [...]string{"", "commit", "tree", "blob", "tag"}[k] }

// ErrDamaged is the error for bytes that git would not read either.
var ErrDamaged = errors.New("the object is damaged")

func header(kind Kind, size int64) []byte {
	return append(strconv.AppendInt([]byte(kind.String()+" "), size, 10), 0)
}

// NewHash returns a hash that gives an object's ID once its content is written to it.
func NewHash(format crypto.Hash, kind Kind, size int64) hash.Hash {
	h := format.New()
	h.Write(header(kind, size))
	return h
}

// Sum returns the ID of an object.
func Sum(format crypto.Hash, kind Kind, content []byte) ID {
	h := NewHash(format, kind, int64(len(content)))
	h.Write(content)
	return ID(h.Sum(nil))
}

// A Mode is the type and permissions of an entry in a tree or an index.
type Mode uint32

const (
	typeBits = 0o170000
	// TreeMode is the mode of a directory.
	TreeMode Mode = 0o040000
)

// IsTree reports whether the entry is a directory.
func (m Mode) IsTree() bool { return m&typeBits == TreeMode }

// IsLink reports whether the entry is a symbolic link.
func (m Mode) IsLink() bool { return m&typeBits == 0o120000 }

// IsBlob reports whether the entry is a file or a symbolic link.
func (m Mode) IsBlob() bool { return m&typeBits == 0o100000 || m.IsLink() }

// IsSubmodule reports whether git takes the entry for one, as it does any that is no blob or tree.
func (m Mode) IsSubmodule() bool { return !m.IsBlob() && !m.IsTree() }

// An Entry is one name in a tree.
type Entry struct {
	Name string
	Mode Mode
	ID   ID
}

// CutEntry splits the first entry off a tree, and copies nothing.
func CutEntry(tree []byte, idSize int) (mode Mode, name, id, rest []byte, ok bool) {
	space := 0
	for ; space < len(tree) && tree[space]-'0' < 8; space++ {
		mode = mode<<3 | Mode(tree[space]-'0')
	}
	end := bytes.IndexByte(tree, 0)
	if space == 0 || end <= space+1 || tree[space] != ' ' || len(tree) < end+1+idSize {
		return 0, nil, nil, nil, false
	}
	return mode, tree[space+1 : end], tree[end+1 : end+1+idSize], tree[end+1+idSize:], true
}

// ParseTree returns the entries of a tree.
func ParseTree(tree []byte, format crypto.Hash) ([]Entry, error) {
	var entries []Entry
	for len(tree) > 0 {
		mode, name, id, rest, ok := CutEntry(tree, format.Size())
		if !ok {
			return entries, ErrDamaged
		}
		entries, tree = append(entries, Entry{string(name), mode, ID(id)}), rest
	}
	return entries, nil
}

// Links are the objects that a commit refers to.
type Links struct {
	Tree    ID
	Parents []ID
}

// ParseCommit returns the tree and parents of a commit.
func ParseCommit(commit []byte) (Links, error) {
	var links Links
	for key, id := range leadingIDs(commit) {
		switch {
		case key == "tree" && links.Tree == "":
			links.Tree = id
		case key == "parent" && links.Tree != "":
			links.Parents = append(links.Parents, id)
		}
	}
	if links.Tree == "" {
		return links, ErrDamaged
	}
	return links, nil
}

// ParseTag returns the object that a tag is on.
func ParseTag(tag []byte) (ID, error) {
	for key, id := range leadingIDs(tag) {
		if key == "object" {
			return id, nil
		}
	}
	return "", ErrDamaged
}

// leadingIDs yields the first lines of a commit or tag, for as long as each is a word and an ID.
func leadingIDs(content []byte) iter.Seq2[string, ID] {
	return func(yield func(string, ID) bool) {
		for line := range bytes.Lines(content) {
			key, text, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
			id, ok := ParseID(string(text))
			if !ok || !yield(string(key), id) {
				return
			}
		}
	}
}
