package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

// Processes inside, the host, Go code and the shell change one small tree at once. When they stop,
// the kernel's caches must agree with the disk, or on a stage with a new mount of it.
func TestCachesSettleAfterChurn(t *testing.T) {
	for _, mode := range []string{"cached", "checked"} {
		for seed := *first; seed < *first+max(1, *seeds/3); seed++ {
			t.Run(fmt.Sprint(mode, "/direct/", seed), func(t *testing.T) { churn(t, mode, false, seed) })
			t.Run(fmt.Sprint(mode, "/staged/", seed), func(t *testing.T) { churn(t, mode, true, seed) })
		}
	}
}

func churn(t *testing.T, mode string, staged bool, seed uint64) {
	host := t.TempDir()
	backend := openDisk(t, host)
	if staged {
		backend = openStage(t, backend)
	}
	view := viewOn(backend, nil)
	mountpoint := mount(t, view, mode)
	doors := []door{calling(t, onDirectory(host)), calling(t, view), inOneLine(t, view)}
	for range 3 {
		doors = append(doors, calling(t, onDirectory(mountpoint)))
	}
	var churning sync.WaitGroup
	for i, through := range doors {
		churning.Go(func() {
			r := rand.New(rand.NewPCG(seed, uint64(i)))
			for range 300 {
				_, _ = through(randomStep(r, operations, host)) // many fail
			}
		})
	}
	churning.Wait()

	want := contents(host)
	if staged {
		want = contents(mount(t, view, "checked"))
	}
	for start := time.Now(); !maps.Equal(contents(mountpoint), want); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > 10*time.Second {
			t.Fatalf("the mount shows\n%v\nand should show\n%v", contents(mountpoint), want)
		}
	}
}
