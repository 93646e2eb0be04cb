package dispatcher

import (
	"maps"
	"path"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A layout is the mounts at one time.
type layout struct {
	table   *mounttable.Table
	volumes map[*mounts.Mount]*volume
}

// Table returns the mounts as they are now.
func (d *Dispatcher) Table() *mounttable.Table { return d.layout.Load().table }

// Mount adds a mount, or puts it in place of one that shows the same files. The rules on it must be in
// force by now, and the caches must be dropped afterwards.
//
// Preconditions: no other Mount is under way.
func (d *Dispatcher) Mount(m mounts.Mount) error {
	old := d.layout.Load()
	table, err := old.table.With(m)
	if err != nil {
		return err
	}
	l, device := &layout{table, maps.Clone(old.volumes)}, uint64(len(old.volumes)+1)<<48
	if replaced, inner := old.table.Find(m.Prefix); inner == "/" {
		device = old.volumes[replaced].device
	}
	added, _ := table.Find(m.Prefix)
	l.volumes[added] = newVolume(added, device)
	d.layout.Store(l)
	return nil
}

// A Mount describes a mount. It does not lead to the backend, which only the dispatcher calls.
type Mount struct {
	Prefix string
	// Mode is the one that the session has.
	Mode mounts.Mode
	// Backend is the backend's name, such as "disk".
	Backend string
	Traits  mounts.Traits
	// Watch is that of [mounts.Watchable], or nil if the backend announces no changes.
	Watch func(notify func(mounts.Notice)) (mounts.Watcher, error)
}

// Mounts describes the mounts, longest prefix first.
func (v *View) Mounts() []Mount {
	v = v.current()
	var list []Mount
	for _, m := range v.d.Table().Mounts() {
		described := Mount{Prefix: m.Prefix, Mode: v.mountMode(m), Backend: m.FS.Name(), Traits: m.Traits()}
		if watchable, ok := m.FS.(mounts.Watchable); ok {
			described.Watch = watchable.Watch
		}
		list = append(list, described)
	}
	return list
}

// Refresh has a remote mount ask its server about a file, so that a change is not built on what
// the mount remembers of it.
func (v *View) Refresh(name string) {
	if resolved, err := v.Quiet().Realpath(name); err == nil {
		name = resolved
	}
	m, inner := v.d.Table().Find(path.Join("/", name))
	if m == nil {
		return
	}
	if cache, ok := m.FS.(capability.Forgetter); ok {
		cache.Forget(inner)
	}
}
