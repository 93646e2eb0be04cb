package vfs

import (
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
)

// The host announces our own changes too. To check such an echo would cost a look-up, and the kernel a
// request for the directory. A request that makes or removes a name causes one notice of that kind, so the
// first is passed over. If that was the host's, the name has changed again since, and that notice is checked.

type echo struct {
	op    detail.Op
	heard bool
}

// echoes has one entry for each such request. The kernel sends a directory only one at a time.
type echoes struct {
	mu       sync.Mutex
	expected map[link]echo
}

func (e *echoes) expect(at link, op detail.Op) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.expected == nil {
		e.expected = map[link]echo{}
	}
	e.expected[at] = echo{op: op}
}

// absorb reports whether a notice is the one that is expected.
func (e *echoes) absorb(at link, op detail.Op) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if op == 0 || e.expected[at] != (echo{op: op}) {
		return false
	}
	e.expected[at] = echo{op, true}
	return true
}

// end reports whether a notice was absorbed.
func (e *echoes) end(at link) (heard bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	heard = e.expected[at].heard
	delete(e.expected, at)
	return heard
}
