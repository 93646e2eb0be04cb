package wire

import "sync"

// Traffic counts the calls that belong to one line, so that none outlives it.
type Traffic struct {
	mu    sync.Mutex
	ended bool
	calls sync.WaitGroup
}

// Enter reports whether a call may still start. If so, it must end with Leave.
func (t *Traffic) Enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.calls.Add(1)
	}
	return !t.ended
}

// Leave ends a call.
func (t *Traffic) Leave() { t.calls.Done() }

// End lets no more calls start, and waits for the others.
func (t *Traffic) End() {
	t.mu.Lock()
	t.ended = true
	t.mu.Unlock()
	t.calls.Wait()
}
