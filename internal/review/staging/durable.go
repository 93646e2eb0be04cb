package staging

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// A power cut must find each phase's files on the disk before it finds the name of the next phase.

// manyFiles is the number from which one flush of the whole filesystem is faster than one of each.
const manyFiles = 256

// flushSlots follows the copying, and flushPaths the swaps.
func (j *job) flushSlots() error {
	names := []string{"/", j.Work}
	for i, st := range j.Steps {
		if i < racks {
			names = append(names, rack(j.Work, i))
		}
		if st.New != nil && st.New.Mode.IsRegular() {
			names = append(names, newSlot(j.Work, i))
		}
	}
	return j.flush(names)
}

func (j *job) flushPaths() error {
	var dirs []string
	for i, st := range j.Steps {
		if dirs = append(dirs, path.Dir(string(st.Path))); i < racks {
			dirs = append(dirs, rack(j.Work, i))
		}
		if st.New.isDir() || st.Old.isDir() {
			dirs = append(dirs, string(st.Path))
		}
	}
	slices.Sort(dirs)
	return j.flush(slices.Compact(dirs))
}

// flush leaves a backend that is not the host's disk to its own promises.
func (j *job) flush(names []string) error {
	host, ok := j.base.(capability.Rooted)
	if !ok {
		return nil
	}
	root, err := disk.Open(host.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	if len(names) >= manyFiles && backend.FlushFilesystem(host.Root()) == nil {
		return nil
	}
	return inParallel(len(names), func(i int) error {
		file, err := root.OpenFile(names[i], os.O_RDONLY|syscall.O_NONBLOCK, 0)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return ifSupported(backend.FlushFilesystem(host.Root()))
		case isAbsent(err):
			return nil
		case err != nil:
			return err
		}
		return syncAndClose(file)
	})
}

func syncAndClose(file afero.File) error {
	err := file.Sync()
	if errors.Is(err, syscall.EINVAL) { // a filesystem that has nothing to flush
		err = nil
	}
	return errors.Join(ifSupported(err), file.Close())
}

func flushState(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}
