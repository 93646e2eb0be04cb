package vfs

import (
	"cmp"
	"errors"
	"hash/maphash"
	"io/fs"
	"slices"
	"sort"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A listing has no handle, so an offset must make sense by itself. Entries are ordered by a hash
// of their name, which is also their offset: one that stays is met exactly once, whatever is
// added or removed between two requests.
type dirent struct {
	offset uint64
	dispatcher.Entry
}

var dots = [...]string{".", ".."}

func (f *filesystem) OpenDir(interrupted <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if !f.plan.listingsHooked && !f.plan.listingsExpire {
		return fuse.ENOSYS // the kernel stops asking, and caches every listing
	}
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		if !f.plan.listingsHooked && r.node.dir.watch.timeout == forever {
			out.OpenFlags = fuse.FOPEN_CACHE_DIR | fuse.FOPEN_KEEP_CACHE
		}
		return nil
	})
}

func (f *filesystem) ReadDir(interrupted <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		rest, _, err := r.listFrom(in.Offset)
		for _, d := range rest {
			if !out.AddDirEntry(f.wireEntry(d)) {
				break
			}
		}
		return err
	})
}

func (f *filesystem) ReadDirPlus(interrupted <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		epoch := r.node.dir.epoch.Load()
		rest, fresh, err := r.listFrom(in.Offset)
		for _, d := range rest {
			switch answer := out.AddDirLookupEntry(f.wireEntry(d)); {
			case answer == nil:
				return nil
			case d.offset <= uint64(len(dots)):
			case fresh: // Left empty, the answer is only a name.
				_ = r.introduceFound(link{r.node, d.Name}, f.tree.path(r.node, d.Name), d.Entry, epoch, f.files.hasRoomForPins(), answer)
			default:
				r.lookAgain(d.Name, epoch, answer)
			}
		}
		return err
	})
}

// lookAgain is for an entry of a snapshot, whose attributes may be old.
func (r *request) lookAgain(entry string, epoch uint32, out *fuse.EntryOut) {
	_ = r.at(r.node, entry, func(name string) error {
		e, err := r.lookAfter().Lookup(name)
		if err != nil {
			return err
		}
		return r.introduceFound(link{r.node, entry}, name, e, epoch, r.files.hasRoomForPins(), out)
	})
}

func (f *filesystem) wireEntry(d dirent) fuse.DirEntry {
	return fuse.DirEntry{Name: d.Name, Off: d.offset, Mode: posix.UnixMode(d.Attr.Mode), Ino: f.numbers.of(identify(d.Attr), d.offset)}
}

// listFrom returns the entries after an offset, and whether they were read just now.
func (r *request) listFrom(offset uint64) (rest []dirent, fresh bool, err error) {
	dir := r.node.dir
	listing := dir.listing.Load()
	if fresh = listing == nil || offset == 0; fresh {
		all, err := r.list()
		if err != nil {
			return nil, false, err
		}
		listing = &all
		dir.listing.Store(listing)
	}
	rest = (*listing)[sort.Search(len(*listing), func(i int) bool { return (*listing)[i].offset > offset }):]
	if len(rest) == 0 {
		dir.listing.CompareAndSwap(listing, nil)
	}
	return rest, fresh, nil
}

func (r *request) list() ([]dirent, error) {
	var entries []dispatcher.Entry
	err := r.at(r.node, "", func(name string) (err error) {
		entries, err = r.view.ReadDir(name)
		return err
	})
	if errors.Is(err, syscall.ESTALE) {
		return nil, fs.ErrNotExist // what a removed directory gives
	} else if err != nil {
		return nil, err
	}

	all := make([]dirent, 0, len(dots)+len(entries))
	for i, n := range []*node{r.node, r.tree.parent(r.node)} {
		attr := mounts.Attr{Dev: n.dev, Ino: n.ino, Mode: fs.ModeDir}
		all = append(all, dirent{uint64(i + 1), dispatcher.Entry{Name: dots[i], Attr: attr}})
	}
	for _, e := range entries {
		all = append(all, dirent{maphash.String(r.cookies, e.Name)>>2 + uint64(len(dots)) + 1, e})
	}
	slices.SortFunc(all, func(a, b dirent) int { return cmp.Compare(a.offset, b.offset) })
	return all, nil
}

func (f *filesystem) FsyncDir(interrupted <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		return r.at(r.node, "", func(name string) error {
			dir, err := r.lookAfter().OpenHandle(name, syscall.O_RDONLY, 0)
			if err != nil {
				return err
			}
			defer dir.Close()
			return dir.Sync()
		})
	})
}
