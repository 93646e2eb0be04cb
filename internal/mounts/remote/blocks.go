package remote

import (
	"io"
	"sync"
)

const (
	// BlockSize is the unit in which content is fetched and remembered.
	BlockSize = 2 << 20

	maxContent    = 64 << 20
	blockOverhead = 512
	// maxAhead bounds the blocks being fetched that nobody has asked for yet.
	maxAhead = 8
)

// blocks remembers content by version, so that it is exactly as fresh as the metadata.
type blocks struct {
	store    Store
	ahead    chan struct{}
	fetching sync.WaitGroup

	mu    sync.Mutex
	cache *lru[blockKey, *block]
}

type blockKey struct {
	name, version string
	seen          uint64
	index         int64
}

type block struct {
	ready chan struct{}
	data  []byte
	err   error
}

func newBlocks(store Store) *blocks {
	return &blocks{store: store, ahead: make(chan struct{}, maxAhead), cache: newLRU[blockKey, *block](maxContent)}
}

// readAt reads as io.ReaderAt does.
func (b *blocks) readAt(name string, file Entry, p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		if offset >= file.Size {
			return n, io.EOF
		}
		found, fetch := b.claim(name, file, offset/BlockSize)
		if fetch != nil {
			fetch()
		}
		if <-found.ready; found.err != nil {
			return n, found.err
		}
		copied := copy(p[n:], found.data[offset%BlockSize:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}

// has reports whether all of a file is remembered.
func (b *blocks) has(name string, file Entry) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for index := int64(0); index*BlockSize < file.Size; index++ {
		if _, ok := b.cache.get(blockKey{name, file.Version, file.seen, index}); !ok {
			return false
		}
	}
	return true
}

// prefetch starts on so many blocks after the one at index, as far as there is room.
func (b *blocks) prefetch(name string, file Entry, index, count int64) {
	for next := index + 1; next <= index+min(count, maxAhead) && next*BlockSize < file.Size; next++ {
		select {
		case b.ahead <- struct{}{}:
		default:
			return
		}
		_, fetch := b.claim(name, file, next)
		if fetch == nil {
			<-b.ahead
			continue
		}
		b.fetching.Go(func() {
			fetch()
			<-b.ahead
		})
	}
}

// claim returns a block. If it is new, the caller must fill it by calling fetch.
func (b *blocks) claim(name string, file Entry, index int64) (found *block, fetch func()) {
	key := blockKey{name, file.Version, file.seen, index}
	b.mu.Lock()
	defer b.mu.Unlock()
	if found, ok := b.cache.get(key); ok {
		return found, nil
	}
	size := int(min(BlockSize, file.Size-index*BlockSize))
	fresh := &block{ready: make(chan struct{})}
	b.cache.put(key, fresh, size+len(name)+blockOverhead)
	return fresh, func() {
		defer close(fresh.ready)
		fresh.data = make([]byte, size)
		if fresh.err = b.store.ReadAt(name, file, fresh.data, index*BlockSize); fresh.err != nil {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.cache.remove(key)
		}
	}
}
