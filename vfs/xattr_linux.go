package vfs

import (
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/mounts"
)

func (f *filesystem) GetXAttr(interrupted <-chan struct{}, header *fuse.InHeader, attr string, dest []byte) (uint32, fuse.Status) {
	if len(dest) == 0 && f.foretellsWrite(header, attr) {
		return 1, fuse.OK
	}
	return f.readXattr(interrupted, header, dest, func(r *request, name string) ([]byte, error) {
		return r.view.GetXattr(name, attr)
	})
}

func (f *filesystem) ListXAttr(interrupted <-chan struct{}, header *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	return f.readXattr(interrupted, header, dest, func(r *request, name string) ([]byte, error) {
		names, err := r.view.ListXattr(name)
		return []byte(strings.Join(append(names, ""), "\x00")), err
	})
}

func (f *filesystem) readXattr(
	interrupted <-chan struct{}, header *fuse.InHeader, dest []byte, read func(*request, string) ([]byte, error),
) (size uint32, status fuse.Status) {
	status = f.onXattrs(interrupted, header, func(r *request, name string) error {
		value, err := read(r, name)
		if size = uint32(len(value)); err == nil && copy(dest, value) < len(value) {
			return syscall.ERANGE
		}
		return err
	})
	return size, status
}

func (f *filesystem) SetXAttr(interrupted <-chan struct{}, in *fuse.SetXAttrIn, attr string, value []byte) fuse.Status {
	return f.onXattrs(interrupted, &in.InHeader, func(r *request, name string) error {
		defer occupy(r.node)()
		return r.view.SetXattr(name, attr, value, mounts.XattrFlags(in.Flags))
	})
}

func (f *filesystem) RemoveXAttr(interrupted <-chan struct{}, header *fuse.InHeader, attr string) fuse.Status {
	if attr == capabilitiesAttr && f.plan.cached() { // only the kernel itself can remove these
		return f.serve(interrupted, header, (*request).admitWrite)
	}
	return f.onXattrs(interrupted, header, func(r *request, name string) error {
		defer occupy(r.node)()
		return r.view.RemoveXattr(name, attr)
	})
}

// onXattrs reports that a file with no name left has no attributes. The kernel asks for
// security.capability before it writes or executes one, and takes any other error for a failure.
func (f *filesystem) onXattrs(interrupted <-chan struct{}, header *fuse.InHeader, act func(*request, string) error) fuse.Status {
	return f.serve(interrupted, header, func(r *request) error {
		err := r.at(r.node, "", func(name string) error { return act(r, name) })
		if isMisplaced(err) {
			return syscall.ENOTSUP
		}
		return err
	})
}
