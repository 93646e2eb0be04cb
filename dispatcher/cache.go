package dispatcher

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A Change says that what a cache holds about a path is out of date.
type Change struct {
	// All is set, alone, if anything may have changed.
	All  bool
	Path string
	// Name is set if the path appeared, vanished or leads to another file; otherwise the
	// file's content or metadata changed.
	Name bool
	// File describes the file that was there, if any. A cache may know it by another name.
	File mounts.Attr
}

// A Kernel is the other side of a FUSE mount.
type Kernel interface {
	// Changed is told of each change made through another view, before that call returns.
	Changed(Change)
	// Program names a calling thread's program, and Process identifies its process. They are
	// asked only when a hook, a person or the record needs to know.
	Program(pid int) string
	Process(pid int) string
}

type cache struct{ Kernel }

// Attach returns the view for a kernel mount. It follows no symbolic link, since the
// kernel does that. The kernel hears of changes until detach is called.
func (v *View) Attach(kernel Kernel) (mounted *View, detach func()) {
	attached := *v
	attached.cache = &cache{kernel}

	if v.drafts != nil {
		v.drafts.kernel = kernel
	}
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

// Invalidate follows a change that was made on a backend itself, such as the restore of a stage.
// It returns once no mount serves what it had cached before.
//
// Preconditions: the caller holds no lock that a read of a backend needs, since each mount looks again.
func (d *Dispatcher) Invalidate() {
	for _, c := range d.attached() {
		c.Changed(Change{All: true})
	}
}

func (d *Dispatcher) attached() []*cache {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.caches
}

// announce tells the other caches of a change. It calls describe only if there is one.
func (v *View) announce(c *call, describe func() mounts.Attr) {
	for _, other := range v.d.attached() {
		if other == v.cache {
			continue
		}
		other.Changed(Change{Path: c.at.path, Name: c.changesNames(), File: describe()})
		if c.to != nil {
			other.Changed(Change{Path: c.to.path, Name: true, File: c.to.attr})
		}
	}
}

func (v *View) namedCaller() policy.Caller {
	caller := v.caller
	if v.cache != nil && caller.Program == "" {
		caller.Program = v.cache.Program(caller.PID)
	}
	return caller
}
