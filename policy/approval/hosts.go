package approval

import (
	"slices"
	"time"
)

// A program can name any number of hosts, and most work goes on without them. So their asks are held briefly,
// few at a time, and only while somebody seems to be there. The rest are pending at once.
const (
	hostHold = 20 * time.Second

	maxHostsHeld      = 3
	maxHostsPerMinute = 10
)

// hostAsks is what decides whether the next ask about a host is held.
type hostAsks struct {
	// away is set from an ask that went unanswered until a key is pressed.
	away bool
	// held has the times at which the last minute's were first held.
	held []time.Time
}

// Present says that a person has just pressed a key.
func (q *Queue) Present() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hosts.away = false
}

// Preconditions: q.mu is held.
func (q *Queue) holdsHost(e *entry) bool {
	if e.waiting > 0 {
		return true
	}
	h := &q.hosts
	h.held = slices.DeleteFunc(h.held, func(t time.Time) bool { return time.Since(t) > time.Minute })
	isHeld := func(other *entry) bool { return other.IsHost && other.Outcome == Pending && other.waiting > 0 }
	if h.away || len(h.held) >= maxHostsPerMinute || q.count(isHeld) >= maxHostsHeld {
		return false
	}
	h.held = append(h.held, time.Now())
	return true
}
