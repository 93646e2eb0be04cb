package capability

import "github.com/spf13/afero"

// A Reshaper is a backend that does not keep every file as it was given, so that metadata alone
// would tell of changes that nobody made.
type Reshaper interface {
	Reshapes(name string) Reshaping
}

// A Reshaping is what a backend does with the file of one name.
type Reshaping uint8

// The reshapings.
const (
	Kept Reshaping = iota
	// Rewritten files keep their modification time, but not their size or number.
	Rewritten
	// Absorbed files go into a store that only grows, where no change conflicts with another.
	Absorbed
)

// ReshapingOf is Kept for a backend that is no [Reshaper].
func ReshapingOf(backend afero.Fs, name string) Reshaping {
	if r, ok := backend.(Reshaper); ok {
		return r.Reshapes(name)
	}
	return Kept
}
