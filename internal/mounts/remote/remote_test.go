package remote

import (
	"errors"
	"io"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

func TestTheLRUDropsWhatWasLongestUnused(t *testing.T) {
	c := newLRU[string, int](10)
	c.put("a", 1, 4)
	c.put("b", 2, 4)
	c.get("a")
	c.put("c", 3, 4)
	for key, want := range map[string]bool{"a": true, "b": false, "c": true} {
		if _, ok := c.get(key); ok != want {
			t.Errorf("%s is kept: %v, want %v", key, ok, want)
		}
	}
	if c.put("huge", 4, 11); len(c.items) != 0 || c.room != 10 {
		t.Errorf("a value that cannot fit left %d items and room for %d", len(c.items), c.room)
	}
}

// zeros is a store with one file, which counts the reads of each block.
type zeros struct {
	io.Closer
	file       Entry
	duringList func()

	mu    sync.Mutex
	reads map[int64]int
}

func (z *zeros) Stat(string) (Entry, error) { return z.file, nil }

func (z *zeros) List(string) (map[string]Entry, error) {
	z.duringList()
	return map[string]Entry{"file": z.file}, nil
}

func (z *zeros) ReadAt(_ string, _ Entry, _ []byte, offset int64) error {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.reads[offset/BlockSize]++
	return nil
}

func TestOnlyReadingInOrderReadsAhead(t *testing.T) {
	for _, c := range []struct {
		blocks  []int64
		fetched int
	}{{[]int64{0, 0}, 1}, {[]int64{0, 9, 4}, 3}, {[]int64{0, 1}, 4}, {[]int64{0, 1, 2}, 7}, {[]int64{18, 19}, 2}} {
		store := &zeros{file: Entry{Size: 20 * BlockSize, Version: "1"}, reads: map[int64]int{}}
		fsys, err := New(store, Options{RemoteOptions: backend.RemoteOptions{SpoolDir: t.TempDir()}})
		if err != nil {
			t.Fatal(err)
		}
		var f afero.File
		if f, err = fsys.Open("/file"); err != nil {
			t.Fatal(err)
		}
		for _, index := range c.blocks {
			if _, err := f.ReadAt(make([]byte, 1), index*BlockSize); err != nil {
				t.Fatal(err)
			}
		}
		fsys.(*FS).content.fetching.Wait()
		total := 0
		for _, count := range store.reads {
			total += count
		}
		if total != c.fetched || len(store.reads) != c.fetched {
			t.Errorf("reading blocks %v fetched %v, want %d blocks once each", c.blocks, store.reads, c.fetched)
		}
	}
}

func TestAListingThatCrossesWithAChangeIsNotKept(t *testing.T) {
	store := &zeros{}
	m := newMetadata(store, Options{RemoteOptions: backend.RemoteOptions{TTL: time.Hour}, WeakVersions: false})
	store.duringList = func() { m.changed("/file", nil, nil) }
	if _, err := m.list("/"); err != nil {
		t.Fatal(err)
	}
	if _, err := m.stat("/file"); !errors.Is(err, syscall.ENOENT) {
		t.Errorf("the removed file gives %v, want ENOENT", err)
	}
}
