package vfs

import (
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

const closeDelay = 2 * time.Millisecond

// A closer takes closes off the path of requests while they come in a burst, as in rm -r: the last
// close of a removed file is where the disk frees it. One that comes alone is made at once.
type closer struct {
	limit int

	mu      sync.Mutex
	last    time.Time
	queue   []*dispatcher.File
	waiting int // in the queue, or being closed
	stopped bool
	working sync.WaitGroup
}

func (c *closer) close(file *dispatcher.File) {
	if !c.enqueue(file) {
		file.Close()
	}
}

func (c *closer) enqueue(file *dispatcher.File) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.last
	if c.last = time.Now(); c.last.Sub(previous) > closeDelay || c.waiting >= c.limit || c.stopped {
		return false
	}
	if len(c.queue) == 0 {
		c.working.Add(1)
		time.AfterFunc(closeDelay, c.drain)
	}
	c.queue = append(c.queue, file)
	c.waiting++
	return true
}

// wait returns once all is closed. Later closes are made at once.
func (c *closer) wait() {
	c.mu.Lock()
	c.stopped = true
	c.mu.Unlock()
	c.working.Wait()
}

func (c *closer) drain() {
	defer c.working.Done()
	c.mu.Lock()
	files := c.queue
	c.queue = nil
	c.mu.Unlock()
	for _, file := range files {
		file.Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting -= len(files)
}
