// Package detail has what only a directory of the host can add to a file's metadata or to a notice.
// It travels in those values, so that a layer over such a directory passes it on unawares.
package detail

// Links finds the hard links of one file, so that a rule on one name can cover them all.
type Links interface {
	// Names returns the paths that the file has in its backend. The result must not be changed.
	Names() ([]string, error)
	// Remember has Remembered return one of those from now on, even once the file has lost it, and
	// keeps the file described with Links.
	Remember(name string)
	Remembered() []string
}

// An Event is what a program that watches a directory hears of a change to an entry.
type Event struct {
	Op Op
	// IsDir says whether the entry is, or was, a directory.
	IsDir bool
	// Move is the same in the two events of one rename.
	Move uint32
}

// An Op is what was done to an entry. The zero value says nothing.
type Op uint8

// The ops.
const (
	Created Op = iota + 1
	Removed
	MovedAway
	MovedHere
	Written
	Closed  // after it was open for writing
	Touched // its metadata changed
)
