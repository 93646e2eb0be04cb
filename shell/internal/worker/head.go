package worker

import (
	"slices"
	"sync"
)

const headSize = 4096

// A head keeps the start of what is written to it. It is safe for concurrent use.
type head struct {
	mu   sync.Mutex
	data []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.data = append(h.data, p[:min(len(p), headSize-len(h.data))]...)
	return len(p), nil
}

// Bytes returns what was kept.
func (h *head) Bytes() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.data)
}
