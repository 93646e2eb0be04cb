package remote

import (
	"errors"
	"maps"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// How many entries are remembered from single answers, and from listings.
const (
	maxStats  = 50_000
	maxListed = 200_000
)

// metadata remembers what a store said of names. A failure is never remembered.
type metadata struct {
	store Store
	ttl   time.Duration
	weak  bool
	// caseless is set if a name may exist although it is not listed.
	caseless bool

	mu       sync.Mutex
	stats    *lru[string, answer]
	listings *lru[string, listing]
	// changes counts our own changes: an answer that crossed with one is not kept.
	changes uint64
	fetches uint64
}

type answer struct {
	entry   *Entry // nil if the name is free
	expires time.Time
}

type listing struct {
	entries map[string]Entry
	expires time.Time
}

func newMetadata(store Store, opts Options) *metadata {
	return &metadata{
		store: store, ttl: opts.TTL, weak: opts.WeakVersions, caseless: opts.MayIgnoreCase,
		stats: newLRU[string, answer](maxStats), listings: newLRU[string, listing](maxListed),
	}
}

// mayRespell reports whether the store could take a name that is not listed for one that is.
func (m *metadata) mayRespell(l listing, name string) bool {
	if !m.caseless {
		return false
	}
	for listed := range l.entries {
		if strings.EqualFold(listed, name) || backend.IsOddName(listed) {
			return true
		}
	}
	return backend.IsOddName(name)
}

func (m *metadata) stat(name string) (Entry, error) {
	switch entry, exists, known := m.recall(name); {
	case !known:
		return m.fetch(name)
	case !exists:
		return Entry{}, syscall.ENOENT
	default:
		return entry, nil
	}
}

func (m *metadata) recall(name string) (entry Entry, exists, known bool) {
	dir, base := backend.Split(name)
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	l, ok := m.listings.get(dir)
	if ok && now.Before(l.expires) {
		if entry, exists = l.entries[base]; exists || !m.mayRespell(l, base) {
			return entry, exists, true
		}
	}
	a, ok := m.stats.get(name)
	if a.entry != nil {
		entry = *a.entry
	}
	return entry, a.entry != nil, ok && now.Before(a.expires)
}

// fetch asks the store, whatever is remembered.
func (m *metadata) fetch(name string) (Entry, error) {
	changes, expires := m.begin()
	entry, err := m.store.Stat(name)
	found := &entry
	if errors.Is(err, syscall.ENOENT) {
		found = nil
	} else if err != nil {
		return Entry{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	entry.seen = m.stamp()
	if m.changes == changes {
		m.remember(name, answer{found, expires})
	}
	return entry, err
}

// list returns a directory's entries, in a map that is the caller's own.
func (m *metadata) list(dir string) (map[string]Entry, error) {
	if entries, ok := m.recallListing(dir); ok {
		return entries, nil
	}
	changes, expires := m.begin()
	fetched, err := m.store.List(dir)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	entries, seen := make(map[string]Entry, len(fetched)), m.stamp()
	for name, entry := range fetched {
		if entry.seen = seen; isName(name) {
			entries[name] = entry
		}
	}
	if m.changes == changes {
		m.listings.put(dir, listing{maps.Clone(entries), expires}, len(entries)+1)
	}
	return entries, nil
}

func (m *metadata) recallListing(dir string) (map[string]Entry, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l, ok := m.listings.get(dir)
	if ok && time.Now().Before(l.expires) {
		return maps.Clone(l.entries), true
	}
	return nil, false
}

func (m *metadata) begin() (changes uint64, expires time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changes, time.Now().Add(m.ttl)
}

func (m *metadata) stamp() uint64 {
	if m.weak {
		m.fetches++
	}
	return m.fetches
}

func (m *metadata) remember(name string, a answer) {
	m.stats.put(name, a, 1)
	dir, base := backend.Split(name)
	l, ok := m.listings.get(dir)
	if !ok {
		return
	}
	if _, listed := l.entries[base]; !listed && m.mayRespell(l, base) {
		if a.entry != nil {
			m.listings.remove(dir) // only the store knows how it is spelt
		}
		return
	}
	if delete(l.entries, base); a.entry != nil {
		l.entries[base] = *a.entry
	}
	m.listings.put(dir, l, len(l.entries)+1)
}

// changed records the outcome of a change of ours: the name now has that entry, or none for nil.
// After an error, what it has is unknown.
func (m *metadata) changed(name string, entry *Entry, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changes++
	m.listings.remove(name)
	if err != nil {
		dir, _ := backend.Split(name)
		m.stats.remove(name)
		m.listings.remove(dir)
		return
	}
	if entry != nil {
		entry.seen = m.stamp()
		entry = new(*entry)
	}
	m.remember(name, answer{entry, time.Now().Add(m.ttl)})
}

func (m *metadata) forgetAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changes++
	m.stats.clear()
	m.listings.clear()
}
