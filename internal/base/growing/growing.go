// Package growing has a list that is read all the time and added to seldom.
package growing

import (
	"slices"
	"sync/atomic"
)

// A List is safe for concurrent use, and reading it takes no lock. The zero value is empty.
type List[T any] struct{ items atomic.Pointer[[]T] }

// All returns the items so far, which must not be changed.
func (l *List[T]) All() []T {
	if items := l.items.Load(); items != nil {
		return *items
	}
	return nil
}

// Add appends an item.
func (l *List[T]) Add(item T) {
	for {
		old := l.items.Load()
		items := []T{item}
		if old != nil {
			items = slices.Concat(*old, items)
		}
		if l.items.CompareAndSwap(old, &items) {
			return
		}
	}
}
