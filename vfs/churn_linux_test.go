package vfs_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// Processes inside, the host and Go code change one small tree at once. When they stop, the kernel's
// caches must agree with the disk.
func TestCachesSettleAfterChurn(t *testing.T) {
	names := slices.Sorted(maps.Keys(operations))
	for seed := range uint64(*seeds / 3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inBothModes(t, setup{}, func(f *fixture) {
				host := must(disk.Open(f.host))
				defer host.Close()
				var churning sync.WaitGroup
				for i, through := range []door{onDirectory(f.mount), onDirectory(f.mount), onDirectory(f.mount), host, f.view} {
					churning.Go(func() {
						r := rand.New(rand.NewPCG(seed, uint64(i)))
						for range 300 {
							// A host's hard link can be written by a name whose directory nobody watches.
							if name := names[r.IntN(len(names))]; name != "link" {
								_, _ = operations[name](through, randomPath(r), randomPath(r)) // most fail
							}
						}
					})
				}
				churning.Wait()

				want := contents(f.host)
				for start := time.Now(); !maps.Equal(contents(f.mount), want); time.Sleep(20 * time.Millisecond) {
					if time.Since(start) > 10*time.Second {
						f.Fatalf("the mount shows\n%v\nand the disk has\n%v", contents(f.mount), want)
					}
				}
			})
		})
	}
}
