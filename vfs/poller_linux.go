package vfs

import (
	"runtime"
	"time"
)

const (
	// A program that has just had an answer mostly asks again within this time. Polling until then is
	// cheaper for it than waking us.
	pollTime = 100 * time.Microsecond
	maxSkips = 64
)

// A poller decides whether a reader polls for the next request or sleeps. Polling in vain takes a
// core from the very program that we wait for, so each failure doubles the waits that skip it.
type poller struct {
	until          time.Time // zero between waits
	gaveUp         bool
	skips, backoff int
}

func (p *poller) keepsPolling() bool {
	switch now := time.Now(); {
	case p.gaveUp || runtime.NumCPU() == 1:
	case p.skips > 0:
		p.skips--
	case p.until.IsZero():
		p.until = now.Add(pollTime)
		return true
	case now.Before(p.until):
		return true
	default:
		p.skips, p.backoff = p.backoff, min(2*p.backoff+1, maxSkips)
	}
	p.gaveUp = true
	return false
}

func (p *poller) arrived() {
	if !p.gaveUp && !p.until.IsZero() {
		p.backoff /= 2
	}
	p.until, p.gaveUp = time.Time{}, false
}
