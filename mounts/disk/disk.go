// Package disk is a backend on a directory of the host.
//
// No call follows a symbolic link or leaves the directory, even if its contents are
// swapped in mid-call: the kernel resolves each path beneath a descriptor of the root
// and refuses links as it goes, and the call then acts on the descriptor that it got.
// FIFOs, sockets and devices are refused without being opened. A file that has a hard link
// outside the directory is copied before its first change, which that other name then never sees.
//
// It needs Linux 5.6 and /proc. On macOS it has no extended attributes, rename flags,
// FIFOs or change notices.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// FS is a directory of the host.
type FS struct {
	root      descriptor
	rootPath  string
	links     linkIndex
	former    formerNames
	copies    copies
	spellings spellings
}

var _ interface {
	afero.Fs
	afero.Symlinker
	mounts.Describer
	mounts.HardLinker
	capability.Statfser
	capability.CaseIgnorer
} = (*FS)(nil)

// Open returns the backend on an existing directory. Links in root itself are followed,
// now and never again.
func Open(root string) (*FS, error) {
	rootPath, err := realPath(root)
	if err != nil {
		return nil, backend.PathError("open", root, err)
	}
	fd, err := retry(func() (int, error) { return unix.Open(rootPath, lookupOnly|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return nil, backend.PathError("open", root, err)
	}
	if err := checkSystem(fd); err != nil {
		closeFD(fd)
		return nil, err
	}
	return &FS{
		root: descriptor{fd: fd}, rootPath: rootPath, links: linkIndex{files: map[posix.FileID]*knownNames{}},
		copies: copies{open: map[posix.FileID][]*file{}, numbers: map[posix.FileID]uint64{}},
	}, nil
}

func realPath(name string) (string, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil || filepath.IsAbs(name) {
		return name, err
	}
	if name, err = filepath.Abs(name); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// Root returns the directory's path on the host when it was opened, with links resolved.
func (f *FS) Root() string { return f.rootPath }

// Close releases the directory. Files that are open stay usable.
func (f *FS) Close() error {
	f.former.close()
	return f.root.close()
}

// Name returns "disk".
func (*FS) Name() string { return "disk" }

// Traits implements [mounts.Describer].
func (f *FS) Traits() mounts.Traits { return mounts.Traits{NoFollow: true, HostDir: f.rootPath} }

// Statfs implements [capability.Statfser].
func (f *FS) Statfs() (capability.Usage, error) {
	var st unix.Statfs_t
	if err := f.root.use(func(fd int) error { return unix.Fstatfs(fd, &st) }); err != nil {
		return capability.Usage{}, backend.PathError("statfs", "/", err)
	}
	return capability.Usage{
		BlockSize: int64(st.Bsize), //nolint:unconvert // the type differs between systems
		Blocks:    st.Blocks, FreeBlocks: st.Bfree, Available: st.Bavail,
		Files: st.Files, FreeFiles: st.Ffree,
	}, nil
}

// resolve opens a path. It is the only function that turns one into a descriptor.
func (f *FS) resolve(name string, flags int, mode uint32) (fd int, err error) {
	relative := backend.Clean(name)[1:]
	if relative == "" {
		relative = "."
	}
	err = f.root.use(func(root int) (err error) {
		fd, err = openInSteps(root, relative, flags|unix.O_CLOEXEC, mode)
		return err
	})
	return fd, err
}

// openInSteps is openBeneath for a path of any length, as a program can make by going down a tree.
func openInSteps(root int, name string, flags int, mode uint32) (int, error) {
	if len(name) < unix.PathMax {
		return openBeneath(root, name, flags, mode)
	}
	slash := strings.LastIndexByte(name[:unix.PathMax], '/')
	if slash < 0 {
		return -1, unix.ENAMETOOLONG
	}
	dir, err := openBeneath(root, name[:slash], lookupOnly|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer closeFD(dir)
	return openInSteps(dir, name[slash+1:], flags, mode)
}

// at calls do with the directory that holds name, and the last element of name: never
// "..", and "." only for the root.
func (f *FS) at(name string, do func(dir int, base string) error) error {
	parent, base := backend.Split(backend.Clean(name))
	if base == "" {
		base = "."
	}
	if parent == "/" {
		return f.root.use(func(root int) error { return do(root, base) })
	}
	dir, err := f.resolve(parent, lookupOnly|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	return uninterrupted(func() error { return do(dir, base) })
}

// Stat describes a file, or a symbolic link itself.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	var st unix.Stat_t
	if err := f.lstat(name, &st); err != nil {
		return nil, backend.PathError("lstat", name, err)
	}
	return f.infoOf(&st, path.Base(name)), nil
}

func (f *FS) lstatInParent(name string, st *unix.Stat_t) error {
	return f.at(name, func(dir int, base string) error { return unix.Fstatat(dir, base, st, unix.AT_SYMLINK_NOFOLLOW) })
}

// LstatIfPossible is Stat.
func (f *FS) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := f.Stat(name)
	return info, true, err
}

//nolint:unconvert // the types differ between systems
func (f *FS) infoOf(st *unix.Stat_t, name string) fs.FileInfo {
	attr := mounts.Attr{
		Dev: uint64(st.Dev), Ino: f.copies.numberOf(idOf(st)), Mode: posix.FileMode(uint32(st.Mode)),
		Nlink: uint32(st.Nlink), UID: st.Uid, GID: st.Gid, Size: st.Size, Blocks: st.Blocks,
		Atime: time.Unix(st.Atim.Unix()), Mtime: time.Unix(st.Mtim.Unix()), Ctime: time.Unix(st.Ctim.Unix()),
	}
	if isLinked(st) || len(f.former.of(idOf(st))) > 0 {
		attr.Links = f.linkedFile(st)
	}
	return attr.Info(name)
}

// ReadlinkIfPossible returns the target of a symbolic link.
func (f *FS) ReadlinkIfPossible(name string) (target string, err error) {
	err = f.at(name, func(dir int, base string) error {
		var buffer [backend.MaxTarget]byte
		n, err := unix.Readlinkat(dir, base, buffer[:])
		target = string(buffer[:max(n, 0)])
		return err
	})
	return target, backend.PathError("readlink", name, err)
}

// setAttr calls change once the file at name has no other name outside the tree.
func (f *FS) setAttr(op, name string, change func() error) error {
	err := f.unshareName(name, wholeFile)
	if err == nil {
		err = change()
	}
	return backend.PathError(op, name, err)
}

// Chmod sets the permission bits.
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.setAttr("chmod", name, func() error { return f.chmod(name, permissions(mode)) })
}

const permissionBits = 0o7777

func permissions(mode fs.FileMode) uint32 { return posix.UnixMode(mode) & permissionBits }

// Chown sets the owner and group; -1 leaves one as it is.
func (f *FS) Chown(name string, uid, gid int) error {
	return f.setAttr("chown", name, func() error {
		return f.at(name, func(dir int, base string) error { return unix.Fchownat(dir, base, uid, gid, unix.AT_SYMLINK_NOFOLLOW) })
	})
}

// Chtimes sets the access and modification times; a zero time leaves one as it is.
func (f *FS) Chtimes(name string, atime, mtime time.Time) error {
	return f.setAttr("chtimes", name, func() error {
		times, err := timespecs(atime, mtime)
		if err != nil {
			return err
		}
		return f.at(name, func(dir int, base string) error {
			return unix.UtimesNanoAt(dir, base, times[:], unix.AT_SYMLINK_NOFOLLOW)
		})
	})
}

func timespecs(atime, mtime time.Time) (specs [2]unix.Timespec, err error) {
	specs = [2]unix.Timespec{{Nsec: omitTime}, {Nsec: omitTime}}
	for i, t := range [2]time.Time{atime, mtime} {
		if t.IsZero() {
			continue
		}
		if specs[i], err = unix.TimeToTimespec(t); err != nil {
			break
		}
	}
	return specs, err
}

// Create makes or empties a file and opens it for reading and writing.
func (f *FS) Create(name string) (afero.File, error) {
	return f.OpenFile(name, backend.CreateFlags, 0o644)
}

// Open opens a file or directory for reading.
func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile opens a file or directory. A FIFO, socket or device gives ENXIO.
//
// O_NONBLOCK is for a caller that has just seen a regular file at name, and is faster. Should a FIFO
// have taken its place since, that is opened for an instant before it is refused.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	if flag&unix.O_TRUNC != 0 && flag&unix.O_EXCL == 0 && backend.Writable(flag) {
		if err := f.unshareName(name, 0); err != nil {
			return nil, backend.PathError("open", name, err)
		}
	}
	opened, err := f.openFile(name, flag, permissions(perm))
	if err != nil {
		return nil, backend.PathError("open", name, err)
	}
	return opened, nil
}

// lastingFlags are the flags of an open that last as long as the file.
const lastingFlags = unix.O_ACCMODE | unix.O_APPEND | unix.O_SYNC | unix.O_DSYNC

func (f *FS) openFile(name string, flag int, mode uint32) (*file, error) {
	fd, isNew, err := f.open(name, flag, mode)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	err = uninterrupted(func() error { return unix.Fstat(fd, &st) })
	if kind := st.Mode & unix.S_IFMT; err == nil && kind != unix.S_IFDIR && kind != unix.S_IFREG {
		err = unix.ENXIO
	}
	if err != nil {
		closeFD(fd)
		return nil, err
	}
	if isNew && uint32(st.Mode)&permissionBits != mode { //nolint:unconvert // the type differs between systems
		_ = unix.Fchmod(fd, mode) // This gives back what the umask took. A filesystem without modes refuses.
	}
	opened := &file{descriptor: descriptor{fd: fd}, fs: f, name: name, flags: flag & lastingFlags}
	opened.wasLinked.Store(isLinked(&st))
	f.copies.track(opened, idOf(&st))
	return opened, nil
}

// createAttempts bounds the race with somebody who keeps making and removing a name.
const createAttempts = 100

func (f *FS) open(name string, flag int, mode uint32) (fd int, isNew bool, err error) {
	flags := flag & lastingFlags
	if backend.Writable(flag) {
		flags |= flag & unix.O_TRUNC
	}
	switch {
	case flag&unix.O_CREAT != 0:
		return f.openOrCreate(name, flags, flag&unix.O_EXCL != 0, mode)
	case flag&unix.O_DIRECTORY != 0:
		fd, err = f.resolve(name, flags|unix.O_DIRECTORY, 0)
	case flag&unix.O_NONBLOCK != 0:
		fd, err = f.openUnchecked(name, flags)
	default:
		fd, err = f.openExisting(name, flags, true)
	}
	return fd, false, err
}

func (f *FS) openOrCreate(name string, flags int, exclusive bool, mode uint32) (fd int, isNew bool, err error) {
	for range createAttempts {
		fd, err = f.resolve(name, flags|unix.O_CREAT|unix.O_EXCL, mode)
		if !errors.Is(err, unix.EEXIST) || exclusive {
			return fd, true, err
		}
		if fd, err = f.openExisting(name, flags, false); !errors.Is(err, unix.ENOENT) {
			break
		}
	}
	return fd, false, err
}

// openUnchecked leaves it to the caller to check the file's type afterwards, which takes half the time.
func (f *FS) openUnchecked(name string, flags int) (int, error) {
	fd, err := f.resolve(name, flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errors.Is(err, unix.EAGAIN) { // somebody has a lease on it, and has to be waited for
		return f.openExisting(name, flags, true)
	}
	return fd, err
}

func modeOf(fd int) (uint32, error) {
	var st unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstat(fd, &st) })
	return uint32(st.Mode), err //nolint:unconvert // the type differs between systems
}

// checkOpenable refuses all but a regular file and, if dirs is set, a directory.
func checkOpenable(fd int, dirs bool) error {
	mode, err := modeOf(fd)
	switch kind := mode & unix.S_IFMT; {
	case err != nil:
		return err
	case kind == unix.S_IFDIR && !dirs:
		return unix.EISDIR
	case kind != unix.S_IFDIR && kind != unix.S_IFREG:
		return unix.ENXIO
	}
	return nil
}
