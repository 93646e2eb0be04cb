package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// servedAt is where the FUSE filesystem waits in the old root. No entry's source lies there.
const servedAt = "/proc"

const (
	harmless = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = harmless | unix.MOUNT_ATTR_RDONLY
	// Read-only, a device still takes writes, but its owner cannot change the host's node.
	deviceNode = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC
)

// mountFUSE returns the descriptor for the supervisor to serve. The kernel accepts only one
// that was opened in this user namespace.
func mountFUSE() (int, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return -1, failed(StepPrivilege, err)
	}
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, failed(StepDevice, err)
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d,default_permissions", fd, os.Geteuid(), os.Getegid())
	err = unix.Mount("mirage-mount", servedAt, "fuse.mirage-mount", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options)
	return fd, failed(StepFUSE, err)
}

// A root is the sandbox's root while it is put together. It is mounted over the old one, where
// only its descriptor leads to it: absolute paths still name the host's files.
type root struct {
	fd int
	// spares counts what lies in RunDir to be bound elsewhere.
	spares int
	// inMemory holds the mount of each Memory entry.
	inMemory []int
	// served is the root of the FUSE filesystem.
	served int
	// kept is the Kept entry, if keptPath is set.
	kept      int
	keptPath  string
	extending sync.Mutex
}

// build adds the entries and makes r the only root there is.
func (r *root) build(entries []Entry) error {
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	for _, e := range entries {
		if err := r.add(e); err != nil {
			return failed(Step("put "+e.Path+" in the sandbox"), err)
		}
	}
	const step = "leave the host's root"
	if err := errors.Join(r.cover(), seal(r.fd)); err != nil {
		return failed(step, err)
	}
	if err := unix.Fchdir(r.fd); err != nil {
		return failed(step, err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return failed(step, err)
	}
	return failed(step, unix.Unmount(".", unix.MNT_DETACH))
}

func seal(mount int) error {
	return unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func attributesOf(e Entry) uint64 {
	attributes := uint64(readOnly)
	if e.Writable {
		attributes = harmless
	}
	if e.NoExec {
		attributes |= unix.MOUNT_ATTR_NOEXEC
	}
	return attributes
}

func (r *root) add(e Entry) error {
	switch attributes := attributesOf(e); e.Kind {
	case Served:
		return r.bind(r.served, "."+e.Path, e.Path, attributes)
	case Host:
		return r.bind(unix.AT_FDCWD, e.Source, e.Path, attributes)
	case Memory:
		return r.addMemory(e.Path)
	case Dir:
		return r.within(e.Path, func(int) error { return nil })
	case Link:
		return r.within(path.Dir(e.Path), func(dir int) error {
			if err := unix.Symlinkat(e.Source, dir, path.Base(e.Path)); !errors.Is(err, unix.EEXIST) {
				return err
			}
			return nil
		})
	case File:
		return r.put(e.Path, e.Content)
	case Device:
		return r.bind(unix.AT_FDCWD, e.Source, e.Path, deviceNode)
	case ServedFile:
		return r.serveFile(e.Path, attributes)
	case Mask:
		return r.mask(e.Path)
	case Kept:
		return r.keep(e.Path)
	}
	return unix.EINVAL
}

func (r *root) addMemory(name string) error {
	mount, err := newMount("tmpfs", harmless, "mode=1777")
	if err != nil {
		return err
	}
	r.inMemory = append(r.inMemory, mount)
	return r.attach(mount, name, unix.S_IFDIR)
}

// openPlain opens a path that leads through no link. It may end in one.
func openPlain(dir int, name string) (int, error) { return openWithoutLinks(dir, name, unix.O_PATH) }

func openWithoutLinks(dir int, name string, flags uint64) (int, error) {
	how := &unix.OpenHow{Flags: flags | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	for {
		if fd, err := unix.Openat2(dir, name, how); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func (r *root) open(name string) (int, error) { return openPlain(r.fd, "."+name) }

func fileType(fd int) uint32 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	return st.Mode & unix.S_IFMT
}

// within calls use with a directory of the new root, which it makes if need be.
func (r *root) within(name string, use func(dir int) error) error {
	fd, err := r.openOrMake(name, unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func (r *root) openOrMake(name string, kind uint32) (int, error) {
	fd, err := r.open(name)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	err = r.within(path.Dir(name), func(dir int) error {
		if kind == unix.S_IFDIR {
			return unix.Mkdirat(dir, path.Base(name), 0o755)
		}
		return unix.Mknodat(dir, path.Base(name), unix.S_IFREG|0o644, 0)
	})
	if err != nil {
		return -1, err
	}
	return r.open(name)
}

func (r *root) write(name string, content []byte, mode uint32) error {
	return r.within(path.Dir(name), func(dir int) error {
		fd, err := unix.Openat(dir, path.Base(name), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		_, err = unix.Write(fd, content)
		return err
	})
}

// bind shows source, and all that is mounted beneath it, at name.
func (r *root) bind(dir int, source, name string, attributes uint64) error {
	fd, err := openPlain(dir, source)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if fileType(fd) == unix.S_IFLNK {
		return unix.ELOOP
	}
	return r.bindOpen(fd, name, attributes)
}

func (r *root) bindOpen(fd int, name string, attributes uint64) error {
	tree, err := cloneTree(fd, attributes)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return r.attach(tree, name, fileType(fd))
}

func cloneTree(fd int, attributes uint64) (tree int, err error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	if tree, err = unix.OpenTree(fd, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC); err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

func (r *root) attach(mount int, name string, kind uint32) error {
	target, err := r.openOrMake(name, kind)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return moveMount(mount, target)
}

func moveMount(mount, target int) error {
	return unix.MoveMount(mount, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func (r *root) mountNew(filesystem, name string, attributes int, options ...string) error {
	mount, err := newMount(filesystem, attributes, options...)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return r.attach(mount, name, unix.S_IFDIR)
}

func newMount(filesystem string, attributes int, options ...string) (int, error) {
	config, err := unix.Fsopen(filesystem, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(config, key, value); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attributes)
}

// mask covers name with an empty directory or a file that cannot be read, if name is there.
func (r *root) mask(name string) error {
	fd, err := r.open(name)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	if fileType(fd) == unix.S_IFDIR {
		return r.mountNew("tmpfs", name, readOnly, "mode=555")
	}
	return r.bind(r.fd, "."+closedFile, name, readOnly)
}
