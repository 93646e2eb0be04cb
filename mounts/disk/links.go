package disk

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// A file does not know its names, so those of one with several are found by walking the whole tree.
// One walk serves until a file's links no longer add up. The links and moves that are made through
// this backend are noted, and cost none.

// recheckTime is how long a file's names are trusted. The move of a directory leaves no mark on it.
const recheckTime = time.Second

//nolint:unconvert // the type differs between systems
func idOf(st *unix.Stat_t) posix.FileID { return posix.FileID{Dev: uint64(st.Dev), Ino: st.Ino} }

func isRegular(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFREG }

func isLinked(st *unix.Stat_t) bool { return isRegular(st) && st.Nlink > 1 }

// A linkedFile is a file with several names, as a stat found it.
type linkedFile struct {
	fs    *FS
	id    posix.FileID
	links int
	ctime unix.Timespec
}

func (f *FS) linkedFile(st *unix.Stat_t) linkedFile {
	return linkedFile{f, idOf(st), int(st.Nlink), st.Ctim}
}

// knownNames are the names that a file has in the tree, and how many it has elsewhere.
type knownNames struct {
	inside  []string // replaced, never changed in place
	outside int
	// ctime is the file's when the names were last checked.
	ctime   unix.Timespec
	checked time.Time
}

type linkIndex struct {
	mu    sync.Mutex
	files map[posix.FileID]*knownNames
}

// Names implements [detail.Links].
func (l linkedFile) Names() ([]string, error) {
	index := &l.fs.links
	index.mu.Lock()
	defer index.mu.Unlock()
	if known := index.files[l.id]; known != nil {
		if l.confirm(known) {
			return known.inside, nil
		}
	}
	found := map[posix.FileID]*knownNames{l.id: {outside: l.links}}
	if err := l.search("/", found); err != nil {
		return nil, err
	}
	index.files = found
	return found[l.id].inside, nil
}

// confirm drops the names that the file has lost, and reports whether the rest are all that it has here.
func (l linkedFile) confirm(known *knownNames) bool {
	if known.ctime == l.ctime && time.Since(known.checked) < recheckTime && len(known.inside)+known.outside == l.links {
		return true
	}
	links := l.links
	known.inside = slices.DeleteFunc(slices.Clone(known.inside), func(name string) bool {
		var st unix.Stat_t
		err := l.fs.lstat(name, &st)
		if err != nil || idOf(&st) != l.id {
			return true
		}
		links = int(st.Nlink)
		return false
	})
	if outside := max(links-len(known.inside), 0); outside == 0 {
		known.outside = 0
	} else if outside != known.outside {
		return false
	}
	known.ctime, known.checked = l.ctime, time.Now()
	return true
}

// search adds the names beneath dir of the files that have several, or that are in found already.
func (l linkedFile) search(dir string, found map[posix.FileID]*knownNames) error {
	subdirs, err := l.searchOne(dir, found)
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	for _, subdir := range subdirs {
		if err == nil {
			err = l.search(subdir, found)
		}
	}
	return err
}

// isAbsent reports whether err says that a path leads to no directory.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func (l linkedFile) searchOne(name string, found map[posix.FileID]*knownNames) (subdirs []string, err error) {
	fd, err := l.fs.resolve(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	dir := &file{descriptor: descriptor{fd: fd}, name: name}
	defer closeFD(fd)
	var here, st unix.Stat_t
	if err := unix.Fstat(fd, &here); err != nil {
		return nil, err
	}
	entries, err := dir.List()
	for _, entry := range entries {
		if unix.Fstatat(fd, entry, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue // it is gone
		}
		id := idOf(&st)
		if st.Mode&unix.S_IFMT == unix.S_IFDIR && (st.Dev == here.Dev || id.Dev == l.id.Dev) {
			subdirs = append(subdirs, path.Join(name, entry))
		}
		if isLinked(&st) && found[id] == nil {
			found[id] = &knownNames{outside: int(st.Nlink), ctime: st.Ctim, checked: time.Now()}
		}
		if known := found[id]; known != nil {
			known.inside, known.outside = append(known.inside, path.Join(name, entry)), max(known.outside-1, 0)
		}
	}
	return subdirs, err
}

// link calls makeLink, and notes the new name. No search sees the one without the other.
func (x *linkIndex) link(old *unix.Stat_t, oldname, newname string, makeLink func() error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	err := makeLink()
	if err != nil || !isRegular(old) {
		return err
	}
	if old.Nlink == 1 {
		x.files[idOf(old)] = &knownNames{inside: []string{backend.Clean(oldname)}}
	}
	known, name := x.files[idOf(old)], backend.Clean(newname)
	if known != nil && !slices.Contains(known.inside, name) {
		known.inside = append(slices.Clip(known.inside), name)
	}
	return nil
}

// noteMove follows a rename.
func (f *FS) noteMove(oldname, newname string) {
	oldname, newname = backend.Clean(oldname), backend.Clean(newname)
	f.spellings.forget(oldname, newname)
	x := &f.links
	x.mu.Lock()
	defer x.mu.Unlock()
	var st unix.Stat_t
	if len(x.files) == 0 {
		return
	}
	if f.lstat(newname, &st) != nil {
		return
	}
	if known := x.files[idOf(&st)]; known != nil {
		known.move(oldname, newname)
	}
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		for _, known := range x.files {
			known.move(oldname, newname)
		}
	}
}

func (k *knownNames) move(from, to string) {
	for i, name := range k.inside {
		if rest, moved := posix.Within(from, name); moved {
			k.inside = slices.Clone(k.inside)
			k.inside[i] = path.Join(to, rest)
		}
	}
	if len(k.inside) > 1 && slices.Contains(k.inside, to) { // it may have replaced another of the names
		k.inside = slices.Compact(slices.Sorted(slices.Values(k.inside)))
	}
}

// replace follows a copy that has taken a file's place under all of its names here.
func (x *linkIndex) replace(old, copied posix.FileID, names []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.files, old)
	x.files[copied] = &knownNames{inside: names}
}
