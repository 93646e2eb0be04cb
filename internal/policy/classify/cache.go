package classify

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const maxCached = 1000

type key [sha256.Size]byte

// keyOf covers what the person has said, since that can withdraw a permission. The agent's
// earlier calls are left out, or no call would ever repeat.
func keyOf(call permission.Call, transcript []transcriptEntry) key {
	parts := []string{call.Tool, call.Resource, call.Dir, call.Input}
	for _, entry := range transcript {
		if entry.Role == User {
			parts = append(parts, entry.Content)
		}
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q", parts))
}

type cached struct {
	Result
	expires time.Time
}

type cache struct {
	ttl time.Duration

	mu      sync.Mutex
	results map[key]cached
}

func (c *cache) get(k key) (Result, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.results[k]
	return entry.Result, time.Now().Before(entry.expires)
}

func (c *cache) put(k key, result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.results, func(_ key, entry cached) bool { return now.After(entry.expires) })
	if c.results == nil || len(c.results) >= maxCached {
		c.results = map[key]cached{}
	}
	c.results[k] = cached{result, now.Add(c.ttl)}
}
