package dispatcher

import (
	"path"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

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
	for _, m := range v.d.table.Mounts() {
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
	m, inner := v.d.table.Find(path.Join("/", name))
	if m == nil {
		return
	}
	if cache, ok := m.FS.(capability.Forgetter); ok {
		cache.Forget(inner)
	}
}
