package staging

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A linker fills slots with the stage's own files, which spares copying them now and freeing them
// afterwards. It does so only where nobody could tell the result from a copy. A nil linker does nothing.
type linker struct {
	base   afero.Fs
	blobs  *os.File
	blobOf func(name string) string
	racks  []afero.File
}

// newLinker returns nil unless the racks are directories of the host that give a new file nothing.
func (j *job) newLinker(of editor) *linker {
	e, isStage := of.(stage.Editor)
	if j.Undo || !isStage {
		return nil
	}
	l := &linker{base: j.base}
	if !l.openRacks(&j.journal) {
		l.close()
		return nil
	}
	if !l.openBlobs(e) {
		l.close()
		return nil
	}
	return l
}

func (l *linker) openRacks(j *journal) bool {
	for i := range min(racks, len(j.Steps)) {
		dir, err := l.base.OpenFile(rack(j.Work, i), os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return false
		}
		if l.racks = append(l.racks, dir); !isBare(hostFile(dir)) {
			return false
		}
	}
	return true
}

func (l *linker) openBlobs(e stage.Editor) bool {
	dir, blobOf, err := e.Release()
	if l.blobOf = blobOf; err == nil {
		l.blobs, err = os.Open(dir)
	}
	return err == nil && isBare(l.blobs)
}

func hostFile(file afero.File) *os.File {
	if host, ok := file.(capability.HostFile); ok {
		return host.HostFile()
	}
	return nil
}

// isBare reports whether a directory passes on no group, access list or security label.
func isBare(dir *os.File) bool {
	if dir == nil {
		return false
	}
	info, err := dir.Stat()
	if err != nil || info.Mode()&fs.ModeSetgid != 0 {
		return false
	}
	size, err := unix.Flistxattr(int(dir.Fd()), nil)
	return size == 0 && err == nil
}

func (l *linker) close() {
	if l == nil {
		return
	}
	for _, dir := range l.racks {
		dir.Close()
	}
	if l.blobs != nil {
		l.blobs.Close()
	}
}

// link fills a step's slot and describes the result, or returns nil if the file has to be copied.
func (l *linker) link(st step, work string, i int, mtime time.Time) (*mounts.Attr, error) {
	if l == nil {
		return nil, nil
	}
	blob, slot := l.blobOf(string(st.Path)), newSlot(work, i)
	if blob == "" {
		return nil, nil
	}
	dir := int(hostFile(l.racks[i%racks]).Fd())
	if unix.Linkat(int(l.blobs.Fd()), blob, dir, path.Base(slot), 0) != nil { // as between filesystems
		return nil, nil
	}
	made, err := lstat(l.base, slot)
	if made == nil {
		return nil, err
	}
	// A third name is left from an apply that failed, and is the host's.
	if made.Nlink != 2 || !isOurs(*made) {
		return nil, l.base.Remove(slot)
	}
	if unix.Fchmodat(dir, path.Base(slot), uint32(st.New.Mode), 0) != nil {
		return nil, l.base.Remove(slot)
	}
	times := []unix.Timespec{unix.NsecToTimespec(made.Atime.UnixNano()), unix.NsecToTimespec(cmp.Or(mtime, made.Mtime).UnixNano())}
	if unix.UtimesNanoAt(dir, path.Base(slot), times, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return nil, l.base.Remove(slot)
	}
	return lstat(l.base, slot)
}
