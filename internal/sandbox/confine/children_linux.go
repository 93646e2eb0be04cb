package confine

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// children reaps every process of the sandbox, and keeps the news of those that the
// supervisor started.
type children struct {
	mu      sync.Mutex
	changed *sync.Cond
	// news has a key for each program that was started and whose end is not yet reported.
	// The value is its latest status, or nil.
	news map[int]*unix.WaitStatus
	// early holds what was reaped during a fork, when the new program's id is not known.
	early   map[int]*unix.WaitStatus
	forking int
	// forks counts the forks that have finished, and emptyAt is what it was when the
	// reaper last found no child at all.
	forks, emptyAt int
}

func newChildren() *children {
	c := &children{news: map[int]*unix.WaitStatus{}, early: map[int]*unix.WaitStatus{}}
	c.changed = sync.NewCond(&c.mu)
	go c.reap()
	return c
}

func (c *children) reap() {
	c.mu.Lock()
	for {
		for c.emptyAt == c.forks {
			c.changed.Wait()
		}
		forks := c.forks
		c.mu.Unlock()
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		c.mu.Lock()
		switch _, ours := c.news[pid]; {
		case errors.Is(err, unix.ECHILD):
			c.emptyAt = forks
		case err != nil:
		case ours:
			c.news[pid] = &status
		case c.forking > 0:
			c.early[pid] = &status
		}
		c.changed.Broadcast()
	}
}

// adopt calls fork and follows the process that it makes.
func (c *children) adopt(fork func() (int, error)) (int, error) {
	c.mu.Lock()
	c.forking++
	c.mu.Unlock()
	pid, err := fork()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.news[pid] = c.early[pid]
	}
	c.forks++
	if c.forking--; c.forking == 0 {
		clear(c.early)
	}
	c.changed.Broadcast()
	return pid, err
}

func (c *children) wait(pid int) (unix.WaitStatus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		status, ours := c.news[pid]
		switch {
		case !ours:
			return 0, unix.ECHILD
		case status == nil:
			c.changed.Wait()
			continue
		case status.Stopped():
			c.news[pid] = nil
		default:
			delete(c.news, pid)
		}
		return *status, nil
	}
}

func (c *children) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.emptyAt != c.forks {
		_ = unix.Kill(-1, unix.SIGKILL) // As the first process of a PID namespace: all others in it.
		c.changed.Wait()
	}
}
