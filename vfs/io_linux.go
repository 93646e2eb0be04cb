package vfs

import (
	"bytes"
	"errors"
	"io"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// openedToExecute is the kernel's __FMODE_EXEC, which it adds to the flags of an execve's open.
const openedToExecute = 0x20

func (f *filesystem) Open(interrupted <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if f.plan.cached() {
		return fuse.ENOSYS // the kernel stops asking
	}
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		if r.node.unlinked.Load() {
			return r.reopen(int(in.Flags)&syscall.O_ACCMODE, out)
		}
		var file *dispatcher.File
		var attr mounts.Attr
		err := r.at(r.node, "", func(name string) (err error) {
			if f.plan.checkExec && in.Flags&openedToExecute != 0 {
				if err := r.view.Access(name, unix.X_OK); err != nil {
					return err
				}
			}
			// The kernel truncates by itself, and each write says whether it is an append.
			flag := int(in.Flags)&syscall.O_ACCMODE | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
			if file, err = r.view.OpenHandle(name, flag, 0); err == nil {
				attr, err = r.node.confirm(file)
			}
			return err
		})
		if isMisplaced(err) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.EISDIR) {
			return syscall.ESTALE // the kernel looks the name up again, and tries once more
		} else if err != nil {
			return err
		}
		r.answerOpen(r.node, file, attr, in.Flags, out)
		return nil
	})
}

// reopen serves an open of /proc/self/fd/N on a file that has no name left. It shares an open that
// was judged already, so it can give no more access than that one has.
func (r *request) reopen(access int, out *fuse.OpenOut) error {
	if out.Fh = r.files.reopen(r.node, access); out.Fh == 0 {
		return syscall.ESTALE
	}
	if r.plan.readsHooked {
		out.OpenFlags = fuse.FOPEN_DIRECT_IO
	}
	return nil
}

// confirm closes a file that turns out not to be the node's.
func (n *node) confirm(file *dispatcher.File) (mounts.Attr, error) {
	attr, err := file.Attr()
	if err == nil && identify(attr) != n.identity {
		err = syscall.ESTALE
	}
	if err != nil {
		file.Close()
	} else if isExecutable(attr.Mode) {
		file.Yield()
	}
	return attr, err
}

func (f *filesystem) answerOpen(n *node, file *dispatcher.File, attr mounts.Attr, flags uint32, out *fuse.OpenOut) {
	out.Fh = f.files.open(n, file)
	unchanged := f.tree.restamp(n, stampOf(attr)) == stampOf(attr)
	if unchanged && !f.plan.readsHooked {
		out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	}
	if isReadOnly(file) {
		out.OpenFlags |= fuse.FOPEN_NOFLUSH // which saves a round trip; its rare locks get a lifeline instead
	}
	asksAtWrite := n.guarded.Load() && flags&syscall.O_ACCMODE == syscall.O_WRONLY
	if f.plan.readsHooked || asksAtWrite || f.bypassesPages(flags) {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
	if !unchanged || f.plan.readsHooked || f.tree.watchAround(n).recheck {
		f.stale.dropAttr(n) // or a file that has just grown would be cut short
	}
}

func isReadOnly(file *dispatcher.File) bool { return file.Flag()&syscall.O_ACCMODE == syscall.O_RDONLY }

// bypassesPages reports whether an open in the checked mode is one whose writes the kernel must neither
// split nor store before a hook has had its say. On an older kernel it could then not be mapped.
func (f *filesystem) bypassesPages(flags uint32) bool {
	access := flags & syscall.O_ACCMODE
	if access == syscall.O_RDONLY || f.kernelMinor.Load() < directMinor {
		return false
	}
	return flags&syscall.O_APPEND != 0 || f.plan.writesHooked
}

func (f *filesystem) Create(interrupted <-chan struct{}, in *fuse.CreateIn, entry string, out *fuse.CreateOut) fuse.Status {
	return f.changeEntry(interrupted, &in.InHeader, entry, detail.Created, func(r *request) error {
		flag := int(in.Flags)&(syscall.O_ACCMODE|syscall.O_EXCL|syscall.O_TRUNC) | syscall.O_CREAT | syscall.O_NOFOLLOW
		if f.plan.cached() {
			flag = flag&^syscall.O_ACCMODE | syscall.O_RDWR // it will serve every later open too
		}
		at := link{r.node, entry}
		var file *dispatcher.File
		err := r.at(r.node, entry, func(name string) (err error) {
			file, err = r.view.OpenHandle(name, flag, permissions(in.Mode))
			return err
		})
		if err != nil {
			return err
		}
		e, err := file.Entry()
		if err != nil {
			file.Close()
			return err
		}
		n, attr := f.introduceNew(at, file.Name(), e, &out.EntryOut), e.Attr
		if isExecutable(attr.Mode) {
			file.Yield()
		}

		if !f.plan.cached() {
			f.answerOpen(n, file, attr, in.Flags, &out.OpenOut)
			f.allowCaching(at, n, &out.EntryOut) // now that it is open
			return nil
		}
		file.Share()
		defer f.files.put(n, file)()
		if needsHandle(attr.Mode) { // git writes to files that it makes with mode 0444
			f.files.keep(n)
		}
		if out.OpenFlags = fuse.FOPEN_KEEP_CACHE; f.writesDirectly(in.Flags) {
			out.Fh, out.OpenFlags = directHandle, out.OpenFlags|fuse.FOPEN_DIRECT_IO
		}
		return nil
	})
}

// hold returns the node's file in the cached mode, and opens it if need be.
func (r *request) hold(n *node, writing bool) (file *dispatcher.File, release func(), err error) {
	if file, release = r.files.use(n, writing); file != nil {
		return file, release, nil
	}
	if file, err = r.openNode(r.view, n, writing); err == nil {
		return file, r.files.put(n, file), nil
	}
	if !isMisplaced(err) {
		return nil, nil, err
	}
	r.doubtNames(n)
	if file, release = r.files.any(n); file == nil {
		return nil, nil, syscall.ESTALE
	}
	if writing && isReadOnly(file) && !n.unlinked.Load() {
		release()
		return nil, nil, syscall.ESTALE // after which an open that truncates looks the name up again
	}
	return file, release, nil
}

func (f *filesystem) openNode(view *dispatcher.View, n *node, writing bool) (file *dispatcher.File, err error) {
	err = f.at(n, "", func(name string) (err error) {
		if file, err = view.Hold(name, writing); err == nil {
			_, err = n.confirm(file)
		}
		return err
	})
	return file, err
}

// withFile calls act with the file that a request is about.
func (r *request) withFile(handle uint64, writing bool, act func(*dispatcher.File) error) error {
	if !r.plan.cached() {
		file := r.files.opened(handle)
		if file == nil {
			return syscall.EBADF
		}
		return act(file.Via(r.view))
	}
	file, release, err := r.hold(r.node, writing)
	if err != nil {
		return err
	}
	defer release()
	return act(file.Via(r.view))
}

func (f *filesystem) Read(interrupted <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	n := 0
	status := f.serve(interrupted, &in.InHeader, func(r *request) error {
		if notePages(r.node); !r.node.watchTried.Load() {
			f.watches.addFile(r.node, f.tree.path(r.node, "")) // it may yet get a name elsewhere
		}
		return r.withFile(in.Fh, false, func(file *dispatcher.File) (err error) {
			if n, err = file.ReadAt(buf[:in.Size], int64(in.Offset)); errors.Is(err, io.EOF) {
				return nil
			}
			return err
		})
	})
	if !status.Ok() {
		return nil, status
	}
	return fuse.ReadResultData(buf[:n]), status
}

func (f *filesystem) Write(interrupted <-chan struct{}, in *fuse.WriteIn, data []byte) (written uint32, status fuse.Status) {
	f.coherently(in, data, func() int {
		written, status = f.write(interrupted, in, data)
		return int(written)
	})
	return written, status
}

func (f *filesystem) write(interrupted <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	n := 0
	status := f.changeContent(interrupted, &in.InHeader, in.Fh, func(r *request, file *dispatcher.File) (err error) {
		if in.Offset == 0 && startsAProgram(data) {
			file.Yield() // the host may be the one to make it executable
		}
		if in.Flags&syscall.O_APPEND != 0 && in.WriteFlags&fuse.WRITE_CACHE == 0 {
			n, err = r.appendWhole(file, in, data)
		} else {
			n, err = file.WriteAt(data, int64(in.Offset))
		}
		switch {
		case n > 0 && errors.Is(err, syscall.ENOSPC):
			return nil // a short write; the next one fails
		case err == nil && in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0:
			return dropPrivileges(file)
		}
		return err
	})
	return uint32(n), status
}

func startsAProgram(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\x7fELF")) || bytes.HasPrefix(data, []byte("#!"))
}

func (f *filesystem) Fallocate(interrupted <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	return f.changeContent(interrupted, &in.InHeader, in.Fh, func(_ *request, file *dispatcher.File) error {
		return file.Allocate(in.Mode, int64(in.Offset), int64(in.Length))
	})
}

func (f *filesystem) changeContent(
	interrupted <-chan struct{}, header *fuse.InHeader, handle uint64, change func(*request, *dispatcher.File) error,
) fuse.Status {
	return f.serve(interrupted, header, func(r *request) error {
		defer occupy(r.node)()
		defer f.stale.dropTwins(r.node)
		r.node.changing.Add(1)
		defer r.node.changing.Add(-1)
		err := r.withFile(handle, true, func(file *dispatcher.File) error {
			if err := change(r, file); err != nil {
				return err
			}
			if attr, err := file.Attr(); err == nil {
				r.node.noteOwnChange(stampOf(attr))
			}
			return nil
		})
		if err != nil {
			f.stale.dropContent(r.node) // the kernel may have put the bytes in its pages
		} else if r.node.guarded.Load() {
			f.stale.dropAttr(r.node) // so that it asks again before the next write
		}
		return err
	})
}

func (f *filesystem) Fsync(interrupted <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		return r.withFile(in.Fh, false, (*dispatcher.File).Sync)
	})
}

// Flush is a close. It ends a process's locks, and an upload or an ask can fail after the last write.
func (f *filesystem) Flush(interrupted <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	if f.plan.cached() {
		return fuse.ENOSYS // the kernel stops asking
	}
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		f.locks.closed(r.node, func(o *lockOwner) bool { return o.id == in.LockOwner })
		return r.withFile(in.Fh, false, func(file *dispatcher.File) error {
			if file.IsDrafted() && !f.processes.familyHasOpen(int(in.Pid), f.numbers.of(r.node.identity, r.node.id)) {
				if err := file.SettleDraft(); err != nil {
					f.stale.dropContent(r.node)
					return err
				}
			}
			return file.Flush()
		})
	})
}

func (f *filesystem) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	if n := f.files.closeHandle(in.Fh); n != nil {
		f.locks.closed(n, func(o *lockOwner) bool { return o.handle == in.Fh })
	}
}
