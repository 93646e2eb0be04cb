package dispatcher

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/policy"
)

// A Change says that what a cache holds about a path is out of date.
type Change struct {
	Path string
	// Name is set if the path appeared, vanished or leads to another file; otherwise the
	// file's content or metadata changed.
	Name bool
}

type cache struct {
	changed func(Change)
	program func(pid int) string
}

// Attach returns the view for a kernel mount. It follows no symbolic link, since the
// kernel does that. Until detach is called, every change that is made through any other
// view is passed to changed before its call returns. program names a caller, and is asked
// only when a hook, a person or the record needs to know.
func (v *View) Attach(changed func(Change), program func(pid int) string) (mounted *View, detach func()) {
	attached := *v
	attached.cache = &cache{changed, program}

	d := v.d
	d.mu.Lock()
	defer d.mu.Unlock()
	d.caches = append(slices.Clip(d.caches), attached.cache)
	return &attached, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.caches = slices.DeleteFunc(slices.Clone(d.caches), func(c *cache) bool { return c == attached.cache })
	}
}

func (v *View) announce(c *call) {
	v.d.mu.Lock()
	caches := v.d.caches
	v.d.mu.Unlock()
	for _, other := range caches {
		if other == v.cache {
			continue
		}
		other.changed(Change{Path: c.at.path, Name: c.changesNames()})
		if c.to != nil {
			other.changed(Change{Path: c.to.path, Name: true})
		}
	}
}

func (v *View) namedCaller() policy.Caller {
	caller := v.caller
	if v.cache != nil {
		caller.Program = v.cache.program(caller.PID)
	}
	return caller
}
