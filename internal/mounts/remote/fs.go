package remote

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Options describes a store.
type Options struct {
	backend.RemoteOptions
	// Label names the store in messages, without credentials.
	Label string
	// MaxFileSize is where writes start to fail with EFBIG.
	MaxFileSize int64
	// WeakVersions is set if content can change and keep its version. It is then remembered
	// no longer than its entry.
	WeakVersions bool
	// FollowsLinks is set if the server would follow a link that was swapped into a path.
	FollowsLinks bool
	// MayIgnoreCase is set if the server could take two spellings for one name.
	MayIgnoreCase bool
}

// FS is a store as an afero.Fs.
type FS struct {
	opts    Options
	store   Store
	writer  Writer // nil for a store that is only read
	meta    *metadata
	content *blocks
	root    Entry

	readings readings

	// naming is held alone while a name is removed or moved, and shared while one is opened or made.
	naming sync.RWMutex

	mu   sync.Mutex
	open map[string]*node
	// unsent describes the files whose latest content is only in the spool.
	unsent      map[string]Entry
	lastWarning string
	warnedAt    time.Time
}

var (
	_ afero.Fs             = (*FS)(nil)
	_ afero.Lstater        = (*FS)(nil)
	_ afero.LinkReader     = (*FS)(nil)
	_ mounts.Describer     = (*FS)(nil)
	_ capability.Forgetter = (*FS)(nil)
)

// New makes the filesystem without calling the store.
func New(store Store, opts Options) (afero.Fs, error) {
	if opts.SpoolDir == "" {
		return nil, errors.New("SpoolDir is not set: name a private directory outside the workspace")
	}
	opts.TTL = cmp.Or(opts.TTL, 10*time.Second)
	writer, _ := store.(Writer)
	return &FS{
		opts: opts, store: store, writer: writer,
		meta: newMetadata(store, opts), content: newBlocks(store),
		root: Entry{Mode: DirMode, Mtime: time.Now()}, readings: readings{byName: newLRU[string, reading](maxReadings)},
		open: map[string]*node{}, unsent: map[string]Entry{},
	}, nil
}

// Name returns the store's label.
func (f *FS) Name() string { return f.opts.Label }

// Traits implements mounts.Describer.
func (f *FS) Traits() mounts.Traits {
	if f.writer == nil {
		return mounts.Traits{NoFollow: !f.opts.FollowsLinks, Private: true}
	}
	return mounts.Traits{NoFollow: !f.opts.FollowsLinks, TTL: f.opts.TTL, LateErrors: true}
}

// MayIgnoreCase implements [capability.CaseIgnorer].
func (f *FS) MayIgnoreCase(string) bool { return f.opts.MayIgnoreCase }

// Close sends what open files still hold, and disconnects.
func (f *FS) Close() error {
	var errs []error
	for _, n := range f.openUnder("/") {
		n.mu.Lock()
		errs = append(errs, f.pathError("close", n.name, n.finish()))
		n.mu.Unlock()
	}
	errs = append(errs, f.store.Close())
	f.content.fetching.Wait()
	return errors.Join(errs...)
}

// Forget implements [capability.Forgetter].
func (f *FS) Forget(name string) {
	if name = backend.Clean(name); name == "/" {
		f.meta.forgetAll()
	} else {
		f.meta.changed(name, nil, syscall.ESTALE)
	}
}

// Stat describes a name, and follows no link.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	name = backend.Clean(name)
	entry, err := f.lookup(name)
	if err != nil {
		return nil, f.pathError("stat", name, err)
	}
	_, base := backend.Split(name)
	return entry.info(cmp.Or(base, "/")), nil
}

// LstatIfPossible is Stat.
func (f *FS) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := f.Stat(name)
	return info, true, err
}

// ReadlinkIfPossible returns a link's target.
func (f *FS) ReadlinkIfPossible(name string) (string, error) {
	name = backend.Clean(name)
	entry, err := f.lookup(name)
	links, ok := f.store.(LinkReader)
	if err != nil || !ok || entry.Mode.Type() != fs.ModeSymlink {
		return "", f.pathError("readlink", name, cmp.Or(err, error(syscall.EINVAL)))
	}
	target, err := links.Readlink(name)
	return target, f.pathError("readlink", name, err)
}

// Open opens for reading.
func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// Create makes or empties a file.
func (f *FS) Create(name string) (afero.File, error) {
	return f.OpenFile(name, backend.CreateFlags, 0o666)
}

// MkdirAll makes a directory and its parents.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error { return backend.MkdirAll(f, name, perm) }

// RemoveAll removes a tree.
func (f *FS) RemoveAll(name string) error { return backend.RemoveAll(f, name) }

func (e Entry) info(name string) fs.FileInfo {
	attr := mounts.NewAttr(e.Mode, e.Mtime)
	attr.Size, attr.Blocks = e.Size, (e.Size+511)/512
	if e.Undated {
		attr.Ctime = time.Unix(0, 0) // or a stage would take it for changed
	}
	return attr.Info(name)
}

func (f *FS) lookup(name string) (Entry, error) {
	if err := f.checkWay(name); err != nil {
		return Entry{}, err
	}
	return f.lookupLast(name)
}

// lookupLast is lookup for a name whose way has been checked.
func (f *FS) lookupLast(name string) (Entry, error) {
	if name == "/" {
		return f.root, nil
	}
	f.mu.Lock()
	entry, ok := f.unsent[name]
	f.mu.Unlock()
	if ok {
		return entry, nil
	}
	return f.meta.stat(name)
}

// checkWay returns the error that stops a path short of its last name.
func (f *FS) checkWay(name string) error {
	if name == "/" {
		return nil
	}
	if strings.IndexByte(name, 0) >= 0 {
		return syscall.EINVAL
	}
	dir, base := backend.Split(name)
	switch parent, err := f.lookup(dir); {
	case err != nil:
		return err
	case parent.Mode.Type() == fs.ModeSymlink:
		return syscall.ELOOP
	case !parent.Mode.IsDir():
		return syscall.ENOTDIR
	case len(base) > backend.MaxName:
		return syscall.ENAMETOOLONG
	}
	return nil
}

func (f *FS) list(dir string) (map[string]Entry, error) {
	// Taken first, so that a file that is sent meanwhile is in one or the other.
	unsent := f.unsentIn(dir)
	entries, err := f.meta.list(dir)
	if err != nil {
		return nil, err
	}
	for name, entry := range unsent {
		entries[name] = entry
	}
	return entries, nil
}

func (f *FS) unsentIn(dir string) map[string]Entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	entries := map[string]Entry{}
	for name, entry := range f.unsent {
		if parent, base := backend.Split(name); parent == dir {
			entries[base] = entry
		}
	}
	return entries
}

func (f *FS) pathError(op, name string, err error) error {
	f.warn(err)
	return backend.PathError(op, name, err)
}

// warn passes a Failure on, unless it has just done so.
func (f *FS) warn(err error) {
	failure, ok := errors.AsType[*Failure](err)
	if !ok || f.opts.Warn == nil {
		return
	}
	f.mu.Lock()
	isNew := failure.text != f.lastWarning || time.Since(f.warnedAt) > time.Minute
	if isNew {
		f.lastWarning, f.warnedAt = failure.text, time.Now()
	}
	f.mu.Unlock()
	if isNew {
		f.opts.Warn(failure)
	}
}
