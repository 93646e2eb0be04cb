package shell

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

// expectIdleAfter runs so many lines at once, and waits until all workers but the wanted number are gone.
func expectIdleAfter(t *testing.T, lines, want int) {
	sh := must(New(Options{}))
	defer sh.Close()
	var arrived, running sync.WaitGroup
	arrived.Add(lines)
	meet := func(context.Context, *Invocation) int {
		arrived.Done()
		arrived.Wait()
		return 0
	}
	view := dispatcher.New(must(mounttable.New(mounts.Mount{Prefix: "/", FS: ram.New(0), Mode: mounts.Write})), nil).View(dispatcher.Session{})
	for range lines {
		session := must(sh.NewSession(SessionOptions{View: view, Dir: "/", Commands: map[string]Command{"meet": meet}}))
		running.Go(func() { must(session.Run(t.Context(), Line{Text: "meet"})) })
	}
	running.Wait()
	// It gives up before they would end by themselves.
	for start := time.Now(); len(sh.allWorkers()) != want; time.Sleep(time.Millisecond) {
		if time.Since(start) > maxIdleTime/2 {
			t.Fatalf("%d workers are left of %d, want %d", len(sh.allWorkers()), lines, want)
		}
	}
}

// Not parallel: the count of workers is that of the whole process.
func TestIdleWorkersAreCapped(t *testing.T) {
	expectIdleAfter(t, maxIdleWorkers+3, maxIdleWorkers)

	liveWorkers.Add(maxKeptWorkers) // as if other shells had them
	defer liveWorkers.Add(-maxKeptWorkers)
	expectIdleAfter(t, 2, 0)
}
