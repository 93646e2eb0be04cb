// Package mounttable places backends in one tree.
package mounttable

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A Table is a fixed set of mounts. Where prefixes nest, the longest wins.
type Table struct {
	mounts []*mounts.Mount // longest prefix first
	ways   map[string][]string
}

// New checks the mounts and indexes them.
func New(list ...mounts.Mount) (*Table, error) {
	t := &Table{ways: map[string][]string{}}
	for _, m := range list {
		switch {
		case !path.IsAbs(m.Prefix) || path.Clean(m.Prefix) != m.Prefix:
			return nil, fmt.Errorf("mount prefix %q is not a clean absolute path such as /data", m.Prefix)
		case m.FS == nil:
			return nil, fmt.Errorf("mount %s has no backend", m.Prefix)
		case m.Mode < mounts.Read || m.Mode > mounts.Exec:
			return nil, fmt.Errorf("mount %s has no mode: give it read, write or exec", m.Prefix)
		case slices.ContainsFunc(t.mounts, func(o *mounts.Mount) bool { return o.Prefix == m.Prefix }):
			return nil, fmt.Errorf("two mounts have the prefix %s: keep one", m.Prefix)
		}
		t.mounts = append(t.mounts, &m)
		for p := m.Prefix; p != "/"; p = path.Dir(p) {
			if dir, name := path.Dir(p), path.Base(p); !slices.Contains(t.ways[dir], name) {
				t.ways[dir] = append(t.ways[dir], name)
			}
		}
	}
	slices.SortStableFunc(t.mounts, func(a, b *mounts.Mount) int { return cmp.Compare(len(b.Prefix), len(a.Prefix)) })
	return t, nil
}

// With returns a table that has one more mount, or has it in place of the one with that prefix. The others stay the same values.
func (t *Table) With(m mounts.Mount) (*Table, error) {
	list := []mounts.Mount{m}
	for _, other := range t.mounts {
		if other.Prefix != m.Prefix {
			list = append(list, *other)
		}
	}
	next, err := New(list...)
	if err != nil {
		return nil, err
	}
	for i, copied := range next.mounts {
		if copied.Prefix != m.Prefix {
			next.mounts[i], _ = t.Find(copied.Prefix)
		}
	}
	return next, nil
}

// Mounts returns the mounts, longest prefix first. They must not be changed.
func (t *Table) Mounts() []*mounts.Mount { return t.mounts }

// Find returns the mount that holds a clean absolute path, and the path within its
// backend. The mount is nil if there is none.
func (t *Table) Find(name string) (m *mounts.Mount, inner string) {
	for _, m := range t.mounts {
		if inner, ok := posix.Within(m.Prefix, name); ok {
			return m, inner
		}
	}
	return nil, ""
}

// Ways returns the names in dir that are, or lead to, the prefix of a mount.
func (t *Table) Ways(dir string) []string { return t.ways[dir] }
