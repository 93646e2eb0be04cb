package confine

import (
	"errors"
	"os"
	"path"
	"sync"

	"golang.org/x/sys/unix"
)

const closedFile = "/dev/.closed"

func memoryDirs() []string { return []string{"/run", "/dev/shm", "/var/tmp"} }

// newRoot returns a root that holds what every sandbox has.
func newRoot() (*root, error) {
	unix.Umask(0o022)
	fd, err := newMount("tmpfs", harmless, "mode=755")
	if err == nil {
		err = unix.MoveMount(fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return nil, failed("make the sandbox's root", err)
	}
	r := &root{fd: fd}
	for _, dir := range SystemDirs() {
		if err := r.addSystemDir(dir); err != nil {
			return nil, failed(Step("show "+dir), err)
		}
	}
	if err := r.addProc(); err != nil {
		return nil, failed(StepProc, err)
	}
	// Programs only tune themselves by /sys, and a container may withhold it.
	_ = r.mountNew("sysfs", "/sys", readOnly|unix.MOUNT_ATTR_NOEXEC)
	if err := r.addDev(); err != nil {
		return nil, failed("make /dev", err)
	}
	for _, dir := range memoryDirs() {
		if err := r.add(Entry{Kind: Memory, Path: dir}); err != nil {
			return nil, failed(Step("make "+dir), err)
		}
	}
	return r, failed("adapt /etc", errors.Join(r.addResolver(), r.maskRootsOwn()))
}

func (r *root) addSystemDir(dir string) error {
	switch target, err := os.Readlink(dir); {
	case err == nil:
		return r.add(Entry{Kind: Link, Path: dir, Source: target})
	case errors.Is(err, unix.ENOENT):
		return nil
	}
	return r.add(Entry{Kind: Host, Path: dir, Source: dir})
}

// addProc makes /proc read-only for uid 0, which owns the kernel's settings there and needs no
// capability to change them.
func (r *root) addProc() error {
	attributes := harmless | unix.MOUNT_ATTR_NOEXEC
	if os.Geteuid() == 0 {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	return r.mountNew("proc", "/proc", attributes|timesOfProc())
}

func (r *root) addDev() error {
	var errs []error
	for _, name := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		errs = append(errs, r.bind(unix.AT_FDCWD, name, name, deviceNode))
	}
	for _, link := range [][2]string{
		{"/dev/fd", "/proc/self/fd"}, {"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"}, {"/dev/stderr", "fd/2"},
		{"/dev/ptmx", "pts/ptmx"}, {"/var/run", "/run"},
	} {
		errs = append(errs, r.add(Entry{Kind: Link, Path: link[0], Source: link[1]}))
	}
	return errors.Join(append(errs,
		r.mountNew("devpts", "/dev/pts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=0666", "mode=0600"),
		r.write(closedFile, nil, 0),
	)...)
}

// addResolver covers resolv.conf itself, also where it is a link. Without the file, resolvers
// ask 127.0.0.1 anyway.
func (r *root) addResolver() error {
	const name = "/etc/resolv.conf"
	if _, err := os.Lstat(name); errors.Is(err, unix.ENOENT) {
		return nil
	}
	// A look-up may wait 20 seconds for a person.
	return r.put(name, []byte("nameserver "+Resolver+"\noptions timeout:25\n"))
}

// maskRootsOwn closes what uid 0 could read as the owner, and no other user can, in the
// directories where a system keeps its secrets.
func (r *root) maskRootsOwn() error {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, dir := range []string{"/etc/ssh", "/etc/ssl", "/etc/pki/tls/private", "/etc/security", "/etc"} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil || info.Mode().Perm()&0o004 != 0 {
				continue
			}
			err = r.mask(path.Join(dir, entry.Name()))
			if err != nil && !errors.Is(err, unix.ELOOP) {
				return err
			}
		}
	}
	return nil
}

// timesOfProc returns how the host's /proc keeps access times. A user namespace may mount another only if that does the same.
// Its first use comes before the FUSE filesystem covers that.
var timesOfProc = sync.OnceValue(func() (attributes int) {
	var info unix.Statfs_t
	if unix.Statfs("/proc", &info) != nil {
		return 0
	}
	if info.Flags&unix.ST_NOATIME != 0 {
		attributes = unix.MOUNT_ATTR_NOATIME
	} else if info.Flags&unix.ST_RELATIME == 0 {
		attributes = unix.MOUNT_ATTR_STRICTATIME
	}
	if info.Flags&unix.ST_NODIRATIME != 0 {
		attributes |= unix.MOUNT_ATTR_NODIRATIME
	}
	return attributes
})
