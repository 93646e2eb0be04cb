package gitview

import (
	"bytes"
	"crypto/sha512"
	"path"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/pack"
)

const (
	// marker starts every stand-in. Its NUL makes git take that for binary, and so never merge it.
	marker = "\x00hidden-blob-stand-in\x00"
	// markerReach is how far into a stand-in's file, loose or packed, the marker ends at the latest.
	markerReach = pack.StartSize
	explanation = "\nmirage-mount hides this file's content.\n"
)

// standIn returns the content that is shown for a withheld blob. Most of it differs for each, so
// that git sees no rename between two.
func standIn(id object.ID) []byte {
	filler := sha512.Sum512([]byte(id))
	return bytes.Join([][]byte{[]byte(marker), []byte(id), filler[:], []byte(explanation)}, nil)
}

// standsFor returns the blob that some content is the stand-in of.
func standsFor(start []byte, idSize int) (object.ID, bool) {
	rest, ok := bytes.CutPrefix(start, []byte(marker))
	return object.ID(rest[:min(len(rest), idSize)]), ok
}

func hasMarker(start []byte) bool {
	return bytes.Contains(start[:min(len(start), markerReach)], []byte(marker))
}

func (f *FS) refuseStandIn(name string) error {
	return f.set.refuse("%s would get the stand-in for a hidden file in place of its content: check that version out outside", path.Join(f.root, name))
}
