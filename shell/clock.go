package shell

import (
	"sync"
	"time"
)

// A clock measures a line's time, and stands still while a person is being asked.
type clock struct {
	mu    sync.Mutex
	timer *time.Timer
	limit time.Duration
	// used is the time spent before since.
	used   time.Duration
	since  time.Time
	pauses int
}

func (c *clock) start(limit time.Duration, expire func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit, c.since, c.timer = limit, time.Now(), time.AfterFunc(limit, expire)
}

// halt stops the clock until a matching resume.
func (c *clock) halt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 && c.timer != nil {
		c.timer.Stop()
		c.used += time.Since(c.since)
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses--; c.pauses == 0 && c.timer != nil {
		c.since = time.Now()
		c.timer.Reset(c.limit - c.used)
	}
}

// elapsed returns the time spent when the clock was last halted.
func (c *clock) elapsed() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}
