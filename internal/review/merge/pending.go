package merge

// A Pending is the change that awaits review at a path. Nil is none, and one with no file is a removal.
type Pending struct{ File *File }

// PendingAt looks one up.
type PendingAt func(name string) (*Pending, error)

// MaxPending is the size of the largest whose content a rollback can bring back.
const MaxPending = 8 << 20

// SamePending goes by the size and time where the content is too large.
func SamePending(a, b *Pending) bool {
	if a == nil || b == nil {
		return a == b
	}
	if x, y := a.File, b.File; x != nil && y != nil && x.Size > MaxPending {
		return x.Mode == y.Mode && x.Size == y.Size && x.Mtime.Equal(y.Mtime)
	}
	return Same(a.File, b.File)
}
