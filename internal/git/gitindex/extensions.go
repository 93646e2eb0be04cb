package gitindex

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// The signatures of extensions. Git may ignore those that start with a capital.
const (
	cacheTree   = "TREE"
	resolveUndo = "REUC"
	splitLink   = "link"
	sparseDirs  = "sdir"
)

type extension struct {
	name string
	data []byte
}

func (x *Index) readExtensions(rest []byte) error {
	for len(rest) > 0 {
		if len(rest) < 8 || uint64(binary.BigEndian.Uint32(rest[4:])) > uint64(len(rest)-8) {
			return errDamaged
		}
		name, end := string(rest[:4]), 8+binary.BigEndian.Uint32(rest[4:])
		if optional := name[0] >= 'A' && name[0] <= 'Z'; !optional && name != splitLink && name != sparseDirs {
			return fmt.Errorf("the index needs the extension %q, which is not known here", name)
		}
		x.extensions, rest = append(x.extensions, extension{name, rest[8:end]}), rest[end:]
	}
	return nil
}

// extension returns the last of a name, which is the one that git keeps.
func (x *Index) extension(name string) (data []byte) {
	for _, ext := range x.extensions {
		if ext.name == name {
			data = ext.data
		}
	}
	return data
}

// Resolved returns the sides of the conflicts that have been resolved, which git remembers.
func (x *Index) Resolved() []Entry {
	var sides []Entry
	for rest := x.extension(resolveUndo); ; {
		fields := bytes.SplitN(rest, []byte{0}, 5)
		if len(fields) < 5 {
			return sides
		}
		rest = fields[4]
		for stage := 1; stage <= 3; stage++ {
			mode, _ := strconv.ParseUint(string(fields[stage]), 8, 32)
			if mode != 0 && len(rest) >= x.Hash.Size() {
				sides = append(sides, Entry{Path: string(fields[0]), Mode: object.Mode(mode), ID: rest[:x.Hash.Size()], Stage: stage})
				rest = rest[x.Hash.Size():]
			}
		}
	}
}

// CachedTrees returns the trees that git has noted for directories of the index, with paths that
// are empty or end in a slash.
func (x *Index) CachedTrees() []Entry {
	type level struct {
		path string
		left int
	}
	var trees []Entry
	above := []level{{left: 1}}
	for rest := x.extension(cacheTree); len(above) > 0; {
		parent := &above[len(above)-1]
		if parent.left <= 0 {
			above = above[:len(above)-1]
			continue
		}
		parent.left--
		name, after, _ := bytes.Cut(rest, []byte{0})
		counts, after, whole := bytes.Cut(after, []byte("\n"))
		entries, subtrees, _ := bytes.Cut(counts, []byte(" "))
		isValid := !bytes.HasPrefix(entries, []byte("-"))
		if !whole || isValid && len(after) < x.Hash.Size() || len(parent.path) > lengthMask {
			break
		}
		dir := level{path: parent.path}
		if len(above) > 1 {
			dir.path += string(name) + "/"
		}
		if rest = after; isValid {
			trees, rest = append(trees, Entry{Path: dir.path, Mode: object.TreeMode, ID: after[:x.Hash.Size()]}), after[x.Hash.Size():]
		}
		dir.left, _ = strconv.Atoi(string(subtrees))
		above = append(above, dir)
	}
	return trees
}
