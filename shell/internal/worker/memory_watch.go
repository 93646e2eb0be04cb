//go:build !linux || race

package worker

import (
	"fmt"
	"os"
	"runtime/metrics"
	"syscall"
	"time"
)

// capMemory watches the heap where RLIMIT_DATA cannot: macOS does not apply it to mappings,
// and the race detector's own would count.
func capMemory(memory uint64) error {
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for range time.Tick(10 * time.Millisecond) {
			if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > memory {
				fmt.Fprintln(os.Stderr, outOfMemory)
				syscall.Exit(2)
			}
		}
	}()
	return nil
}

func reservedMemory() uint64 { return 0 }
