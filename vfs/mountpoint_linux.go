package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
)

const (
	fsName = "mirage-mount"
	fsType = "fuse." + fsName
)

// ErrNotMounted is the error from [Unmount] where there is no mount of ours.
var ErrNotMounted = errors.New("no workspace is mounted")

// An InsideError is the error from [Mount] at a place that the mount would show. It would wait on itself.
type InsideError struct{ Mountpoint, Source string }

func (e *InsideError) Error() string {
	return fmt.Sprintf("the mountpoint %s is inside %s, which the mount would show: choose a directory outside it", e.Mountpoint, e.Source)
}

// Unmount removes the mount of ours at mountpoint, whichever process serves it. A live one that
// is in use stays; a dead one goes regardless.
func Unmount(mountpoint string) error {
	mountpoint, err := symlink.Real(mountpoint)
	if err != nil {
		return err
	}
	if mountedType(mountpoint) != fsType {
		return fmt.Errorf("%w at %s: `mirage-mount status` lists them", ErrNotMounted, mountpoint)
	}
	return detach(mountpoint, isDead(mountpoint))
}

// prepareMountpoint returns the real path of a directory that is fit to be mounted on.
func prepareMountpoint(name string, view *dispatcher.View) (string, error) {
	name, err := symlink.Real(name)
	if err != nil {
		return "", err
	}
	for _, m := range view.Mounts() {
		if dir := m.Traits.HostDir; dir != "" && posix.Holds(dir, name) {
			return "", &InsideError{name, dir}
		}
	}
	for mountedType(name) == fsType {
		if !isDead(name) {
			return "", fmt.Errorf("a workspace is already mounted at %s: unmount it, or choose another directory", name)
		}
		if err := detach(name, true); err != nil {
			return "", fmt.Errorf("clearing a dead mount: %w", err)
		}
	}
	if other := mountedType(name); other != "" {
		return "", fmt.Errorf("%s is busy, as a filesystem of type %s is mounted there: choose another directory", name, other)
	}
	switch entries, err := os.ReadDir(name); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the mountpoint %s does not exist: make it with mkdir", name)
	case errors.Is(err, syscall.ENOTDIR):
		return "", fmt.Errorf("the mountpoint %s is not a directory: choose an empty one", name)
	case err != nil:
		return "", fmt.Errorf("the mountpoint cannot be used: %w", err)
	case len(entries) > 0:
		return "", fmt.Errorf("the mountpoint %s is not empty, and a mount would cover its files: choose an empty directory", name)
	}
	return name, nil
}

// isDead uses statfs, the one call that the kernel never answers from its caches.
func isDead(mountpoint string) bool {
	var usage syscall.Statfs_t
	err := syscall.Statfs(mountpoint, &usage)
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED)
}

// mountedType returns the type of the topmost filesystem mounted at dir, or "".
func mountedType(dir string) string {
	table, _ := os.ReadFile("/proc/self/mounts") // without it, mount(2) is left to object
	for _, line := range slices.Backward(strings.Split(string(table), "\n")) {
		if fields := strings.Split(line, " "); len(fields) > 2 && unescapeOctal(fields[1]) == dir {
			return fields[2]
		}
	}
	return ""
}

func unescapeOctal(field string) string {
	parts := strings.Split(field, `\`)
	for i, part := range parts[1:] {
		if code, err := strconv.ParseUint(part[:min(3, len(part))], 8, 8); err == nil {
			parts[i+1] = string([]byte{byte(code)}) + part[min(3, len(part)):]
		}
	}
	return strings.Join(parts, "")
}
