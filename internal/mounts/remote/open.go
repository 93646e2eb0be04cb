package remote

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// OpenFile opens a file or a directory.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	name = backend.Clean(name)
	f.naming.RLock()
	defer f.naming.RUnlock()
	n, err := f.openNode(name, flag, perm)
	if err != nil {
		return nil, f.pathError("open", name, err)
	}
	return newFile(n, name, flag), nil
}

func (f *FS) openNode(name string, flag int, perm fs.FileMode) (_ *node, err error) {
	changes := backend.Writable(flag) || flag&(os.O_CREATE|os.O_TRUNC) != 0
	if changes && f.writer == nil {
		return nil, syscall.EROFS
	}
	if err := f.checkWay(name); err != nil {
		return nil, err
	}
	n := f.acquire(name)
	defer func() {
		if err != nil {
			f.release(n)
		} else {
			n.mu.Unlock()
		}
	}()

	entry := n.entry
	switch {
	case n.dirty:
	case changes && name != "/": // a write must start from the latest version, or it is bound to conflict
		entry, err = f.meta.fetch(name)
	default:
		entry, err = f.lookupReadable(name)
	}
	isFree := errors.Is(err, syscall.ENOENT)
	if err != nil && (!isFree || flag&os.O_CREATE == 0) {
		return nil, err
	}
	if n.opened && (isFree || entry.Version != n.entry.Version || entry.Mode.Type() != n.entry.Mode.Type()) {
		n = f.supersede(n)
	}
	if isFree {
		err = n.create(flag, perm)
	} else if err = backend.CheckOpen(entry.Mode, flag); err == nil {
		if n.entry = entry; flag&os.O_TRUNC != 0 && entry.Mode.IsRegular() {
			err = n.truncate(0)
		}
	}
	if err == nil && backend.Readable(flag) && !n.dirty && n.entry.Mode.IsRegular() {
		f.readings.note(name, n.entry)
	}
	n.opened = n.opened || err == nil
	return n, err
}

// lookupReadable is lookupLast, but never gives a remembered version whose content has gone
// from the store: the first read of a file that was only just opened would fail.
func (f *FS) lookupReadable(name string) (Entry, error) {
	entry, exists, known := f.meta.recall(name)
	switch {
	case !known || !exists || f.writer == nil || !entry.Mode.IsRegular() || entry.Size == 0:
		return f.lookupLast(name)
	case entry.Size > BlockSize:
		if f.content.has(name, entry) {
			return entry, nil
		}
		return f.meta.fetch(name)
	}
	// Fetching a small file is the test, and costs no request beyond the one that its reader needs.
	_, err := f.content.readAt(name, entry, make([]byte, 1), 0)
	if errors.Is(err, syscall.ESTALE) {
		return f.meta.fetch(name)
	}
	return entry, err
}

func (n *node) create(flag int, perm fs.FileMode) error {
	n.entry = Entry{Mode: FileMode, Mtime: time.Now()}
	if _, keeps := n.fs.store.(AttrWriter); keeps {
		n.entry.Mode = perm & backend.Permissions
	}
	if flag&os.O_EXCL == 0 {
		return n.truncate(0)
	}
	// The name is claimed at once, so that a lock file works between machines.
	entry, err := n.fs.writer.Put(n.name, n.entry, strings.NewReader(""))
	n.fs.meta.changed(n.name, &entry, err)
	if errors.Is(err, syscall.ESTALE) {
		return syscall.EEXIST
	}
	n.entry = entry
	return err
}

// acquire returns the node of a name, locked and with one more user.
func (f *FS) acquire(name string) *node {
	for {
		f.mu.Lock()
		n := f.open[name]
		if n == nil {
			n = &node{fs: f, name: name}
			f.open[name] = n
		}
		f.mu.Unlock()
		if n.mu.Lock(); !n.detached {
			n.users++
			return n
		}
		n.mu.Unlock()
	}
}

// release undoes acquire.
func (f *FS) release(n *node) {
	defer n.mu.Unlock()
	if n.users--; n.users == 0 {
		f.detach(n)
		n.dropSpool()
	}
}

// supersede trades an acquired node for a new one, after somebody else replaced the file. The
// old one's handles keep their version: they neither read a mixture nor overwrite the new one.
func (f *FS) supersede(old *node) *node {
	n := &node{fs: f, name: old.name, users: 1}
	n.mu.Lock()
	f.mu.Lock()
	f.open[n.name], old.detached = n, true
	f.mu.Unlock()
	f.release(old)
	return n
}

// detach makes a locked node unreachable by its name.
func (f *FS) detach(n *node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !n.detached {
		delete(f.open, n.name)
		delete(f.unsent, n.name)
		n.detached = true
	}
}

// move gives a locked node, which has nothing unsent, another name.
func (f *FS) move(n *node, name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !n.detached {
		delete(f.open, n.name)
		f.open[name] = n
	}
	n.name = name
}

// publish lets lookups see a locked node's state without waiting for its upload.
func (f *FS) publish(n *node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case n.detached:
	case n.dirty:
		f.unsent[n.name] = n.entry
	default:
		delete(f.unsent, n.name)
	}
}

// openUnder returns the nodes at and beneath a name.
func (f *FS) openUnder(dir string) []*node {
	f.mu.Lock()
	defer f.mu.Unlock()
	var nodes []*node
	for name, n := range f.open {
		if _, ok := posix.Within(dir, name); ok {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
