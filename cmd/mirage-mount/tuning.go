package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory, but it counts as live.
var ballast []byte //nolint:unused // Holding it is its use.

// collectLessOften spares a short command any garbage collection, and a small heap one for every
// 4 MB that is allocated. A large heap is collected as usual.
func collectLessOften() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new([64]byte), func(int) { // at the first collection
		ballast = make([]byte, 8<<20)
		debug.SetGCPercent(usual)
	}, 0)
}

// keepASpareThread minds that a mount keeps two threads in system calls. If Go may run no third, its monitor takes
// their turn away and wakes every 20 µs to do so again, which slows each request by a tenth.
func keepASpareThread() {
	const enough = 3
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < enough {
		runtime.GOMAXPROCS(enough)
	}
}
