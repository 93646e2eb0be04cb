package dispatcher

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// A volume is a mount, with what the dispatcher keeps about it.
type volume struct {
	*mounts.Mount
	// exact is set if the backend follows no link and so keeps to POSIX by itself. For any
	// other the dispatcher walks each path and checks what such backends get wrong.
	exact bool
	// device tells this mount's files from those of others.
	device uint64

	changes  sync.RWMutex
	listings listings

	mu      sync.Mutex
	handles map[*handle]struct{} // those open for writing, which follow renames
}

func newVolume(m *mounts.Mount, device uint64) *volume {
	return &volume{Mount: m, exact: m.Traits().NoFollow, device: device, handles: map[*handle]struct{}{}}
}

func (vol *volume) attr(info fs.FileInfo) mounts.Attr {
	attr := mounts.AttrOf(info)
	attr.Dev ^= vol.device
	return attr
}

func (vol *volume) lstat(inner string) (mounts.Attr, error) {
	var info fs.FileInfo
	var err error
	if lstater, ok := vol.FS.(afero.Lstater); ok && inner != "/" {
		info, _, err = lstater.LstatIfPossible(inner)
	} else {
		info, err = vol.FS.Stat(inner)
	}
	if err != nil {
		return mounts.Attr{}, err
	}
	return vol.attr(info), nil
}

func (vol *volume) readlink(inner string) (string, error) {
	if reader, ok := vol.FS.(afero.LinkReader); ok {
		return reader.ReadlinkIfPossible(inner)
	}
	return "", afero.ErrNoReadlink
}

// list returns up to limit entries of a directory, hidden ones too; all if limit is -1.
func (vol *volume) list(inner string, limit int) ([]fs.FileInfo, error) {
	flag := os.O_RDONLY
	if vol.exact {
		flag |= syscall.O_DIRECTORY // which spares a disk a look at what it is about to open
	}
	dir, err := vol.FS.OpenFile(inner, flag, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	infos, err := dir.Readdir(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return infos, err
}

func (vol *volume) track(h *handle) {
	vol.mu.Lock()
	defer vol.mu.Unlock()
	vol.handles[h] = struct{}{}
}

func (vol *volume) untrack(h *handle) {
	vol.mu.Lock()
	defer vol.mu.Unlock()
	delete(vol.handles, h)
}

// moved renames the open files, so that later writes are judged where they now land.
func (vol *volume) moved(from, to string, exchanged bool) {
	vol.mu.Lock()
	defer vol.mu.Unlock()
	for h := range vol.handles {
		followed := h.follow(from, to)
		if !followed && exchanged {
			h.follow(to, from)
		}
	}
}
