package worker

import (
	"sync"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// A lookahead batches a command's walk: when it enters one subdirectory, the next few come in
// the same reply. It stops for good once the command changes anything or starts another, since
// a listing could then be stale. A nil lookahead does nothing.
type lookahead struct {
	mu      sync.Mutex
	stopped bool
	// following maps each subdirectory that was listed to those after it.
	following map[string][]string
	fetched   map[string][]command.Entry
}

func (l *lookahead) stop() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped, l.following, l.fetched = true, nil, nil
}

// enter returns a directory's entries if they are here already, and otherwise the directories
// to ask for along with it.
func (l *lookahead) enter(dir string) (entries []command.Entry, next []string, ok bool) {
	const batch = 32
	if l == nil {
		return nil, nil, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entries, ok = l.fetched[dir]
	next = l.following[dir]
	delete(l.fetched, dir)
	delete(l.following, dir)
	return entries, next[:min(len(next), batch)], ok
}

// learn notes the subdirectories of one that was entered, and the listings that came with it.
func (l *lookahead) learn(dir string, entries []command.Entry, next []string, listings [][]command.Entry) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	if l.fetched == nil {
		l.following, l.fetched = map[string][]string{}, map[string][]command.Entry{}
	}
	for i, listing := range listings {
		l.fetched[next[i]] = listing
	}
	var subdirs []string
	for _, e := range entries {
		if e.Attr.Mode.IsDir() {
			subdirs = append(subdirs, walk.Join(dir, e.Name))
		}
	}
	for i, subdir := range subdirs {
		l.following[subdir] = subdirs[i+1:]
	}
}
