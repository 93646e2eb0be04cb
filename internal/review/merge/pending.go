package merge

// A Pending is what awaits review at a path.
type Pending struct {
	// Differs is set if anything does: the file, or else a removal.
	Differs bool
	File    *File
	// Over tells the version of the host's file that the change started from, or that one would start from now.
	Over uint64
}

// PendingAt looks one up.
type PendingAt func(name string) (Pending, error)

// MaxPending is the size of the largest whose content a rollback can bring back.
const MaxPending = 8 << 20

// SamePending goes by the size and time where the content is too large.
func SamePending(a, b Pending) bool {
	if !a.Differs || !b.Differs {
		return a.Differs == b.Differs
	}
	if x, y := a.File, b.File; x != nil && y != nil && x.Size > MaxPending {
		return x.Mode == y.Mode && x.Size == y.Size && x.Mtime.Equal(y.Mtime)
	}
	return Same(a.File, b.File)
}
