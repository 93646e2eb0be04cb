package gitindex

import (
	"bytes"
	"slices"
)

// SameEntries reports whether two lists track the same content in the same way. What git remembers of
// the working files does not count.
func SameEntries(a, b []Entry) bool {
	return slices.EqualFunc(a, b, func(x, y Entry) bool {
		return x.Path == y.Path && x.Mode == y.Mode && x.Stage == y.Stage && bytes.Equal(x.ID, y.ID) &&
			x.SkipWorktree == y.SkipWorktree && x.assumeValid == y.assumeValid && x.intentToAdd == y.intentToAdd
	})
}

// Merge returns ours with the entries that theirs has changed since base. Where both have changed one,
// ours stays.
func Merge(base, ours, theirs *Index) *Index {
	merged := &Index{Hash: ours.Hash, version: ours.version}
	var paths []string
	for _, e := range slices.Concat(ours.Entries, theirs.Entries) {
		paths = append(paths, e.Path)
	}
	slices.Sort(paths)
	for _, name := range slices.Compact(paths) {
		old, kept, other := base.Lookup(name), ours.Lookup(name), theirs.Lookup(name)
		if SameEntries(old, kept) {
			kept = other
		}
		merged.Entries = append(merged.Entries, kept...)
	}
	// The cached trees describe neither side any longer.
	extensions := slices.Concat(ours.extensions, theirs.extensions)
	if i := slices.IndexFunc(extensions, func(ext extension) bool { return ext.name == sparseDirs }); i >= 0 {
		merged.extensions = extensions[i : i+1]
	}
	return merged
}
