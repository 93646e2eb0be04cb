// Package aside is the layer that serves review paths. It writes through to its base, but a change to a
// path that its [Border] guards goes to a partial stage, where it stays until the border lets it
// land or a person applies it.
//
// A file crosses the border only as a copy, so no open file and no hard link on one side can change what
// is on the other. The copy takes over the original's inode number and its open files. What lands is the
// bytes that were judged.
//
// All the processes that serve one workspace share the stage, and take turns at changing it.
//
// # Locks
//
// In the order they are taken: FS.changes, the lock on the stage's directory, file.mu, FS.notes. A call
// that only reads never waits for the first two, so the base and the border may read through the layer.
package aside

import (
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// Kinds is a set of types of file.
type Kinds uint8

// The kinds.
const (
	Files Kinds = 1 << iota
	Dirs
	Links // and FIFOs and sockets

	AllKinds = Files | Dirs | Links
)

// KindOf returns the kind of a file.
func KindOf(mode fs.FileMode) Kinds {
	switch mode.Type() {
	case 0:
		return Files
	case fs.ModeDir:
		return Dirs
	}
	return Links
}

// A Border says which changes are kept aside. Its paths are those of the base.
type Border interface {
	// Guards returns the kinds of file that cannot be made, changed or removed at name unjudged. It
	// is asked before each change.
	Guards(name string) Kinds
	// Alike reports whether a directory can be moved without a look at what it holds.
	Alike(from, to string) bool
	// Keeps reports whether a file may not travel with its directory, by a copy: into the stage, where a discard would
	// lose it, or anywhere if the copy would be only its stand-ins.
	Keeps(name string, intoStage bool) bool
	// Judge decides on a change to a guarded path.
	Judge(Change) Verdict
	// Passed follows a rename from or to name, or its removal. It reports whether that may
	// have changed a verdict.
	Passed(name string) bool
}

// A Change is what would happen to one path of the base.
type Change struct {
	Name string
	// Before and After are nil for no file.
	Before, After *mounts.Attr
	// Content returns the bytes or the link's target that After describes.
	Content func() ([]byte, error)
	// Old does so for Before.
	Old func() ([]byte, error)
	// Needed is set for a directory that something which has landed would lie in.
	Needed bool
}

// A Verdict is a border's answer. The zero value keeps the change aside.
type Verdict struct {
	Lands bool
	// Whole is set too if the content cannot be a mere beginning, so that the writer need not be waited for.
	Whole bool
	// Later is set if it might land once other files have.
	Later bool
	// First has contents to give to regular files of the base beforehand, by name, each as a new file.
	First map[string][]byte
}

// FS is the layer.
type FS struct {
	base   afero.Fs
	border Border
	dir    string
	// Recover, if set, is called at the start of each turn with the stage, to end an apply that was cut short.
	Recover func(*stage.FS) error
	// History may be nil.
	History Historian

	// changes is shared by a change that goes straight to the base, and held alone for a turn. It
	// guards the fields down to the next gap.
	changes sync.RWMutex
	lock    *os.File // the stage's directory, while a turn has it locked
	closed  bool
	// unsettled is set while something in the stage may be able to land.
	unsettled bool
	settling  *time.Timer
	used      bool

	stage atomic.Pointer[stage.FS] // nil until there is one
	// seen is the revision that the stage is at, and looked when that was last checked.
	seen   atomic.Pointer[stage.Revision]
	looked atomic.Int64
	// epoch counts the turns that may have put another file behind a name.
	epoch   atomic.Uint64
	numbers numbers

	notes sync.Mutex
	// followers has the open files that go by a name, which is "" once they have lost it.
	followers map[*file]string
	// homes has the names of the files that were copied, by the number that is shown.
	homes    map[posix.FileID]string
	watchers map[*watcher]struct{}
}

var _ interface {
	afero.Fs
	afero.Symlinker
	mounts.Describer
	mounts.HardLinker
	mounts.FlagRenamer
	mounts.NodeMaker
	mounts.Xattrer
	mounts.Watchable
	capability.Statfser
	capability.Forgetter
	capability.CaseIgnorer
} = (*FS)(nil)

// New returns the layer over a base, which stays the caller's to close. The stage is kept in dir, which
// is made when first needed.
func New(base afero.Fs, dir string, border Border) *FS {
	f := &FS{
		base: base, border: border, dir: dir,
		followers: map[*file]string{}, homes: map[posix.FileID]string{}, watchers: map[*watcher]struct{}{},
	}
	f.seen.Store(&stage.Revision{})
	return f
}

// Base returns the backend beneath the layer.
func (f *FS) Base() afero.Fs { return f.base }

// Dir returns the directory of the stage.
func (f *FS) Dir() string { return f.dir }

// Name returns the base's name.
func (f *FS) Name() string { return f.base.Name() }

// Traits returns the base's traits.
func (f *FS) Traits() mounts.Traits { return (&mounts.Mount{FS: f.base}).Traits() }
