package disk

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// reopen opens the very file that fd is open on, whatever has become of its name.
func reopen(fd, flags int) (int, error) {
	return retry(func() (int, error) { return unix.Open(pathOf(fd), flags|unix.O_CLOEXEC, 0) })
}

// reopenAsOwner is reopen for a caller that has had this access already, and keeps it although the
// mode no longer gives it.
func reopenAsOwner(fd, flags int) (int, error) {
	opened, err := reopen(fd, flags)
	if !errors.Is(err, unix.EACCES) {
		return opened, err
	}
	mode, err := modeOf(fd)
	if err != nil {
		return -1, err
	}
	if unix.Fchmod(fd, mode&permissionBits|0o600) != nil {
		return -1, unix.EACCES
	}
	defer unix.Fchmod(fd, mode&permissionBits) //nolint:errcheck // it has just worked
	return reopen(fd, flags)
}

// reopenAs puts what open returns under f's descriptor number, at f's offset.
//
// Preconditions: f.swapping is held alone.
func (f *file) reopenAs(open func(fd int) (int, error)) error {
	return f.use(func(fd int) error {
		opened, err := open(fd)
		if err != nil {
			return err
		}
		defer closeFD(opened)
		offset, err := unix.Seek(fd, 0, io.SeekCurrent)
		if err != nil {
			return err
		}
		if _, err := unix.Seek(opened, offset, io.SeekStart); err != nil {
			return err
		}
		return replaceFD(opened, fd)
	})
}

// Yield implements [capability.Yielder].
func (f *file) Yield() {
	f.swapping.Lock()
	defer f.swapping.Unlock()
	if f.yielded || !backend.Writable(f.flags) {
		return
	}
	err := f.reopenAs(func(fd int) (int, error) { return reopen(fd, unix.O_RDONLY) })
	f.yielded = err == nil // or else it stays as it was
}

// modify calls do with a descriptor that can write, once the file has no name outside the tree.
func (f *file) modify(op string, keep int64, do func(fd int) error) error {
	if !backend.Writable(f.flags) {
		return f.call(op, do) // the kernel has the right error for it
	}
	if err := f.unshare(keep); err != nil {
		return backend.PathError(op, f.name, err)
	}
	f.swapping.RLock()
	defer f.swapping.RUnlock()
	if !f.yielded {
		return f.call(op, do)
	}
	return f.call(op, func(fd int) error {
		writer, err := reopenAsOwner(fd, f.flags)
		if err != nil {
			return err
		}
		return errors.Join(uninterrupted(func() error { return do(writer) }), unix.Close(writer))
	})
}

// setAttr is modify for a change that needs no descriptor that can write.
func (f *file) setAttr(op string, do func(fd int) error) error {
	if err := f.unshare(wholeFile); err != nil {
		return backend.PathError(op, f.name, err)
	}
	return f.call(op, do)
}

// OpenForLocks implements [capability.Lockable].
func (f *file) OpenForLocks(forWriting bool) (opened *os.File, err error) {
	flags := unix.O_RDONLY
	if forWriting {
		flags = unix.O_RDWR
	}
	err = f.call("open", func(fd int) error {
		again, err := reopen(fd, flags)
		if err == nil {
			opened = os.NewFile(uintptr(again), f.name)
		}
		return err
	})
	return opened, err
}
