package worker

import (
	"sync"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const (
	aheadBatch = 64
	// aheadScan bounds the search for that many.
	aheadScan = 1024
)

// A lookahead batches a command's walk: with a directory that it enters come those that it is
// likely to enter next. It stops for good once the command changes anything or starts another,
// since a listing could then be stale. A nil lookahead does nothing.
type lookahead struct {
	mu      sync.Mutex
	stopped bool
	// first leads the directories that lie ahead, in the order of a walk.
	first  *stop
	byPath map[string]*stop
	// deepest is how far down the walk has been. It may not mean to go further.
	deepest int
}

// A stop is a directory that a walk may enter.
type stop struct {
	path    string
	depth   int
	next    *stop
	fetched bool
	entries []command.Entry
	// declined is set once a batch has ended here. It may be too large for any, and would be listed in vain for each.
	declined bool
}

func (l *lookahead) stop() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped, l.first, l.byPath = true, nil, nil
}

// enter returns a directory's entries if they are here already, and otherwise the directories
// to ask for along with it.
func (l *lookahead) enter(dir string) (entries []command.Entry, along []string, ok bool) {
	if l == nil {
		return nil, nil, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return nil, nil, false
	}
	at := l.advanceTo(dir)
	if at.fetched {
		l.pass()
		return at.entries, nil, true
	}
	for s, scanned := at.next, 0; s != nil && scanned < aheadScan && len(along) < aheadBatch; s, scanned = s.next, scanned+1 {
		if !s.fetched && !s.declined && s.depth <= l.deepest {
			along = append(along, s.path)
		}
	}
	return nil, along, false
}

// advanceTo drops what the walk has skipped. A directory that was not expected starts a new walk.
func (l *lookahead) advanceTo(dir string) *stop {
	at := l.byPath[dir]
	if at == nil {
		at = &stop{path: dir}
		l.first, l.byPath, l.deepest = at, map[string]*stop{dir: at}, 0
	}
	for l.first != at {
		l.pass()
	}
	l.deepest = max(l.deepest, at.depth)
	return at
}

func (l *lookahead) pass() {
	delete(l.byPath, l.first.path)
	l.first = l.first.next
}

// learn takes the entries of a directory that was entered, and the listings that came with it.
func (l *lookahead) learn(dir string, entries []command.Entry, along []string, listings [][]command.Entry) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, listing := range listings {
		l.fill(along[i], listing)
	}
	if len(listings) < len(along) {
		if at := l.byPath[along[len(listings)]]; at != nil {
			at.declined = true
		}
	}
	l.fill(dir, entries)
	if l.first != nil && l.first.path == dir {
		l.pass()
	}
}

// fill gives a stop its entries, and puts its subdirectories after it.
func (l *lookahead) fill(dir string, entries []command.Entry) {
	at := l.byPath[dir]
	if at == nil || at.fetched {
		return
	}
	at.fetched, at.entries = true, entries
	last := at
	for _, e := range entries {
		if e.Attr.Mode.IsDir() {
			last.next = &stop{path: walk.Join(dir, e.Name), depth: at.depth + 1, next: last.next}
			last = last.next
			l.byPath[last.path] = last
		}
	}
}
