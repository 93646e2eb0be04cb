package gitview

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A store is a directory of objects. Private files lie over what is shown of the host's. An item is a path in it,
// with no leading slash.
type store struct {
	set  *Set
	repo *repo
	dir  string
	kind storeKind
	// privateDir is its place among the set's private files, which hasPrivate says that it uses.
	privateDir string
	hasPrivate atomic.Bool
	// arrivals stays with the directory if that moves.
	arrivals func() *journal

	// landing is held while anything is checked and copied to the host.
	landing sync.Mutex
	// landedAs has the host's name for each private pack that added to it. Guarded by landing.
	landedAs map[string]string

	mu sync.Mutex
	// removed holds the time of each of the host's files that is out of sight. It returns if that changes.
	removed map[string]time.Time
	// waiting holds the objects that were written in place, and may not be whole.
	waiting map[string]bool
}

// A storeKind is a format of store.
type storeKind interface {
	// isShared reports whether a directory is one that the host has too.
	isShared(item string) bool
	// isObject reports whether a private file of this name is meant for the host.
	isObject(item string) bool
	// show returns what the inside sees of one of the host's files.
	show(s *store, item string) (shown, error)
	// list turns the names in a directory of the host's into those that may be shown.
	list(s *store, item string, names []string) ([]string, error)
	// land checks a private object and gives the host what it adds.
	land(s *store, item string) error
}

// A shown is a file as the inside sees it: name in files, or else data.
type shown struct {
	attr  mounts.Attr
	files afero.Fs
	name  string
	data  []byte
	// source is the host's file that it comes from, and is empty for a private one.
	source string
}

func (s *Set) storeAt(dir, repoDir string, kind storeKind) *store {
	if known, ok := s.stores.Load(dir); ok {
		return known.(*store)
	}
	made := &store{
		set: s, repo: s.repoAt(repoDir), dir: dir, kind: kind, privateDir: fmt.Sprint("/", s.storeCount.Add(1)),
		landedAs: map[string]string{}, removed: map[string]time.Time{}, waiting: map[string]bool{},
	}
	var known struct {
		sync.Mutex
		journal *journal
	}
	made.arrivals = func() *journal {
		attr, _ := s.files.attr(dir) // Nothing has arrived in one that is missing.
		name := s.statePath("arrivals", fmt.Sprint(attr.Dev, attr.Ino))
		known.Lock()
		defer known.Unlock()
		if known.journal == nil || known.journal.name != name {
			known.journal = &journal{name: name}
		}
		return known.journal
	}
	stored, _ := s.stores.LoadOrStore(dir, made)
	return stored.(*store)
}

func (s *store) hostName(item string) string    { return path.Join(s.dir, item) }
func (s *store) privateName(item string) string { return path.Join(s.privateDir, item) }

func parentOf(item string) string {
	return strings.TrimSuffix(item[:strings.LastIndexByte(item, '/')+1], "/")
}

// asItIs shows one of the host's files unchanged.
func (s *store) asItIs(item string) (shown, error) {
	name := s.hostName(item)
	attr, err := s.set.files.attr(name)
	if err == nil && !attr.Mode.IsRegular() && !attr.Mode.IsDir() {
		s.set.note("%s is neither a file nor a directory, so git inside does not see it", name)
		err = syscall.ENOENT
	}
	return shown{attr: attr, files: &s.set.files, name: name, source: name}, err
}

func (s *store) findPrivate(item string) (shown, bool) {
	if !s.hasPrivate.Load() {
		return shown{}, false
	}
	files, _ := s.set.private() // It has been opened.
	attr, err := attrOf(files.Stat(s.privateName(item)))
	attr.Links = nil // Its other names are not the workspace's, so no rule is about them.
	return shown{attr: attr, files: files, name: s.privateName(item)}, err == nil
}

func (s *store) find(item string) (shown, error) {
	if s.kind.isShared(item) {
		return s.asItIs(item)
	}
	if own, ok := s.findPrivate(item); ok && !s.isWithheld(item) {
		return own, nil
	}
	return s.findOnHost(item)
}

func (s *store) findOnHost(item string) (shown, error) {
	found, err := s.kind.show(s, item)
	if err == nil && s.isRemoved(item, found.attr) {
		return shown{}, syscall.ENOENT
	}
	return found, err
}

func (s *store) isRemoved(item string, attr mounts.Attr) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	when, removed := s.removed[item]
	return removed && when.Equal(attr.Mtime)
}

func (s *store) setRemoved(item string, mtime time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removed[item] = mtime
}

func (s *store) list(item string) ([]string, error) {
	names, err := objectdb.Names(&s.set.files, s.hostName(item))
	if err != nil {
		return nil, err
	}
	if names, err = s.kind.list(s, item, names); err != nil {
		return nil, err
	}
	if own, ok := s.findPrivate(item); ok {
		private, err := objectdb.Names(own.files, own.name)
		if err != nil {
			return nil, err
		}
		names = append(names, private...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		child := path.Join(item, name)
		if strings.HasSuffix(s.hostName(child), alternatesFile) || isSharedLock(child) {
			return false
		}
		found, err := s.find(child)
		return err != nil || found.attr.Mode.IsDir() && s.isRemoved(child, found.attr)
	}), nil
}

// prepare makes room for a private file, in a directory that the inside sees.
func (s *store) prepare(item string) (afero.Fs, error) {
	parent, err := s.find(parentOf(item))
	if err != nil {
		return nil, err
	}
	if !parent.attr.Mode.IsDir() {
		return nil, syscall.ENOTDIR
	}
	files, err := s.set.private()
	if err != nil {
		return nil, err
	}
	s.hasPrivate.Store(true)
	return files, files.MkdirAll(s.privateName(parentOf(item)), 0o700)
}

func (s *store) open(item string, flag int, perm fs.FileMode, asDirectory func(afero.File) afero.File) (afero.File, error) {
	found, err := s.find(item)
	switch {
	case isAbsent(err) && flag&os.O_CREATE != 0:
		found = shown{name: s.privateName(item)}
		if found.files, err = s.prepare(item); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	case flag&(os.O_CREATE|os.O_EXCL) == os.O_CREATE|os.O_EXCL:
		return nil, syscall.EEXIST
	case changes(flag) && found.source != "" && !found.attr.Mode.IsDir():
		return nil, syscall.EACCES // as git's own modes say
	case found.files == nil:
		return inMemory(s.hostName(item), found.attr, found.data), nil
	}
	file, err := found.files.OpenFile(found.name, flag, perm)
	switch {
	case err != nil:
		return nil, err
	case found.attr.Mode.IsDir():
		return asDirectory(file), nil
	case found.source != "":
		return &fixedFile{file, s.hostName(item), found.attr, file.Close}, nil
	case changes(flag) && s.kind.isObject(item):
		s.setWaiting(item, true)
		return &arrivingFile{diskFile{file.(diskMethods)}, s, item}, nil
	}
	return file, nil
}

func (s *store) mkdir(item string, perm fs.FileMode) error {
	found, err := s.find(item)
	switch {
	case err == nil && found.attr.Mode.IsDir() && s.isRemoved(item, found.attr):
		s.setRemoved(item, time.Time{})
		return nil
	case err == nil:
		return syscall.EEXIST
	case s.kind.isShared(item):
		return s.set.files.Mkdir(s.hostName(item), perm|0o700)
	}
	files, err := s.prepare(item)
	if err != nil {
		return err
	}
	return files.Mkdir(s.privateName(item), perm)
}

func (s *store) remove(item string) error {
	found, err := s.find(item)
	if err != nil {
		return err
	}
	if found.attr.Mode.IsDir() {
		if names, err := s.list(item); err != nil || len(names) > 0 {
			return errors.Join(err, syscall.ENOTEMPTY)
		}
	}
	s.setWaiting(item, false)
	if own, ok := s.findPrivate(item); ok {
		if err := own.files.RemoveAll(own.name); err != nil {
			return err
		}
	}
	if item == "" {
		return s.removeWhole()
	}
	if !s.kind.isShared(item) {
		if found, err = s.kind.show(s, item); err == nil {
			s.setRemoved(item, found.attr.Mtime)
		}
		return nil
	}
	if s.set.files.Remove(found.name) != nil {
		// It is only left out of listings, since nobody would hear of what the host adds to it next.
		s.setRemoved(item, found.attr.Mtime)
		s.set.announce(found.name)
	}
	return nil
}

// removeWhole lets a repository go that holds only what the inside gave it.
func (s *store) removeWhole() error {
	if !s.isAllAdded() {
		return s.set.refuse("%s holds objects from outside, so it can only be removed there", s.dir)
	}
	s.landing.Lock()
	defer s.landing.Unlock()
	record := s.arrivals().name
	if err := s.set.files.RemoveAll(s.dir); err != nil {
		return err
	}
	s.set.stores.Delete(s.dir)
	if s.kind == gitObjects {
		s.set.repos.Delete(s.repo.dir)
		s.repo.forget()
	}
	return os.RemoveAll(record)
}

func (s *store) isAllAdded() bool {
	arrivals := s.arrivals()
	arrivals.catchUp()
	return afero.Walk(&s.set.files, s.dir, func(name string, info fs.FileInfo, err error) error {
		item := strings.TrimPrefix(name, s.dir+"/")
		if err == nil && !info.IsDir() && s.kind.isObject(item) && !arrivals.has(wasAdded, item) {
			return fs.ErrExist
		}
		return err
	}) == nil
}

// rename links first, so that the source is still there if the object is refused.
func (s *store) rename(from, to string) error {
	if from == to {
		return nil
	}
	err := s.pair(from, to, func(files afero.Fs, oldname, newname string) error {
		return errors.Join(files.RemoveAll(newname), files.(mounts.HardLinker).Link(oldname, newname))
	})
	if err != nil {
		return err
	}
	return s.remove(from)
}

func (s *store) link(from, to string) error {
	if _, err := s.find(to); err == nil {
		return syscall.EEXIST
	}
	return s.pair(from, to, func(files afero.Fs, oldname, newname string) error {
		return files.(mounts.HardLinker).Link(oldname, newname)
	})
}

// pair renames or links within the store. Only a private file can be the source, so one of the host's is copied first.
func (s *store) pair(from, to string, call func(files afero.Fs, oldname, newname string) error) error {
	source, err := s.find(from)
	if err != nil {
		return err
	}
	if source.attr.Mode.IsDir() || s.kind.isShared(to) {
		return syscall.EXDEV
	}
	if source.source != "" {
		if err := s.copyUp(from); err != nil {
			return err
		}
	}
	files, err := s.prepare(to)
	if err != nil {
		return err
	}
	if err := call(files, s.privateName(from), s.privateName(to)); err != nil {
		return err
	}
	return s.landOrDrop(to)
}

func (s *store) copyUp(item string) error {
	file, err := s.open(item, os.O_RDONLY, 0, nil)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.copyIn(file, item)
}

func (s *store) copyIn(file afero.File, item string) error {
	files, err := s.prepare(item)
	if err != nil {
		return err
	}
	if err := files.RemoveAll(s.privateName(item)); err != nil {
		return err
	}
	return copyFile(file, files, s.privateName(item))
}

// copyInWhole keeps the index of a pack from landing with half of that, as they come side by side.
func (s *store) copyInWhole(file afero.File, item string) error {
	if parentOf(item) == "pack" {
		s.landing.Lock()
		defer s.landing.Unlock()
	}
	return s.copyIn(file, item)
}

// receive moves a file of the host's into the store.
func (s *store) receive(source, item string, fromStage bool) error {
	host := &s.set.files
	attr, err := host.attr(source)
	switch {
	case err != nil:
		return err
	case attr.Mode.IsDir() && fromStage:
		if err := s.mkdir(item, attr.Mode.Perm()); err != nil {
			return err
		}
		return host.Remove(source)
	case !attr.Mode.IsRegular() || s.kind.isShared(item):
		return syscall.EXDEV
	}
	file, err := host.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.copyInWhole(file, item); err != nil {
		return err
	}
	// A merge that failed in the stage has left such a copy, and no commit can name it.
	if err := s.landOrDrop(item); err != nil && (!fromStage || !errors.Is(err, errStandInCopy)) {
		return err
	}
	return host.Remove(source)
}

func (s *store) setMetadata(item string, set func(files afero.Fs, name string) error) error {
	found, err := s.find(item)
	if err != nil || found.source != "" {
		return err
	}
	return set(found.files, found.name)
}

// freshen lets git say that it has a use for an object, so that the host does not prune it. No time is set back.
func (s *store) freshen(item string, mtime time.Time) {
	if found, err := s.kind.show(s, item); err == nil && found.source != "" && mtime.After(found.attr.Mtime) {
		_ = s.set.files.Chtimes(found.source, time.Time{}, time.Now()) // Borrowed ones may be another user's.
	}
}
